#include "trimtab/api/resource.h"

#include <algorithm>
#include <ostream>

#include "trimtab/api/codec.h"
#include "trimtab/api/text.h"

namespace trimtab {

Resource Resource::From(const KindInfo& info) {
  return {.group = std::string(info.group),
          .version = std::string(info.version),
          .kind = std::string(info.kind),
          .plural = std::string(info.plural),
          .namespaced = info.namespaced,
          .status_subresource = info.status_subresource,
          .protobuf = info.protobuf,
          .metadata_only = info.metadata_only};
}

std::string Resource::api_version() const { return FormatApiVersion(group, version); }

std::string Resource::name() const { return group.empty() ? plural : StrCat(plural, ".", group); }

ObjectKey ObjectKey::Parse(std::string_view key) {
  const size_t slash = key.find('/');
  if (slash == std::string_view::npos) return {.name = std::string(key)};
  return {std::string(key.substr(0, slash)), std::string(key.substr(slash + 1))};
}

std::string ObjectKey::ToString() const {
  return namespace_.empty() ? name : StrCat(namespace_, "/", name);
}

std::ostream& operator<<(std::ostream& out, const ObjectKey& key) { return out << key.ToString(); }

bool IsOrderedVersion(std::string_view version) {
  return !version.empty() && version[0] != '0' &&
         std::ranges::all_of(version, [](char c) { return c >= '0' && c <= '9'; });
}

std::strong_ordering CompareVersions(std::string_view left, std::string_view right) {
  // Both are decimals of arbitrary length without leading zeros, so the longer one is greater.
  return left.size() != right.size() ? left.size() <=> right.size() : left <=> right;
}

}  // namespace trimtab
