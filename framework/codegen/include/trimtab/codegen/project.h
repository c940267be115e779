#ifndef TRIMTAB_CODEGEN_PROJECT_H_
#define TRIMTAB_CODEGEN_PROJECT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace trimtab::codegen {

// The parameters of `trimtab new`: the kind and API group of the project's custom resource.
struct ProjectOptions {
  std::string kind{};
  std::string group{};
  std::string trimtab_prefix{};  // The installation prefix that find_package searches first.
};

// Writes a plugin project, which builds and passes its tests, to `directory`, and returns the paths
// of its files. Returns AlreadyExists and writes nothing if any of the files exists.
absl::StatusOr<std::vector<std::string>> CreateProject(const std::string& directory,
                                                       const ProjectOptions& options);

}  // namespace trimtab::codegen

#endif  // TRIMTAB_CODEGEN_PROJECT_H_
