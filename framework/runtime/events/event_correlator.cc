#include "events/event_correlator.h"

#include "absl/strings/ascii.h"
#include "trimtab/api/text.h"
#include "trimtab/base/random.h"
#include "trimtab/runtime/events.h"

namespace trimtab::runtime_internal {
namespace {

// Returns a sanitized `object_name` with a random suffix. Some kinds allow names that are invalid
// for an Event, such as "system:node".
std::string GenerateEventName(std::string object_name) {
  constexpr size_t kMaxPrefixLength = 200;
  object_name = object_name.substr(0, kMaxPrefixLength);
  for (char& c : object_name) c = absl::ascii_isalnum(c) ? absl::ascii_tolower(c) : '-';
  const size_t start_index = object_name.find_first_not_of('-');
  const std::string prefix =
      start_index == std::string::npos
          ? "event"
          : object_name.substr(start_index, object_name.find_last_not_of('-') + 1 - start_index);
  return StrCat(prefix, ".", RandomText(16));
}

}  // namespace

bool EventCorrelator::Correlate(core::v1::Event& event, absl::Time now) {
  constexpr size_t kAggregationThreshold = 10;
  constexpr absl::Duration kAggregationInterval = absl::Minutes(10);
  const std::string rate_limit_key = StrCat(event.involved_object.uid, " ", event.type);
  std::string event_key = StrCat(rate_limit_key, " ", event.reason);

  Aggregate& aggregate = aggregates_.GetOrInsert(event_key);
  if (now - std::exchange(aggregate.last_time, now) > kAggregationInterval)
    aggregate.messages.clear();
  if (aggregate.messages.size() < kAggregationThreshold) aggregate.messages.insert(event.message);
  if (aggregate.messages.size() < kAggregationThreshold) {
    event_key += StrCat("\n", event.message);
  } else {
    event.message.insert(0, "(combined from similar events): ");
  }

  Series& series = series_.GetOrInsert(event_key);
  if (series.count == 0)
    series = {GenerateEventName(event.involved_object.name), event.last_timestamp, 0};
  if (series.count < INT32_MAX) ++series.count;
  event.metadata.name = series.name;
  event.first_timestamp = series.first_timestamp;
  event.count = series.count;
  RateLimits& rate_limits = rate_limits_.GetOrInsert(rate_limit_key);
  return (event.reason == kSyncFailedReason ? rate_limits.sync_failure_bucket : rate_limits.bucket)
      .TryTake(now);
}

}  // namespace trimtab::runtime_internal
