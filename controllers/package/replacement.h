#ifndef TRIMTAB_CONTROLLERS_PACKAGE_REPLACEMENT_H_
#define TRIMTAB_CONTROLLERS_PACKAGE_REPLACEMENT_H_

#include <span>
#include <vector>

#include "plan.h"

namespace trimtab::package {

// Whether the server rejected an object because another object holds its port, address or host
// name.
bool IsAllocationError(const absl::Status& error);

// Whether `holder` has a node port or cluster IP that `declared` requests. Both are Services.
bool HoldsAllocation(const Json& holder, const Json& declared);

// Returns the objects to delete so that `plan` can be applied: its own, if `rejection` is about
// immutable fields, or those in `removals` that hold an allocation that it requests. A Job may
// always be replaced, and another object only if `policy.may_replace` is set. Otherwise returns
// `rejection`, with any remedy.
absl::StatusOr<std::vector<LiveObject>> FindObjectsToReplace(const ApplyPlan& plan,
                                                             const absl::Status& rejection,
                                                             std::span<const RemovalPlan> removals,
                                                             const OwnershipPolicy& policy);

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_PACKAGE_REPLACEMENT_H_
