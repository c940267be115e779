// CustomResourceDefinitions with the conversion settings that their versions need.
//
// Without a conversion webhook the API server only rewrites apiVersion, and prunes each field that
// the other version lacks. So the settings must be in the same write that adds the version.

#ifndef TRIMTAB_WEBHOOK_CRDS_H_
#define TRIMTAB_WEBHOOK_CRDS_H_

#include <string>
#include <vector>

#include "trimtab/webhook/registration.h"

namespace trimtab {

// Returns FailedPrecondition, naming two versions and a field, if the versions of `crd` differ and
// it has no conversion webhook. Versions differ in their fields, or in a field's type, format,
// enum, default, nullability or merge semantics; descriptions and validation rules don't count.
absl::Status CheckCrdConversion(const Json& crd);

// Returns the CRDs in the manifest at `path`, ready to apply. If `hooks` convert a CRD's kind, the
// CRD gets a conversion webhook at `site`, unless it has a webhook of its own and `site.url` is
// empty. With an empty `ca_bundle` that field is omitted, so applying the result keeps the bundle
// on the server.
//
// Fails if a CRD doesn't pass CheckCrdConversion, or has a version that its hooks don't convert.
absl::StatusOr<std::vector<Json>> LoadCrds(const std::string& path, const std::vector<Hooks>& hooks,
                                           const HookSite& site, const std::string& ca_bundle = "");

}  // namespace trimtab

#endif  // TRIMTAB_WEBHOOK_CRDS_H_
