// Rate limiters, which compute the delay before a key's next attempt.
//
//   RateLimiter limiter = MaxOf({ExponentialLimiter(), TokenBucketLimiter(10, 100)});
//
// The queue counts each key's failures, so a limiter has no per-key state.

#ifndef TRIMTAB_QUEUE_RATE_LIMITER_H_
#define TRIMTAB_QUEUE_RATE_LIMITER_H_

#include <functional>
#include <vector>

#include "absl/time/time.h"

namespace trimtab {

// The queue calls a limiter under its lock, so the limiter must not call the queue.
using RateLimiter = std::function<absl::Duration(int failure_count, absl::Time now)>;

inline constexpr absl::Duration kFirstBackoff = absl::Milliseconds(5);
inline constexpr absl::Duration kMaxBackoff = absl::Seconds(1000);

// The delay starts at `initial_delay` and doubles with each failure, up to `max_delay`.
RateLimiter ExponentialLimiter(absl::Duration initial_delay = kFirstBackoff,
                               absl::Duration max_delay = kMaxBackoff);

// Returns `fast_delay` for the first `fast_attempt_count` failures, then `slow_delay`.
RateLimiter FastSlowLimiter(absl::Duration slow_delay,
                            absl::Duration fast_delay = absl::Milliseconds(200),
                            int fast_attempt_count = 5);

RateLimiter ConstantLimiter(absl::Duration delay);

// Limits all keys with one token bucket. Copies of the limiter share it.
RateLimiter TokenBucketLimiter(double per_second, int burst);

// Returns the longest delay of `limiters`, like client-go's MaxOfRateLimiter.
RateLimiter MaxOf(std::vector<RateLimiter> limiters);

}  // namespace trimtab

#endif  // TRIMTAB_QUEUE_RATE_LIMITER_H_
