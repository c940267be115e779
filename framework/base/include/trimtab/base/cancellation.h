// A stop token combined with a deadline, like Go's context.Context.
//
//   std::stop_source stop;
//   Cancellation cancellation = Cancellation(stop.get_token()).WithTimeout(absl::Seconds(5));
//   while (!Finished()) TRIMTAB_RETURN_IF_ERROR(cancellation.Sleep(absl::Seconds(1)));
//
// Cheap to copy, and thread-safe.

#ifndef TRIMTAB_BASE_CANCELLATION_H_
#define TRIMTAB_BASE_CANCELLATION_H_

#include <stop_token>
#include <utility>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace trimtab {

class Cancellation {
 public:
  // A default-constructed Cancellation is never cancelled.
  Cancellation() = default;
  Cancellation(std::stop_token token)  // NOLINT(google-explicit-constructor)
      : token_(std::move(token)) {}

  // Returns a copy that expires after `timeout`, or at the current deadline if that is earlier.
  Cancellation WithTimeout(absl::Duration timeout) const;

  // Returns OK, Cancelled or DeadlineExceeded.
  absl::Status status() const;
  bool cancelled() const { return !status().ok(); }

  // Returns the time until the deadline, which is negative once it has passed.
  absl::Duration remaining() const;
  const std::stop_token& token() const { return token_; }

  // Blocks for `duration`. Returns early, with the error of status(), on cancellation or at the
  // deadline.
  absl::Status Sleep(absl::Duration duration) const;
  // Blocks until `condition`, which is evaluated under `mutex`, is true. Returns early, with the
  // error of status(), on cancellation or at the deadline.
  absl::Status Await(absl::Mutex& mutex, const absl::Condition& condition) const
      ABSL_LOCKS_EXCLUDED(mutex);

 private:
  std::stop_token token_;
  absl::Time deadline_ = absl::InfiniteFuture();  // Measured by Clock::Real().
};

}  // namespace trimtab

#endif  // TRIMTAB_BASE_CANCELLATION_H_
