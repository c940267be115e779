#include "trimtab/api/convert.h"

#include <iostream>

#include "commands.h"
#include "trimtab/api/files.h"
#include "trimtab/api/status.h"

namespace trimtab::cmd {

absl::Status ConvertFile(const ConvertFlags& flags) {
  TRIMTAB_ASSIGN_OR_RETURN(const std::string input,
                           flags.file == "-" ? ReadStandardInput() : ReadFile(flags.file));
  Format format = Format::kJson;
  if (flags.to == "yaml") format = Format::kYaml;
  if (flags.to == "protobuf") format = Format::kProtobuf;
  const absl::StatusOr<std::string> output = ConvertManifest(input, format);
  if (output.ok()) std::cout << *output;
  return Annotate(output.status(), flags.file == "-" ? "standard input" : flags.file);
}

}  // namespace trimtab::cmd
