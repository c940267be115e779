#include "owned/field_set.h"

#include <algorithm>
#include <ranges>

namespace trimtab::runtime_internal {
namespace {

// Returns whether the root node of `fields` is itself in the set.
bool ContainsNode(const Json& fields) { return IsLeaf(fields) || fields.contains("."); }

// Sets whether the root node of `fields` is itself in the set, in canonical form: {} or null
// without children, and otherwise with or without the child ".".
void SetContainsNode(bool is_in_set, Json& fields) {
  fields.Erase(".");
  if (fields.AsMap().empty()) {
    fields = is_in_set ? Json(Json::Map()) : Json();
  } else if (is_in_set) {
    fields.Mutable(".") = Json::Map();
  }
}

template <class Edit>
void EditChild(const std::string& name, Json& fields, Edit edit) {
  if (!fields.contains(name)) return;
  edit(fields.Mutable(name));
  if (fields[name].is_null()) fields.Erase(name);
}

void EraseSubtreeAtPath(std::span<const std::string> path, Json& fields) {
  const bool is_in_set = !path.empty() && ContainsNode(fields);
  if (path.empty()) {
    fields = nullptr;
  } else {
    EditChild(path.front(), fields,
              [&](Json& child) { EraseSubtreeAtPath(path.subspan(1), child); });
  }
  SetContainsNode(is_in_set, fields);
}

}  // namespace

void AddFields(const Json& added_fields, Json& fields) {
  const bool is_in_set = ContainsNode(added_fields) || ContainsNode(fields);
  for (const auto& [name, child] : added_fields.AsMap()) {
    if (name != ".") AddFields(child, fields.Mutable(name));
  }
  SetContainsNode(is_in_set, fields);
}

void SubtractFields(const Json& subtracted_fields, Json& fields) {
  const bool is_in_set = ContainsNode(fields) && !ContainsNode(subtracted_fields);
  for (const auto& [name, children] : subtracted_fields.AsMap()) {
    EditChild(name, fields, [&](Json& child) { SubtractFields(children, child); });
  }
  SetContainsNode(is_in_set, fields);
}

void AddPath(const FieldPath& path, Json& fields) {
  Json added_fields = Json::Map();
  for (const std::string& name : path | std::views::reverse)
    added_fields = Json::Map{{name, added_fields}};
  AddFields(added_fields, fields);
}

void EraseSubtree(const FieldPath& path, Json& fields) { EraseSubtreeAtPath(path, fields); }

ListItemIndex::ListItemIndex(const Json& fields) {
  for (const auto& [name, child] : fields.AsMap()) {
    if (!name.starts_with("k:") && !name.starts_with("v:")) continue;
    const Json identity = Json::Parse(name.substr(2)).value_or(Json());
    for (const auto& [key, value] : identity.AsMap()) key_names_.insert(key);
    node_names_[identity.Dump()] = name;
  }
}

std::string ListItemIndex::GetNodeName(const Json& item) const {
  Json identity = item.is_map() ? Json::Map() : item;
  for (const std::string& key : key_names_) {
    if (item.contains(key)) identity.Mutable(key) = item[key];
  }
  const std::string text = identity.Dump();
  const auto entry = node_names_.find(text);
  return entry != node_names_.end() ? entry->second : (item.is_map() ? "k:" : "v:") + text;
}

bool ListItemIndex::CanIdentify(const Json& declared, const Json& stored) const {
  if (!declared.is_map()) return declared == stored;
  return std::ranges::all_of(key_names_, [&](const std::string& key) {
    return !declared.contains(key) || declared[key] == stored[key];
  });
}

}  // namespace trimtab::runtime_internal
