// A share is the set of keys that one replica currently owns. A ShardMember updates it.
//
//   if (std::optional<Share::Ticket> ticket = share->Enter(key)) {
//     Work(key, client.WithGate(ticket->Gate()));
//   }
//
// Each key has a 64-bit hash, and replicas own ranges of hashes. With ShardBy::kKey, the hash space
// is divided into 4,096 slots that move between replicas whole. Thread-safe.

#ifndef TRIMTAB_ELECTION_SHARE_H_
#define TRIMTAB_ELECTION_SHARE_H_

#include <bitset>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "trimtab/base/clock.h"
#include "trimtab/client/client.h"
#include "trimtab/client/hash_ranges.h"
#include "trimtab/election/shard_by.h"

namespace trimtab {

namespace election_internal {
class ShardProtocol;
}

// Must be created with std::make_shared.
class Share : public std::enable_shared_from_this<Share> {
 public:
  using Slots = std::bitset<4096>;

  // Returns the slot index of `key`, which is stable across processes and versions.
  static size_t SlotOf(std::string_view key);

  // A scoped guard. While it exists, its key is not handed over to another replica unless the Lease
  // expires.
  class Ticket {
   public:
    Ticket(Ticket&&) noexcept = default;
    Ticket& operator=(Ticket&&) = delete;
    ~Ticket();

    // Returns when this replica acquired the key, on Clock::Real(). Previous owners' writes ended
    // before that time, so the caller must read state that is newer.
    absl::Time owned_since() const { return owned_since_; }

    // Returns a gate that rejects writes once this replica has lost the key, even if it later
    // reacquires it. The gate may outlive the ticket.
    WriteGate Gate() const;

   private:
    friend class Share;
    Ticket() = default;

    std::shared_ptr<Share> share_;
    uint64_t hash_ = 0;
    uint64_t generation_ = 0;
    absl::Time owned_since_;
  };

  // What one replica claims.
  struct Replica {
    std::string identity{};
    // The claimed slots. Empty with ShardBy::kNamespace.
    Slots slots{};
    // Whether this entry describes the local replica.
    bool self = false;
    HashRanges ranges{};
    // The number of namespaces in `ranges`. Zero with ShardBy::kKey.
    size_t namespace_count = 0;
  };

  // A change of the keys that this replica owns.
  struct Change {
    // The newly owned slots. Empty with ShardBy::kNamespace.
    Slots gained{};
    // Whether this replica has lost any key.
    bool lost = false;
    HashRanges gained_ranges{};
  };

  explicit Share(Clock& clock = Clock::Real()) : Share(ShardBy::kKey, clock) {}
  explicit Share(ShardBy shard_by, Clock& clock = Clock::Real())
      : shard_by_(shard_by), clock_(clock) {}

  ShardBy shard_by() const { return shard_by_; }

  // Returns the start of the slot of `key` or, with ShardBy::kNamespace, the hash of its namespace.
  // A cluster-scoped key is hashed as a namespace of that name would be.
  uint64_t HashKey(std::string_view key) const;

  // Returns a ticket for `key`, or nullopt if this replica does not own `key` or is handing it
  // over. Compares the Lease deadline with the clock on each call, so it is correct even
  // immediately after a process pause.
  std::optional<Ticket> Enter(std::string_view key);

  // Returns whether this replica needs the state of `key`: it owns the key, or a ticket for the
  // key's hash still exists.
  bool Holds(std::string_view key) const;

  // Returns the hashes that this replica owns, including those that it is handing over.
  HashRanges owned_ranges() const;

  // Returns a gate that rejects writes while this replica's Lease is expired.
  WriteGate Gate();

  // Returns the claim of each replica, as last observed in the Leases.
  std::vector<Replica> replicas() const;
  // Returns the identity of the last observed owner of `key`, or an empty string if it has none.
  std::string OwnerOf(std::string_view key) const;

  // Calls `listener` on the ShardMember's thread for each change, until the returned handle is
  // destroyed. `listener` must return quickly.
  [[nodiscard]] std::shared_ptr<void> Subscribe(std::function<void(const Change&)> listener);

 private:
  friend class election_internal::ShardProtocol;

  // The hashes that one call of AcquireRanges gained.
  struct Acquisition {
    HashRanges ranges;
    uint64_t generation = 0;
    absl::Time time;
  };

  // Sets the time at which ownership expires. If the previous deadline has passed, all ranges are
  // lost first.
  void SetLeaseDeadline(absl::Time deadline);
  // Stops issuing tickets for hashes outside `desired_ranges`, releases those that have no ticket,
  // and returns the ranges still owned.
  HashRanges RetainRanges(const HashRanges& desired_ranges);
  // Acquires `available_ranges`. Hashes already owned, even during a handover, are unchanged.
  void AcquireRanges(const HashRanges& available_ranges);
  void SetReplicas(std::vector<Replica> replicas);
  // `callback` is called, with `mutex_` held, when a hash being handed over has no ticket left.
  void SetIdleCallback(std::function<void()> callback);

  bool IsLeaseValid() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return clock_.Now() < lease_deadline_;
  }
  // Returns the acquisition that gained `hash`, which this replica must own.
  const Acquisition& GetAcquisition(uint64_t hash) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  void ReleaseTicket(uint64_t hash);
  void NotifyListeners(const Change& change);

  const ShardBy shard_by_;
  Clock& clock_;
  mutable absl::Mutex mutex_;
  absl::Time lease_deadline_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  HashRanges owned_ranges_ ABSL_GUARDED_BY(mutex_);
  HashRanges active_ranges_ ABSL_GUARDED_BY(mutex_);  // Owned and not being handed over.
  std::vector<Acquisition> acquisitions_ ABSL_GUARDED_BY(mutex_);  // Their ranges are disjoint.
  uint64_t last_generation_ ABSL_GUARDED_BY(mutex_) = 0;
  // The number of live tickets for each hash. A hash without tickets has no entry.
  std::map<uint64_t, int> ticket_counts_ ABSL_GUARDED_BY(mutex_);
  std::vector<Replica> replicas_ ABSL_GUARDED_BY(mutex_);
  std::function<void()> on_idle_ ABSL_GUARDED_BY(mutex_);
  absl::Mutex listeners_mutex_;
  std::list<std::function<void(const Change&)>> listeners_ ABSL_GUARDED_BY(listeners_mutex_);
};

}  // namespace trimtab

#endif  // TRIMTAB_ELECTION_SHARE_H_
