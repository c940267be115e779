#include "trimtab/cloudevents/dispatcher.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "http_sender.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/api/time.h"
#include "trimtab/base/backoff.h"
#include "trimtab/base/clock.h"
#include "trimtab/base/log.h"

namespace trimtab {
namespace {

constexpr absl::Duration kMaxRetryAfter = absl::Minutes(5);

// Selects one of the counts in DispatcherStats.
using StatsCounter = int64_t DispatcherStats::*;

int64_t EstimateEventBytes(const CloudEvent& event) {
  constexpr size_t kAttributeOverheadBytes = 112;  // A map node plus allocator overhead.
  size_t bytes = sizeof event + event.content_type.size() + event.data.capacity();
  ForEachTextAttribute(event, [&](std::string_view name, std::string_view value) {
    bytes += kAttributeOverheadBytes + name.size() + value.size();
  });
  return static_cast<int64_t>(bytes);
}

// Returns OK for 2xx, Unavailable for a retryable failure, and another error otherwise.
absl::Status ClassifyResponse(const absl::StatusOr<SinkResponse>& response) {
  if (!response.ok()) return response.status();
  const int status = response->status;
  if (status / 100 == 2) return absl::OkStatus();
  const bool is_retryable =
      status == 408 || status == 429 || (status / 100 == 5 && status != 501 && status != 505);
  return {is_retryable ? absl::StatusCode::kUnavailable : absl::StatusCode::kInvalidArgument,
          StrCat("the sink returned HTTP status ", status)};
}

// Parses a Retry-After value in seconds or as an HTTP date. Returns zero if `header` is neither.
absl::Duration ParseRetryAfter(const std::string& header) {
  absl::Duration delay;
  if (double seconds = 0; absl::SimpleAtod(header, &seconds) && seconds > 0) {
    delay = absl::Seconds(seconds);
  } else if (absl::Time date;
             absl::ParseTime("%a, %d %b %Y %H:%M:%S GMT", header, &date, nullptr)) {
    delay = date - absl::Now();
  }
  return std::clamp(delay, absl::ZeroDuration(), kMaxRetryAfter);
}

absl::Status ValidateDispatcherOptions(const DispatcherOptions& options) {
  if (options.workers < 1 || options.workers > 1000) {
    return absl::InvalidArgumentError(
        StrCat("workers must be from 1 to 1000, got ", options.workers));
  }
  if (options.max_events < 1 || options.max_bytes < 1 || options.max_attempts < 1) {
    return absl::InvalidArgumentError(
        StrCat("max_events, max_bytes and max_attempts must be positive, got ", options.max_events,
               ", ", options.max_bytes, " and ", options.max_attempts));
  }
  if (std::min({options.timeout, options.first_backoff, options.max_backoff}) <=
      absl::ZeroDuration()) {
    return absl::InvalidArgumentError(StrCat(
        "timeout, first_backoff and max_backoff must be positive, got ",
        absl::FormatDuration(options.timeout), ", ", absl::FormatDuration(options.first_backoff),
        " and ", absl::FormatDuration(options.max_backoff)));
  }
  if (options.send_time_extension.empty()) return absl::OkStatus();
  // Check the extension's name by passing Validate a sample event that is otherwise valid.
  const CloudEvent sample{
      .type = "t", .source = "/", .extensions = {{options.send_time_extension, ""}}};
  return Annotate(Validate(sample), "send_time_extension");
}

std::vector<Sample> BuildDispatcherSamples(const DispatcherStats& stats) {
  std::vector<Sample> samples;
  const auto add_sample = [&](const char* name, const char* help, int64_t value,
                              MetricLabels labels = {}) {
    samples.push_back({StrCat("trimtab_cloudevents_", name), help, std::move(labels),
                       static_cast<double>(value)});
  };
  add_sample("published_total", "Events published to the dispatcher.", stats.published);
  add_sample("delivered_total", "Events that the sink accepted.", stats.delivered);
  add_sample("retries_total", "Failed delivery attempts that were retried.", stats.retries);
  add_sample("pending", "Events that are queued or in flight.", stats.pending);
  add_sample("pending_bytes", "Memory used by pending events, in bytes.", stats.pending_bytes);
  for (const auto& [reason, count] : {std::pair{"invalid", stats.invalid},
                                      {"overflowed", stats.overflowed},
                                      {"refused", stats.refused},
                                      {"exhausted", stats.exhausted},
                                      {"abandoned", stats.abandoned}}) {
    add_sample("dropped_total", "Events dropped without delivery.", count, {{"reason", reason}});
  }
  return samples;
}

}  // namespace

// Each sender dequeues an event, posts it up to `max_attempts` times, updates `stats_` and dequeues
// the next.
class Dispatcher::State : public std::enable_shared_from_this<State> {
 public:
  State(DispatcherOptions options, std::vector<std::shared_ptr<HttpSender>> senders)
      : options_(std::move(options)), senders_(std::move(senders)) {
    for (const auto& sender : senders_) idle_senders_.push_back(sender.get());
  }

