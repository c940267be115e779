#ifndef TRIMTAB_RUNTIME_PROCESSOR_PROCESSOR_STATE_H_
#define TRIMTAB_RUNTIME_PROCESSOR_PROCESSOR_STATE_H_

#include <stop_token>
#include <string>

#include "history/history.h"
#include "history/hot_loop/hot_loop_detector.h"
#include "history/last_errors.h"
#include "history/pending_trigger_events.h"
#include "owned/child_write_tracker.h"
#include "processor/handler_states.h"
#include "processor/sources.h"
#include "status/status_writer.h"
#include "trimtab/runtime/applier.h"
#include "trimtab/runtime/events.h"

namespace trimtab::runtime_internal {

// The state that all syncs of one running processor share. Thread-safe.
struct ProcessorState {
  ProcessorState(ProcessorSpec processor_spec, Cluster& target_cluster);

  const ProcessorSpec spec;
  Cluster& cluster;
  const std::string field_manager;
  Sources sources;
  ChildWriteTracker child_writes;
  Applier applier;
  StatusTarget status;
  PendingTriggerEvents pending_trigger_events;
  History history;
  LastErrors last_errors;
  HotLoopDetector loops{field_manager};
  EventRecorder events;
  // Cancels the syncs in flight when the shutdown grace period expires.
  std::stop_source abort;
  HandlerStates handler_states;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_PROCESSOR_PROCESSOR_STATE_H_
