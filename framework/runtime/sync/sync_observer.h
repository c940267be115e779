#ifndef TRIMTAB_RUNTIME_SYNC_SYNC_OBSERVER_H_
#define TRIMTAB_RUNTIME_SYNC_SYNC_OBSERVER_H_

#include <string>
#include <string_view>

#include "trimtab/client/client.h"
#include "trimtab/queue/result.h"

namespace trimtab::runtime_internal {

class SyncEvents;

// The interface through which history, hot-loop detection, metrics and tracing observe one sync.
// The default implementations do nothing.
class SyncObserver {
 public:
  virtual ~SyncObserver() = default;

  // Returns the context of the sync's span, which is the parent of the spans of its requests.
  virtual SpanContext GetSpanContext() const { return {}; }
  // Returns the trace ID for the sync's log lines, or an empty string if it is not traced.
  virtual std::string GetTraceId() const { return {}; }

  // Called for each write except a dry run, on the writing thread. These calls never overlap each
  // other or OnFinish. `cluster` is empty for the processor's own cluster.
  virtual void OnWrite(const Write& /*write*/, std::string_view /*cluster*/,
                       const absl::StatusOr<Response>& /*response*/) {}

  // Called instead of a write that would change nothing. `object` is a DescribeObject result.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): an override stores `object`.
  virtual void OnWriteSkipped(std::string /*object*/, std::string_view /*subresource*/) {}

  // Called once, after all other calls. `events` records Events about the synced object.
  virtual void OnFinish(const Result& /*result*/, bool /*is_paused*/, SyncEvents& /*events*/) {}
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_SYNC_SYNC_OBSERVER_H_
