// Load balancing: selects one of a Resolver's addresses.
//
//   TRIMTAB_ASSIGN_OR_RETURN(AddressPtr any, round_robin.Pick(resolver.Latest()));
//   TRIMTAB_ASSIGN_OR_RETURN(AddressPtr owner, PickByKey(resolver.Latest(), "user-17"));
//
// Both pickers are thread-safe and also pick from stale addresses. If there is no address, they
// return Unavailable, and the message tells whether the addresses are not known yet or the set is
// empty.

#ifndef TRIMTAB_RESOLVER_PICKERS_H_
#define TRIMTAB_RESOLVER_PICKERS_H_

#include <atomic>
#include <memory>
#include <string_view>

#include "trimtab/resolver/resolver.h"

namespace trimtab {

using AddressPtr = std::shared_ptr<const Address>;

// Picks each address in turn.
class RoundRobin {
 public:
  absl::StatusOr<AddressPtr> Pick(const ResolutionPtr& resolution);

 private:
  std::atomic<size_t> pick_count_ = 0;
};

// Consistent hashing: every process picks the same address for `key`. The result for a key changes
// only if its address is removed, or if a newly added address takes over the key.
absl::StatusOr<AddressPtr> PickByKey(const ResolutionPtr& resolution, std::string_view key);

}  // namespace trimtab

#endif  // TRIMTAB_RESOLVER_PICKERS_H_
