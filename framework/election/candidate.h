// Functions shared by leader election candidates and shard group members.

#ifndef TRIMTAB_ELECTION_CANDIDATE_H_
#define TRIMTAB_ELECTION_CANDIDATE_H_

#include <string>

#include "trimtab/election/elector.h"

namespace trimtab::election_internal {

// The timeout for releasing a Lease at shutdown. It is short, because the release only spares the
// other replicas the wait for the Lease to expire.
inline constexpr absl::Duration kReleaseTimeout = absl::Seconds(3);

// Returns InvalidArgument if `key` has no name or `timing` fails CheckElectionTiming.
absl::Status ValidateLeaseOptions(const ObjectKey& key, const ElectionTiming& timing);

// Returns the hostname, "_" and a random suffix.
std::string GenerateIdentity();

// Returns `status` if retrying cannot fix it (NotFound, PermissionDenied or InvalidArgument), and
// otherwise OK.
absl::Status IgnoreTransientError(const absl::Status& status);

// Logs one warning for consecutive errors with the same status code. Not thread-safe.
class LeaseErrorLogger {
 public:
  explicit LeaseErrorLogger(const ObjectKey& lease_key) : lease_key_(lease_key.ToString()) {}

  // Logs `status` unless it is OK, is Cancelled, or has the same code as in the previous call.
  void Report(const absl::Status& status);

 private:
  const std::string lease_key_;
  absl::StatusCode last_code_ = absl::StatusCode::kOk;
};

}  // namespace trimtab::election_internal

#endif  // TRIMTAB_ELECTION_CANDIDATE_H_
