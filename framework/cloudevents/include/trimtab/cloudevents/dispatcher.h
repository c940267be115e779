// Delivers CloudEvents to one HTTP sink in the background. It does not depend on Kubernetes.
//
//   TRIMTAB_ASSIGN_OR_RETURN(auto dispatcher, Dispatcher::Create({.url = "http://sink.logs/"}));
//   dispatcher->Publish({.type = "com.example.started", .source = "/example"}).IgnoreError();
//   dispatcher->Shutdown(absl::Seconds(5));
//
// An event may be delivered twice with the same id. With more than one worker, events may be
// delivered out of order. Thread-safe.

#ifndef TRIMTAB_CLOUDEVENTS_DISPATCHER_H_
#define TRIMTAB_CLOUDEVENTS_DISPATCHER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "trimtab/base/metrics.h"
#include "trimtab/cloudevents/event.h"

namespace trimtab {

enum class ContentMode : uint8_t {
  kBinary,      // Attributes in ce- headers, and the data as the body.
  kStructured,  // Attributes and data in one JSON body.
};

struct DispatcherOptions {
  std::string url{};        // The sink's http:// or https:// URL. Redirects aren't followed.
  std::string ca_bundle{};  // CA certificates in PEM, which replace those of the system.
  bool insecure_skip_tls_verify = false;  // Accepts any certificate from the sink.
  ContentMode mode = ContentMode::kBinary;

  // Extensions whose spaces and double quotes are not percent-encoded in headers. This deviates
  // from the specification, for sinks that do not decode headers.
  std::vector<std::string> verbatim_extensions{};

  // If not empty, the name of an extension that is set to the time at which the event was dequeued.
  std::string send_time_extension{};

  // The number of concurrent deliveries, from 1 to 1,000. A worker is a connection, not a thread.
  int workers = 5;

  // Limits on queued and in-flight events. An event that would exceed either is dropped.
  size_t max_events = 10'000;
  size_t max_bytes = size_t{32} << 20;

  // Connection errors, timeouts, 408, 429 and 5xx (except 501 and 505) are retried with exponential
  // backoff. Retry-After pauses all workers, for up to five minutes.
  absl::Duration timeout = absl::Seconds(10);  // Limits each delivery attempt.
  int max_attempts = 8;
  absl::Duration first_backoff = absl::Milliseconds(200);
  absl::Duration max_backoff = absl::Seconds(30);

  // The registry for trimtab_cloudevents_*. Only one dispatcher may use each registry.
  std::optional<Metrics> metrics{};
};

// The event counts of a dispatcher. Invariant: published = delivered + dropped() + pending.
struct DispatcherStats {
  int64_t dropped() const { return invalid + overflowed + refused + exhausted + abandoned; }

  int64_t published = 0;
  int64_t delivered = 0;
  int64_t pending = 0;  // Events that are queued or in flight.
  int64_t pending_bytes = 0;
  int64_t retries = 0;  // Failed attempts that were retried.

  int64_t invalid = 0;     // Events that failed Validate.
  int64_t overflowed = 0;  // Events that exceeded max_events or max_bytes.
  int64_t refused = 0;     // Events that failed with a non-retryable error.
  int64_t exhausted = 0;   // Events for which every attempt failed.
  int64_t abandoned = 0;   // Events dropped during or after Shutdown.
};

// A bounded queue of events, and the workers that post them to the sink.
class Dispatcher {
 public:
  // Returns InvalidArgument if `options` are invalid. Does not contact the sink.
  static absl::StatusOr<std::unique_ptr<Dispatcher>> Create(DispatcherOptions options);

  // Drops pending events. Call Shutdown first to deliver them.
  ~Dispatcher();

  // Queues `event` without blocking. An error means that the event was dropped, counted and logged:
  // InvalidArgument if it is invalid, ResourceExhausted if the queue is full, or FailedPrecondition
  // after Shutdown.
  absl::Status Publish(CloudEvent event);

  // Stops accepting events, delivers pending ones for up to `timeout`, and drops the rest.
  void Shutdown(absl::Duration timeout);

  DispatcherStats stats() const;

 private:
  class State;
  explicit Dispatcher(std::shared_ptr<State> state);

  const std::shared_ptr<State> state_;
  std::shared_ptr<void> sampler_;  // Keeps the metrics sampler registered until destruction.
};

// Validates `url` as Dispatcher::Create does.
absl::Status CheckSinkUrl(std::string url);

// Dispatchers run on cpprestsdk's process-wide thread pool, which the first dispatcher starts with
// 40 threads. This function starts it with `thread_count` threads instead; one is enough. Call it
// from main() just before creating the first dispatcher; later calls do nothing. The libraries
// never call it.
void StartDeliveryThreads(int thread_count = 1);

}  // namespace trimtab

#endif  // TRIMTAB_CLOUDEVENTS_DISPATCHER_H_
