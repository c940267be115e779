#include "processor/processor_runtime.h"

#include <thread>

#include "trimtab/api/text.h"
#include "trimtab/base/log.h"

namespace trimtab::runtime_internal {
namespace {

constexpr absl::Duration kPeerSyncTimeout = absl::Seconds(2);
constexpr absl::Duration kNameConflictRetryDelay = absl::Seconds(10);

// Converts Unimplemented, which an informer returns for a missing CRD, to OK. A missing CRD need
// not fail the start, because SyncPreconditions defers all keys until it is installed.
absl::Status IgnoreMissingKind(const absl::Status& status) {
  return absl::IsUnimplemented(status) ? absl::OkStatus() : status;
}

}  // namespace

absl::Status ProcessorRuntime::Open() {
  TRIMTAB_RETURN_IF_ERROR(state_.sources.Open(state_.cluster));
  preconditions_ = std::make_unique<SyncPreconditions>(state_.spec, state_.sources, queue_);
  return absl::OkStatus();
}

absl::Status ProcessorRuntime::WaitForCaches(const Cancellation& cancellation) const {
  const Cancellation peer_deadline = cancellation.WithTimeout(kPeerSyncTimeout);
  for (const Sources::Source& source : state_.sources.all()) {
    // A peer is a cluster other than the local one. The wait for a peer is only long enough to
    // report a permanent error. An unreachable peer does not fail the start: SyncPreconditions
    // defers this processor's keys, and the other processors run.
    const bool is_peer = !source.spec.cluster.empty();
    const absl::Status status =
        source.informer->WaitForSync(is_peer ? peer_deadline : cancellation);
    if (is_peer && (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status))) continue;
    TRIMTAB_RETURN_IF_ERROR(IgnoreMissingKind(status));
  }
  return absl::OkStatus();
}

absl::Status ProcessorRuntime::Start(const Cancellation& cancellation,
                                     absl::Time refresh_cutoff_time) {
  const absl::MutexLock lifecycle_lock(&lifecycle_mutex_);
  if (running()) return absl::OkStatus();
  const std::stop_callback on_cancel(cancellation.token(),
                                     [this] { startup_stop_source_.request_stop(); });
  const Cancellation start_cancellation =
      Cancellation(startup_stop_source_.get_token()).WithTimeout(cancellation.remaining());
  TRIMTAB_RETURN_IF_ERROR(WaitForCaches(start_cancellation));
  // A cache that was started before `refresh_cutoff_time` may lack the last writes of the previous
  // leader, so it is relisted before any worker reads it.
  bool should_relist_peers = false;
  for (const auto& [source, cluster, informer] : state_.sources.all()) {
    if (informer->started() >= refresh_cutoff_time) continue;
    should_relist_peers = should_relist_peers || !source.cluster.empty();
    if (source.role == ProcessorSpec::Role::kFor || source.role == ProcessorSpec::Role::kOwns) {
      TRIMTAB_RETURN_IF_ERROR(IgnoreMissingKind(
          informer->Refresh(cluster.client().WithCancellation(start_cancellation))));
    }
  }
  TRIMTAB_RETURN_IF_ERROR(start_cancellation.status());
  if (should_relist_peers) preconditions_->RelistPeers();
  enqueue_handler_.emplace(state_, *preconditions_, queue_);
  const ProcessorSettings& settings = state_.spec.settings;
  const absl::MutexLock lock(&mutex_);
  workers_ = std::make_shared<Workers>(
      queue_, [this](const Work& work) { return ProcessWorkItem(work); },
      WorkerOptions{state_.spec.name, settings.workers, settings.timeout});
  return absl::OkStatus();
}

void ProcessorRuntime::ShutDownQueue() {
  startup_stop_source_.request_stop();
  queue_.Stop();
}

void ProcessorRuntime::Stop(absl::Duration grace_period) {
  ShutDownQueue();
  const absl::MutexLock lifecycle_lock(&lifecycle_mutex_);
  if (const std::shared_ptr<Workers> workers = this->workers()) {
    const std::jthread watchdog([&](const std::stop_token& watchdog_stop_token) {
      if (Cancellation(watchdog_stop_token).Sleep(grace_period).ok()) state_.abort.request_stop();
    });
    workers->Stop();
  }
  enqueue_handler_.reset();
}

