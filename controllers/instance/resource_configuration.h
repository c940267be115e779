// Builds the desired custom resource of a ServiceInstance.

#ifndef TRIMTAB_CONTROLLERS_INSTANCE_RESOURCE_CONFIGURATION_H_
#define TRIMTAB_CONTROLLERS_INSTANCE_RESOURCE_CONFIGURATION_H_

#include <vector>

#include "package/release.h"
#include "serviceinstance.h"

namespace trimtab::package {

// Returns a terminal error unless `instance` selects exactly one of `provided_kinds`. The selected
// kind never changes, and its API version is kept while the package provides it.
absl::StatusOr<ProvidedKind> SelectProvidedKind(const v1alpha1::ServiceInstance& instance,
                                                const std::vector<ProvidedKind>& provided_kinds);

// Returns the desired resource, which has the instance's name and namespace. Its spec is the
// defaults of `provided_kind`, merged with the instance's spec.values.
ApplyConfiguration MakeResourceConfiguration(const v1alpha1::ServiceInstance& instance,
                                             const ProvidedKind& provided_kind);

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_INSTANCE_RESOURCE_CONFIGURATION_H_
