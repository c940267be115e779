#include "reflector.h"

#include "trimtab/api/status.h"
#include "trimtab/base/backoff.h"
#include "trimtab/base/clock.h"
#include "trimtab/client/raw_api.h"
#include "user_callback.h"

namespace trimtab::cache_internal {
namespace {

// Whether retries will fail until an administrator changes the configuration or the cluster.
bool IsPermanentError(const absl::Status& status) {
  return absl::IsUnimplemented(status) || absl::IsPermissionDenied(status) ||
         absl::IsUnauthenticated(status) || absl::IsInvalidArgument(status) ||
         absl::IsFailedPrecondition(status);
}

int64_t GetNowNanos() { return absl::ToUnixNanos(Clock::Real().Now()); }

}  // namespace

Reflector::Reflector(const SharedState& shared_state, const std::string& namespace_)
    : shared_state_(shared_state),
      scope_{.namespace_ = namespace_,
             .labels = shared_state.options.labels,
             .fields = shared_state.options.fields},
      last_activity_nanos_(GetNowNanos()) {
  RestartWatcher();
}

void Reflector::Close() {
  loop().Cancel(restart_timer_);
  loop().Cancel(overlay_check_timer_);
  watcher_.reset();
  const absl::MutexLock lock(&mutex_);
  is_closed_ = true;
}

void Reflector::Relist() {
  has_shard_assignment_grown_ = true;
  RestartWatcher();
}

void Reflector::EvictUnassignedObjects() {
  shared_state_.on_changes(
      store_.EvictIf([this](const Record& record) { return !IsAssigned(record); }));
}

void Reflector::UpdateShardRanges(const HashRanges& gained_ranges) {
  // Read the clock before the ranges, so that the list covers every range that this replica
  // acquired before `list_request_time_`.
  if (!gained_ranges.empty()) list_request_time_ = Clock::Real().Now();
  const HashRanges ranges = GetCurrentShardRanges();
  const HashRanges ranges_to_list = (ranges - *shard_ranges_) | (ranges & gained_ranges);
  if (std::exchange(*shard_ranges_, ranges) != ranges || !ranges_to_list.empty()) {
    if (!ranges_to_list.empty()) is_list_pending_ = has_shard_assignment_grown_ = true;
    watcher_->SetNamespaceHashes(ranges, ranges_to_list);
    EvictUnassignedObjects();
  }
  if (!is_list_pending_) list_time_nanos_ = absl::ToUnixNanos(list_request_time_);
}

// For a reflector of one namespace, the result is limited to that namespace's hash, so that the
// watch restarts only when that namespace moves to or from this replica.
HashRanges Reflector::GetCurrentShardRanges() const {
  HashRanges ranges = shared_state_.options.get_shard_ranges();
  if (scope_.namespace_.empty()) return ranges;
  const uint64_t hash = HashNamespace(scope_.namespace_);
  return ranges & HashRanges::FromInclusiveRange(hash, hash);
}

void Reflector::RestartWatcher() {
  loop().Cancel(restart_timer_);
  list_request_time_ = Clock::Real().Now();
  is_list_pending_ = true;
  if (shared_state_.options.get_shard_ranges) shard_ranges_ = GetCurrentShardRanges();
  ListOptions scope = scope_;
  scope.namespace_hashes = shard_ranges_;
  WatchCallbacks callbacks{
      .on_listed = std::bind_front(&Reflector::PrepareListedRecord, this),
      .on_list = std::bind_front(&Reflector::OnList, this),
      .on_event = std::bind_front(&Reflector::OnEvent, this),
      .on_wire =
          [this](std::string_view bytes, Encoding encoding) {
            wire_bytes_ = bytes;
            wire_encoding_ = encoding;
          },
      .on_bookmark = [this](std::string_view version) { PublishChanges(store_.Advance(version)); },
      .on_health = std::bind_front(&Reflector::OnHealth, this),
      .on_watch_completed = [this] { last_activity_nanos_ = GetNowNanos(); },
      .on_partial_list = std::bind_front(&Reflector::OnPartialList, this)};
  WatchTuning tuning = shared_state_.tuning;
  if (store_.has_opaque_versions()) tuning.streaming_list = false;
  watcher_.emplace(shared_state_.client, shared_state_.resource, std::move(scope),
                   std::move(callbacks), tuning);
}

// Returns the cached record if the object is unchanged, so that a relist doesn't hold a second copy
// of every object.
RecordPtr Reflector::PrepareListedRecord(const RecordPtr& record) {
  RecordPtr cached = store_.GetWatched(record->key());
  if (HaveSameState(cached, record)) return cached;
  // A transform changes the bytes, so the result is compared with `cached` again.
  RecordPtr filtered_record = FilterAndTransform(record);
  return HaveSameState(cached, filtered_record) ? cached
                                                : compressor_.Compress(std::move(filtered_record));
}

// Opaque resourceVersions have no order, so the store cannot tell when the watch has passed a
// response in its overlay. This periodic check relists if a response stays unconfirmed for a whole
// period, and the list replaces that response.
void Reflector::ScheduleOverlayCheck() {
  const Store::Epoch epoch = store_.NextEpoch();
  overlay_check_timer_ = loop().StartTimer(shared_state_.tuning.first_backoff * 2, [this, epoch] {
    if (!store_.HasOverlayBefore(epoch)) return ScheduleOverlayCheck();
    is_relisting_for_overlay_ = true;
    next_list_epoch_ = store_.NextEpoch();
    RestartWatcher();
  });
}

RecordPtr Reflector::FilterAndTransform(const RecordPtr& record) const {
  const InformerOptions& options = shared_state_.options;
  if (options.share && !options.share(*record)) return nullptr;
  RecordPtr filtered_record = record;
  if (options.admit) {
    InvokeUserCallback("a filter or transform", shared_state_.resource, *record,
                       [&] { filtered_record = options.admit(record); });
  }
  return filtered_record;
}

bool Reflector::IsInShardRanges(const Record& record) const {
  return !shard_ranges_ || shard_ranges_->ContainsNamespace(record.namespace_());
}

bool Reflector::IsAssigned(const Record& record) const {
  const auto& share = shared_state_.options.share;
  return IsInShardRanges(record) && (!share || share(record));
}

void Reflector::PublishChanges(const std::vector<Change>& changes) {
  last_activity_nanos_ = GetNowNanos();
  if (overlay_check_timer_ == 0 && store_.has_opaque_versions()) ScheduleOverlayCheck();
  shared_state_.on_changes(changes);
}

void Reflector::OnList(std::vector<RecordPtr> records, std::string_view version) {
  // The shard assignment may have shrunk during the list.
  std::erase_if(records, [this](const RecordPtr& record) { return !IsAssigned(*record); });
  if (std::exchange(is_relisting_for_overlay_, false)) overlay_check_timer_ = 0;
  CompleteList(store_.Replace(std::move(records), version, next_list_epoch_));
}

void Reflector::OnPartialList(const HashRanges& ranges, std::vector<RecordPtr> records,
                              std::string_view version) {
  CompleteList(store_.ReplacePartially(ranges, std::move(records), version));
}

void Reflector::CompleteList(std::vector<Change> changes) {
  if (std::exchange(has_shard_assignment_grown_, false)) {
    for (Change& change : changes) {
      if (change.kind == Change::Kind::kAdded) change.kind = Change::Kind::kInitial;
    }
  }
  RecordHealth(absl::OkStatus());
  is_list_pending_ = false;
  list_time_nanos_ = absl::ToUnixNanos(list_request_time_);
  {
    const absl::MutexLock lock(&mutex_);
    is_synced_ = true;
  }
  PublishChanges(changes);
  shared_state_.on_state_change();
}

void Reflector::OnEvent(EventType type, const RecordPtr& record) {
  RecordPtr filtered_record = IsInShardRanges(*record) ? FilterAndTransform(record) : nullptr;
  const bool is_present = filtered_record != nullptr && type != EventType::kDeleted;
  if (is_present) filtered_record = compressor_.Compress(std::move(filtered_record));
  // An object that no longer passes the filters is reported as deleted with its last cached state,
  // so that the owner in that state is enqueued.
  const RecordPtr cached = filtered_record == nullptr ? store_.GetWatched(record->key()) : nullptr;
  std::vector<Change> changes =
      is_present ? store_.Put(filtered_record)
                 : store_.Remove(filtered_record != nullptr ? filtered_record : record);
  for (Change& change : changes) {
    if (cached != nullptr && change.before == record) change.before = cached;
    if (is_present && change.after == filtered_record &&
        filtered_record->encoding() == wire_encoding_) {
      change.wire = wire_bytes_;
    }
  }
  PublishChanges(changes);
}

// The store is not cleared while the resource is missing, since an API server that is starting also
// returns 404.
void Reflector::OnHealth(const absl::Status& status) {
  next_list_epoch_ = store_.NextEpoch();
  RecordHealth(status);
  if (absl::IsUnimplemented(status)) {
    list_time_nanos_ = kNever;
    is_list_pending_ = true;
    // Retry at a constant interval instead of with backoff, so that a new CRD is detected within
    // seconds however long it has been missing.
    loop().Cancel(restart_timer_);
    restart_timer_ = loop().StartTimer(AddJitter(shared_state_.tuning.first_backoff * 2, 0.5),
                                       [this] { RestartWatcher(); });
  }
  shared_state_.on_state_change();
}

// Logs one line when an outage starts and one when it ends, regardless of the number of retries.
void Reflector::RecordHealth(const absl::Status& status) {
  const absl::MutexLock lock(&mutex_);
  const absl::Status previous = std::exchange(last_error_, status);
  if (status.code() == previous.code()) return;
  const absl::Status& error = status.ok() ? previous : status;
  const bool is_kind_missing = absl::IsUnimplemented(error);
  // Before the first list, WaitForSync returns these errors to its caller, so logging them would
  // report them twice.
  if (!is_synced_ &&
      (shared_state_.options.namespaces_from ? is_kind_missing : IsPermanentError(error)))
    return;
  if (status.ok()) return LogInfo(StrCat("watching ", DescribeScope(), " again"));
  Log(IsPermanentError(status) && !is_kind_missing ? Severity::kError : Severity::kWarning,
      StrCat("cannot watch ", DescribeScope(), ", and will keep trying: ", status.message()));
}

std::string Reflector::DescribeScope() const {
  return StrCat(shared_state_.resource.name(), scope_.namespace_.empty() ? "" : " in ",
                scope_.namespace_);
}

StoreIndex& Reflector::GetOrCreateIndex(const Informer::IndexFunction* function) {
  const absl::MutexLock lock(&mutex_);
  return indexes_.try_emplace(function, store_, *function).first->second;
}

void Reflector::DropIndex(const Informer::IndexFunction* function) {
  const absl::MutexLock lock(&mutex_);
  indexes_.erase(function);
}

bool Reflector::HasPermanentSyncError() const { return !is_synced_ && IsPermanentError(health()); }

absl::Status Reflector::health() const {
  const absl::MutexLock lock(&mutex_);
  return Annotate(last_error_, StrCat("cannot watch ", DescribeScope()));
}

absl::Time Reflector::list_time() const {
  const int64_t nanos = list_time_nanos_;
  return nanos == kNever ? absl::InfinitePast() : absl::FromUnixNanos(nanos);
}

absl::Duration Reflector::staleness() const {
  return absl::Nanoseconds(GetNowNanos() - last_activity_nanos_);
}

absl::Status Reflector::WaitForSync(const Cancellation& cancellation) const {
  const auto is_done = [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return is_synced_ || is_closed_ || IsPermanentError(last_error_);
  };
  const absl::Status wait_status = cancellation.Await(mutex_, absl::Condition(&is_done));
  const absl::MutexLock lock(&mutex_);
  if (is_synced_ || is_closed_) return absl::OkStatus();
  return Annotate(last_error_.ok() || absl::IsCancelled(wait_status) ? wait_status : last_error_,
                  StrCat("cannot watch ", DescribeScope()));
}

void Reflector::RecordResponse(const RecordPtr& record) {
  const bool is_in_scope = shared_state_.options.Selects(shared_state_.resource, *record);
  store_.RecordResponse(record->key(), is_in_scope ? FilterAndTransform(record) : nullptr,
                        record->resource_version());
}

absl::Status Reflector::Refresh(const Client& client, std::string_view namespace_) {
  ListOptions scope = scope_;
  if (shared_state_.resource.namespaced && !namespace_.empty()) scope.namespace_ = namespace_;
  absl::flat_hash_set<std::string> listed_keys;
  const auto record_object = [&](std::string_view bytes, Encoding encoding) -> absl::Status {
    TRIMTAB_ASSIGN_OR_RETURN(const RecordPtr record, Record::From(bytes, encoding));
    store_.RecordResponse(record->key(), FilterAndTransform(record), record->resource_version());
    listed_keys.emplace(record->key());
    return absl::OkStatus();
  };
  TRIMTAB_ASSIGN_OR_RETURN(const std::string version,
                           RawApi(client, shared_state_.resource).List(scope, record_object, [&] {
                             listed_keys.clear();
                           }));
  std::vector<RecordPtr> cached;
  planner_.Run({.namespace_ = scope.namespace_}, cached);
  for (const RecordPtr& record : cached) {
    if (!listed_keys.contains(ToAbslStringView(record->key())))
      store_.RecordResponse(record->key(), nullptr, version);
  }
  return absl::OkStatus();
}

}  // namespace trimtab::cache_internal