ProcessorStats ProcessorRuntime::stats() const {
  const std::shared_ptr<Workers> workers = this->workers();
  const WorkerStats worker_stats = workers != nullptr ? workers->stats() : WorkerStats();
  return {.configured_workers = state_.spec.settings.workers,
          .running_workers = worker_stats.running,
          .stuck_workers = worker_stats.stuck,
          .longest_sync = worker_stats.longest_busy,
          .unfinished_work = worker_stats.total_busy,
          .queue = queue_.stats(),
          .syncs = sync_count_,
          .failed_syncs = failed_sync_count_,
          .failing_key_count = state_.last_errors.size(),
          .skipped_writes = skipped_write_count_,
          .dropped_events = state_.events.dropped(),
          .hot_loops_found = state_.loops.detected_count(),
          .hot_loops = state_.loops.ListLoops(queue_.clock().Now()),
          .missing_kind = preconditions_->GetMissingKindError()};
}

std::shared_ptr<Workers> ProcessorRuntime::workers() const {
  const absl::MutexLock lock(&mutex_);
  return workers_;
}

Result ProcessorRuntime::ProcessWorkItem(const Work& work) {
  const std::optional<SyncPreconditions::SyncPermit> permit =
      preconditions_->TryAcquire(work.key());
  if (!permit) {
    state_.pending_trigger_events.Extract(work.key());
    state_.last_errors.Remove(work.key());
    return Done();
  }
  const ActiveSyncs::Registration registration(active_syncs_, work, queue_.clock());
  if (state_.spec.crash_journal == nullptr) return RunSync(work, *permit);
  const RecordPtr object =
      state_.sources.primary().Get(ObjectKey::Parse(work.key())).value_or(nullptr);
  CrashScope::SyncTarget target{
      .processor = state_.spec.name, .key = work.key(), .uid = {}, .resource_version = {}};
  if (object != nullptr) {
    target.uid = object->uid();
    target.generation = object->generation();
    target.resource_version = object->resource_version();
  }
  if (const auto deferral = crash_backoff_.DeferIfCrashed(target)) {
    if (deferral->is_first) ReportCrash(work.key(), object.get(), deferral->delay);
    return AgainAfter(deferral->delay);
  }
  const CrashScope crash_scope(target);
  Result result = RunSync(work, *permit);
  crash_backoff_.ClearKey(work.key());
  return result;
}

void ProcessorRuntime::ReportCrash(const std::string& key, const Record* object,
                                   absl::Duration delay) {
  const std::string message =
      StrCat(crash_backoff_.DescribeCrashes(key), "; the next attempt is in ",
             absl::FormatDuration(absl::Ceil(delay, absl::Seconds(1))),
             ". The stack is in the log of the previous container");
  LogError(message);
  state_.last_errors.RecordSync(key, {.outcome = SyncRecord::Outcome::kFailed,
                                      .start_time = queue_.clock().Now(),
                                      .error = crash_backoff_.DescribeCrashes(key)});
  if (object == nullptr) return;
  state_.events.Add(state_.sources.primary().resource(), *object, EventRecorder::Type::kWarning,
                    "SyncCrashed", message);
}

Result ProcessorRuntime::RunSync(const Work& work, const SyncPreconditions::SyncPermit& permit) {
  SyncRecorder recorder(recorder_dependencies_, work);
  Result result = Sync(state_, work, permit, recorder).Run();
  if (!result.ok()) ++failed_sync_count_;
  // AlreadyExists means that another owner's object has the name of a child. A sharded replica,
  // whose permit has a ticket, does not cache that object and would get no watch event for its
  // deletion. The key is therefore retried after a fixed delay.
  if (permit.ticket && absl::IsAlreadyExists(result.status()) && !IsTerminal(result.status()))
    queue_.AddAfter(work.key(), kNameConflictRetryDelay, {Cause::Kind::kRetry});
  ++sync_count_;
  if (result.ok() && result.again_after())
    return AgainAfter(state_.loops.GetRequeueDelay(work.key(), *result.again_after()));
  return result;
}

}  // namespace trimtab::runtime_internal
