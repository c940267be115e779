#include "trimtab/election/elector.h"

#include <algorithm>
#include <deque>
#include <thread>

#include "candidate.h"
#include "leader/lease_lock.h"
#include "trimtab/api/text.h"
#include "trimtab/base/backoff.h"
#include "trimtab/base/log.h"
#include "trimtab/client/watcher.h"

namespace trimtab {
namespace {

using coordination::v1::Lease;

// The current term and its deadline. term() returns nullopt as soon as the deadline has passed,
// even if the election thread is blocked. Thread-safe.
class LeadershipState {
 public:
  explicit LeadershipState(Clock& clock) : clock_(clock) {}

  void StartTerm(int64_t term, absl::Time deadline) {
    const absl::MutexLock lock(&mutex_);
    term_ = term;
    deadline_ = deadline;
  }

  // An expired term stays expired, even if a late renewal succeeded.
  void ExtendDeadline(absl::Time deadline) {
    const absl::MutexLock lock(&mutex_);
    if (clock_.Now() < deadline_) deadline_ = deadline;
  }

  void ClearTerm() { StartTerm(0, absl::InfinitePast()); }

  absl::Time deadline() const {
    const absl::MutexLock lock(&mutex_);
    return deadline_;
  }

  std::optional<int64_t> term() const {
    const absl::MutexLock lock(&mutex_);
    return clock_.Now() < deadline_ ? std::optional(term_) : std::nullopt;
  }

 private:
  Clock& clock_;
  mutable absl::Mutex mutex_;
  int64_t term_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Time deadline_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

// Implements Elector with two threads. The election thread acquires and renews the Lease, and the
// callback thread runs the callbacks of ElectorOptions in order.
class LeaseElector final : public Elector {
 public:
  LeaseElector(const Client& client, ElectorOptions options)
      : options_(std::move(options)), clock_(*options_.clock), lease_lock_(client, options_) {}

  ~LeaseElector() override {
    watcher_.reset();
    {
      const absl::MutexLock lock(&mutex_);
      is_shutting_down_ = true;
      state_changed_.SignalAll();
    }
    shutdown_source_.request_stop();
    if (election_thread_.joinable()) election_thread_.join();
    PostCallback(nullptr);
    if (callback_thread_.joinable()) callback_thread_.join();
  }

  // Validates the options and the access to the Lease, and starts the threads and the watch.
  absl::Status Initialize(const Client& client) {
    TRIMTAB_RETURN_IF_ERROR(
        election_internal::ValidateLeaseOptions(options_.lease, options_.timing));
    TRIMTAB_RETURN_IF_ERROR(
        lease_lock_.CheckAccess(client.cancellation().WithTimeout(GetRequestTimeout())));
    callback_thread_ = std::thread([this] { RunCallbacks(); });
    election_thread_ = std::thread([this] { RunElectionLoop(); });
    // The watch only triggers an early attempt. Without it, a standby still retries when the Lease
    // expires.
    watcher_.emplace(
        client, GetApiResource<Lease>(),
        ListOptions{.namespace_ = options_.lease.namespace_,
                    .fields = {{"metadata.name", options_.lease.name}}},
        WatchCallbacks{.on_list = [this](const auto&, std::string_view) { WakeElectionThread(); },
                       .on_event =
                           [this](EventType type, const RecordPtr& record) {
                             const absl::StatusOr<Lease> lease = record->As<Lease>();
                             if (type == EventType::kDeleted || !lease.ok() ||
                                 lease->spec.holder_identity != identity()) {
                               WakeElectionThread();
                             }
                           }},
        WatchTuning{.max_backoff = options_.timing.retry, .streaming_list = false});
    return absl::OkStatus();
  }

  std::optional<int64_t> term() const override { return leadership_->term(); }

  WriteGate Gate() const override {
    return [leadership = leadership_](const Write&) {
      return leadership->term() ? absl::OkStatus()
                                : absl::AbortedError("not written: this process is not the leader");
    };
  }

  const std::string& identity() const override { return options_.identity; }

  std::string leader() const override {
    const absl::MutexLock lock(&mutex_);
    return leader_identity_;
  }

  void Resign() override {
    const absl::MutexLock lock(&mutex_);
    is_participating_ = false;
    is_resigning_ = is_acquiring_or_leading_;
    state_changed_.SignalAll();
    if (std::this_thread::get_id() == callback_thread_id_) return;
    while (is_resigning_) state_changed_.Wait(&mutex_);
  }

  void Rejoin() override {
    const absl::MutexLock lock(&mutex_);
    is_participating_ = is_wake_requested_ = true;
    state_changed_.SignalAll();
  }

 private:
  absl::Duration GetRequestTimeout() const { return options_.timing.renew_deadline / 2; }

