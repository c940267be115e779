#include "candidate.h"

#include <unistd.h>

#include <array>

#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"
#include "trimtab/base/random.h"

namespace trimtab {

absl::Status CheckElectionTiming(const ElectionTiming& timing) {
  constexpr double kJitterFactor = 1.2;  // client-go's leaderelection.JitterFactor.
  const auto& [lease_duration, renew_deadline, retry_period] = timing;
  if (lease_duration != absl::Trunc(lease_duration, absl::Seconds(1)) ||
      lease_duration > absl::Hours(24)) {
    return absl::InvalidArgumentError(
        StrCat("the lease duration must be whole seconds and at most 24h, got ",
               absl::FormatDuration(lease_duration)));
  }
  if (retry_period <= absl::ZeroDuration() || renew_deadline <= retry_period * kJitterFactor ||
      lease_duration <= renew_deadline) {
    return absl::InvalidArgumentError(StrCat(
        "expected lease duration > renew deadline > 1.2 x retry period > 0, got lease duration ",
        absl::FormatDuration(lease_duration), ", renew deadline ",
        absl::FormatDuration(renew_deadline), " and retry period ",
        absl::FormatDuration(retry_period)));
  }
  return absl::OkStatus();
}

}  // namespace trimtab

namespace trimtab::election_internal {

absl::Status ValidateLeaseOptions(const ObjectKey& key, const ElectionTiming& timing) {
  if (key.name.empty()) return absl::InvalidArgumentError("the Lease name must not be empty");
  return CheckElectionTiming(timing);
}

std::string GenerateIdentity() {
  std::array<char, 256> hostname{};
  gethostname(hostname.data(), hostname.size() - 1);
  return StrCat(hostname.data(), "_", RandomText(16));
}

absl::Status IgnoreTransientError(const absl::Status& status) {
  if (absl::IsNotFound(status))
    return WithRemedy(status, "create the namespace, or select another with --own-namespace");
  const bool is_permanent = absl::IsPermissionDenied(status) || absl::IsInvalidArgument(status);
  return is_permanent ? status : absl::OkStatus();
}

void LeaseErrorLogger::Report(const absl::Status& status) {
  if (std::exchange(last_code_, status.code()) == status.code() || status.ok() ||
      absl::IsCancelled(status)) {
    return;
  }
  LogWarning(StrCat("Lease request failed: ", status.message()), {{"lease", lease_key_}});
}

}  // namespace trimtab::election_internal
