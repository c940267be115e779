#ifndef TRIMTAB_ELECTION_LEADER_LEASE_LOCK_H_
#define TRIMTAB_ELECTION_LEADER_LEASE_LOCK_H_

#include <string>

#include "trimtab/api/coordination_v1.h"
#include "trimtab/client/api.h"
#include "trimtab/election/elector.h"

namespace trimtab::election_internal {

// Reads and writes the Lease for one candidate. Each write has the last observed resourceVersion as
// its precondition. Not thread-safe.
class LeaseLock {
 public:
  // `options` must outlive the LeaseLock.
  LeaseLock(Client client, const ElectorOptions& options)
      : client_(std::move(client)), options_(options) {}

  // Checks with a dry-run write that this candidate may write the Lease. Returns only permanent
  // errors.
  absl::Status CheckAccess(const Cancellation& cancellation) const;

  // Fetches the Lease and makes it the last observed one. Returns OK if it does not exist.
  absl::Status ReadLease(const Cancellation& cancellation);

  // Returns holderIdentity of the last observed Lease.
  std::string holder() const { return observed_lease_.spec.holder_identity.value_or(""); }
  // Returns leaseTransitions of the last observed Lease.
  int64_t term() const { return observed_lease_.spec.lease_transitions.value_or(0); }

  // Returns when the Lease may be acquired: leaseDurationSeconds after its last observed change, on
  // the local clock.
  absl::Time GetAvailableTime() const;

  // Writes this candidate as the holder, and increments leaseTransitions.
  absl::Status AcquireLease(const Cancellation& cancellation);

  // Updates renewTime. Returns FailedPrecondition if this candidate no longer holds the Lease.
  absl::Status RenewLease(const Cancellation& cancellation);
  // Clears holderIdentity. Returns FailedPrecondition if this candidate no longer holds the Lease.
  absl::Status ReleaseLease(const Cancellation& cancellation);

 private:
  using Lease = coordination::v1::Lease;

  Api<Lease> MakeLeaseApi(const Cancellation& cancellation) const {
    return Api<Lease>(client_.WithCancellation(cancellation));
  }
  // Creates `lease`, or updates it if it has a resourceVersion, with renewTime set to now.
  absl::Status WriteLease(Lease lease, const Cancellation& cancellation);
  // Applies `mutate` to the Lease and writes it. After a conflict, rereads the Lease and retries.
  absl::Status UpdateIfHeld(absl::FunctionRef<void(Lease&)> mutate,
                            const Cancellation& cancellation);
  void SetObservedLease(Lease lease);

  const Client client_;
  const ElectorOptions& options_;
  // The last Lease that was read or written. After a deletion, only its metadata is cleared: the
  // spec stays, because the holder may still be running.
  Lease observed_lease_;
  absl::Time last_change_time_ = absl::InfinitePast();  // When a new spec was last observed.
};

}  // namespace trimtab::election_internal

#endif  // TRIMTAB_ELECTION_LEADER_LEASE_LOCK_H_
