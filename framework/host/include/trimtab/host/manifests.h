// The objects that run processors in a cluster, as `trimtab manifests` prints them.

#ifndef TRIMTAB_HOST_MANIFESTS_H_
#define TRIMTAB_HOST_MANIFESTS_H_

#include <string>
#include <vector>

#include "trimtab/host/host.h"

namespace trimtab {

// Returns a service account with the minimal RBAC permissions for what the processors declare. An
// installation that watches only some namespaces gets no cluster-wide permission unless it declares
// such a permission, a cluster-scoped kind or a webhook.
absl::StatusOr<std::vector<Json>> RbacManifests(ProcessorMap& processors,
                                                const Installation& installation);

// Returns a Deployment of `image` under that service account, with two replicas or three if
// sharded, its PodDisruptionBudget, and the objects that metrics and webhooks need. `arguments` are
// appended to those of `trimtab run`.
absl::StatusOr<std::vector<Json>> WorkloadManifests(ProcessorMap& processors,
                                                    const Installation& installation,
                                                    const std::string& image,
                                                    const std::vector<std::string>& arguments = {});

// Returns the CRDs in the file at `path`, with conversion settings for those that the processors
// convert. The settings name the Service of WorkloadManifests, or `webhook_url` if it isn't empty.
// Fails for a CRD whose versions differ and have no conversion; see LoadCrds.
absl::StatusOr<std::vector<Json>> BuildCrdManifests(ProcessorMap& processors,
                                                    const Installation& installation,
                                                    const std::string& path,
                                                    const std::string& webhook_url = "");

}  // namespace trimtab

#endif  // TRIMTAB_HOST_MANIFESTS_H_
