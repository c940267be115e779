#include "trimtab/client/hash_ranges.h"

#include <random>

#include "support.h"

namespace trimtab::testing {
namespace {

TEST(HashRangesTest, SetOperationsMatchBitwiseOperations) {
  constexpr int kHashCount = 12;
  const auto make_ranges = [](uint32_t bits) {
    HashRanges ranges;
    for (int hash = 0; hash < kHashCount; ++hash) {
      if ((bits >> hash & 1) != 0) ranges = ranges | HashRanges::FromInclusiveRange(hash, hash);
    }
    for (int hash = 0; hash < kHashCount; ++hash)
      EXPECT_EQ(ranges.Contains(hash), bits >> hash & 1);
    return ranges;
  };
  std::mt19937 random(1);
  for (int iteration = 0; iteration < 200; ++iteration) {
    const uint32_t left = random();
    const uint32_t right = random();
    EXPECT_EQ(make_ranges(left) | make_ranges(right), make_ranges(left | right));
    EXPECT_EQ(make_ranges(left) & make_ranges(right), make_ranges(left & right));
    EXPECT_EQ(make_ranges(left) - make_ranges(right), make_ranges(left & ~right));
  }
}

TEST(HashRangesTest, RangeCanIncludeLargestHash) {
  EXPECT_TRUE(HashRanges::FromInclusiveRange(UINT64_MAX, UINT64_MAX).Contains(UINT64_MAX));
  EXPECT_EQ(HashRanges::FromInclusiveRange(0, UINT64_MAX), HashRanges::MakeFullRange());
}

TEST(HashRangesTest, TextFormRoundTrips) {
  for (const char* text : {"", "0", "a,ff,ffffffffffffffff"})
    EXPECT_EQ(HashRanges::Parse(text).value().ToString(), text);
}

TEST(HashRangesTest, ParseRejectsInvalidText) {
  for (const char* text : {"x", "1,", "2,1", "1,1", "-1", "10000000000000000"})
    EXPECT_FALSE(HashRanges::Parse(text).has_value()) << text;
}

}  // namespace
}  // namespace trimtab::testing
