// Posts one message at a time to a sink, over a persistent connection.

#ifndef TRIMTAB_CLOUDEVENTS_HTTP_SENDER_H_
#define TRIMTAB_CLOUDEVENTS_HTTP_SENDER_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "http_binding.h"

namespace trimtab {

struct SinkResponse {
  int status = 0;
  std::string retry_after;  // The value of the Retry-After header, if any.
};

// Callbacks run serially on cpprestsdk's thread pool, and each holds a reference to the sender.
class HttpSender {
 public:
  // The error is Unavailable if the request may be retried.
  using DoneCallback = std::function<void(const absl::StatusOr<SinkResponse>&)>;

  // Creates `options.workers` senders. Returns InvalidArgument for an invalid URL or CA bundle.
  static absl::StatusOr<std::vector<std::shared_ptr<HttpSender>>> CreateSenders(
      const DispatcherOptions& options);

  virtual ~HttpSender() = default;

  // Runs `callback` as soon as possible. Thread-safe.
  virtual void Schedule(std::function<void()> callback) = 0;

  // Cancels the current delay or request, and all later ones. Thread-safe.
  virtual void Abort() = 0;

  // ScheduleAfter and Post may be called only from one of this sender's callbacks, with at most one
  // operation pending.
  virtual void ScheduleAfter(absl::Duration delay, std::function<void()> callback) = 0;
  virtual void Post(std::shared_ptr<const EventMessage> message, DoneCallback done) = 0;
};

}  // namespace trimtab

#endif  // TRIMTAB_CLOUDEVENTS_HTTP_SENDER_H_
