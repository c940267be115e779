// Divides the hash space among the replicas that shard by namespace.
//
// Ranges of equal width would be unbalanced, because FNV-1a gives names such as tenant-100 to
// tenant-199 nearly the same high bits, so they would all fall into one range. The boundaries are
// therefore placed between the hashes of the namespaces that exist.

#ifndef TRIMTAB_ELECTION_SHARDING_NAMESPACE_ASSIGNMENT_H_
#define TRIMTAB_ELECTION_SHARDING_NAMESPACE_ASSIGNMENT_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "trimtab/client/hash_ranges.h"

namespace trimtab::election_internal {

// The ranges of each replica, by identity.
using NamespaceAssignment = std::map<std::string, HashRanges>;

// Returns the most ranges that RebalanceAssignment gives one replica.
size_t GetMaxRangeCount(size_t replica_count);

// Returns an assignment that divides the whole hash space among the replicas of `current`, which
// must not be empty. The replicas' namespace counts differ by at most max(1, mean / 10), and
// `current` is returned if it already meets these conditions. Only the namespaces above a replica's
// equal part move, unless a replica would then have more than GetMaxRangeCount ranges; in that case
// each replica gets a single range. `namespace_hashes` must be sorted and distinct.
NamespaceAssignment RebalanceAssignment(const NamespaceAssignment& current,
                                        const std::vector<uint64_t>& namespace_hashes);

// Encodes `assignment` as a JSON object.
std::string EncodeAssignment(const NamespaceAssignment& assignment);
// Reverses EncodeAssignment. Invalid `text` decodes to an assignment with no replicas.
NamespaceAssignment DecodeAssignment(std::string_view text);

}  // namespace trimtab::election_internal

#endif  // TRIMTAB_ELECTION_SHARDING_NAMESPACE_ASSIGNMENT_H_
