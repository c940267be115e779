#include <filesystem>
#include <iostream>

#include "commands.h"
#include "trimtab/api/status.h"
#include "trimtab/codegen/project.h"
#include "usage_error.h"

namespace trimtab::cmd {

absl::Status CreateProject(const NewFlags& flags) {
  const std::string install_prefix =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  const auto paths =
      codegen::CreateProject(flags.directory, {flags.kind, flags.group, install_prefix});
  if (absl::IsInvalidArgument(paths.status())) return MarkUsageError(paths.status());
  TRIMTAB_RETURN_IF_ERROR(paths.status());
  for (const std::string& path : *paths) std::cout << path << '\n';
  std::cout
      << "\nNext, in that directory: cmake -B build && cmake --build build && ctest --test-dir "
         "build\n";
  return absl::OkStatus();
}

}  // namespace trimtab::cmd
