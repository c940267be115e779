// Leader election on a Lease, compatible with client-go's leaderelection package. It requires no
// manager and never exits the process.
//
//   TRIMTAB_ASSIGN_OR_RETURN(auto elector, Elector::Start(client, {
//       .lease = {"storage", "metadata-server"},
//       .on_started = [&](const Term& term) { server.Promote(term.number); },
//       .on_stopped = [&] { server.Demote(); }}));
//   Client guarded = client.WithGate(elector->Gate());
//
// Requires the RBAC verbs get, list, watch, create and update on the Lease. Thread-safe.

#ifndef TRIMTAB_ELECTION_ELECTOR_H_
#define TRIMTAB_ELECTION_ELECTOR_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "trimtab/base/clock.h"
#include "trimtab/client/client.h"

namespace trimtab {

// One leadership term, from acquiring the Lease until releasing or losing it.
struct Term {
  // The Lease's leaseTransitions, which increases with each term of any candidate. Use it as a
  // fencing token: a store that rejects numbers lower than the highest it has seen is safe from a
  // former leader's delayed requests.
  int64_t number = 0;
  Cancellation cancellation{};  // Cancelled when the term must end.
};

// The defaults are client-go's. Required: lease > renew_deadline > 1.2 × retry.
struct ElectionTiming {
  // The lease duration: how long a standby waits after the last renewal. Must be whole seconds.
  absl::Duration lease = absl::Seconds(15);
  // How long a leader continues without a successful renewal.
  absl::Duration renew_deadline = absl::Seconds(10);
  // The retry period: the interval between renewals, and the delay after a failed request.
  absl::Duration retry = absl::Seconds(2);
};

// Returns InvalidArgument unless `timing` meets the requirements stated on ElectionTiming.
absl::Status CheckElectionTiming(const ElectionTiming& timing);

struct ElectorOptions {
  ObjectKey lease{};  // The Lease's key. An empty namespace means the client's default namespace.
  std::string identity{};  // Must be unique. Defaults to the hostname and a random suffix.
  ElectionTiming timing{};
  // `labels` and `annotations` are set on the Lease when it is acquired.
  Map<std::string> labels{};
  Map<std::string> annotations{};

  // The callbacks run in order on a dedicated thread, so they may block without delaying renewals;
  // on_started may block until its term is cancelled. Each on_started is followed by one
  // on_stopped, and no new term begins until on_stopped has returned. Callbacks must not destroy
  // the elector.
  std::function<void(const Term&)> on_started{};
  std::function<void()> on_stopped{};
  std::function<void(const std::string& identity)> on_new_leader{};

  // Called after on_stopped when resigning. If it returns false, the Lease expires instead of being
  // released. Return false while a write of this term may still be applied.
  std::function<bool()> may_release{};

  Clock* clock = &Clock::Real();  // Measures the durations of `timing`. Must outlive the elector.
};

// One candidate in a leader election.
class Elector {
 public:
  // Joins the election. Fails if `options` are invalid or the API server returns a permanent error
  // for the Lease; transient errors are retried. `client` should have no rate limit and no write
  // gates.
  static absl::StatusOr<std::unique_ptr<Elector>> Start(const Client& client,
                                                        ElectorOptions options);

  // Calls Resign.
  virtual ~Elector() = default;

  // term() returns the current Term::number, or nullopt if this process is not the leader. It
  // compares the renew deadline with the clock on each call, so it and IsLeader() are correct even
  // immediately after a process pause.
  virtual std::optional<int64_t> term() const = 0;
  bool IsLeader() const { return term().has_value(); }

  // Returns a gate that rejects writes while this process is not the leader. The gate may outlive
  // the elector.
  virtual WriteGate Gate() const = 0;

  virtual const std::string& identity() const = 0;
  virtual std::string leader() const = 0;  // The last observed holder, or empty.

  // Cancels the term, keeps renewing until on_stopped has returned, releases the Lease, and leaves
  // the election until Rejoin. Blocks until that is complete, unless called from a callback.
  virtual void Resign() = 0;

  // Resumes participation in the election after Resign.
  virtual void Rejoin() = 0;
};

}  // namespace trimtab

#endif  // TRIMTAB_ELECTION_ELECTOR_H_
