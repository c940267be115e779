// A queue of keys for level-triggered work.
//
//   WorkQueue queue;
//   queue.Add("default/web");
//   while (std::optional<Work> work = queue.Take()) work->Finish(Handle(work->key()));
//
// Keys are deduplicated, and at most one worker processes a key at a time. A key that is added
// during processing is processed once more.
//
// High-priority keys are dequeued before background keys (see Cause). Within a priority, namespaces
// are served round-robin; a key's namespace is the text before its first "/". Thread-safe.

#ifndef TRIMTAB_QUEUE_WORK_QUEUE_H_
#define TRIMTAB_QUEUE_WORK_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "trimtab/base/clock.h"
#include "trimtab/queue/cause.h"
#include "trimtab/queue/rate_limiter.h"
#include "trimtab/queue/result.h"

namespace trimtab {

namespace queue_internal {
struct QueueItem;
class QueueState;
}  // namespace queue_internal

struct QueueOptions {
  // The retry delay of a failed key. The default has no shared token bucket, so one key's failures
  // never delay another key.
  RateLimiter backoff = ExponentialLimiter();

  // Delays a high-priority key, so that a burst of adds is processed once. Later adds don't extend
  // the delay, so a key that changes continuously is still processed.
  absl::Duration debounce = absl::ZeroDuration();

  // If set, delays high-priority keys. It is not called for a key that is already pending.
  RateLimiter event_limiter = nullptr;

  // The starvation threshold: once a background key has waited this long, every fourth dequeue
  // takes a background key.
  absl::Duration age_after = absl::Seconds(1);

  Clock* clock = &Clock::Real();
};

// A dequeued key that a worker is processing. Destroying it before Finish counts as a failure. The
// queue must outlive it.
class Work {
 public:
  Work(Work&& other) noexcept;
  Work& operator=(Work&&) = delete;
  ~Work();

  const std::string& key() const;  // Valid until Finish.
  const Cause& cause() const { return cause_; }
  // Returns the number of consecutive failures of the key before this run.
  int earlier_failures() const { return earlier_failure_count_; }
  // Returns the time at which the key was dequeued.
  absl::Time started() const { return start_time_; }
  // Returns how long the key waited between becoming ready and being dequeued.
  absl::Duration waited() const { return wait_duration_; }

  // Ends the processing of the key, and schedules the retry or requeue that `result` requests.
  void Finish(const Result& result);

 private:
  friend class queue_internal::QueueState;
  friend class WorkQueue;
  Work() = default;

  queue_internal::QueueState* queue_ = nullptr;
  queue_internal::QueueItem* item_ = nullptr;
  Cause cause_;
  int earlier_failure_count_ = 0;
  absl::Time start_time_;
  absl::Duration wait_duration_;
};

class WorkQueue {
 public:
  // Key counts for metrics.
  struct Stats {
    size_t ready = 0;    // Keys that a worker can dequeue now.
    size_t delayed = 0;  // Keys that have a timer.
    size_t held = 0;     // Keys that workers are processing.
    // The total number of times that a key was enqueued.
    uint64_t adds = 0;
    // The total number of retries that were scheduled.
    uint64_t retries = 0;
    size_t ready_background = 0;  // The part of `ready` that has background priority.
  };

  // The state of one key, for diagnostics.
  struct KeyState {
    bool held = false;            // Whether a worker is processing the key.
    int failures = 0;             // Consecutive failures.
    std::optional<Cause> next{};  // The cause of the next run, if one is pending.
    absl::Duration due_in{};      // The remaining delay. Zero if the key is ready.
  };

  explicit WorkQueue(QueueOptions options = {});
  ~WorkQueue();

  // Adds are ignored once the queue is shut down.
  void Add(std::string_view key, Cause cause = {});

  // Adds `key` after `delay`. A key has at most one timer, which keeps the earlier deadline.
  // Dequeuing the key cancels the timer, unless the timer's cause is kExternal.
  void AddAfter(std::string_view key, absl::Duration delay, Cause cause = {});

  // Increments the failure count of `key`, and adds it after its backoff. A successful run resets
  // the count.
  void AddRateLimited(std::string_view key);

  // Blocks until a key is ready, and dequeues it. Returns nullopt once the queue is shut down and
  // empty.
  std::optional<Work> Take();
  // Like Take, but returns nullopt instead of blocking.
  std::optional<Work> TryTake();
  // Calls Work::Finish and Take with one lock acquisition. `work` must be unfinished and from this
  // queue.
  std::optional<Work> FinishAndTake(Work& work, const Result& result);

  // Shuts the queue down and drops delayed keys, without blocking. Take still returns the ready
  // keys, and those that were added during processing.
  void Drain();

  // Like Drain, but also drops the ready keys.
  void Stop();

  Stats stats() const;
  KeyState StateOf(std::string_view key) const;
  Clock& clock() const;

 private:
  std::unique_ptr<queue_internal::QueueState> state_;
};

}  // namespace trimtab

#endif  // TRIMTAB_QUEUE_WORK_QUEUE_H_
