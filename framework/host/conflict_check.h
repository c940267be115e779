// Prevents two hosts that share no Lease from running the same processor on the same objects.

#ifndef TRIMTAB_HOST_CONFLICT_CHECK_H_
#define TRIMTAB_HOST_CONFLICT_CHECK_H_

#include "resolved_installation.h"

namespace trimtab::host_internal {

// Adds the Lease labels and annotations that record the holder's processors and namespaces.
void SetLeaseMetadata(const ResolvedInstallation& installation, Map<std::string>& labels,
                      Map<std::string>& annotations);

// Fails if a live leader or shard runs a processor of `installation` in one of its namespaces,
// unless this host joins that leader's election or that shard's group. With `leader_elect` or
// sharding, also fails if `client` may not list Leases in the installation's own namespace, which
// holds the Leases of its other replicas. Other Leases that `client` may not list are skipped.
absl::Status CheckNoConflictingInstance(const Client& client,
                                        const ResolvedInstallation& installation,
                                        bool leader_elect);

}  // namespace trimtab::host_internal

#endif  // TRIMTAB_HOST_CONFLICT_CHECK_H_
