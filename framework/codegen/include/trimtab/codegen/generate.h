// Generates C++ types from schemas.
//
//   TRIMTAB_RETURN_IF_ERROR(codegen::GenerateFromCrds("webapp.yaml", "generated"));

#ifndef TRIMTAB_CODEGEN_GENERATE_H_
#define TRIMTAB_CODEGEN_GENERATE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace trimtab::codegen {

// Writes a self-contained header to `output_directory` for each CustomResourceDefinition in
// `crd_file`, and returns their paths. A header is named after the lower-case kind. Skips other
// documents. The types are in `cpp_namespace`, or in the global namespace if it is empty.
absl::StatusOr<std::vector<std::string>> GenerateFromCrds(const std::string& crd_file,
                                                          const std::string& output_directory,
                                                          const std::string& cpp_namespace = "");

// Generates the built-in kinds from `dump_file`, the output of api/schemadump.
absl::Status GenerateBuiltins(const std::string& dump_file, const std::string& output_directory);

// Returns InvalidArgument unless `cpp_namespace` is empty or a qualified name, such as acme::v1.
absl::Status CheckCppNamespace(const std::string& cpp_namespace);

}  // namespace trimtab::codegen

#endif  // TRIMTAB_CODEGEN_GENERATE_H_
