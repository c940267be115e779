#include "trimtab/base/backoff.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace trimtab {

absl::Duration ComputeExponentialBackoff(absl::Duration initial_delay, absl::Duration max_delay,
                                         int failure_count) {
  // absl::Duration arithmetic saturates at infinity, so the product cannot overflow.
  return std::min(initial_delay * std::exp2(std::min(failure_count, 100)), max_delay);
}

absl::Duration AddJitter(absl::Duration delay, double fraction) {
  thread_local std::minstd_rand random(std::random_device{}());
  return delay * std::uniform_real_distribution(1.0, 1.0 + fraction)(random);
}

TokenBucket::TokenBucket(double per_second, int burst)
    : token_interval_(absl::Seconds(1) / per_second),
      refill_period_(token_interval_ * std::max(burst, 1)) {}

absl::Duration TokenBucket::Reserve(absl::Time now) {
  const absl::MutexLock lock(&mutex_);
  full_time_ = std::max(full_time_, now) + token_interval_;
  return std::max(full_time_ - now - refill_period_, absl::ZeroDuration());
}

bool TokenBucket::TryTake(absl::Time now) {
  const absl::MutexLock lock(&mutex_);
  const absl::Time full_time = std::max(full_time_, now) + token_interval_;
  if (full_time - now > refill_period_) return false;
  full_time_ = full_time;
  return true;
}

}  // namespace trimtab
