// A set of 64-bit hashes, by which the API server filters a list or a watch.
//
//   const HashRanges lower_half = HashRanges::FromBoundaries({0, uint64_t{1} << 63});
//   pods.List({.namespace_hashes = lower_half});

#ifndef TRIMTAB_CLIENT_HASH_RANGES_H_
#define TRIMTAB_CLIENT_HASH_RANGES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trimtab {

// Returns the 64-bit FNV-1a hash of `namespace_`, as the API server computes it for shardSelector.
uint64_t HashNamespace(std::string_view namespace_);

class HashRanges {
 public:
  HashRanges() = default;  // The empty set.

  // `boundaries` must be strictly increasing. They alternate between the inclusive start and the
  // exclusive end of a range, and a last start without an end extends to 2^64.
  static HashRanges FromBoundaries(std::vector<uint64_t> boundaries);
  static HashRanges FromInclusiveRange(uint64_t first, uint64_t last);
  static HashRanges MakeFullRange() { return FromBoundaries({0}); }

  // Parses the output of ToString. Returns nullopt if `text` is malformed.
  static std::optional<HashRanges> Parse(std::string_view text);
  // Returns the boundaries in hexadecimal, separated by commas.
  std::string ToString() const;

  // Returns the value of the shardSelector parameter that selects these namespace hashes.
  std::string ToShardSelector() const;

  bool empty() const { return boundaries_.empty(); }
  size_t range_count() const { return (boundaries_.size() + 1) / 2; }
  bool Contains(uint64_t hash) const;
  bool ContainsNamespace(std::string_view namespace_) const {
    return Contains(HashNamespace(namespace_));
  }

  // Union, intersection and difference.
  HashRanges operator|(const HashRanges& other) const;
  HashRanges operator&(const HashRanges& other) const;
  HashRanges operator-(const HashRanges& other) const;
  bool operator==(const HashRanges& other) const = default;

 private:
  // Returns the set of hashes for which `is_in_result` is true.
  HashRanges Combine(const HashRanges& other,
                     bool (*is_in_result)(bool is_in_this, bool is_in_other)) const;

  std::vector<uint64_t> boundaries_;
};

}  // namespace trimtab

#endif  // TRIMTAB_CLIENT_HASH_RANGES_H_
