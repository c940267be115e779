#include "framework/election/sharding/namespace_assignment.h"

#include <random>

#include "support.h"

namespace trimtab::testing {
namespace {

using trimtab::election_internal::NamespaceAssignment;
using trimtab::election_internal::RebalanceAssignment;

// Returns the sorted hashes of PREFIX0, PREFIX1 and so on, whose high bits are nearly equal.
std::vector<uint64_t> HashNumberedNamespaces(std::string_view prefix, int namespace_count) {
  std::vector<uint64_t> hashes(namespace_count);
  for (int i = 0; i < namespace_count; ++i) hashes[i] = HashNamespace(StrCat(prefix, i));
  std::ranges::sort(hashes);
  return hashes;
}

int64_t CountContained(const HashRanges& ranges, const std::vector<uint64_t>& hashes) {
  return std::ranges::count_if(hashes, [&](uint64_t hash) { return ranges.Contains(hash); });
}

void ExpectEachHashHasOneReplica(const NamespaceAssignment& assignment) {
  HashRanges covered_ranges;
  for (const auto& [identity, ranges] : assignment) {
    EXPECT_TRUE((covered_ranges & ranges).empty()) << identity;
    covered_ranges = covered_ranges | ranges;
  }
  EXPECT_EQ(covered_ranges, HashRanges::MakeFullRange());
}

const NamespaceAssignment kThreeNewReplicas = {{"a", {}}, {"b", {}}, {"c", {}}};

TEST(NamespaceAssignmentTest, SimilarNamesAreDividedEqually) {
  for (const char* prefix : {"ns-", "tenant-", "team"}) {
    const std::vector<uint64_t> hashes = HashNumberedNamespaces(prefix, 300);
    for (const auto& [identity, ranges] : RebalanceAssignment(kThreeNewReplicas, hashes)) {
      EXPECT_EQ(CountContained(ranges, hashes), 100) << prefix;
      EXPECT_EQ(ranges.range_count(), 1) << prefix;
    }
  }
}

TEST(NamespaceAssignmentTest, FewerNamespacesThanReplicasStillCoverEveryHash) {
  for (const int namespace_count : {0, 1, 2}) {
    ExpectEachHashHasOneReplica(
        RebalanceAssignment(kThreeNewReplicas, HashNumberedNamespaces("ns-", namespace_count)));
  }
}

TEST(NamespaceAssignmentTest, NewReplicaReceivesAllNamespacesThatMove) {
  const std::vector<uint64_t> hashes = HashNumberedNamespaces("ns-", 300);
  NamespaceAssignment before = RebalanceAssignment(kThreeNewReplicas, hashes);
  before["d"] = {};
  NamespaceAssignment after = RebalanceAssignment(before, hashes);
  EXPECT_EQ(CountContained(after["d"], hashes), 75);
  for (const char* identity : {"a", "b", "c"})
    EXPECT_EQ(CountContained(after[identity] - before[identity], hashes), 0) << identity;
}

TEST(NamespaceAssignmentTest, FewNewNamespacesMoveNothing) {
  const NamespaceAssignment assignment =
      RebalanceAssignment(kThreeNewReplicas, HashNumberedNamespaces("ns-", 300));
  EXPECT_EQ(RebalanceAssignment(assignment, HashNumberedNamespaces("ns-", 308)), assignment);
  EXPECT_NE(RebalanceAssignment(assignment, HashNumberedNamespaces("ns-", 330)), assignment);
}

TEST(NamespaceAssignmentTest, RangesStayFewAndBalancedAsReplicasComeAndGo) {
  const std::vector<uint64_t> hashes = HashNumberedNamespaces("tenant-", 300);
  std::mt19937 random(1);
  NamespaceAssignment assignment = kThreeNewReplicas;
  for (int step = 0; step < 200 && !HasFailure(); ++step) {
    if (assignment.size() < 2 || (assignment.size() < 8 && random() % 2 == 0)) {
      assignment[StrCat("replica-", random())] = {};
    } else {
      assignment.erase(
          std::next(assignment.begin(), static_cast<int>(random() % assignment.size())));
    }
    assignment = RebalanceAssignment(assignment, hashes);
    ExpectEachHashHasOneReplica(assignment);
    EXPECT_EQ(RebalanceAssignment(assignment, hashes), assignment);
    for (const auto& [identity, ranges] : assignment) {
      EXPECT_LE(ranges.range_count(), 16);
      EXPECT_NEAR(CountContained(ranges, hashes), 300.0 / assignment.size(), 1);
    }
  }
}

// The Leases of one release must be readable by later ones.
TEST(NamespaceAssignmentTest, EncodingIsStable) {
  const NamespaceAssignment assignment = {{"a", HashRanges::FromBoundaries({0, 0xf0})},
                                          {"b", HashRanges::FromBoundaries({0xf0})}};
  EXPECT_EQ(trimtab::election_internal::EncodeAssignment(assignment), R"({"a":"0,f0","b":"f0"})");
  EXPECT_EQ(trimtab::election_internal::DecodeAssignment(R"({"a":"0,f0","b":"f0"})"), assignment);
}

}  // namespace
}  // namespace trimtab::testing
