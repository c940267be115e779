#include "sharding/shard_protocol.h"

#include <algorithm>
#include <ranges>

#include "sharding/slots.h"
#include "trimtab/api/status.h"

namespace trimtab::election_internal {
namespace {

bool IsWriteConflict(const absl::Status& status) {
  return absl::IsAborted(status) || absl::IsAlreadyExists(status) || absl::IsNotFound(status);
}

}  // namespace

ShardProtocol::ShardProtocol(ShardLeaseStore& store, Share& share, ShardLeaseRecord own_record,
                             ElectionTiming timing, std::function<void()> on_idle,
                             NamespaceLister list_namespaces)
    : store_(store),
      share_(share),
      timing_(timing),
      list_namespaces_(std::move(list_namespaces)),
      own_record_(std::move(own_record)) {
  own_record_.duration = timing.lease;
  own_record_.shard_by = share.shard_by();
  share_.SetIdleCallback(std::move(on_idle));
}

ShardProtocol::~ShardProtocol() {
  share_.SetIdleCallback(nullptr);
  share_.SetLeaseDeadline(absl::InfinitePast());
}

absl::Status ShardProtocol::Step() {
  const std::string resource_version = own_record_.resource_version;
  next_step_time_ = now() + timing_.retry / 4;
  const absl::Status write_status = WriteOwnLease();
  if (!IsWriteConflict(write_status)) TRIMTAB_RETURN_IF_ERROR(write_status);
  TRIMTAB_RETURN_IF_ERROR(ListLeases());
  if (!write_status.ok()) {
    if (own_record_.resource_version == resource_version) return write_status;
    next_step_time_ = now();
    return absl::OkStatus();
  }
  const absl::Status delete_status = DeleteExpiredLeases();
  UpdateAssignment();
  return delete_status;
}

absl::Status ShardProtocol::WriteOwnLease() {
  if (is_leaving_) desired_ranges_ = {};
  ShardLeaseRecord next = own_record_;
  next.claimed_ranges = desired_ranges_ | share_.RetainRanges(desired_ranges_);
  next.assignment = assignment_;
  next.is_leaving = is_leaving_;
  // The renew deadline counts from before the write, and peers count the lease duration from when
  // they observe the write. This replica therefore stops before they take over its keys.
  const absl::Time request_time = now();
  if (is_own_record_stored_ && next.claimed_ranges == own_record_.claimed_ranges &&
      next.assignment == own_record_.assignment && next.is_leaving == own_record_.is_leaving &&
      request_time < next_renew_time_) {
    return absl::OkStatus();
  }
  is_own_record_stored_ = false;
  TRIMTAB_ASSIGN_OR_RETURN(own_record_, store_.Write(next));
  is_own_record_stored_ = true;
  next_renew_time_ = request_time + timing_.retry;
  share_.SetLeaseDeadline(request_time + timing_.renew_deadline);
  return absl::OkStatus();
}

absl::Status ShardProtocol::ListLeases() {
  TRIMTAB_ASSIGN_OR_RETURN(const std::vector<ShardLeaseRecord> records, store_.List());
  for (auto& [name, peer] : peers_) peer.is_listed = false;
  ShardLeaseRecord stored_record;
  for (const ShardLeaseRecord& record : records) {
    if (record.name == own_record_.name) {
      stored_record = record;
    } else {
      UpdatePeer(record, /*is_listed=*/true);
    }
  }
  if (stored_record.resource_version != own_record_.resource_version) is_own_record_stored_ = false;
  if (stored_record.uid != own_record_.uid) share_.SetLeaseDeadline(absl::InfinitePast());
  own_record_.uid = stored_record.uid;
  own_record_.resource_version = stored_record.resource_version;
  return absl::OkStatus();
}

void ShardProtocol::UpdatePeer(const ShardLeaseRecord& record, bool is_listed) {
  const auto [entry, is_new] = peers_.try_emplace(record.name);
  Peer& peer = entry->second;
  if (is_new || peer.record.renew_time != record.renew_time)
    peer.expiry_time = now() + record.duration;
  peer.record = record;
  peer.is_listed = is_listed;
}

// If a recreated Lease with this name is already listed, the next ListLeases corrects the entry.
void ShardProtocol::RecordDeletion(const ShardLeaseRecord& last_state) {
  const auto peer = peers_.find(last_state.name);
  if (peer != peers_.end() && peer->second.record.uid == last_state.uid)
    UpdatePeer(last_state, /*is_listed=*/false);
}

absl::Status ShardProtocol::DeleteExpiredLeases() {
  absl::Status status;
  std::erase_if(peers_, [&](const auto& entry) {
    const auto& [record, expiry_time, is_listed] = entry.second;
    if (now() < expiry_time && (is_listed || !record.claimed_ranges.empty())) return false;
    if (const absl::Status delete_status = is_listed ? store_.Delete(record) : absl::OkStatus();
        !delete_status.ok()) {
      if (!IsWriteConflict(delete_status)) status.Update(delete_status);
      return false;
    }
    return true;
  });
  return status;
}

void ShardProtocol::UpdateAssignment() {
  HashRanges peer_ranges;
  next_step_time_ = is_own_record_stored_ ? next_renew_time_ : now();
  for (const auto& [name, peer] : peers_) {
    peer_ranges = peer_ranges | GetConflictingRanges(peer.record);
    next_step_time_ =
        std::min(next_step_time_, std::max(peer.expiry_time, now() + timing_.retry / 4));
  }
  const std::vector<uint64_t> namespace_hashes = ListNamespaceHashes();
  PublishReplicas(namespace_hashes);

  // Wait one retry period before the first claim, so that replicas that start together discover
  // each other before one of them loads all objects.
  const bool is_in_startup_delay = peer_ranges.empty() && now() < join_time_ + timing_.retry;
  if (is_leaving_ || is_in_startup_delay || IsOtherModeActive()) {
    assignment_.clear();
    if (!std::exchange(desired_ranges_, {}).empty()) next_step_time_ = now();
    return;
  }
  const HashRanges desired_ranges = share_.shard_by() == ShardBy::kKey
                                        ? ComputeDesiredSlotRanges()
                                        : ComputeDesiredNamespaceRanges(namespace_hashes);
  if (std::exchange(desired_ranges_, desired_ranges) != desired_ranges ||
      assignment_ != own_record_.assignment) {
    next_step_time_ = now();
  }
  if (is_own_record_stored_)
    share_.AcquireRanges((desired_ranges & own_record_.claimed_ranges) - peer_ranges);
}

HashRanges ShardProtocol::GetConflictingRanges(const ShardLeaseRecord& record) const {
  return record.shard_by == share_.shard_by() || record.claimed_ranges.empty()
             ? record.claimed_ranges
             : HashRanges::MakeFullRange();
}

// The mode that has claims stays active until its last replica is gone, and replicas of the other
// mode claim nothing. If both modes have claims, ShardBy::kNamespace yields.
bool ShardProtocol::IsOtherModeActive() const {
  const auto has_claims = [&](ShardBy mode) {
    const auto is_claim = [&](const ShardLeaseRecord& record) {
      return record.shard_by == mode && !record.claimed_ranges.empty();
    };
    return is_claim(own_record_) ||
           std::ranges::any_of(peers_ | std::views::values, is_claim, &Peer::record);
  };
  if (has_claims(ShardBy::kKey)) return share_.shard_by() != ShardBy::kKey;
  return share_.shard_by() == ShardBy::kKey && has_claims(ShardBy::kNamespace);
}

std::vector<const ShardLeaseRecord*> ShardProtocol::GetActivePeers() const {
  std::vector<const ShardLeaseRecord*> records;
  for (const auto& [name, peer] : peers_) {
    if (peer.is_listed && !peer.record.is_leaving && peer.record.shard_by == share_.shard_by())
      records.push_back(&peer.record);
  }
  return records;
}

HashRanges ShardProtocol::ComputeDesiredSlotRanges() const {
  std::vector<std::string> identities;
  for (const ShardLeaseRecord* peer : GetActivePeers()) identities.push_back(peer->identity);
  return ToHashRanges(ComputeAssignedSlots(own_record_.identity, identities));
}

HashRanges ShardProtocol::ComputeDesiredNamespaceRanges(
    const std::vector<uint64_t>& namespace_hashes) {
  std::vector<const ShardLeaseRecord*> members = GetActivePeers();
  members.push_back(&own_record_);
  const ShardLeaseRecord* assigner = std::ranges::min(members, {}, &ShardLeaseRecord::identity);
  if (assigner != &own_record_) {
    assignment_.clear();
    // Keep the current ranges until a new assigner has published its assignment.
    if (assigner->assignment.empty()) return desired_ranges_;
    const auto entry = assigner->assignment.find(own_record_.identity);
    return entry != assigner->assignment.end() ? entry->second : HashRanges();
  }
  // Start from the previous assignment. A replica that has just become the assigner has none, so it
  // starts from the members' claims, which moves few namespaces.
  NamespaceAssignment current;
  for (const ShardLeaseRecord* member : members) {
    const auto entry = assignment_.find(member->identity);
    current[member->identity] = entry != assignment_.end() ? entry->second : member->claimed_ranges;
  }
  assignment_ = RebalanceAssignment(current, namespace_hashes);
  return assignment_[own_record_.identity];
}

std::vector<uint64_t> ShardProtocol::ListNamespaceHashes() const {
  if (share_.shard_by() == ShardBy::kKey) return {};
  std::vector<uint64_t> hashes;
  for (const std::string& name : list_namespaces_()) hashes.push_back(HashNamespace(name));
  std::ranges::sort(hashes);
  hashes.erase(std::ranges::unique(hashes).begin(), hashes.end());
  return hashes;
}

void ShardProtocol::PublishReplicas(const std::vector<uint64_t>& namespace_hashes) {
  std::vector<Share::Replica> replicas;
  const auto add_replica = [&](const ShardLeaseRecord& record) {
    if (record.shard_by != share_.shard_by()) return;
    const HashRanges& ranges = record.claimed_ranges;
    const auto is_claimed = [&](uint64_t hash) { return ranges.Contains(hash); };
    replicas.push_back(
        {.identity = record.identity,
         .slots = share_.shard_by() == ShardBy::kKey ? ToSlots(ranges) : Share::Slots(),
         .self = &record == &own_record_,
         .ranges = ranges,
         .namespace_count =
             static_cast<size_t>(std::ranges::count_if(namespace_hashes, is_claimed))});
  };
  add_replica(own_record_);
  for (const auto& [name, peer] : peers_) add_replica(peer.record);
  share_.SetReplicas(std::move(replicas));
}

absl::Status ShardProtocol::ReleaseLease() {
  Leave();
  share_.SetLeaseDeadline(absl::InfinitePast());
  absl::Status status = WriteOwnLease();
  if (IsWriteConflict(status) && ListLeases().ok()) status = WriteOwnLease();
  return status.ok() ? store_.Delete(own_record_) : status;
}

}  // namespace trimtab::election_internal
