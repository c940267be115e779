// The return value of a handler.
//
//   return Done();
//   return AgainAfter(absl::Minutes(5));
//   return status;            // if it is an error: logged, and retried with backoff
//   return Quiet(status);     // retried, and logged only at debug level
//   return Terminal(status);  // logged, and not retried until the key is added again

#ifndef TRIMTAB_QUEUE_RESULT_H_
#define TRIMTAB_QUEUE_RESULT_H_

#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace trimtab {

// Marks the error `status` to be logged only at debug level. The mark is a status payload, so any
// function that a handler calls can set it.
absl::Status Quiet(absl::Status status);
// Marks the error `status` as not to be retried, also with a payload.
absl::Status Terminal(absl::Status status);
bool IsQuiet(const absl::Status& status);
bool IsTerminal(const absl::Status& status);

// A status with an optional requeue delay, like controller-runtime's Result and error.
class [[nodiscard]] Result {
 public:
  Result() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  Result(absl::Status status) : status_(std::move(status)) {}

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  // Returns the requeue delay after a success, or the maximum backoff after an error.
  const std::optional<absl::Duration>& again_after() const { return again_after_; }

 private:
  friend Result AgainAfter(absl::Duration delay);
  friend Result RetryWithin(absl::Duration max_delay, absl::Status error);

  absl::Status status_;
  std::optional<absl::Duration> again_after_;
};

// Reports success, without a requeue.
inline Result Done() { return {}; }

// Reports success, and requeues the key after `delay`.
inline Result AgainAfter(absl::Duration delay) {
  Result result;
  result.again_after_ = delay;
  return result;
}

// Like returning `error`, with a backoff of at most `max_delay`. Also retries a terminal error.
Result RetryWithin(absl::Duration max_delay, absl::Status error);

}  // namespace trimtab

#endif  // TRIMTAB_QUEUE_RESULT_H_
