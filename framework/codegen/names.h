// C++ identifiers for the names in a schema.

#ifndef TRIMTAB_CODEGEN_NAMES_H_
#define TRIMTAB_CODEGEN_NAMES_H_

#include <set>
#include <string>
#include <string_view>

namespace trimtab::codegen {

// Returns a snake_case identifier: pod_cidrs for "podCIDRs", and namespace_ for "namespace".
std::string MakeMemberName(std::string_view json_name);

// Returns a CamelCase identifier: TlsConfig for "tls-config".
std::string MakeTypeName(std::string_view json_name);

// Returns whether `name` consists of identifiers joined by "::".
bool IsNamespaceName(std::string_view name);

// Returns `name`, with a numeric suffix if it is in `used_names`. Adds the result to `used_names`.
std::string MakeUniqueName(const std::string& name, std::set<std::string>& used_names);

// Returns a C++ string literal with exactly the bytes of `text`.
std::string FormatStringLiteral(std::string_view text);

}  // namespace trimtab::codegen

#endif  // TRIMTAB_CODEGEN_NAMES_H_
