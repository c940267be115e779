#include "write_tracker.h"

#include "trimtab/base/clock.h"
#include "trimtab/client/errors.h"

namespace trimtab::host_internal {
namespace {

// Forwards requests to the transport of `inner`, and reports each write to `tracker`.
class TrackingTransport final : public Transport {
 public:
  TrackingTransport(Client inner, std::shared_ptr<WriteTracker> tracker)
      : inner_(std::move(inner)), tracker_(std::move(tracker)) {}

  absl::Status Send(const HttpRequest& request, const Cancellation& cancellation,
                    ResponseSink& sink) override {
    if (request.is_write()) tracker_->BeginWrite();
    absl::Status status = inner_.transport().Send(request, cancellation, sink);
    if (request.is_write()) tracker_->EndWrite(IsOutcomeUnknown(status));
    return status;
  }

  absl::Status WaitForCredentials(const Cancellation& cancellation) override {
    return inner_.transport().WaitForCredentials(cancellation);
  }

  EventLoop& loop() override { return inner_.transport().loop(); }

 private:
  const Client inner_;
  const std::shared_ptr<WriteTracker> tracker_;
};

}  // namespace

void WriteTracker::BeginWrite() {
  const absl::MutexLock lock(&mutex_);
  ++in_flight_count_;
}

void WriteTracker::EndWrite(bool is_outcome_unknown) {
  const absl::MutexLock lock(&mutex_);
  --in_flight_count_;
  if (is_outcome_unknown) last_unknown_outcome_time_ = Clock::Real().Now();
}

bool WriteTracker::MayHavePendingWrite(absl::Duration period) const {
  const absl::MutexLock lock(&mutex_);
  return in_flight_count_ > 0 || Clock::Real().Now() < last_unknown_outcome_time_ + period;
}

Client TrackWrites(const Client& client, std::shared_ptr<WriteTracker> tracker) {
  return {client.config(), std::make_shared<TrackingTransport>(client, std::move(tracker))};
}

}  // namespace trimtab::host_internal
