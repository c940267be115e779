#include "sharding/namespace_assignment.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <span>

#include "trimtab/api/json.h"

namespace trimtab::election_internal {
namespace {

// For each namespace in hash order, the index of its replica in a NamespaceAssignment.
using OwnerIndexes = std::vector<int>;
constexpr int kNoOwner = -1;

OwnerIndexes FindOwners(const NamespaceAssignment& assignment,
                        const std::vector<uint64_t>& namespace_hashes) {
  OwnerIndexes owners(namespace_hashes.size(), kNoOwner);
  int replica_index = 0;
  for (const auto& [identity, ranges] : assignment) {
    for (size_t i = 0; i < owners.size(); ++i) {
      if (ranges.Contains(namespace_hashes[i])) owners[i] = replica_index;
    }
    ++replica_index;
  }
  return owners;
}

std::vector<int> CountNamespaces(const OwnerIndexes& owners, size_t replica_count) {
  std::vector<int> counts(replica_count);
  for (const int owner : owners) {
    if (owner != kNoOwner) ++counts[owner];
  }
  return counts;
}

// Whether every hash has exactly one replica.
bool IsPartition(const NamespaceAssignment& assignment) {
  HashRanges covered;
  for (const auto& [identity, ranges] : assignment) {
    if (!(covered & ranges).empty()) return false;
    covered = covered | ranges;
  }
  return covered == HashRanges::MakeFullRange();
}

// Returns whether `counts` differ by at most max(1, mean / 10). This tolerance keeps ranges from
// moving each time that a namespace is created or deleted.
bool IsBalanced(const std::vector<int>& counts, size_t namespace_count) {
  const auto [min_count, max_count] = std::ranges::minmax(counts);
  return static_cast<size_t>(max_count - min_count) <=
         std::max<size_t>(1, namespace_count / counts.size() / 10);
}

// Returns how many namespaces each replica has above an equal part, or below it if negative. The
// remainder of the division stays with the replicas that have the most.
std::vector<int> ComputeSurpluses(std::vector<int> counts, size_t namespace_count) {
  std::vector<size_t> order(counts.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return counts[index]; });
  for (size_t rank = 0; rank < order.size(); ++rank) {
    counts[order[rank]] -= static_cast<int>(namespace_count / counts.size() +
                                            (rank < namespace_count % counts.size() ? 1 : 0));
  }
  return counts;
}

// Sets the entries of `owners` to kNoOwner until no entry of `surpluses` is positive. It starts
// with the longest runs of consecutive namespaces, so that few new ranges result.
void ReleaseSurpluses(OwnerIndexes& owners, std::vector<int>& surpluses) {
  std::vector<std::span<int>> runs;
  for (const auto run : std::views::chunk_by(owners, std::equal_to())) runs.emplace_back(run);
  std::ranges::stable_sort(runs, std::greater(), &std::span<int>::size);
  for (const std::span<int> run : runs) {
    for (int& owner : run) {
      if (owner == kNoOwner || surpluses[owner] <= 0) break;
      --surpluses[std::exchange(owner, kNoOwner)];
    }
  }
}

// Replaces each kNoOwner in `owners` with a replica whose entry in `surpluses` is negative, and
// increments that entry. It prefers the owner of an adjacent namespace, which adds no range, and
// otherwise picks the replica that lacks the most namespaces.
void AssignUnowned(OwnerIndexes& owners, std::vector<int>& surpluses) {
  const auto extend_run = [&](int neighbor_owner, int& owner) {
    if (owner == kNoOwner && neighbor_owner != kNoOwner && surpluses[neighbor_owner] < 0)
      ++surpluses[owner = neighbor_owner];
  };
  for (size_t i = owners.size(); i > 1; --i) extend_run(owners[i - 1], owners[i - 2]);
  for (size_t i = 0; i < owners.size(); ++i) {
    if (i > 0) extend_run(owners[i - 1], owners[i]);
    if (owners[i] != kNoOwner) continue;
    extend_run(static_cast<int>(std::ranges::min_element(surpluses) - surpluses.begin()),
               owners[i]);
  }
}

// Returns the ranges of the replicas of `current`. Each range extends to the first namespace of the
// next one, and the first range starts at zero.
NamespaceAssignment BuildAssignment(const NamespaceAssignment& current, const OwnerIndexes& owners,
                                    const std::vector<uint64_t>& namespace_hashes) {
  std::vector<std::vector<uint64_t>> boundaries(current.size());
  boundaries[owners.empty() ? 0 : owners[0]].push_back(0);
  for (size_t i = 1; i < owners.size(); ++i) {
    if (owners[i] == owners[i - 1]) continue;
    boundaries[owners[i - 1]].push_back(namespace_hashes[i]);
    boundaries[owners[i]].push_back(namespace_hashes[i]);
  }
  NamespaceAssignment assignment;
  for (const auto& [identity, own_boundaries] :
       std::views::zip(current | std::views::keys, boundaries))
    assignment[identity] = HashRanges::FromBoundaries(std::move(own_boundaries));
  return assignment;
}

NamespaceAssignment EqualizeCounts(const NamespaceAssignment& current, OwnerIndexes owners,
                                   const std::vector<uint64_t>& namespace_hashes) {
  std::vector<int> surpluses =
      ComputeSurpluses(CountNamespaces(owners, current.size()), owners.size());
  ReleaseSurpluses(owners, surpluses);
  AssignUnowned(owners, surpluses);
  return BuildAssignment(current, owners, namespace_hashes);
}

bool IsFragmented(const NamespaceAssignment& assignment) {
  return std::ranges::any_of(assignment | std::views::values, [&](const HashRanges& ranges) {
    return ranges.range_count() > GetMaxRangeCount(assignment.size());
  });
}

}  // namespace

// The limit grows with `replica_count`, since a new replica takes one range from each other
// replica.
size_t GetMaxRangeCount(size_t replica_count) { return std::max<size_t>(16, 2 * replica_count); }

NamespaceAssignment RebalanceAssignment(const NamespaceAssignment& current,
                                        const std::vector<uint64_t>& namespace_hashes) {
  const OwnerIndexes owners = FindOwners(current, namespace_hashes);
  if (IsPartition(current) && !IsFragmented(current) &&
      IsBalanced(CountNamespaces(owners, current.size()), owners.size())) {
    return current;
  }
  NamespaceAssignment next = EqualizeCounts(current, owners, namespace_hashes);
  if (!IsFragmented(next)) return next;
  return EqualizeCounts(current, OwnerIndexes(owners.size(), kNoOwner), namespace_hashes);
}

std::string EncodeAssignment(const NamespaceAssignment& assignment) {
  Json json = Json::Map();
  for (const auto& [identity, ranges] : assignment) json.Mutable(identity) = ranges.ToString();
  return json.Dump();
}

NamespaceAssignment DecodeAssignment(std::string_view text) {
  const Json json = Json::Parse(text).value_or(Json());
  NamespaceAssignment assignment;
  for (const auto& [identity, ranges] : json.AsMap())
    assignment[identity] = HashRanges::Parse(ranges.AsString()).value_or(HashRanges());
  return assignment;
}

}  // namespace trimtab::election_internal
