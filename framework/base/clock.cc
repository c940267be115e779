#include "trimtab/base/clock.h"

#include <ctime>

#include "absl/time/clock.h"

namespace trimtab {
namespace {

absl::Duration GetTimeSinceBoot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return absl::DurationFromTimespec(now);
}

class RealClock final : public Clock {
 public:
  absl::Time Now() override { return boot_time_ + GetTimeSinceBoot(); }

  void WaitUntil(absl::CondVar& condition_variable, absl::Mutex& mutex,
                 absl::Time deadline) override {
    condition_variable.WaitWithTimeout(&mutex, deadline - Now());
  }

 private:
  const absl::Time boot_time_ = absl::Now() - GetTimeSinceBoot();
};

}  // namespace

Clock& Clock::Real() {
  static Clock* const kClock = new RealClock();
  return *kClock;
}

}  // namespace trimtab
