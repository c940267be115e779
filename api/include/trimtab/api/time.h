// Kubernetes' Time and MicroTime, which may be unset. Each is truncated to its wire precision, so a
// value equals itself after a round trip.
//
//   Time started = absl::Now();
//   if (pod.metadata.deletion_timestamp) ...

#ifndef TRIMTAB_API_TIME_H_
#define TRIMTAB_API_TIME_H_

#include <compare>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace trimtab {

template <int64_t kMicrosPerTick>
class Timestamp {
 public:
  // Parses RFC 3339.
  static absl::StatusOr<Timestamp> Parse(std::string_view text);

  Timestamp() = default;
  Timestamp(absl::Time time);  // NOLINT(google-explicit-constructor)

  explicit operator bool() const { return micros_ != kUnset; }

  // Returns absl::InfinitePast() if unset.
  absl::Time time() const { return *this ? absl::FromUnixMicros(micros_) : absl::InfinitePast(); }

  // Returns RFC 3339 text in UTC, or an empty string if the time is unset.
  std::string ToString() const;

  auto operator<=>(const Timestamp&) const = default;

 private:
  static constexpr int64_t kUnset = std::numeric_limits<int64_t>::min();
  int64_t micros_ = kUnset;
};

using Time = Timestamp<1'000'000>;
using MicroTime = Timestamp<1>;

extern template class Timestamp<1'000'000>;
extern template class Timestamp<1>;

}  // namespace trimtab

#endif  // TRIMTAB_API_TIME_H_
