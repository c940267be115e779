#include "trimtab/resolver/resolver.h"

#include <utility>

#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/base/backoff.h"
#include "trimtab/base/clock.h"
#include "trimtab/base/log.h"

namespace trimtab {
namespace {

absl::Status MakeClosedError() { return absl::FailedPreconditionError("the resolver is closed"); }

absl::Status RunDiscoverer(Discoverer& discoverer, const Cancellation& cancellation,
                           const Discoverer::Emit& emit) try {
  TRIMTAB_RETURN_IF_ERROR(discoverer.Discover(cancellation, emit));
  return absl::UnavailableError("the discoverer returned OK before it was cancelled");
} catch (const std::exception& error) {
  return absl::InternalError(StrCat("the discoverer threw an exception: ", error.what()));
}

}  // namespace

// The latest Resolution. Subscriber threads share this state, so it can outlive the Resolver.
class Resolver::State {
 public:
  ResolutionPtr Latest() const {
    const absl::ReaderMutexLock lock(&mutex_);
    return latest_;
  }

  void ApplySnapshot(AddressSnapshot snapshot) {
    auto next = std::make_shared<Resolution>(
        Resolution{snapshot.version, SortAndDeduplicateAddresses(std::move(snapshot.addresses))});
    const absl::MutexLock lock(&mutex_);
    if (is_closed_ || next->version < latest_->version) return;
    if (next->version == latest_->version) return SetFailure(absl::OkStatus());
    latest_ = std::move(next);
  }

  void RecordFailure(const absl::Status& status) {
    const absl::MutexLock lock(&mutex_);
    if (!is_closed_) SetFailure(status);
  }

  void Close() {
    const absl::MutexLock lock(&mutex_);
    is_closed_ = true;
    SetFailure(MakeClosedError());
  }

  // Calls `callback` with each state, starting with the first that differs from `last_seen`.
  absl::Status Watch(ResolutionPtr last_seen, const Cancellation& cancellation,
                     const std::function<bool(const ResolutionPtr&)>& callback) const {
    const auto has_update = [&] {
      mutex_.AssertReaderHeld();
      return is_closed_ || latest_ != last_seen;
    };
    do {
      TRIMTAB_RETURN_IF_ERROR(cancellation.status());
      TRIMTAB_RETURN_IF_ERROR(cancellation.Await(mutex_, absl::Condition(&has_update)));
      const absl::MutexLock lock(&mutex_);
      if (is_closed_) return MakeClosedError();
      last_seen = latest_;
    } while (callback(last_seen));
    return absl::OkStatus();
  }

 private:
  void SetFailure(const absl::Status& failure) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (latest_->failure == failure) return;
    latest_ =
        std::make_shared<Resolution>(Resolution{latest_->version, latest_->addresses, failure});
  }

  mutable absl::Mutex mutex_;
  ResolutionPtr latest_ ABSL_GUARDED_BY(mutex_) = std::make_shared<Resolution>();
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
};

Resolver::Resolver(std::unique_ptr<Discoverer> discoverer, ResolverOptions options)
    : state_(std::make_shared<State>()),
      thread_([&state = *state_, discoverer = std::move(discoverer),
               options](const std::stop_token& stop) {
        const Cancellation cancellation(stop);
        const Discoverer::Emit emit = [&](AddressSnapshot next) {
          state.ApplySnapshot(std::move(next));
        };
        for (int failure_count = 0; !cancellation.cancelled(); ++failure_count) {
          const absl::Time start_time = Clock::Real().Now();
          const absl::Status status = RunDiscoverer(*discoverer, cancellation, emit);
          // Reset the backoff only after a long successful run: if each snapshot reset it, a
          // discoverer that fails right after its snapshot would never back off.
          if (state.Latest()->failure.ok() &&
              Clock::Real().Now() - start_time > options.max_backoff) {
            failure_count = 0;
          }
          state.RecordFailure(status);
          const absl::Duration delay =
              ComputeExponentialBackoff(options.first_backoff, options.max_backoff, failure_count);
          cancellation.Sleep(AddJitter(delay, 0.5)).IgnoreError();
        }
      }) {}

Resolver::~Resolver() { Close(); }

ResolutionPtr Resolver::Latest() const { return state_->Latest(); }

absl::Status Resolver::Watch(const Cancellation& cancellation,
                             const std::function<bool(const ResolutionPtr&)>& callback) const {
  // This reference keeps the state alive if another thread destroys the resolver during the watch.
  const std::shared_ptr<State> state = state_;
  return state->Watch(nullptr, cancellation, callback);
}

absl::StatusOr<ResolutionPtr> Resolver::AwaitKnown(const Cancellation& cancellation) const {
  ResolutionPtr last_resolution = Latest();
  const absl::Status status = Watch(cancellation, [&](const ResolutionPtr& resolution) {
    last_resolution = resolution;
    return !resolution->known();
  });
  if (status.ok()) return last_resolution;
  if (last_resolution->failure.ok() || last_resolution->failure == status) return status;
  return WithMessage(status, StrCat(status.message(), ": ", last_resolution->failure.message()));
}

std::shared_ptr<void> Resolver::Subscribe(
    std::function<void(const ResolutionPtr&)> callback) const {
  std::function<bool(const ResolutionPtr&)> notify =
      [callback = std::move(callback)](const ResolutionPtr& resolution) {
        try {
          callback(resolution);
        } catch (const std::exception& error) {
          LogError(StrCat("a Resolver subscriber threw an exception: ", error.what()));
        }
        return true;
      };
  const ResolutionPtr initial_resolution = Latest();
  notify(initial_resolution);
  auto run_subscription = [state = state_, initial_resolution,
                           notify = std::move(notify)](const std::stop_token& stop) {
    state->Watch(initial_resolution, stop, notify).IgnoreError();
  };
  return {new std::jthread(std::move(run_subscription)), [](std::jthread* thread) {
            thread->request_stop();
            if (thread->get_id() == std::this_thread::get_id()) thread->detach();
            delete thread;
          }};
}

void Resolver::Close() {
  state_->Close();
  thread_.request_stop();
}

}  // namespace trimtab
