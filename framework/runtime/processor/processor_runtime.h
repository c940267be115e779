#ifndef TRIMTAB_RUNTIME_PROCESSOR_PROCESSOR_RUNTIME_H_
#define TRIMTAB_RUNTIME_PROCESSOR_PROCESSOR_RUNTIME_H_

#include <memory>
#include <optional>

#include "enqueue/enqueue_handler.h"
#include "history/sync_recorder.h"
#include "processor/active_syncs.h"
#include "processor/crash_backoff.h"
#include "sync/sync.h"
#include "sync/sync_metrics.h"
#include "trimtab/queue/workers.h"

namespace trimtab::runtime_internal {

// The informers, work queue and workers of a processor. Processor::Open creates this object, and
// Processor::Stop releases it. Processor documents the methods of the same names.
class ProcessorRuntime {
 public:
  ProcessorRuntime(const ProcessorSpec& spec, Cluster& cluster, const Metrics& metrics,
                   ActiveSyncs& active_syncs)
      : state_(spec, cluster),
        queue_(spec.settings.queue),
        metrics_(metrics, spec.name),
        active_syncs_(active_syncs) {}

  absl::Status Open();
  absl::Status WaitForCaches(const Cancellation& cancellation) const;
  absl::Status Start(const Cancellation& cancellation, absl::Time refresh_cutoff_time);
  void ShutDownQueue();
  void Stop(absl::Duration grace_period);

  bool running() const { return workers() != nullptr; }
  ProcessorStats stats() const;

  const ProcessorState& state() const { return state_; }
  const WorkQueue& queue() const { return queue_; }
  const CrashBackoff& crash_backoff() const { return crash_backoff_; }
  const ActiveSyncs& active_syncs() const { return active_syncs_; }
  const SyncPreconditions& preconditions() const { return *preconditions_; }

 private:
  std::shared_ptr<Workers> workers() const;
  // Checks the preconditions and the crash backoff of a dequeued key, and then syncs it.
  Result ProcessWorkItem(const Work& work);
  // Runs and records one sync, and applies any hot loop delay to its result.
  Result RunSync(const Work& work, const SyncPreconditions::SyncPermit& permit);
  // Reports that `key` is deferred by `delay` because its sync crashed an earlier process. The
  // report goes to the log, the key's last error and, unless `object` is null, a Warning Event.
  void ReportCrash(const std::string& key, const Record* object, absl::Duration delay);

  ProcessorState state_;
  WorkQueue queue_;
  std::unique_ptr<SyncPreconditions> preconditions_;  // The pointer is null until Open.
  const SyncMetrics metrics_;
  ActiveSyncs& active_syncs_;
  CrashBackoff crash_backoff_{state_.spec.crash_journal, state_.spec.name, queue_};
  std::atomic<uint64_t> sync_count_ = 0;
  std::atomic<uint64_t> failed_sync_count_ = 0;
  std::atomic<uint64_t> skipped_write_count_ = 0;
  const SyncRecorder::Dependencies recorder_dependencies_{
      .spec = state_.spec,
      .clock = queue_.clock(),
      .tracer = state_.cluster.client().tracer(),
      .pending_trigger_events = state_.pending_trigger_events,
      .history = state_.history,
      .last_errors = state_.last_errors,
      .loops = state_.loops,
      .metrics = metrics_,
      .skipped_write_count = skipped_write_count_};
  // Cancels a Start call that is waiting for the caches.
  std::stop_source startup_stop_source_;
  // Serializes Start and Stop.
  absl::Mutex lifecycle_mutex_;
  std::optional<EnqueueHandler> enqueue_handler_ ABSL_GUARDED_BY(lifecycle_mutex_);
  mutable absl::Mutex mutex_;
  std::shared_ptr<Workers> workers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_PROCESSOR_PROCESSOR_RUNTIME_H_
