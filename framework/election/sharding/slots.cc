#include "sharding/slots.h"

#include <zlib.h>

#include <random>

#include "absl/strings/escaping.h"
#include "trimtab/api/text.h"

namespace trimtab::election_internal {

uint32_t ComputeStableHash(std::string_view text) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size());
}

HashRanges ToHashRanges(const Share::Slots& slots) {
  std::vector<uint64_t> boundaries;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (slots[slot] != (slot > 0 && slots[slot - 1])) boundaries.push_back(slot * kSlotWidth);
  }
  return HashRanges::FromBoundaries(std::move(boundaries));
}

Share::Slots ToSlots(const HashRanges& ranges) {
  Share::Slots slots;
  for (size_t slot = 0; slot < slots.size(); ++slot)
    slots[slot] = ranges.Contains(slot * kSlotWidth);
  return slots;
}

Share::Slots ComputeAssignedSlots(const std::string& identity,
                                  const std::vector<std::string>& peers) {
  Share::Slots assigned;
  assigned.set();
  for (const std::string& peer : peers) {
    // The C++ standard specifies this generator's output, so every build computes the same scores.
    std::mt19937_64 own_scores(ComputeStableHash(identity));
    std::mt19937_64 peer_scores(ComputeStableHash(peer));
    for (size_t slot = 0; slot < assigned.size(); ++slot) {
      const std::strong_ordering order = own_scores() <=> peer_scores();
      if (order < 0 || (order == 0 && identity < peer)) assigned.reset(slot);
    }
  }
  return assigned;
}

std::string EncodeSlots(const Share::Slots& slots) {
  std::string bytes(slots.size() / 8, 0);
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (slots[slot]) bytes[slot / 8] = static_cast<char>(bytes[slot / 8] | (1 << slot % 8));
  }
  return absl::Base64Escape(bytes);
}

Share::Slots DecodeSlots(std::string_view text) {
  Share::Slots slots;
  std::string bytes;
  if (!absl::Base64Unescape(ToAbslStringView(text), &bytes) || bytes.size() != slots.size() / 8)
    return ~slots;
  for (size_t slot = 0; slot < slots.size(); ++slot)
    slots[slot] = (bytes[slot / 8] >> slot % 8) & 1;
  return slots;
}

}  // namespace trimtab::election_internal
