#ifndef TRIMTAB_RUNTIME_OWNED_MANAGED_FIELDS_H_
#define TRIMTAB_RUNTIME_OWNED_MANAGED_FIELDS_H_

#include <functional>
#include <string>

#include "owned/field_set.h"

namespace trimtab::runtime_internal {

// Edits an object's metadata.managedFields. An apply removes a field only if the applying manager
// is its sole owner, so transferring ownership is how any other field is removed atomically.
class ManagedFields {
 public:
  // `entries` is metadata.managedFields. `manager` is the field manager that applies the object, in
  // the version `api_version`.
  ManagedFields(const Json& entries, const std::string& manager, const std::string& api_version);

  const Json& own_fields() const { return own_entry_["fieldsV1"]; }
  // Returns the union of the field sets of all other entries.
  Json GetForeignFields() const;

  // Takes over all fields of the entries that `is_previous_manager` selects. Does nothing if that
  // function is empty.
  void MergePreviousManagers(const std::function<bool(const Json&)>& is_previous_manager);

  // Removes own_fields() from each other entry that co-owns one of this manager's trimtab.dev/
  // labels or annotations. Such an entry comes from a copy of the object, such as a restore from a
  // backup, and its co-ownership would keep an apply from removing fields.
  void ReleaseCopiedFields();

  // Makes this manager the sole owner of the field at `path` and everything below it.
  void TakeOwnership(const FieldPath& path);

  bool is_modified() const { return is_modified_; }
  Json ToJson() const;

 private:
  Json own_entry_;
  Json::Array foreign_entries_;
  bool is_modified_ = false;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_OWNED_MANAGED_FIELDS_H_
