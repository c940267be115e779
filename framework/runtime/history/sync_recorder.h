#ifndef TRIMTAB_RUNTIME_HISTORY_SYNC_RECORDER_H_
#define TRIMTAB_RUNTIME_HISTORY_SYNC_RECORDER_H_

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "history/history.h"
#include "history/hot_loop/hot_loop_detector.h"
#include "history/last_errors.h"
#include "history/pending_trigger_events.h"
#include "sync/sync_metrics.h"
#include "sync/sync_observer.h"

namespace trimtab::runtime_internal {

// Records one sync in its processor's history, hot-loop detector and metrics, and in a trace span
// that lasts as long as this object.
class SyncRecorder final : public SyncObserver {
 public:
  // The recorders of one processor share these dependencies.
  struct Dependencies {
    const ProcessorSpec& spec;
    Clock& clock;                    // The clock of the work queue.
    std::shared_ptr<Tracer> tracer;  // The tracer is null if tracing is disabled.
    PendingTriggerEvents& pending_trigger_events;
    History& history;
    LastErrors& last_errors;
    HotLoopDetector& loops;
    const SyncMetrics& metrics;
    std::atomic<uint64_t>& skipped_write_count;
  };

  // The arguments must outlive this object.
  SyncRecorder(const Dependencies& dependencies, const Work& work);

  SpanContext GetSpanContext() const override { return span_.context(); }
  std::string GetTraceId() const override { return span_.GetTraceId(); }
  void OnWrite(const Write& write, std::string_view cluster,
               const absl::StatusOr<Response>& response) override;
  void OnWriteSkipped(std::string object, std::string_view subresource) override;
  void OnFinish(const Result& result, bool is_paused, SyncEvents& events) override;

 private:
  // Associates the object of `write` with this sync's causal chain, so that a sync that the write
  // triggers continues the chain. The first call computes the chain.
  void ExtendCausalChain(const Write& write, std::string_view cluster);
  // Moves the trigger events and the writes into a SyncRecord. Call it only once.
  SyncRecord ExtractRecord(const Result& result, bool is_paused, absl::Duration duration);
  // Passes `record` to the detector, and reports a new hot loop in the log and as a Warning Event.
  void DetectHotLoop(SyncRecord& record, SyncEvents& events);

  const Dependencies& deps_;
  const Work& work_;
  Span span_;
  TriggerEvents trigger_events_;
  // The chain is null until the sync's first successful write.
  CausalChainIndex::ChainPtr causal_chain_;
  WriteRecorder write_recorder_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_HISTORY_SYNC_RECORDER_H_
