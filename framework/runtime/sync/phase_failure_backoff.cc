#include "trimtab/base/backoff.h"
#include "trimtab/base/clock.h"
#include "trimtab/runtime/phases.h"

namespace trimtab::internal {

void PhaseFailureBackoff::RecordFailure(const meta::v1::ObjectMeta& object) {
  constexpr absl::Duration kFirstDelay = absl::Milliseconds(5);
  constexpr absl::Duration kMaxDelay = absl::Minutes(5);
  constexpr absl::Duration kResetInterval = absl::Minutes(1);
  const absl::Time now = Clock::Real().Now();
  const auto has_expired = [&](const Failures& failures) {
    return now > failures.retry_time + kResetInterval;
  };
  const absl::MutexLock lock(&mutex_);
  if (now >= next_sweep_time_) {
    next_sweep_time_ = now + kResetInterval;
    std::erase_if(failures_by_uid_, [&](const auto& entry) { return has_expired(entry.second); });
  }
  Failures& failures = failures_by_uid_[object.uid];
  if (failures.generation != object.generation || has_expired(failures))
    failures = {object.generation, 0, now};
  failures.retry_time = now + ComputeExponentialBackoff(kFirstDelay, kMaxDelay, failures.count++);
}

absl::Duration PhaseFailureBackoff::GetRemainingDelay(const meta::v1::ObjectMeta& object) const {
  const absl::ReaderMutexLock lock(&mutex_);
  const auto entry = failures_by_uid_.find(object.uid);
  if (entry == failures_by_uid_.end() || entry->second.generation != object.generation)
    return absl::ZeroDuration();
  return entry->second.retry_time - Clock::Real().Now();
}

}  // namespace trimtab::internal
