#include <atomic>
#include <deque>
#include <thread>

#include "absl/time/clock.h"
#include "events/event_correlator.h"
#include "trimtab/api/text.h"
#include "trimtab/api/utf8.h"
#include "trimtab/base/log.h"
#include "trimtab/client/api.h"
#include "trimtab/runtime/events.h"

namespace trimtab {
namespace {

using core::v1::Event;

constexpr size_t kMaxQueuedEventCount = 1000;
constexpr size_t kMaxReasonBytes = 128;
// This limit keeps a message under 1 KiB even after EventCorrelator adds its aggregation prefix.
constexpr size_t kMaxMessageBytes = 990;
constexpr int kMaxAttemptCount = 8;
constexpr absl::Duration kFlushTimeout = absl::Seconds(2);

}  // namespace

// Holds the queue of Events, and the thread that sends them.
class EventRecorder::Sender {
 public:
  Sender(const Client& client, std::string component, Clock& clock)
      : api_(client.WithCancellation(abort_.get_token())),
        component_(std::move(component)),
        clock_(clock) {}

  ~Sender() {
    {
      const absl::MutexLock lock(&mutex_);
      is_closing_ = true;
      mutex_.AwaitWithTimeout(absl::Condition(this, &Sender::IsFlushed), kFlushTimeout);
    }
    abort_.request_stop();
  }

  void Add(Event event) {
    event.source.component = event.reporting_component = component_;
    const absl::MutexLock lock(&mutex_);
    if (pending_events_.size() >= kMaxQueuedEventCount ||
        !correlator_.Correlate(event, clock_.Now())) {
      ++dropped_count_;
      return;
    }
    pending_events_.push_back(std::move(event));
    if (!thread_.joinable()) thread_ = std::jthread([this] { RunSendLoop(); });
  }

  uint64_t dropped() const { return dropped_count_; }

 private:
  bool IsFlushed() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return pending_events_.empty(); }
  bool HasWork() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return is_closing_ || !pending_events_.empty();
  }

  // Blocks until an Event is queued and returns it, or returns null at shutdown. The Event stays in
  // the queue until it is sent, so that IsFlushed is false while it is in flight.
  const Event* WaitForNextEvent() {
    const absl::MutexLock lock(&mutex_, absl::Condition(this, &Sender::HasWork));
    return pending_events_.empty() || abort_.stop_requested() ? nullptr : &pending_events_.front();
  }

  void RunSendLoop() {
    absl::StatusCode last_error_code = absl::StatusCode::kOk;
    while (const Event* event = WaitForNextEvent()) {
      const absl::Status status = SendWithRetries(*event);
      if (!status.ok()) ++dropped_count_;
      const bool is_expected = status.ok() || absl::IsCancelled(status) ||
                               absl::IsNotFound(status) || HasCause(status, "NamespaceTerminating");
      if (!is_expected && std::exchange(last_error_code, status.code()) != status.code()) {
        LogWarning(StrCat("cannot record Events: ", status.message()), {{"component", component_}});
      }
      const absl::MutexLock lock(&mutex_);
      pending_events_.pop_front();
    }
  }

  // A retry is idempotent, since every attempt sends the same Event name and count.
  absl::Status SendWithRetries(const Event& event) const {
    for (int attempt_count = 1;; ++attempt_count) {
      absl::Status status = SendEvent(event);
      if (attempt_count == kMaxAttemptCount ||
          !(absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status)))
        return status;
      TRIMTAB_RETURN_IF_ERROR(Cancellation(abort_.get_token())
                                  .Sleep(ComputeExponentialBackoff(
                                      absl::Milliseconds(250), absl::Seconds(10), attempt_count)));
    }
  }

  absl::Status SendEvent(const Event& event) const {
    if (event.count > 1) {
      const Json patch = Json::Map{{"count", event.count},
                                   {"message", event.message},
                                   {"lastTimestamp", event.last_timestamp.ToString()}};
      absl::Status patch_status = api_.raw().Patch(KeyOf(event), Patch::Merge(patch)).status();
      if (!absl::IsNotFound(patch_status)) return patch_status;
    }
    const absl::Status create_status =
        api_.raw().Create(KeyOf(event), Event::kType, &event, {}).status();
    return absl::IsAlreadyExists(create_status) ? absl::OkStatus() : create_status;
  }

  std::stop_source abort_;
  const Api<Event> api_;
  const std::string component_;
  Clock& clock_;
  std::atomic<uint64_t> dropped_count_ = 0;
  absl::Mutex mutex_;
  runtime_internal::EventCorrelator correlator_ ABSL_GUARDED_BY(mutex_);
  std::deque<Event> pending_events_ ABSL_GUARDED_BY(mutex_);
  bool is_closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_ ABSL_GUARDED_BY(mutex_);  // The first Add starts the thread.
};

EventRecorder::EventRecorder(const Client& client, std::string component, Clock& clock)
    : sender_(std::make_unique<Sender>(client, std::move(component), clock)) {}

EventRecorder::~EventRecorder() = default;

void EventRecorder::Add(const Resource& resource, const Record& object, Type type,
                        std::string_view reason, std::string_view message) {
  const std::string namespace_(object.namespace_());
  sender_->Add({.metadata = {.namespace_ = namespace_.empty() ? "default" : namespace_},
                .involved_object = {.kind = resource.kind,
                                    .namespace_ = namespace_,
                                    .name = std::string(object.name()),
                                    .uid = std::string(object.uid()),
                                    .api_version = resource.api_version(),
                                    .resource_version = std::string(object.resource_version())},
                .reason = reason.empty() ? "Unspecified" : SanitizeUtf8(reason, kMaxReasonBytes),
                .message = SanitizeUtf8(message, kMaxMessageBytes),
                .last_timestamp = absl::Now(),
                .type = type == Type::kNormal ? "Normal" : "Warning"});
}

uint64_t EventRecorder::dropped() const { return sender_->dropped(); }

}  // namespace trimtab
