#include "json_patch.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "trimtab/api/text.h"

namespace trimtab::webhook_internal {
namespace {

std::string AppendPointerToken(const std::string& path, const std::string& name) {
  return StrCat(path, "/", absl::StrReplaceAll(name, {{"~", "~0"}, {"/", "~1"}}));
}

void AddOperation(const char* operation, const std::string& path, Json value, Json::Array& patch) {
  patch.emplace_back(Json::Map{{"op", operation}, {"path", path}, {"value", std::move(value)}});
}

// Appends to `patch` the operations for the value at the JSON Pointer `path`. See BuildJsonPatch
// for the meaning of `original`, `before` and `after`.
void DiffValues(const std::string& path, const Json& original, const Json& before,
                const Json& after, Json::Array& patch);

void DiffMaps(const std::string& path, const Json& original, const Json& before, const Json& after,
              Json::Array& patch) {
  for (const auto& [name, value] : before.AsMap()) {
    if (after.contains(name) || !original.contains(name)) continue;
    patch.emplace_back(Json::Map{{"op", "remove"}, {"path", AppendPointerToken(path, name)}});
  }
  for (const auto& [name, value] : after.AsMap()) {
    if (before.contains(name) && before[name] == value) continue;
    if (original.contains(name)) {
      DiffValues(AppendPointerToken(path, name), original[name], before[name], value, patch);
    } else {
      // If `before` has a map that `original` lacks, encoding the C++ type added it, with zero
      // values that neither the request nor the handler set. Add an empty map and only the changed
      // fields.
      const bool has_implicit_fields = before[name].is_map() && value.is_map();
      AddOperation("add", AppendPointerToken(path, name), has_implicit_fields ? Json::Map() : value,
                   patch);
      if (has_implicit_fields)
        DiffMaps(AppendPointerToken(path, name), Json(), before[name], value, patch);
    }
  }
}

void DiffValues(const std::string& path, const Json& original, const Json& before,
                const Json& after, Json::Array& patch) {
  if (before == after) return;
  if (original.is_map() && after.is_map()) return DiffMaps(path, original, before, after, patch);
  const Json::Array& old_items = before.AsArray();
  const Json::Array& new_items = after.AsArray();
  if (!original.is_array() || !after.is_array() || original.AsArray().size() != old_items.size() ||
      new_items.size() < old_items.size()) {
    return AddOperation("replace", path, after, patch);
  }
  for (size_t i = 0; i < new_items.size(); ++i) {
    if (i < old_items.size()) {
      DiffValues(StrCat(path, "/", i), original.AsArray()[i], old_items[i], new_items[i], patch);
    } else {
      AddOperation("add", StrCat(path, "/-"), new_items[i], patch);
    }
  }
}

}  // namespace

Json::Array BuildJsonPatch(const Json& original, const Json& before, const Json& after) {
  Json::Array patch;
  DiffValues("", original, before, after, patch);
  return patch;
}

}  // namespace trimtab::webhook_internal
