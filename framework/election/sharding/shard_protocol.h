// The protocol by which one replica acquires and releases hash ranges. It has no thread and does no
// I/O of its own.
//
// Each replica has a Lease that lists the ranges it claims. It owns a range once it has written the
// claim and a subsequent consistent list of all Leases shows no other claim. If two replicas claim
// one hash, the later writer sees the earlier claim, so a hash never has two owners. A claim is
// withdrawn only when its keys are idle, or by deleting a Lease that has been unchanged for longer
// than its holder's renew deadline.
//
// Replicas with different ShardBy modes hash keys differently, so any claim in the other mode
// conflicts with every hash.
//
// Which ranges a replica should claim affects only progress, not safety. With ShardBy::kKey, each
// replica computes them from the identities. With ShardBy::kNamespace, the replica with the lowest
// identity, the assigner, publishes them in its Lease.

#ifndef TRIMTAB_ELECTION_SHARDING_SHARD_PROTOCOL_H_
#define TRIMTAB_ELECTION_SHARDING_SHARD_PROTOCOL_H_

#include <map>
#include <string>
#include <vector>

#include "sharding/namespace_assignment.h"
#include "trimtab/election/elector.h"
#include "trimtab/election/share.h"

namespace trimtab::election_internal {

// The contents of one replica's Lease.
struct ShardLeaseRecord {
  std::string name{};
  std::string identity{};
  std::string uid{};  // `uid` and `resource_version` are empty if the Lease does not exist.
  std::string resource_version{};
  // This time is from the writer's clock, so it is used only to detect that a renewal happened.
  absl::Time renew_time{};
  absl::Duration duration{};
  ShardBy shard_by = ShardBy::kKey;
  HashRanges claimed_ranges{};
  NamespaceAssignment assignment{};  // Empty unless this replica is the assigner.
  bool is_leaving = false;
};

// Storage for the Leases of a group. A write fails with a conflict unless its UID and
// resourceVersion match the stored ones.
class ShardLeaseStore {
 public:
  virtual ~ShardLeaseStore() = default;
  // Returns the stored record, with a new `renew_time`.
  virtual absl::StatusOr<ShardLeaseRecord> Write(const ShardLeaseRecord& record) = 0;
  virtual absl::StatusOr<std::vector<ShardLeaseRecord>> List() = 0;
  virtual absl::Status Delete(const ShardLeaseRecord& record) = 0;
};

// Not thread-safe.
class ShardProtocol {
 public:
  using NamespaceLister = std::function<std::vector<std::string>()>;

  // `own_record` must have a name and an identity. `on_idle` may be called on any thread, and
  // requests a call to Step. `list_namespaces` is required with ShardBy::kNamespace.
  ShardProtocol(ShardLeaseStore& store, Share& share, ShardLeaseRecord own_record,
                ElectionTiming timing, std::function<void()> on_idle,
                NamespaceLister list_namespaces = nullptr);
  ~ShardProtocol();

  // Renews the Lease, and releases and acquires the ranges that can move now.
  absl::Status Step();
  absl::Time next_step_time() const { return next_step_time_; }

  // Records a deletion event from the watch. `last_state` is the Lease's final state.
  void RecordDeletion(const ShardLeaseRecord& last_state);

  // Makes the following steps release all ranges.
  void Leave() { is_leaving_ = true; }

  // Releases all ranges immediately, even those with tickets, and deletes the Lease.
  absl::Status ReleaseLease();

 private:
  struct Peer {
    ShardLeaseRecord record;
    absl::Time expiry_time;
    // Whether the peer's Lease still exists. A peer whose Lease was deleted may still be running,
    // so its entry is kept until `expiry_time`.
    bool is_listed = false;
  };

  absl::Time now() const { return share_.clock_.Now(); }
  // Releases the idle ranges that are no longer desired, and writes the Lease if its claim has
  // changed or a renewal is due.
  absl::Status WriteOwnLease();
  absl::Status ListLeases();
  void UpdatePeer(const ShardLeaseRecord& record, bool is_listed);
  absl::Status DeleteExpiredLeases();
  // Recomputes `desired_ranges_` and `next_step_time_`, and acquires the claimed ranges that no
  // peer claims.
  void UpdateAssignment();
  // Returns the claim of `record` in the hash space of this replica's mode.
  HashRanges GetConflictingRanges(const ShardLeaseRecord& record) const;
  bool IsOtherModeActive() const;
  // Returns the peers that take part in the assignment.
  std::vector<const ShardLeaseRecord*> GetActivePeers() const;
  HashRanges ComputeDesiredSlotRanges() const;
  // Returns the ranges that the assigner gives this replica. On the assigner, first recomputes
  // `assignment_`.
  HashRanges ComputeDesiredNamespaceRanges(const std::vector<uint64_t>& namespace_hashes);
  std::vector<uint64_t> ListNamespaceHashes() const;
  void PublishReplicas(const std::vector<uint64_t>& namespace_hashes);

  ShardLeaseStore& store_;
  Share& share_;
  const ElectionTiming timing_;
  const NamespaceLister list_namespaces_;
  const absl::Time join_time_ = now();
  ShardLeaseRecord own_record_;
  bool is_own_record_stored_ = false;  // Whether peers see `own_record_`.
  bool is_leaving_ = false;
  absl::Time next_renew_time_ = absl::InfinitePast();
  absl::Time next_step_time_ = absl::InfinitePast();
  HashRanges desired_ranges_;
  NamespaceAssignment assignment_;  // Empty unless this replica is the assigner.
  std::map<std::string, Peer> peers_;
};

}  // namespace trimtab::election_internal

#endif  // TRIMTAB_ELECTION_SHARDING_SHARD_PROTOCOL_H_
