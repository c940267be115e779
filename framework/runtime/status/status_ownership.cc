#include "status/status_ownership.h"

#include <algorithm>

#include "owned/field_set.h"
#include "status/status_merge.h"

namespace trimtab::runtime_internal {
namespace {

// Copies to `replacement` the parts of `value` that are in `foreign_fields` and that it omits. Both
// field sets are the nodes at the position of `value`.
void RestoreValue(const Json& value, const Json& own_fields, const Json& foreign_fields,
                  Json& replacement);

void RestoreMembers(const Json& map, const Json& own_fields, const Json& foreign_fields,
                    Json& replacement) {
  for (const auto& [name, member] : map.AsMap()) {
    const std::string node = MakeMemberName(name);
    if (!foreign_fields.contains(node)) continue;
    RestoreValue(member, own_fields[node], foreign_fields[node], replacement.Mutable(name));
    if (replacement[name].is_null()) replacement.Erase(name);
  }
  if (replacement.AsMap().empty()) replacement = nullptr;
}

void RestoreItems(const Json& list, const Json& own_fields, const Json& foreign_fields,
                  Json& replacement) {
  const ListItemIndex index(foreign_fields);
  Json::Array items = replacement.AsArray();
  for (size_t i = 0; i < list.AsArray().size(); ++i) {
    const Json& item = list.AsArray()[i];
    const std::string node = index.GetNodeName(item);
    if (!foreign_fields.contains(node)) continue;
    const auto replacement_item = std::ranges::find_if(
        items, [&](const Json& candidate) { return index.CanIdentify(candidate, item); });
    if (replacement_item != items.end()) {
      if (item.is_map())
        RestoreMembers(item, own_fields[node], foreign_fields[node], *replacement_item);
    } else if (!own_fields.contains(node) || foreign_fields[node].contains(".")) {
      Json restored_item;
      RestoreValue(item, own_fields[node], foreign_fields[node], restored_item);
      items.insert(items.begin() + std::min(std::ssize(items), static_cast<ptrdiff_t>(i)),
                   restored_item);
    }
  }
  if (!items.empty()) replacement = std::move(items);
}

void RestoreValue(const Json& value, const Json& own_fields, const Json& foreign_fields,
                  Json& replacement) {
  const bool is_scalar = !value.is_map() && !value.is_array();
  if (replacement.is_null() && (own_fields.is_null() || is_scalar)) {
    replacement = value;
  } else if (value.is_array()) {
    RestoreItems(value, own_fields, foreign_fields, replacement);
  } else if (value.is_map() && (replacement.is_map() || replacement.is_null())) {
    const bool was_map = replacement.is_map();
    RestoreMembers(value, own_fields, foreign_fields, replacement);
    if (was_map) replacement.MutableMap();
  }
}

// Returns whether `replacement` may lack a part of `value`. Any change to a non-empty list counts.
bool OmitsValue(const Json& value, const Json& replacement) {
  if (value.is_array()) return !value.AsArray().empty() && value != replacement;
  return (replacement.is_null() && !value.is_null()) ||
         std::ranges::any_of(value.AsMap(), [&](const auto& member) {
           return OmitsValue(member.second, replacement[member.first]);
         });
}

}  // namespace

void OwnConditionTypes::Add(std::string_view type) {
  const absl::MutexLock lock(&mutex_);
  if (types_.size() < kMaxTypeCount && !types_.contains(type)) types_.emplace(type);
}

bool OwnConditionTypes::Contains(std::string_view type) const {
  const absl::ReaderMutexLock lock(&mutex_);
  return types_.contains(type);
}

StatusOwnership::StatusOwnership(const Json& entries, const std::vector<std::string>& own_managers,
                                 const OwnConditionTypes& own_types)
    : own_types_(&own_types) {
  for (const Json& entry : entries.AsArray()) {
    const bool is_own = std::ranges::contains(own_managers, entry["manager"].AsString());
    AddFields(entry["fieldsV1"]["f:status"], is_own ? own_fields_ : foreign_fields_);
  }
}

bool StatusOwnership::OmitsFields(const Json& status, const Json& replacement) {
  return std::ranges::any_of(status.AsMap(), [&](const auto& member) {
    if (member.first != "conditions") return OmitsValue(member.second, replacement[member.first]);
    return std::ranges::any_of(member.second.AsArray(), [&](const Json& condition) {
      return GetCondition(replacement, condition["type"].AsString()).is_null();
    });
  });
}

void StatusOwnership::RestoreForeignFields(const Json& status, Json& replacement) const {
  Json foreign_fields = foreign_fields_;
  foreign_fields.Erase("f:conditions");
  RestoreMembers(status, own_fields_, foreign_fields, replacement);
  for (const Json& condition : status["conditions"].AsArray()) {
    const std::string& type = condition["type"].AsString();
    if (!type.empty() && GetCondition(replacement, type).is_null() && !OwnsCondition(condition))
      GetOrAddCondition(replacement, type) = condition;
  }
}

bool StatusOwnership::OwnsCondition(const Json& condition) const {
  const Json& own_fields = own_fields_["f:conditions"];
  return own_types_->Contains(condition["type"].AsString()) ||
         own_fields.contains(ListItemIndex(own_fields).GetNodeName(condition));
}

}  // namespace trimtab::runtime_internal
