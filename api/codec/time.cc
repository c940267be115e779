#include "trimtab/api/time.h"

#include "trimtab/api/text.h"

namespace trimtab {

template <int64_t kMicrosPerTick>
Timestamp<kMicrosPerTick>::Timestamp(absl::Time time) {
  // Kubernetes represents an unset time as Go's zero time.
  if (time <= absl::UniversalEpoch()) return;
  micros_ = absl::ToUnixMicros(absl::UnixEpoch() + absl::Floor(time - absl::UnixEpoch(),
                                                               absl::Microseconds(kMicrosPerTick)));
}

template <int64_t kMicrosPerTick>
absl::StatusOr<Timestamp<kMicrosPerTick>> Timestamp<kMicrosPerTick>::Parse(std::string_view text) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, ToAbslStringView(text), &time, nullptr) ||
      time == absl::InfiniteFuture() || time == absl::InfinitePast()) {
    return absl::InvalidArgumentError(
        StrCat("\"", text, "\" is not a time; expected RFC 3339, such as 2006-01-02T15:04:05Z"));
  }
  return Timestamp(time);
}

template <int64_t kMicrosPerTick>
std::string Timestamp<kMicrosPerTick>::ToString() const {
  if (!*this) return "";
  return absl::FormatTime(kMicrosPerTick == 1 ? "%E4Y-%m-%dT%H:%M:%E6SZ" : "%E4Y-%m-%dT%H:%M:%SZ",
                          time(), absl::UTCTimeZone());
}

template class Timestamp<1'000'000>;
template class Timestamp<1>;

}  // namespace trimtab
