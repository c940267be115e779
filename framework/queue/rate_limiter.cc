#include "trimtab/queue/rate_limiter.h"

#include <algorithm>
#include <memory>

#include "trimtab/base/backoff.h"

namespace trimtab {

RateLimiter ExponentialLimiter(absl::Duration initial_delay, absl::Duration max_delay) {
  return [=](int failure_count, absl::Time) {
    return ComputeExponentialBackoff(initial_delay, max_delay, failure_count);
  };
}

RateLimiter FastSlowLimiter(absl::Duration slow_delay, absl::Duration fast_delay,
                            int fast_attempt_count) {
  return [=](int failure_count, absl::Time) {
    return failure_count < fast_attempt_count ? fast_delay : slow_delay;
  };
}

RateLimiter ConstantLimiter(absl::Duration delay) {
  return [=](int, absl::Time) { return delay; };
}

RateLimiter TokenBucketLimiter(double per_second, int burst) {
  return [bucket = std::make_shared<TokenBucket>(per_second, burst)](int, absl::Time now) {
    return bucket->Reserve(now);
  };
}

RateLimiter MaxOf(std::vector<RateLimiter> limiters) {
  return [limiters = std::move(limiters)](int failure_count, absl::Time now) {
    absl::Duration longest_delay;
    for (const RateLimiter& limiter : limiters)
      longest_delay = std::max(longest_delay, limiter(failure_count, now));
    return longest_delay;
  };
}

}  // namespace trimtab