  // Makes the election thread attempt or renew now, instead of at its scheduled time.
  void WakeElectionThread() {
    const absl::MutexLock lock(&mutex_);
    is_wake_requested_ = true;
    state_changed_.SignalAll();
  }

  // Queues `callback` for the callback thread. A null `callback` stops that thread.
  void PostCallback(std::function<void()> callback) {
    const absl::MutexLock lock(&mutex_);
    callbacks_.push_back(std::move(callback));
  }

  bool HasCallback() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return !callbacks_.empty(); }

  void RunCallbacks() {
    while (true) {
      std::function<void()> callback;
      {
        const absl::MutexLock lock(&mutex_, absl::Condition(this, &LeaseElector::HasCallback));
        callback_thread_id_ = std::this_thread::get_id();
        callback = std::move(callbacks_.front());
        callbacks_.pop_front();
      }
      if (!callback) return;
      try {
        callback();
      } catch (const std::exception& error) {
        LogError(StrCat("an election callback threw an exception: ", error.what()));
      }
    }
  }

  void RunElectionLoop() {
    absl::Time next_attempt_time = absl::InfinitePast();
    while (WaitForNextAttempt(next_attempt_time)) next_attempt_time = TryAcquireAndLead();
  }

  // Blocks until `wake_time` or WakeElectionThread. Returns false if the elector is shutting down.
  bool WaitForNextAttempt(absl::Time wake_time) {
    const absl::MutexLock lock(&mutex_);
    is_acquiring_or_leading_ = is_resigning_ = has_on_stopped_returned_ = false;
    state_changed_.SignalAll();
    while (!is_shutting_down_ && !is_wake_requested_ && clock_.Now() < wake_time)
      clock_.WaitUntil(state_changed_, mutex_, wake_time);
    is_wake_requested_ = false;
    return !is_shutting_down_;
  }

  // Reads the Lease and, if it is available, acquires it and runs one term. Returns the time of the
  // next attempt.
  absl::Time TryAcquireAndLead() {
    absl::Status status = lease_lock_.ReadLease(
        Cancellation(shutdown_source_.get_token()).WithTimeout(GetRequestTimeout()));
    if (status.ok()) {
      ReportLeaderChange();
      if (clock_.Now() < lease_lock_.GetAvailableTime()) {
        error_logger_.Report(status);
        return lease_lock_.GetAvailableTime();
      }
      if (!TryBeginAcquisition()) return absl::InfiniteFuture();
      // The renew deadline counts from before the write, and other candidates count the lease
      // duration from when they observe the write. This term therefore ends before they take over.
      const absl::Time request_time = clock_.Now();
      status = lease_lock_.AcquireLease(Cancellation().WithTimeout(GetRequestTimeout()));
      if (status.ok()) RunAsLeader(request_time);
      if (status.ok() || IsConflict(status) || absl::IsAlreadyExists(status)) return clock_.Now();
    }
    error_logger_.Report(status);
    return clock_.Now() + AddJitter(options_.timing.retry, /*fraction=*/0.2);
  }

  // Returns false after Resign or during shutdown. Otherwise makes a later Resign wait for this
  // attempt and its term.
  bool TryBeginAcquisition() {
    const absl::MutexLock lock(&mutex_);
    return is_acquiring_or_leading_ = is_participating_ && !is_shutting_down_;
  }

  // Runs one term until it is resigned or lost. `request_time` is when the write that acquired the
  // Lease was sent.
  void RunAsLeader(absl::Time request_time) {
    leadership_->StartTerm(lease_lock_.term(), request_time + options_.timing.renew_deadline);
    error_logger_.Report(absl::OkStatus());
    ReportLeaderChange();
    LogInfo("leading",
            {{"lease", options_.lease.ToString()}, {"term", StrCat(lease_lock_.term())}});
    const std::stop_source term_stop_source;
    if (options_.on_started) {
      PostCallback([this, term = Term{lease_lock_.term(), term_stop_source.get_token()}] {
        options_.on_started(term);
      });
    }
    const absl::Status renew_status = RunRenewLoop(term_stop_source, request_time);
    leadership_->ClearTerm();
    if (renew_status.ok()) {
      if (options_.may_release && !options_.may_release()) return;
      error_logger_.Report(lease_lock_.ReleaseLease(Cancellation().WithTimeout(
          std::min(GetRequestTimeout(), election_internal::kReleaseTimeout))));
      return ReportLeaderChange();
    }
    LogWarning(StrCat("no longer leading: ", renew_status.message()),
               {{"lease", options_.lease.ToString()}});
    EndTerm(term_stop_source);
    const absl::MutexLock lock(&mutex_);
    while (!has_on_stopped_returned_) state_changed_.Wait(&mutex_);
  }

