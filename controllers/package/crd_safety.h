#ifndef TRIMTAB_CONTROLLERS_PACKAGE_CRD_SAFETY_H_
#define TRIMTAB_CONTROLLERS_PACKAGE_CRD_SAFETY_H_

#include "trimtab/client/client.h"

namespace trimtab::package {

// Returns a terminal error if changing the CRD from `live` to `desired` would make a stored object
// unreadable or prune one of its fields. Reads the objects, so an unused field may be removed.
absl::Status CheckCrdChange(const Client& client, const Json& live, const Json& desired);

// Whether `crd` has every version, field and enum value that `other` has.
bool CrdCovers(const Json& crd, const Json& other);

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_PACKAGE_CRD_SAFETY_H_
