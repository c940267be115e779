#include "trimtab/election/share.h"

#include <algorithm>

#include "sharding/slots.h"
#include "trimtab/base/log.h"

namespace trimtab {
namespace {

// A deadline of InfinitePast means that the Lease was released or deleted, not that it expired.
void LogIfLeaseExpired(absl::Time lease_deadline) {
  if (lease_deadline == absl::InfinitePast()) return;
  LogWarning("this replica's Lease was not renewed in time; releasing its keys and rejoining");
}

}  // namespace

size_t Share::SlotOf(std::string_view key) {
  return election_internal::ComputeStableHash(key) % Slots().size();
}

uint64_t Share::HashKey(std::string_view key) const {
  return shard_by_ == ShardBy::kKey ? SlotOf(key) * election_internal::kSlotWidth
                                    : HashNamespace(key.substr(0, key.find('/')));
}

Share::Ticket::~Ticket() {
  if (share_ != nullptr) share_->ReleaseTicket(hash_);
}

WriteGate Share::Ticket::Gate() const {
  return [share = share_, hash = hash_, generation = generation_](const Write&) {
    const absl::ReaderMutexLock lock(&share->mutex_);
    return share->IsLeaseValid() && share->owned_ranges_.Contains(hash) &&
                   share->GetAcquisition(hash).generation == generation
               ? absl::OkStatus()
               : absl::AbortedError("not written: this replica no longer owns the key");
  };
}

std::optional<Share::Ticket> Share::Enter(std::string_view key) {
  Ticket ticket;
  ticket.hash_ = HashKey(key);
  const absl::MutexLock lock(&mutex_);
  if (!active_ranges_.Contains(ticket.hash_) || !IsLeaseValid()) return std::nullopt;
  ++ticket_counts_[ticket.hash_];
  const Acquisition& acquisition = GetAcquisition(ticket.hash_);
  ticket.share_ = shared_from_this();
  ticket.generation_ = acquisition.generation;
  ticket.owned_since_ = acquisition.time;
  return ticket;
}

const Share::Acquisition& Share::GetAcquisition(uint64_t hash) const {
  return *std::ranges::find_if(acquisitions_, [&](const Acquisition& acquisition) {
    return acquisition.ranges.Contains(hash);
  });
}

void Share::ReleaseTicket(uint64_t hash) {
  const absl::MutexLock lock(&mutex_);
  if (--ticket_counts_[hash] > 0) return;
  ticket_counts_.erase(hash);
  if (!active_ranges_.Contains(hash) && on_idle_) on_idle_();
}

bool Share::Holds(std::string_view key) const {
  const uint64_t hash = HashKey(key);
  const absl::ReaderMutexLock lock(&mutex_);
  return owned_ranges_.Contains(hash) || ticket_counts_.contains(hash);
}

HashRanges Share::owned_ranges() const {
  const absl::ReaderMutexLock lock(&mutex_);
  return owned_ranges_;
}

WriteGate Share::Gate() {
  return [share = shared_from_this()](const Write&) {
    const absl::ReaderMutexLock lock(&share->mutex_);
    return share->IsLeaseValid()
               ? absl::OkStatus()
               : absl::AbortedError("not written: the Lease of this replica has expired");
  };
}

std::vector<Share::Replica> Share::replicas() const {
  const absl::ReaderMutexLock lock(&mutex_);
  return replicas_;
}

std::string Share::OwnerOf(std::string_view key) const {
  const uint64_t hash = HashKey(key);
  const absl::ReaderMutexLock lock(&mutex_);
  std::string owner;
  for (const Replica& replica : replicas_) {
    if (replica.self && owned_ranges_.Contains(hash) && IsLeaseValid()) return replica.identity;
    if (!replica.self && replica.ranges.Contains(hash)) owner = replica.identity;
  }
  return owner;
}

std::shared_ptr<void> Share::Subscribe(std::function<void(const Change&)> listener) {
  const absl::MutexLock lock(&listeners_mutex_);
  const auto position = listeners_.insert(listeners_.end(), std::move(listener));
  return {this, [share = shared_from_this(), position](void*) {
            const absl::MutexLock erase_lock(&share->listeners_mutex_);
            share->listeners_.erase(position);
          }};
}

void Share::SetLeaseDeadline(absl::Time deadline) {
  bool has_lost_ranges = false;
  {
    const absl::MutexLock lock(&mutex_);
    has_lost_ranges = !IsLeaseValid() && !owned_ranges_.empty();
    if (has_lost_ranges) {
      LogIfLeaseExpired(lease_deadline_);
      owned_ranges_ = active_ranges_ = {};
    }
    lease_deadline_ = deadline;
  }
  if (has_lost_ranges) NotifyListeners({.lost = true});
}

HashRanges Share::RetainRanges(const HashRanges& desired_ranges) {
  // A ticket retains the unit that moves between replicas: its whole slot, or its namespace.
  const uint64_t unit_width = shard_by_ == ShardBy::kKey ? election_internal::kSlotWidth : 1;
  HashRanges previous_ranges;
  HashRanges retained_ranges;
  {
    const absl::MutexLock lock(&mutex_);
    previous_ranges = owned_ranges_;
    if (!IsLeaseValid() && !std::exchange(owned_ranges_, {}).empty())
      LogIfLeaseExpired(lease_deadline_);
    retained_ranges = active_ranges_ = active_ranges_ & desired_ranges & owned_ranges_;
    for (const auto& [hash, ticket_count] : ticket_counts_) {
      if (!owned_ranges_.Contains(hash) || retained_ranges.Contains(hash)) continue;
      retained_ranges =
          retained_ranges | HashRanges::FromInclusiveRange(hash, hash + (unit_width - 1));
    }
    owned_ranges_ = retained_ranges;
  }
  if (retained_ranges != previous_ranges) NotifyListeners({.lost = true});
  return retained_ranges;
}

void Share::AcquireRanges(const HashRanges& available_ranges) {
  HashRanges gained_ranges;
  {
    const absl::MutexLock lock(&mutex_);
    if (IsLeaseValid()) gained_ranges = available_ranges - owned_ranges_;
    if (gained_ranges.empty()) return;
    for (Acquisition& acquisition : acquisitions_)
      acquisition.ranges = acquisition.ranges & owned_ranges_;
    std::erase_if(acquisitions_,
                  [](const Acquisition& acquisition) { return acquisition.ranges.empty(); });
    acquisitions_.push_back({gained_ranges, ++last_generation_, Clock::Real().Now()});
    owned_ranges_ = owned_ranges_ | gained_ranges;
    active_ranges_ = active_ranges_ | gained_ranges;
  }
  NotifyListeners(
      {.gained = shard_by_ == ShardBy::kKey ? election_internal::ToSlots(gained_ranges) : Slots(),
       .gained_ranges = gained_ranges});
}

void Share::SetReplicas(std::vector<Replica> replicas) {
  const absl::MutexLock lock(&mutex_);
  replicas_ = std::move(replicas);
}

void Share::SetIdleCallback(std::function<void()> callback) {
  const absl::MutexLock lock(&mutex_);
  on_idle_ = std::move(callback);
}

void Share::NotifyListeners(const Change& change) {
  const absl::MutexLock lock(&listeners_mutex_);
  for (const auto& listener : listeners_) listener(change);
}

}  // namespace trimtab