  // Renews the Lease. Returns OK once on_stopped has returned after a resignation, or an error if
  // the Lease is lost.
  absl::Status RunRenewLoop(const std::stop_source& term_stop_source, absl::Time last_renew_time) {
    while (true) {
      const WakeReason reason = WaitForNextRenewal(
          std::min(last_renew_time + options_.timing.retry, leadership_->deadline()),
          term_stop_source.stop_requested());
      if (reason == WakeReason::kStopped) return absl::OkStatus();
      if (reason == WakeReason::kResign) {
        EndTerm(term_stop_source);
        continue;
      }
      last_renew_time = clock_.Now();
      const absl::Duration remaining_time = leadership_->deadline() - last_renew_time;
      if (remaining_time <= absl::ZeroDuration()) {
        return absl::DeadlineExceededError(
            StrCat("the Lease was not renewed within the renew deadline of ",
                   absl::FormatDuration(options_.timing.renew_deadline)));
      }
      absl::Status status = lease_lock_.RenewLease(
          Cancellation().WithTimeout(std::min(remaining_time, GetRequestTimeout())));
      if (status.ok())
        leadership_->ExtendDeadline(last_renew_time + options_.timing.renew_deadline);
      if (lease_lock_.holder() != identity()) return status;
      error_logger_.Report(status);
    }
  }

  enum class WakeReason : uint8_t { kRenew, kResign, kStopped };

  // Blocks until `wake_time` or another WakeReason. If `is_term_ending`, the resignation is already
  // in progress and is not returned again.
  WakeReason WaitForNextRenewal(absl::Time wake_time, bool is_term_ending) {
    const absl::MutexLock lock(&mutex_);
    while (true) {
      if (has_on_stopped_returned_) return WakeReason::kStopped;
      if (!is_term_ending && (is_resigning_ || is_shutting_down_)) return WakeReason::kResign;
      if (std::exchange(is_wake_requested_, false) || clock_.Now() >= wake_time)
        return WakeReason::kRenew;
      clock_.WaitUntil(state_changed_, mutex_, wake_time);
    }
  }

  // Cancels the term and queues on_stopped. Does nothing if the term is already cancelled.
  void EndTerm(const std::stop_source& term_stop_source) {
    if (!term_stop_source.request_stop()) return;
    if (options_.on_stopped) PostCallback(options_.on_stopped);
    PostCallback([this] {
      const absl::MutexLock lock(&mutex_);
      has_on_stopped_returned_ = true;
      state_changed_.SignalAll();
    });
  }

  // Stores the last observed holder, and queues on_new_leader if the holder is new and not empty.
  void ReportLeaderChange() {
    const std::string holder = lease_lock_.holder();
    const absl::MutexLock lock(&mutex_);
    if (std::exchange(leader_identity_, holder) == holder || holder.empty()) return;
    if (options_.on_new_leader) callbacks_.push_back([=, this] { options_.on_new_leader(holder); });
  }

  const ElectorOptions options_;
  Clock& clock_;
  const std::shared_ptr<LeadershipState> leadership_ = std::make_shared<LeadershipState>(clock_);
  std::stop_source shutdown_source_;
  // `lease_lock_` and `error_logger_` are used only on the election thread.
  election_internal::LeaseLock lease_lock_;
  election_internal::LeaseErrorLogger error_logger_{options_.lease};

  mutable absl::Mutex mutex_;
  absl::CondVar state_changed_;
  bool is_participating_ ABSL_GUARDED_BY(mutex_) = true;  // False between Resign and Rejoin.
  bool is_acquiring_or_leading_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_resigning_ ABSL_GUARDED_BY(mutex_) = false;  // Resign was called during a term.
  bool has_on_stopped_returned_ ABSL_GUARDED_BY(mutex_) = false;  // Reset before each attempt.
  bool is_wake_requested_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_shutting_down_ ABSL_GUARDED_BY(mutex_) = false;
  std::string leader_identity_ ABSL_GUARDED_BY(mutex_);
  std::deque<std::function<void()>> callbacks_ ABSL_GUARDED_BY(mutex_);
  std::thread::id callback_thread_id_ ABSL_GUARDED_BY(mutex_);

  std::thread callback_thread_;
  std::thread election_thread_;
  std::optional<Watcher> watcher_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Elector>> Elector::Start(const Client& client,
                                                        ElectorOptions options) {
  if (options.identity.empty()) options.identity = election_internal::GenerateIdentity();
  if (options.lease.namespace_.empty()) options.lease.namespace_ = client.config().namespace_;
  const std::string error_context = StrCat("lease ", options.lease.ToString());
  auto elector = std::make_unique<LeaseElector>(client, std::move(options));
  TRIMTAB_RETURN_IF_ERROR(Annotate(elector->Initialize(client), error_context));
  return elector;
}

}  // namespace trimtab
