#ifndef TRIMTAB_TESTING_MANUAL_CLOCK_H_
#define TRIMTAB_TESTING_MANUAL_CLOCK_H_

#include <atomic>
#include <cstdint>

#include "trimtab/base/clock.h"

namespace trimtab::testing {

// A clock that advances only when Advance is called. Thread-safe.
//
//   ManualClock clock;
//   WorkQueue queue({.clock = &clock});
//   queue.AddAfter("a", absl::Hours(1));
//   clock.Advance(absl::Hours(1));
class ManualClock final : public Clock {
 public:
  void Advance(absl::Duration duration) { unix_nanoseconds_ += absl::ToInt64Nanoseconds(duration); }

  absl::Time Now() override { return absl::FromUnixNanos(unix_nanoseconds_); }

  // Clock allows spurious wakeups, so the waiter polls the time and Advance need not notify it.
  void WaitUntil(absl::CondVar& condition_variable, absl::Mutex& mutex,
                 absl::Time /*deadline*/) override {
    condition_variable.WaitWithTimeout(&mutex, absl::Milliseconds(1));
  }

 private:
  std::atomic<int64_t> unix_nanoseconds_ = 0;
};

}  // namespace trimtab::testing

#endif  // TRIMTAB_TESTING_MANUAL_CLOCK_H_
