#ifndef TRIMTAB_API_KEY_NAMESPACE_H_
#define TRIMTAB_API_KEY_NAMESPACE_H_

#include <string_view>

namespace trimtab::internal {

// Returns the namespace of "namespace/name", or an empty view if `key` is only a name. Unlike
// ObjectKey::Parse, it does not allocate.
constexpr std::string_view GetKeyNamespace(std::string_view key) {
  const size_t slash = key.find('/');
  return key.substr(0, slash == std::string_view::npos ? 0 : slash);
}

}  // namespace trimtab::internal

#endif  // TRIMTAB_API_KEY_NAMESPACE_H_
