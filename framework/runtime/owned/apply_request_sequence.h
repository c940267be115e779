#ifndef TRIMTAB_RUNTIME_OWNED_APPLY_REQUEST_SEQUENCE_H_
#define TRIMTAB_RUNTIME_OWNED_APPLY_REQUEST_SEQUENCE_H_

#include <string>

#include "owned/managed_fields.h"
#include "trimtab/runtime/applier.h"

namespace trimtab::runtime_internal {

// Returns whether an apply failed because a list item of the stored object lacks its merge key.
bool IsLiveItemWithoutKey(const absl::Status& error);

// Sends the requests of one Applier::Apply call: the apply, and the patches that migrate field
// managers or repair the object. The precondition of each request is the resourceVersion that the
// previous request returned.
class ApplyRequestSequence {
 public:
  // The arguments must outlive this object.
  ApplyRequestSequence(const RawApi& api, const ApplyConfiguration& configuration,
                       const Record* live, const ApplyOptions& options);

  // Sends all requests, and returns the stored object.
  absl::StatusOr<RecordPtr> Run();

  // Sends only the apply request, without migration or repair.
  absl::StatusOr<RawObject> SendApply() const;

 private:
  // Returns the object with its managedFields, or Conflict if its version is not
  // `resource_version_`.
  absl::StatusOr<Json> ReadLiveObject() const;
  ManagedFields ParseManagedFields(const Json& metadata) const;
  absl::Status WriteManagedFields(const ManagedFields& managed_fields);
  absl::Status SendMergePatch(Json patch);
  // Makes this field manager the owner of the fields that a previous manager owns, or that a tool
  // which copied the object co-owns. Returns whether it sent a patch.
  absl::StatusOr<bool> MigrateManagers(const Json& metadata);
  // Removes the stored list items that lack the merge key that `rejection` names, and applies
  // again.
  absl::StatusOr<RawObject> RemoveItemsWithoutKey(const absl::Status& rejection);
  // Takes ownership of the undeclared fields that caused `rejection`, and applies again, which
  // removes them.
  absl::StatusOr<RawObject> RemoveContradictingFields(const absl::Status& rejection);

  const RawApi& api_;
  const ApplyConfiguration& configuration_;
  const Record* const live_;
  const ApplyOptions& options_;
  std::string resource_version_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_OWNED_APPLY_REQUEST_SEQUENCE_H_
