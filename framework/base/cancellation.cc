#include "trimtab/base/cancellation.h"

#include <algorithm>

#include "trimtab/base/clock.h"

namespace trimtab {

Cancellation Cancellation::WithTimeout(absl::Duration timeout) const {
  Cancellation result = *this;
  result.deadline_ = std::min(deadline_, Clock::Real().Now() + timeout);
  return result;
}

absl::Duration Cancellation::remaining() const { return deadline_ - Clock::Real().Now(); }

absl::Status Cancellation::status() const {
  if (token_.stop_requested()) return absl::CancelledError("cancelled");
  if (remaining() <= absl::ZeroDuration()) return absl::DeadlineExceededError("deadline exceeded");
  return absl::OkStatus();
}

absl::Status Cancellation::Sleep(absl::Duration duration) const {
  absl::Mutex mutex;
  const bool always_false = false;
  WithTimeout(duration).Await(mutex, absl::Condition(&always_false)).IgnoreError();
  return status();
}

absl::Status Cancellation::Await(absl::Mutex& mutex, const absl::Condition& condition) const {
  bool is_stopped = false;
  const std::stop_callback on_stop(token_, [&] {
    const absl::MutexLock lock(&mutex);
    is_stopped = true;
  });
  const auto is_done = [&] { return is_stopped || condition.Eval(); };
  const absl::MutexLock lock(&mutex);
  while (!condition.Eval()) {
    if (absl::Status cancellation_status = status(); !cancellation_status.ok())
      return cancellation_status;
    mutex.AwaitWithTimeout(absl::Condition(&is_done), remaining());
  }
  return absl::OkStatus();
}

}  // namespace trimtab
