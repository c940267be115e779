#include "sync/sync_metrics.h"

#include "trimtab/queue/workers.h"

namespace trimtab::runtime_internal {
namespace {

MetricLabels MakeControllerLabels(const std::string& name) { return {{"controller", name}}; }
MetricLabels MakeQueueLabels(const std::string& name) {
  return {{"controller", name}, {"name", name}};
}

Counter GetResultCounter(const Metrics& metrics, const std::string& name,
                         const std::string& result) {
  return metrics.CounterOf("controller_runtime_reconcile_total", "Syncs, by how they ended.",
                           {{"controller", name}, {"result", result}});
}

// Returns controller-runtime's bucket bounds, so that its histograms and Trimtab's can be
// aggregated.
std::vector<double> MakeSyncDurationBuckets() {
  return {0.005, 0.01, 0.025, 0.05, 0.1,  0.15, 0.2,  0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6,
          0.7,   0.8,  0.9,   1,    1.25, 1.5,  1.75, 2,    2.5, 3,    3.5, 4,    4.5, 5,
          6,     7,    8,     9,    10,   15,   20,   25,   30,  40,   50,  60};
}
std::vector<double> MakeQueueDurationBuckets() { return MakeExponentialBounds(1e-8, 10, 12); }

}  // namespace

SyncMetrics::SyncMetrics(const Metrics& metrics, const std::string& processor)
    : successes_(GetResultCounter(metrics, processor, "success")),
      requeues_(GetResultCounter(metrics, processor, "requeue_after")),
      failures_(GetResultCounter(metrics, processor, "error")),
      errors_(metrics.CounterOf("controller_runtime_reconcile_errors_total", "Syncs that failed.",
                                MakeControllerLabels(processor))),
      terminal_errors_(metrics.CounterOf("controller_runtime_terminal_reconcile_errors_total",
                                         "Syncs that failed and are not retried.",
                                         MakeControllerLabels(processor))),
      exceptions_(metrics.CounterOf("controller_runtime_reconcile_panics_total",
                                    "Syncs whose handler threw.", MakeControllerLabels(processor))),
      timeouts_(metrics.CounterOf("controller_runtime_reconcile_timeouts_total",
                                  "Syncs that reached their timeout.",
                                  MakeControllerLabels(processor))),
      sync_seconds_(metrics.HistogramOf("controller_runtime_reconcile_time_seconds",
                                        "How long syncs took.", MakeSyncDurationBuckets(),
                                        MakeControllerLabels(processor))),
      wait_seconds_(metrics.HistogramOf("workqueue_queue_duration_seconds",
                                        "How long keys waited for a worker.",
                                        MakeQueueDurationBuckets(), MakeQueueLabels(processor))),
      work_seconds_(metrics.HistogramOf("workqueue_work_duration_seconds",
                                        "How long workers processed keys.",
                                        MakeQueueDurationBuckets(), MakeQueueLabels(processor))) {}

void SyncMetrics::Record(const Work& work, const Result& result, absl::Duration duration,
                         absl::Duration timeout) const {
  if (duration >= timeout) timeouts_.Add();
  sync_seconds_.Observe(absl::ToDoubleSeconds(duration));
  work_seconds_.Observe(absl::ToDoubleSeconds(duration));
  wait_seconds_.Observe(absl::ToDoubleSeconds(work.waited()));
  if (result.ok()) return (result.again_after() ? requeues_ : successes_).Add();
  failures_.Add();
  errors_.Add();
  if (IsTerminal(result.status())) terminal_errors_.Add();
  if (IsFromException(result.status())) exceptions_.Add();
}

std::vector<Sample> SyncMetrics::CollectSamples(const std::string& processor,
                                                const ProcessorStats& stats) {
  const MetricLabels controller = MakeControllerLabels(processor);
  const MetricLabels queue = MakeQueueLabels(processor);
  const auto to_double = [](auto count) { return static_cast<double>(count); };
  // The priority labels are controller-runtime's: "0" by default, and "-100" for LowPriority.
  const auto make_depth_sample = [&](const char* priority, size_t key_count) {
    Sample sample{"workqueue_depth", "Keys that wait for a worker.", queue, to_double(key_count)};
    sample.labels["priority"] = priority;
    return sample;
  };
  std::vector<Sample> samples = {
      {"controller_runtime_max_concurrent_reconciles", "Workers configured.", controller,
       to_double(stats.configured_workers)},
      {"controller_runtime_active_workers", "Workers in a sync.", controller,
       to_double(stats.queue.held)},
      make_depth_sample("0", stats.queue.ready - stats.queue.ready_background),
      make_depth_sample("-100", stats.queue.ready_background),
      {"workqueue_adds_total", "Keys that became ready.", queue, to_double(stats.queue.adds)},
      {"workqueue_retries_total", "Keys that were requeued with backoff after a failure.", queue,
       to_double(stats.queue.retries)},
      {"workqueue_unfinished_work_seconds", "The summed age of the syncs in flight.", queue,
       absl::ToDoubleSeconds(stats.unfinished_work)},
      {"workqueue_longest_running_processor_seconds", "The age of the oldest sync in flight.",
       queue, absl::ToDoubleSeconds(stats.longest_sync)},
      {"trimtab_skipped_writes_total", "Writes not sent, since they would change nothing.",
       controller, to_double(stats.skipped_writes)},
      {"trimtab_dropped_events_total", "Kubernetes Events that were not recorded.", controller,
       to_double(stats.dropped_events)},
      {"trimtab_waiting_for_crd", "1 while the server lacks one of the processor's kinds.",
       controller, stats.missing_kind.ok() ? 0.0 : 1.0},
      {"trimtab_failing_keys", "Keys whose last sync failed.", controller,
       to_double(stats.failing_key_count)},
      {"trimtab_hot_loops_total", "Hot loops that were found.", controller,
       to_double(stats.hot_loops_found)}};
  std::map<MetricLabels, int> key_counts;
  for (const HotLoop& loop : stats.hot_loops) {
    ++key_counts[{{"controller", processor},
                  {"type", std::string(loop.GetTypeName())},
                  {"kind", loop.object.substr(0, loop.object.find(' '))},
                  {"field", loop.field},
                  {"manager", loop.conflicting_manager}}];
  }
  for (const auto& [labels, key_count] : key_counts) {
    samples.push_back(
        {"trimtab_hot_loop_keys", "Keys that are slowed down now.", labels, to_double(key_count)});
  }
  return samples;
}

}  // namespace trimtab::runtime_internal
