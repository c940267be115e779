#include "schema_difference.h"

#include <algorithm>

#include "trimtab/api/text.h"

namespace trimtab::webhook_internal {
namespace {

bool HaveSameKeywords(const Json& left, const Json& right) {
  for (const char* keyword : {"type", "format", "default", "x-kubernetes-list-type",
                              "x-kubernetes-list-map-keys", "x-kubernetes-map-type"}) {
    if (left[keyword] != right[keyword]) return false;
  }
  // An absent flag is false.
  for (const char* flag : {"nullable", "x-kubernetes-preserve-unknown-fields",
                           "x-kubernetes-int-or-string", "x-kubernetes-embedded-resource"}) {
    if (left[flag].AsBool() != right[flag].AsBool()) return false;
  }
  return left["additionalProperties"].AsBool() == right["additionalProperties"].AsBool() &&
         std::ranges::is_permutation(left["enum"].AsArray(), right["enum"].AsArray());
}

std::optional<std::string> FindDifferenceAt(const std::string& path, const Json& left,
                                            const Json& right) {
  if (!left.is_map() && !right.is_map()) return std::nullopt;
  if (left.is_map() != right.is_map() || !HaveSameKeywords(left, right)) {
    return path.empty() ? "." : path;
  }
  for (const auto& [name, schema] : right["properties"].AsMap()) {
    if (!left["properties"].contains(name)) return StrCat(path, ".", name);
  }
  for (const auto& [name, schema] : left["properties"].AsMap()) {
    if (auto difference =
            FindDifferenceAt(StrCat(path, ".", name), schema, right["properties"][name])) {
      return difference;
    }
  }
  if (auto difference = FindDifferenceAt(path + "[*]", left["items"], right["items"]))
    return difference;
  return FindDifferenceAt(path + ".*", left["additionalProperties"], right["additionalProperties"]);
}

}  // namespace

std::optional<std::string> FindSchemaDifference(Json left, Json right) {
  // The API server keeps these fields whether or not a schema lists them.
  for (const char* field : {"apiVersion", "kind", "metadata"}) {
    left.Mutable("properties").Erase(field);
    right.Mutable("properties").Erase(field);
  }
  return FindDifferenceAt("", left, right);
}

}  // namespace trimtab::webhook_internal
