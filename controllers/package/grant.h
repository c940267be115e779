// The grant: the RBAC permissions with which a binding's package is applied. The operator does not
// hold them; it impersonates the binding's service account.

#ifndef TRIMTAB_CONTROLLERS_PACKAGE_GRANT_H_
#define TRIMTAB_CONTROLLERS_PACKAGE_GRANT_H_

#include <string>
#include <vector>

#include "release.h"
#include "trimtab/api/object.h"
#include "trimtab/api/rbac_v1.h"

namespace trimtab::package {

// This label on a grant's objects holds the binding's name.
inline constexpr const char* kGrantLabel = "trimtab.dev/grant-for";

// Returns the name of the binding's service account. It has a prefix, so that no binding can
// impersonate another account in kSystemNamespace.
std::string GetServiceAccountName(std::string_view binding);

Client ImpersonateServiceAccount(const Client& client, std::string_view binding);

// The `list` verb exposes every object of a kind, so each Secret is watched by name.
inline bool IsWatchedByName(const Resource& resource) { return resource.name() == "secrets"; }

// Returns the rules needed to apply, watch and delete the release's objects and instances of its
// kinds.
std::vector<rbac::v1::PolicyRule> BuildPolicyRules(const Release& release);

std::string GetGrantName(std::string_view binding, std::string_view version);

// Returns a ClusterRole and its ClusterRoleBinding. Each version has its own pair, so that an
// earlier version's objects can still be pruned or restored. The result has no ServiceAccount,
// because a service account need not exist to be impersonated.
std::vector<Object> BuildGrantObjects(const Release& release, const std::string& binding,
                                      const std::string& version);

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_PACKAGE_GRANT_H_
