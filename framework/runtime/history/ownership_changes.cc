#include "history/ownership_changes.h"

#include "trimtab/api/object.h"
#include "trimtab/api/registry.h"
#include "trimtab/api/text.h"
#include "trimtab/api/utf8.h"

namespace trimtab::runtime_internal {
namespace {

using Path = std::vector<std::string>;  // A path lists node names in a FieldsV1 tree.

// Appends to `missing_paths` the path of each leaf of the FieldsV1 tree `fields` that
// `other_fields` lacks, except for metadata fields. `path` is the path of `fields`, and is restored
// on return.
void FindMissingFields(const Json& fields, const Json& other_fields, Path& path,
                       std::vector<Path>& missing_paths) {
  for (const auto& [name, children] : fields.AsMap()) {
    if (name == "." || (path.empty() && name == "f:metadata")) continue;
    path.push_back(name);
    if (children.AsMap().empty() && !other_fields.contains(name)) missing_paths.push_back(path);
    FindMissingFields(children, other_fields[name], path, missing_paths);
    path.pop_back();
  }
}

// Formats `path` as in "spec.containers[name=web].image". Each FieldsV1 node name has a
// two-character prefix: "f:" for a field, and "k:", "v:" or "i:" for a list item.
std::string FormatPath(const Path& path) {
  constexpr size_t kMaxBytes = 256;
  std::string text;
  for (const std::string& segment : path) {
    const std::string name = segment.substr(std::min<size_t>(2, segment.size()));
    if (segment.starts_with("f:")) {
      text += StrCat(text.empty() ? "" : ".", name);
      continue;
    }
    // FieldsV1 identifies a list item by its merge keys or its value, which may be sensitive. The
    // result therefore shows only the merge key `name`.
    const Json keys = segment.starts_with("k:") ? Json::Parse(name).value_or(Json()) : Json();
    text += keys["name"].is_string() ? StrCat("[name=", keys["name"].AsString(), "]") : "[]";
  }
  return SanitizeUtf8(text, kMaxBytes);
}

Json ParseFieldSet(std::string_view fields) { return Json::Parse(fields).value_or(Json()); }

}  // namespace

void AddOwnershipChanges(const Record& before, const Record& after, std::string_view wire,
                         FieldChanges& changes) {
  PartialObject object;
  if (!Decode(PartialObject::kType, wire, after.encoding(), &object).ok()) return;
  std::vector<Path> transferred_paths;
  for (const auto& entry : object.metadata.managed_fields) {
    const std::string_view old_fields = before.GetAppliedFields(entry.manager);
    const std::string_view new_fields = after.GetAppliedFields(entry.manager);
    if (old_fields == new_fields || entry.operation != "Apply" || !entry.subresource.empty())
      continue;
    Path path;
    FindMissingFields(ParseFieldSet(old_fields), ParseFieldSet(new_fields), path,
                      transferred_paths);
    FindMissingFields(ParseFieldSet(new_fields), ParseFieldSet(old_fields), path,
                      transferred_paths);
  }
  for (const Path& path : transferred_paths) {
    changes.is_truncated = changes.paths.size() == FieldChanges::kMaxPaths;
    if (changes.is_truncated) return;
    changes.paths.push_back(FormatPath(path));
    for (const auto& entry : object.metadata.managed_fields) {
      // Attributes the change to the first field manager that now owns a changed field.
      if (!changes.manager.empty()) break;
      const Json tree = ParseFieldSet(entry.fields_v1);
      const Json* node = &tree;
      for (const std::string& segment : path) node = &(*node)[segment];
      if (node->is_map()) changes.manager = entry.manager;
    }
  }
}

}  // namespace trimtab::runtime_internal