  absl::Status Publish(CloudEvent event) {
    absl::Status status = Validate(event);
    if (event.id.empty()) event.id = NewEventId();
    if (!event.time) event.time = absl::Now();
    const int64_t bytes = EstimateEventBytes(event);
    HttpSender* sender = nullptr;
    {
      const absl::MutexLock lock(&mutex_);
      ++stats_.published;
      if (!status.ok()) {
        ++stats_.invalid;
      } else if (status = ReserveCapacity(bytes); status.ok()) {
        queue_.push_back({std::move(event), bytes});
        if (!idle_senders_.empty()) {
          sender = idle_senders_.back();  // The most recently used connection.
          idle_senders_.pop_back();
        }
      }
    }
    if (sender != nullptr)
      sender->Schedule([self = shared_from_this(), sender] { self->DeliverNextEvent(*sender); });
    if (!status.ok()) LogDrop(status);
    return status;
  }

  void Shutdown(absl::Duration timeout) {
    int64_t abandoned_count = 0;
    {
      const absl::MutexLock lock(&mutex_);
      is_closed_ = true;
      mutex_.AwaitWithTimeout(absl::Condition(this, &State::AreAllSendersIdle), timeout);
      if (std::exchange(is_stopped_, true)) return;
      abandoned_count = std::exchange(stats_.pending, 0);
      stats_.abandoned += abandoned_count;
      stats_.pending_bytes = 0;
      queue_.clear();
    }
    if (abandoned_count > 0)
      LogWarning("dropped CloudEvents at shutdown", {{"events", StrCat(abandoned_count)}});
    for (const auto& sender : senders_) sender->Abort();
    // Wait for the senders to close their connections before main() returns and the thread pool
    // stops.
    const absl::MutexLock lock(&mutex_);
    mutex_.AwaitWithTimeout(absl::Condition(this, &State::AreAllSendersIdle), absl::Seconds(1));
  }

  DispatcherStats stats() const {
    const absl::MutexLock lock(&mutex_);
    return stats_;
  }

 private:
  struct QueuedEvent {
    CloudEvent event;
    int64_t bytes = 0;
  };

  // The state of one event that a sender has dequeued, across all its attempts.
  struct Delivery {
    HttpSender& sender;
    EventMessage message;
    int64_t bytes = 0;
    int failure_count = 0;
  };

  bool AreAllSendersIdle() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return idle_senders_.size() == senders_.size();
  }

  // Counts a new event of size `bytes` as pending, or as dropped if it cannot be queued.
  absl::Status ReserveCapacity(int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (is_closed_) {
      ++stats_.abandoned;
      return absl::FailedPreconditionError("the dispatcher has shut down");
    }
    const bool is_at_event_limit = std::cmp_greater_equal(stats_.pending, options_.max_events);
    if (is_at_event_limit || std::cmp_greater(stats_.pending_bytes + bytes, options_.max_bytes)) {
      ++stats_.overflowed;
      return absl::ResourceExhaustedError(
          is_at_event_limit
              ? StrCat("the queue is at its limit of ", options_.max_events, " events")
              : StrCat("the queue would exceed its limit of ", options_.max_bytes, " bytes"));
    }
    ++stats_.pending;
    stats_.pending_bytes += bytes;
    return absl::OkStatus();
  }

  void DeliverNextEvent(HttpSender& sender) {
    absl::ReleasableMutexLock lock(&mutex_);
    if (queue_.empty()) return idle_senders_.push_back(&sender);
    QueuedEvent queued_event = std::move(queue_.front());
    queue_.pop_front();
    lock.Release();
    if (!options_.send_time_extension.empty()) {
      queued_event.event.extensions[options_.send_time_extension] =
          MicroTime(absl::Now()).ToString();
    }
    AttemptDelivery(std::make_shared<Delivery>(Delivery{
        sender, EncodeEventMessage(std::move(queued_event.event), options_), queued_event.bytes}));
  }

  void AttemptDelivery(const std::shared_ptr<Delivery>& delivery) {
    absl::ReleasableMutexLock lock(&mutex_);
    if (is_stopped_) return idle_senders_.push_back(&delivery->sender);
    const absl::Duration delay = paused_until_ - Clock::Real().Now();
    lock.Release();
    if (delay > absl::ZeroDuration()) return ScheduleAttempt(delay, delivery);
    delivery->sender.Post({delivery, &delivery->message},
                          [self = shared_from_this(), delivery](const auto& response) {
                            self->OnResponse(delivery, response);
                          });
  }

