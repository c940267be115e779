#include "owned/managed_fields.h"

#include <algorithm>

namespace trimtab::runtime_internal {
namespace {

// Returns whether both field sets contain the same trimtab.dev/ label or annotation.
bool SharesTrimtabKey(const Json& fields, const Json& own_fields) {
  for (const char* map : {"f:labels", "f:annotations"}) {
    for (const auto& [name, child] : fields["f:metadata"][map].AsMap()) {
      if (name.starts_with("f:trimtab.dev/") && own_fields["f:metadata"][map].contains(name))
        return true;
    }
  }
  return false;
}

}  // namespace

ManagedFields::ManagedFields(const Json& entries, const std::string& manager,
                             const std::string& api_version)
    : own_entry_(Json::Map{{"manager", manager},
                           {"operation", "Apply"},
                           {"apiVersion", api_version},
                           {"fieldsType", "FieldsV1"}}) {
  for (const Json& entry : entries.AsArray()) {
    if (entry["manager"] == manager && entry["operation"] == "Apply" &&
        entry["subresource"].AsString().empty()) {
      own_entry_ = entry;
    } else {
      foreign_entries_.push_back(entry);
    }
  }
}

Json ManagedFields::GetForeignFields() const {
  Json fields;
  for (const Json& entry : foreign_entries_) AddFields(entry["fieldsV1"], fields);
  return fields;
}

void ManagedFields::MergePreviousManagers(
    const std::function<bool(const Json&)>& is_previous_manager) {
  if (!is_previous_manager) return;
  for (Json& entry : foreign_entries_) {
    if (!entry["subresource"].AsString().empty() || !is_previous_manager(entry)) continue;
    AddFields(entry["fieldsV1"], own_entry_.Mutable("fieldsV1"));
    entry.Erase("fieldsV1");
    is_modified_ = true;
  }
}

void ManagedFields::ReleaseCopiedFields() {
  for (Json& entry : foreign_entries_) {
    if (!SharesTrimtabKey(entry["fieldsV1"], own_fields())) continue;
    SubtractFields(own_fields(), entry.Mutable("fieldsV1"));
    is_modified_ = true;
  }
}

void ManagedFields::TakeOwnership(const FieldPath& path) {
  for (Json& entry : foreign_entries_) EraseSubtree(path, entry.Mutable("fieldsV1"));
  AddPath(path, own_entry_.Mutable("fieldsV1"));
  is_modified_ = true;
}

Json ManagedFields::ToJson() const {
  Json::Array entries = foreign_entries_;
  entries.push_back(own_entry_);
  std::erase_if(entries, [](const Json& entry) { return entry["fieldsV1"].AsMap().empty(); });
  return entries;
}

}  // namespace trimtab::runtime_internal
