// Maps keys to slots and slots to replicas. Replicas of different versions must compute the same
// results.

#ifndef TRIMTAB_ELECTION_SHARDING_SLOTS_H_
#define TRIMTAB_ELECTION_SHARDING_SLOTS_H_

#include <string>
#include <vector>

#include "trimtab/election/share.h"

namespace trimtab::election_internal {

// The number of hashes in a slot.
inline constexpr uint64_t kSlotWidth = UINT64_MAX / Share::Slots().size() + 1;

uint32_t ComputeStableHash(std::string_view text);

HashRanges ToHashRanges(const Share::Slots& slots);
// Returns the slots whose first hash is in `ranges`.
Share::Slots ToSlots(const HashRanges& ranges);

// Returns the slots assigned to `identity`. Uses rendezvous hashing, so adding or removing a
// replica moves only that replica's slots.
Share::Slots ComputeAssignedSlots(const std::string& identity,
                                  const std::vector<std::string>& peers);

// Encodes `slots` as a base64 bitmap.
std::string EncodeSlots(const Share::Slots& slots);
// Reverses EncodeSlots. Invalid `text` decodes to all slots, so that no replica acquires a key that
// the writer of `text` may own.
Share::Slots DecodeSlots(std::string_view text);

}  // namespace trimtab::election_internal

#endif  // TRIMTAB_ELECTION_SHARDING_SLOTS_H_
