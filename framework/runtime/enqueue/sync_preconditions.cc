#include "enqueue/sync_preconditions.h"

#include "trimtab/api/key_namespace.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"

namespace trimtab::runtime_internal {
namespace {

// A minimum list time that every completed list satisfies.
constexpr absl::Time kAnyListTime = absl::UnixEpoch();

}  // namespace

SyncPreconditions::SyncPreconditions(const ProcessorSpec& spec, const Sources& sources,
                                     WorkQueue& queue)
    : spec_(spec), sources_(sources), queue_(queue) {
  for (const Sources::Source& source : sources.all()) {
    subscriptions_.push_back(source.informer->SubscribeToLists([this] { HandleListChange(); }));
  }
  HandleListChange();
  if (spec.share == nullptr) return;
  subscriptions_.push_back(
      spec.share->Subscribe(std::bind_front(&SyncPreconditions::HandleShardChange, this)));
  // This replica may have gained or lost keys between starting the informers and subscribing to the
  // share, so treat every range as changed.
  if (!spec.share->replicas().empty())
    HandleShardChange({.lost = true, .gained_ranges = HashRanges::MakeFullRange()});
}

SyncPreconditions::~SyncPreconditions() {
  subscriptions_.clear();
  loop().RunAndWait([this] { loop().Cancel(resync_timer_id_); });
}

bool SyncPreconditions::IsKeyAssigned(std::string_view key) const {
  return sources_.IsKeyAssigned(key);
}

std::optional<SyncPreconditions::SyncPermit> SyncPreconditions::TryAcquire(const std::string& key) {
  SyncPermit permit{TryAcquireShardKey(key)};
  if (spec_.share != nullptr && !permit.ticket) return std::nullopt;
  if (FindUnsyncedSourceForKey(key, permit.ticket) == nullptr) return permit;
  const absl::MutexLock lock(&mutex_);
  // Check again under the lock, since HandleListChange may have run after the first check.
  if (FindUnsyncedSourceForKey(key, permit.ticket) == nullptr) return permit;
  const bool is_deleted =
      !spec_.sync_key && absl::IsNotFound(sources_.primary().Get(ObjectKey::Parse(key)).status());
  if (is_deleted || !IsKeyAssigned(key)) {
    deferred_keys_.erase(key);
  } else {
    deferred_keys_.insert(key);
  }
  return std::nullopt;
}

bool SyncPreconditions::CanRunMapper(std::string_view namespace_) {
  if (FindUnsyncedSource(namespace_, kAnyListTime, /*must_watch_namespace=*/false) == nullptr)
    return true;
  const absl::MutexLock lock(&mutex_);
  // Check again under the lock, since HandleListChange may have run after the first check.
  if (FindUnsyncedSource(namespace_, kAnyListTime, /*must_watch_namespace=*/false) == nullptr)
    return true;
  deferred_namespaces_.emplace(namespace_);
  return false;
}

void SyncPreconditions::RelistPeers() {
  peer_relist_time_nanos_ = absl::ToUnixNanos(Clock::Real().Now());
  for (const Sources::Source& source : sources_.all()) {
    if (!source.spec.cluster.empty()) source.informer->Relist();
  }
}

absl::Status SyncPreconditions::CheckCaches(std::string_view key) const {
  const Sources::Source* source = FindUnsyncedSourceForKey(key, TryAcquireShardKey(key));
  if (source == nullptr) return absl::OkStatus();
  const absl::Status health = source->informer->health();
  return health.ok() ? absl::UnavailableError(StrCat("the cache of ", source->spec.resource.name(),
                                                     " is not synced yet"))
                     : health;
}

absl::Status SyncPreconditions::GetMissingKindError() const {
  const absl::MutexLock lock(&mutex_);
  return missing_kind_error_;
}

std::optional<Share::Ticket> SyncPreconditions::TryAcquireShardKey(std::string_view key) const {
  return spec_.share != nullptr ? spec_.share->Enter(key) : std::nullopt;
}

const Sources::Source* SyncPreconditions::FindUnsyncedSource(std::string_view namespace_,
                                                             absl::Time since,
                                                             bool must_watch_namespace) const {
  for (const Sources::Source& source : sources_.all()) {
    const Informer& informer = *source.informer;
    // With a namespace selector, each namespace is listed separately, so only the list of
    // `namespace_` matters.
    const bool is_per_namespace =
        informer.options().namespaces_from != nullptr && !namespace_.empty();
    const absl::Time min_list_time =
        source.spec.cluster.empty() ? since
                                    : std::max(since, absl::FromUnixNanos(peer_relist_time_nanos_));
    if ((is_per_namespace && must_watch_namespace && !informer.WatchesNamespace(namespace_)) ||
        informer.GetListTime(is_per_namespace ? namespace_ : "") < min_list_time) {
      return &source;
    }
  }
  return nullptr;
}

const Sources::Source* SyncPreconditions::FindUnsyncedSourceForKey(
    std::string_view key, const std::optional<Share::Ticket>& ticket) const {
  return FindUnsyncedSource(internal::GetKeyNamespace(key),
                            ticket ? ticket->owned_since() : kAnyListTime,
                            /*must_watch_namespace=*/true);
}

void SyncPreconditions::HandleListChange() {
  const absl::MutexLock lock(&mutex_);
  absl::Status missing_kind_error;
  for (const Sources::Source& source : sources_.all()) {
    if (const absl::Status health = source.informer->health(); absl::IsUnimplemented(health)) {
      missing_kind_error.Update(health);
    }
  }
  if (std::exchange(missing_kind_error_, missing_kind_error).ok() != missing_kind_error.ok()) {
    Log(missing_kind_error.ok() ? Severity::kInfo : Severity::kWarning,
        missing_kind_error.ok() ? "all required CRDs are installed; resuming syncs"
                                : StrCat("waiting for a CRD: ", missing_kind_error.message()),
        {{"processor", spec_.name}});
  }
  if (!missing_kind_error.ok()) return;
  std::erase_if(deferred_keys_, [this](const std::string& key) {
    if (!IsKeyAssigned(key)) return true;
    if (FindUnsyncedSourceForKey(key, TryAcquireShardKey(key)) != nullptr) return false;
    queue_.Add(key, {Cause::Kind::kStartup});
    return true;
  });
  const auto is_synced = [this](const std::string& name) {
    return FindUnsyncedSource(name, kAnyListTime, /*must_watch_namespace=*/false) == nullptr;
  };
  if (std::erase_if(deferred_namespaces_, is_synced) > 0)
    EnqueueRanges(HashRanges::MakeFullRange(), Cause::Kind::kResync);
}

// When this replica gains keys, it relists every cache, even an unsharded one, since the previous
// owner of those keys may have written objects of any kind.
void SyncPreconditions::HandleShardChange(const Share::Change& change) {
  for (const Sources::Source& source : sources_.all()) {
    Informer& informer = *source.informer;
    if (informer.options().get_shard_ranges) {
      informer.UpdateShardRanges(change.gained_ranges);
      continue;
    }
    if (change.lost && source.is_sharded()) informer.EvictUnassignedObjects();
    if (!change.gained_ranges.empty()) informer.Relist();
  }
  if (change.gained_ranges.empty()) return;
  EnqueueRanges(change.gained_ranges, Cause::Kind::kStartup);
  // A write by the previous owner of these keys may still be in flight, so they are synced again
  // after `late_write_window`.
  loop().RunAndWait([&] {
    // Recheck the deferred keys, since an informer that had nothing to list makes no list callback.
    HandleListChange();
    gained_ranges_ = gained_ranges_ | change.gained_ranges;
    ScheduleResync(queue_.clock().Now() + spec_.settings.late_write_window);
  });
}

void SyncPreconditions::ScheduleResync(absl::Time time) {
  loop().Cancel(resync_timer_id_);
  const absl::Duration delay = time - queue_.clock().Now();
  if (delay <= absl::ZeroDuration())
    return EnqueueRanges(std::exchange(gained_ranges_, {}), Cause::Kind::kResync);
  resync_timer_id_ = loop().StartTimer(delay, [this, time] { ScheduleResync(time); });
}

void SyncPreconditions::EnqueueRanges(const HashRanges& ranges, Cause::Kind cause) {
  for (const RecordPtr& record : sources_.primary().List().value_or(std::vector<RecordPtr>())) {
    const bool is_in_ranges =
        spec_.share == nullptr || ranges.Contains(spec_.share->HashKey(record->key()));
    if (is_in_ranges && IsKeyAssigned(record->key())) queue_.Add(record->key(), {cause});
  }
}

}  // namespace trimtab::runtime_internal
