// Reads and sets the controller reference in an object's ownerReferences.

#ifndef TRIMTAB_API_OWNERS_H_
#define TRIMTAB_API_OWNERS_H_

#include "absl/status/status.h"
#include "trimtab/api/resource.h"

namespace trimtab {

// Returns the owner reference of `object` that has `controller: true`, or null.
const meta::v1::OwnerReference* FindControllerReference(const meta::v1::ObjectMeta& object);

bool IsControlledBy(const meta::v1::ObjectMeta& object, const meta::v1::ObjectMeta& owner);

// Adds a controller reference to `owner` in `child`, and defaults the child's namespace to the
// owner's. Returns FailedPrecondition if `child` has another controller, or if the garbage
// collector would delete it immediately or never: a child in another namespace, or a cluster-scoped
// child of a namespaced owner.
absl::Status SetController(const Resource& owner_resource, const meta::v1::ObjectMeta& owner,
                           const Resource& child_resource, meta::v1::ObjectMeta& child);

}  // namespace trimtab

#endif  // TRIMTAB_API_OWNERS_H_
