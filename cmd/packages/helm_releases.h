#ifndef TRIMTAB_CMD_PACKAGES_HELM_RELEASES_H_
#define TRIMTAB_CMD_PACKAGES_HELM_RELEASES_H_

#include "package/preflight.h"

namespace trimtab::cmd {

// Detaches each Helm release whose objects `preflight` adopts, so that `helm uninstall` and `helm
// upgrade` cannot modify them. The release records are relabelled, not deleted. Prints how to undo
// this.
absl::Status DetachHelmReleases(const Client& client, const package::Preflight& preflight,
                                bool dry_run);

}  // namespace trimtab::cmd

#endif  // TRIMTAB_CMD_PACKAGES_HELM_RELEASES_H_
