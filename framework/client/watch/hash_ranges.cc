#include "trimtab/client/hash_ranges.h"

#include <algorithm>
#include <charconv>
#include <format>
#include <ranges>

namespace trimtab {

uint64_t HashNamespace(std::string_view namespace_) {
  constexpr uint64_t kFnvOffsetBasis = 0xcbf29ce484222325;
  constexpr uint64_t kFnvPrime = 0x100000001b3;
  uint64_t hash = kFnvOffsetBasis;
  for (const char byte : namespace_) hash = (hash ^ static_cast<uint8_t>(byte)) * kFnvPrime;
  return hash;
}

HashRanges HashRanges::FromBoundaries(std::vector<uint64_t> boundaries) {
  HashRanges ranges;
  ranges.boundaries_ = std::move(boundaries);
  return ranges;
}

HashRanges HashRanges::FromInclusiveRange(uint64_t first, uint64_t last) {
  return last == UINT64_MAX ? FromBoundaries({first}) : FromBoundaries({first, last + 1});
}

std::optional<HashRanges> HashRanges::Parse(std::string_view text) {
  std::vector<uint64_t> boundaries;
  for (const auto part : std::views::split(text, ',')) {
    uint64_t boundary = 0;
    const auto [end, error] = std::from_chars(part.begin(), part.end(), boundary, 16);
    if (error != std::errc() || end != part.end()) return std::nullopt;
    if (!boundaries.empty() && boundary <= boundaries.back()) return std::nullopt;
    boundaries.push_back(boundary);
  }
  return FromBoundaries(std::move(boundaries));
}

std::string HashRanges::ToString() const {
  std::string text;
  for (const uint64_t boundary : boundaries_)
    text += std::format("{}{:x}", text.empty() ? "" : ",", boundary);
  return text;
}

std::string HashRanges::ToShardSelector() const {
  // The shardSelector syntax cannot express the empty set, and an empty selector matches every
  // object. The range that holds only hash 0 is the closest approximation.
  if (empty()) return FromInclusiveRange(0, 0).ToShardSelector();
  std::string selector;
  for (size_t i = 0; i < boundaries_.size(); i += 2) {
    const std::string end = i + 1 < boundaries_.size() ? std::format("{:016x}", boundaries_[i + 1])
                                                       : "10000000000000000";
    selector += std::format("{}shardRange(object.metadata.namespace,'0x{:016x}','0x{}')",
                            i == 0 ? "" : "||", boundaries_[i], end);
  }
  return selector;
}

bool HashRanges::Contains(uint64_t hash) const {
  return (std::ranges::upper_bound(boundaries_, hash) - boundaries_.begin()) % 2 == 1;
}

HashRanges HashRanges::operator|(const HashRanges& other) const {
  return Combine(other,
                 [](bool is_in_this, bool is_in_other) { return is_in_this || is_in_other; });
}

HashRanges HashRanges::operator&(const HashRanges& other) const {
  return Combine(other,
                 [](bool is_in_this, bool is_in_other) { return is_in_this && is_in_other; });
}

HashRanges HashRanges::operator-(const HashRanges& other) const {
  return Combine(other,
                 [](bool is_in_this, bool is_in_other) { return is_in_this && !is_in_other; });
}

HashRanges HashRanges::Combine(const HashRanges& other, bool (*is_in_result)(bool, bool)) const {
  const std::vector<uint64_t>& left = boundaries_;
  const std::vector<uint64_t>& right = other.boundaries_;
  HashRanges result;
  // A hash is in a set if an odd number of the set's boundaries are at or below it.
  for (size_t left_count = 0, right_count = 0;
       left_count < left.size() || right_count < right.size();) {
    const uint64_t hash = std::min(left_count < left.size() ? left[left_count] : UINT64_MAX,
                                   right_count < right.size() ? right[right_count] : UINT64_MAX);
    if (left_count < left.size() && left[left_count] == hash) ++left_count;
    if (right_count < right.size() && right[right_count] == hash) ++right_count;
    const bool is_range_open = result.boundaries_.size() % 2 == 1;
    if (is_in_result(left_count % 2 == 1, right_count % 2 == 1) != is_range_open)
      result.boundaries_.push_back(hash);
  }
  return result;
}

}  // namespace trimtab