  void ScheduleAttempt(absl::Duration delay, const std::shared_ptr<Delivery>& delivery) {
    delivery->sender.ScheduleAfter(
        delay, [self = shared_from_this(), delivery] { self->AttemptDelivery(delivery); });
  }

  void OnResponse(const std::shared_ptr<Delivery>& delivery,
                  const absl::StatusOr<SinkResponse>& response) {
    const absl::Status status = ClassifyResponse(response);
    if (status.ok()) return CompleteDelivery(*delivery, &DispatcherStats::delivered, status);
    if (!absl::IsUnavailable(status))
      return CompleteDelivery(*delivery, &DispatcherStats::refused, status);
    const bool should_retry = ++delivery->failure_count < options_.max_attempts;
    {
      const absl::MutexLock lock(&mutex_);
      if (response.ok()) {
        paused_until_ =
            std::max(paused_until_, Clock::Real().Now() + ParseRetryAfter(response->retry_after));
      }
      if (should_retry && !is_stopped_) ++stats_.retries;
    }
    if (!should_retry) return CompleteDelivery(*delivery, &DispatcherStats::exhausted, status);
    if (retry_log_limiter_.TryTake(Clock::Real().Now()))
      LogWarning(StrCat("retrying a CloudEvent: ", status.message()));
    const absl::Duration backoff = ComputeExponentialBackoff(
        options_.first_backoff, std::min(options_.max_backoff, absl::Hours(24)),
        delivery->failure_count - 1);
    ScheduleAttempt(AddJitter(backoff, 0.5), delivery);
  }

  void CompleteDelivery(Delivery& delivery, StatsCounter counter, const absl::Status& status) {
    std::string().swap(delivery.message.body);  // Free the body before releasing its capacity.
    bool should_count = false;
    {
      const absl::MutexLock lock(&mutex_);
      should_count = !is_stopped_;  // Otherwise Shutdown counted it as abandoned.
      if (should_count) {
        ++(stats_.*counter);
        --stats_.pending;
        stats_.pending_bytes -= delivery.bytes;
      }
    }
    if (should_count && !status.ok()) LogDrop(status);
    DeliverNextEvent(delivery.sender);
  }

  void LogDrop(const absl::Status& status) {
    if (!drop_log_limiter_.TryTake(Clock::Real().Now())) return;
    LogWarning(StrCat("dropped a CloudEvent: ", status.message()),
               {{"dropped_so_far", StrCat(stats().dropped())}});
  }

  const DispatcherOptions options_;
  const std::vector<std::shared_ptr<HttpSender>> senders_;
  TokenBucket drop_log_limiter_{/*per_second=*/0.1, /*burst=*/3};
  TokenBucket retry_log_limiter_{/*per_second=*/1.0 / 60, /*burst=*/1};
  mutable absl::Mutex mutex_;
  std::deque<QueuedEvent> queue_ ABSL_GUARDED_BY(mutex_);
  std::vector<HttpSender*> idle_senders_ ABSL_GUARDED_BY(mutex_);
  DispatcherStats stats_ ABSL_GUARDED_BY(mutex_);
  absl::Time paused_until_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;   // Publish rejects new events.
  bool is_stopped_ ABSL_GUARDED_BY(mutex_) = false;  // Shutdown has counted all pending events.
};

absl::StatusOr<std::unique_ptr<Dispatcher>> Dispatcher::Create(DispatcherOptions options) {
  TRIMTAB_RETURN_IF_ERROR(ValidateDispatcherOptions(options));
  TRIMTAB_ASSIGN_OR_RETURN(auto senders, HttpSender::CreateSenders(options));
  const std::optional<Metrics> metrics = std::exchange(options.metrics, std::nullopt);
  const auto state = std::make_shared<State>(std::move(options), std::move(senders));
  std::unique_ptr<Dispatcher> dispatcher(new Dispatcher(state));
  if (metrics)
    dispatcher->sampler_ =
        metrics->AddSampler([state] { return BuildDispatcherSamples(state->stats()); });
  return dispatcher;
}

Dispatcher::Dispatcher(std::shared_ptr<State> state) : state_(std::move(state)) {}

Dispatcher::~Dispatcher() { Shutdown(absl::ZeroDuration()); }

absl::Status Dispatcher::Publish(CloudEvent event) { return state_->Publish(std::move(event)); }

void Dispatcher::Shutdown(absl::Duration timeout) { state_->Shutdown(timeout); }

DispatcherStats Dispatcher::stats() const { return state_->stats(); }

}  // namespace trimtab
