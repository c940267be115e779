// Backoff, jitter and rate limiting for retries.

#ifndef TRIMTAB_BASE_BACKOFF_H_
#define TRIMTAB_BASE_BACKOFF_H_

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace trimtab {

// Returns `initial_delay` × 2^`failure_count`, capped at `max_delay`.
absl::Duration ComputeExponentialBackoff(absl::Duration initial_delay, absl::Duration max_delay,
                                         int failure_count);

// Returns a random duration between `delay` and `delay` × (1 + `fraction`), so that clients don't
// retry simultaneously.
absl::Duration AddJitter(absl::Duration delay, double fraction);

// A token bucket that holds `burst` tokens and refills at `per_second`. Thread-safe.
class TokenBucket {
 public:
  TokenBucket(double per_second, int burst);

  // Reserves a token, even if the bucket is empty, and returns the delay until it is available.
  absl::Duration Reserve(absl::Time now);

  // Takes a token if one is available at `now`, and returns whether it did.
  bool TryTake(absl::Time now);

 private:
  const absl::Duration token_interval_;  // The time to add one token.
  const absl::Duration refill_period_;   // The time to refill an empty bucket.
  absl::Mutex mutex_;
  // The time at which the bucket will be full again.
  absl::Time full_time_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

}  // namespace trimtab

#endif  // TRIMTAB_BASE_BACKOFF_H_
