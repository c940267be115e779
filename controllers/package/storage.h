// A package's versions in the cluster: their ServicePackages, their Secrets and their grants.

#ifndef TRIMTAB_CONTROLLERS_PACKAGE_STORAGE_H_
#define TRIMTAB_CONTROLLERS_PACKAGE_STORAGE_H_

#include <set>
#include <string>

#include "package.h"
#include "trimtab/client/client.h"

namespace trimtab::package {

// This prefix and a binding's name form the finalizer that retains a version's objects while that
// binding needs them.
inline constexpr std::string_view kRetentionFinalizerPrefix = "bindings.trimtab.dev/";

// Fails unless the installed CRDs have the fields that this version of Trimtab writes.
absl::Status CheckCrdsAreCurrent(const Client& client);

// Returns the Secret that spec.valuesSecret of `stored` names, or null if that field is not set.
absl::StatusOr<std::optional<core::v1::Secret>> ReadValuesSecret(
    const Client& client, const v1alpha1::ServicePackage& stored);

// Moves the Secret values in a ServicePackage's content to a separate Secret, and sets the
// ServicePackage's kFormatAnnotation. The migration is idempotent, so it can be repeated after an
// interruption.
absl::Status MigratePackage(const Client& client, const std::string& stored_name);

// Adds the binding's finalizer to the objects of `versions`, so that the uninstall still has them
// if they are deleted together with the binding, in any order. If `should_release_others`, removes
// the finalizer from all other objects.
absl::Status RetainVersions(const Client& client, const std::string& binding,
                            const std::string& package, const std::set<std::string>& versions,
                            bool should_release_others);

// Deletes the binding's grant and, unless another binding uses the package, all its versions.
absl::Status DeleteStoredVersions(const Client& client, const std::string& binding,
                                  const std::string& package);

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_PACKAGE_STORAGE_H_
