#include "leader/lease_lock.h"

#include "absl/time/clock.h"
#include "candidate.h"
#include "trimtab/api/text.h"

namespace trimtab::election_internal {

absl::Status LeaseLock::CheckAccess(const Cancellation& cancellation) const {
  const Api<Lease> leases = MakeLeaseApi(cancellation);
  const absl::StatusOr<Lease> existing_lease = leases.Get(options_.lease);
  absl::Status status = existing_lease.status();
  if (existing_lease.ok()) {
    status = leases.Update(*existing_lease, {.dry_run = true}).status();
  } else if (absl::IsNotFound(status)) {
    const Lease new_lease{
        .metadata = {.name = options_.lease.name, .namespace_ = options_.lease.namespace_}};
    status = leases.Create(new_lease, {.dry_run = true}).status();
  }
  return IgnoreTransientError(existing_lease.ok() ? IgnoreNotFound(status) : status);
}

void LeaseLock::SetObservedLease(Lease lease) {
  if (lease.spec != observed_lease_.spec) last_change_time_ = options_.clock->Now();
  observed_lease_ = std::move(lease);
}

absl::Status LeaseLock::ReadLease(const Cancellation& cancellation) {
  const absl::StatusOr<Lease> lease = MakeLeaseApi(cancellation).Get(options_.lease);
  if (lease.ok()) SetObservedLease(*lease);
  if (absl::IsNotFound(lease.status())) observed_lease_.metadata = {};
  return IgnoreNotFound(lease.status());
}

absl::Time LeaseLock::GetAvailableTime() const {
  if (holder().empty() || holder() == options_.identity) return absl::InfinitePast();
  return last_change_time_ + absl::Seconds(observed_lease_.spec.lease_duration_seconds.value_or(0));
}

absl::Status LeaseLock::WriteLease(Lease lease, const Cancellation& cancellation) {
  lease.metadata.name = options_.lease.name;
  lease.metadata.namespace_ = options_.lease.namespace_;
  for (const auto& [key, value] : options_.labels) lease.metadata.labels[key] = value;
  for (const auto& [key, value] : options_.annotations) lease.metadata.annotations[key] = value;
  lease.spec.renew_time = absl::Now();
  TRIMTAB_ASSIGN_OR_RETURN(Lease written_lease, lease.metadata.resource_version.empty()
                                                    ? MakeLeaseApi(cancellation).Create(lease)
                                                    : MakeLeaseApi(cancellation).Update(lease));
  SetObservedLease(std::move(written_lease));
  return absl::OkStatus();
}

absl::Status LeaseLock::AcquireLease(const Cancellation& cancellation) {
  Lease lease = observed_lease_;
  lease.spec.holder_identity = options_.identity;
  lease.spec.lease_duration_seconds = absl::ToInt64Seconds(options_.timing.lease);
  lease.spec.acquire_time = absl::Now();
  lease.spec.lease_transitions = term() + 1;
  return WriteLease(std::move(lease), cancellation);
}

absl::Status LeaseLock::UpdateIfHeld(absl::FunctionRef<void(Lease&)> mutate,
                                     const Cancellation& cancellation) {
  constexpr int kMaxAttempts = 5;
  for (int attempt = 1;; ++attempt) {
    if (holder() != options_.identity) {
      return absl::FailedPreconditionError(StrCat("spec.holderIdentity of Lease ",
                                                  options_.lease.ToString(), " is \"", holder(),
                                                  "\"; expected \"", options_.identity, "\""));
    }
    Lease lease = observed_lease_;
    mutate(lease);
    absl::Status status = WriteLease(std::move(lease), cancellation);
    const bool is_conflict =
        IsConflict(status) || absl::IsAlreadyExists(status) || absl::IsNotFound(status);
    if (!is_conflict || attempt == kMaxAttempts) return status;
    TRIMTAB_RETURN_IF_ERROR(ReadLease(cancellation));
  }
}

absl::Status LeaseLock::RenewLease(const Cancellation& cancellation) {
  return UpdateIfHeld([](Lease&) {}, cancellation);
}

absl::Status LeaseLock::ReleaseLease(const Cancellation& cancellation) {
  return UpdateIfHeld(
      [](Lease& lease) {
        lease.spec.holder_identity = "";
        lease.spec.lease_duration_seconds = 1;
      },
      cancellation);
}

}  // namespace trimtab::election_internal
