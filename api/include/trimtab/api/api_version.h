#ifndef TRIMTAB_API_API_VERSION_H_
#define TRIMTAB_API_API_VERSION_H_

#include <string_view>

namespace trimtab {

// The two parts of an apiVersion.
struct GroupVersion {
  std::string_view group{};  // Empty for the core group.
  std::string_view version{};
};

// Splits "GROUP/VERSION" or "VERSION", as the inverse of FormatApiVersion. The result points into
// `api_version`.
constexpr GroupVersion ParseApiVersion(std::string_view api_version) {
  const size_t slash = api_version.find('/');
  if (slash == std::string_view::npos) return {.version = api_version};
  return {.group = api_version.substr(0, slash), .version = api_version.substr(slash + 1)};
}

}  // namespace trimtab

#endif  // TRIMTAB_API_API_VERSION_H_
