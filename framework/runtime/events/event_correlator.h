#ifndef TRIMTAB_RUNTIME_EVENTS_EVENT_CORRELATOR_H_
#define TRIMTAB_RUNTIME_EVENTS_EVENT_CORRELATOR_H_

#include <set>
#include <string>

#include "containers/lru_map.h"
#include "trimtab/api/core_v1.h"
#include "trimtab/base/backoff.h"

namespace trimtab::runtime_internal {

// Deduplicates, aggregates and rate-limits Events, like client-go's EventCorrelator. Not
// thread-safe.
class EventCorrelator {
 public:
  // Sets the name, count and firstTimestamp of `event`, and prefixes the message of an aggregated
  // Event. Returns false if the Event exceeds the rate limit.
  bool Correlate(core::v1::Event& event, absl::Time now);

 private:
  static constexpr size_t kMaxEntryCount = 4096;
  static constexpr double kEventsPerSecond = 1.0 / 300;

  // The rate limits of one object and Event type.
  struct RateLimits {
    TokenBucket bucket{kEventsPerSecond, /*burst=*/25};
    TokenBucket sync_failure_bucket{kEventsPerSecond, /*burst=*/5};
  };
  // The distinct recent messages of one object, Event type and reason.
  struct Aggregate {
    std::set<std::string> messages;
    absl::Time last_time = absl::InfinitePast();
  };
  // The stored Event whose count a duplicate increments.
  struct Series {
    std::string name;
    Time first_timestamp;
    int32_t count = 0;
  };

  LruMap<RateLimits> rate_limits_{kMaxEntryCount};
  LruMap<Aggregate> aggregates_{kMaxEntryCount};
  LruMap<Series> series_{kMaxEntryCount};
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_EVENTS_EVENT_CORRELATOR_H_
