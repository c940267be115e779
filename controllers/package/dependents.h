#ifndef TRIMTAB_CONTROLLERS_PACKAGE_DEPENDENTS_H_
#define TRIMTAB_CONTROLLERS_PACKAGE_DEPENDENTS_H_

#include <string>
#include <vector>

#include "plan.h"

namespace trimtab::package {

// A custom resource of one of a package's CRDs. It needs the package's operator, so it blocks an
// uninstall.
struct Dependent {
  bool IsInstanceOf(std::string_view binding) const {
    return record->label(kInstanceLabel) == binding;
  }

  Resource resource;  // This resource is configured to fetch only metadata.
  RecordPtr record;
};

// Lists the dependents of `binding` from the API server. Excludes the package's own objects and,
// for a CRD that another binding shares, all objects except this binding's instances.
absl::StatusOr<std::vector<Dependent>> ListDependents(const Client& client,
                                                      const v1alpha1::ServiceBinding& binding,
                                                      const OwnershipPolicy& policy);

// Formats the first 10 of `dependents` as "Kind namespace/name", and counts the rest.
std::string DescribeDependents(const std::vector<Dependent>& dependents);

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_PACKAGE_DEPENDENTS_H_
