#include "trimtab/codegen/generate.h"

#include <iostream>

#include "commands.h"
#include "trimtab/api/status.h"

namespace trimtab::cmd {

absl::Status GenerateTypes(const GenerateFlags& flags) {
  TRIMTAB_ASSIGN_OR_RETURN(
      const std::vector<std::string> paths,
      codegen::GenerateFromCrds(flags.file, flags.output_directory, flags.cpp_namespace));
  for (const std::string& path : paths) std::cout << path << '\n';
  return absl::OkStatus();
}

}  // namespace trimtab::cmd
