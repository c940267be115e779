// The start-up check for CRDs that lack the conversion which their versions need.

#ifndef TRIMTAB_HOST_CRD_CHECK_H_
#define TRIMTAB_HOST_CRD_CHECK_H_

#include <vector>

#include "resolved_installation.h"
#include "trimtab/client/client.h"

namespace trimtab::host_internal {

// Returns the custom resources that the processors of `installation` write: their For and Owns
// kinds.
std::vector<Resource> ListWrittenCustomResources(const ResolvedInstallation& installation);

// Logs a warning for each resource from ListWrittenCustomResources whose CRD fails
// CheckCrdConversion, or serves several versions but is forbidden to `client`. Never fails startup,
// since the CRD may belong to another project.
void WarnOfMissingConversion(const Client& client, const ResolvedInstallation& installation);

}  // namespace trimtab::host_internal

#endif  // TRIMTAB_HOST_CRD_CHECK_H_
