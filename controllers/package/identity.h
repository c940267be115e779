#ifndef TRIMTAB_CONTROLLERS_PACKAGE_IDENTITY_H_
#define TRIMTAB_CONTROLLERS_PACKAGE_IDENTITY_H_

#include <span>

#include "plan.h"

namespace trimtab::package {

// Guards against replacing one product with another. A binding's name may be inferred from a path,
// and many products ship as install.yaml or bundle.yaml. For such a name, returns a terminal error
// unless `release` retains a workload of the installed version, or most of its other objects.
// `removals` are the plans for the installed objects that `release` lacks.
absl::Status CheckIdentity(const Release& release, const v1alpha1::ServiceBinding& binding,
                           std::span<const RemovalPlan> removals);

// Whether CheckIdentity has rejected the binding's current spec.
bool WasRejectedAsUnrelated(const v1alpha1::ServiceBinding& binding);

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_PACKAGE_IDENTITY_H_
