// A clock interface that tests can replace.

#ifndef TRIMTAB_BASE_CLOCK_H_
#define TRIMTAB_BASE_CLOCK_H_

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace trimtab {

class Clock {
 public:
  // Returns a monotonic clock that keeps advancing while the process or the machine is suspended.
  // It starts at the wall-clock time and may drift from it, so use absl::Now() for timestamps.
  static Clock& Real();

  virtual ~Clock() = default;

  virtual absl::Time Now() = 0;

  // Waits until `condition_variable` is signaled or `deadline` passes. May wake up spuriously.
  virtual void WaitUntil(absl::CondVar& condition_variable, absl::Mutex& mutex, absl::Time deadline)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) = 0;
};

}  // namespace trimtab

#endif  // TRIMTAB_BASE_CLOCK_H_
