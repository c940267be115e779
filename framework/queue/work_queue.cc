#include "trimtab/queue/work_queue.h"

#include <algorithm>
#include <map>
#include <thread>

#include "absl/container/flat_hash_set.h"
#include "round_robin_queue.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace queue_internal {

// A delayed add of `item`.
struct Timer {
  QueueItem* item;
  Cause cause;
  bool is_throttled = false;  // Whether the delay comes from `debounce` or `event_limiter`.
};

using Timers = std::multimap<absl::Time, Timer>;

// The state of a key that is dirty, processing or delayed.
struct QueueItem : ListNode {
  std::string key;
  size_t hash = 0;
  Cause cause;  // The cause of the next run.
  absl::Time dirty_since;
  std::optional<Timers::iterator> timer;
  int failure_count = 0;
  bool is_dirty = false;  // Whether the key is enqueued, or will be when processing ends.
  bool is_processing = false;
};

// A key with its hash, which is computed once, before the lock is taken.
struct HashedKey {
  explicit HashedKey(std::string_view key)
      : text(key), hash(absl::Hash<absl::string_view>()(ToAbslStringView(key))) {}
  explicit HashedKey(const std::unique_ptr<QueueItem>& item) : HashedKey(*item) {}
  explicit HashedKey(const QueueItem& item) : text(item.key), hash(item.hash) {}

  std::string_view text;
  size_t hash;
};

struct KeyHashAndEqual {
  using is_transparent = void;
  size_t operator()(const auto& item) const { return HashedKey(item).hash; }
  bool operator()(const auto& left, const auto& right) const {
    return HashedKey(left).text == HashedKey(right).text;
  }
};

// Locks a mutex that is held for well under a microsecond, and yields between attempts. Spinning
// would contend for the queue's cache lines, and blocking would need a wakeup.
class ABSL_SCOPED_LOCKABLE YieldingLock {
 public:
  explicit YieldingLock(absl::Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) {
    constexpr int kMaxAttemptCount = 8;
    for (int attempt = 0; attempt < kMaxAttemptCount; ++attempt) {
      if (mutex.TryLock()) return;
      std::this_thread::yield();
    }
    mutex.Lock();
  }
  YieldingLock(const YieldingLock&) = delete;
  YieldingLock& operator=(const YieldingLock&) = delete;
  ~YieldingLock() ABSL_UNLOCK_FUNCTION() { mutex_.Unlock(); }

 private:
  absl::Mutex& mutex_;
};

// The implementation of WorkQueue.
class QueueState {
 public:
  explicit QueueState(QueueOptions options) : options_(std::move(options)) {}

  Clock& clock() const { return *options_.clock; }

  void Add(const HashedKey& key, Cause cause) {
    const absl::Time now = clock().Now();
    const YieldingLock lock(mutex_);
    if (is_shut_down_) return;
    QueueItem& item = FindOrCreateItem(key);
    const bool is_throttled = options_.debounce > absl::ZeroDuration() || options_.event_limiter;
    if (!is_throttled || !cause.fresh() || (item.is_dirty && item.cause.fresh())) {
      return MarkDirty(item, std::move(cause), now);
    }
    if (item.timer && (*item.timer)->second.is_throttled) return;
    absl::Duration delay = options_.debounce;
    if (options_.event_limiter)
      delay = std::max(delay, options_.event_limiter(/*failure_count=*/0, now));
    Schedule(item, std::move(cause), now, delay);
    if (item.timer && !(item.is_dirty && item.cause.fresh()))
      (*item.timer)->second.is_throttled = true;
  }

  void AddAfter(const HashedKey& key, absl::Duration delay, Cause cause) {
    const absl::MutexLock lock(&mutex_);
    if (!is_shut_down_) Schedule(FindOrCreateItem(key), std::move(cause), clock().Now(), delay);
  }

  void AddRateLimited(const HashedKey& key) {
    const absl::MutexLock lock(&mutex_);
    if (!is_shut_down_) ScheduleRetry(FindOrCreateItem(key));
  }

  // Dequeues a key. If `finished_item` is not null, first finishes it with `result`.
  std::optional<Work> Take(bool should_wait, QueueItem* finished_item = nullptr,
                           const Result* result = nullptr) {
    absl::Time now = clock().Now();
    const YieldingLock lock(mutex_);
    if (finished_item != nullptr) FinishProcessing(*finished_item, *result);
    for (bool should_yield = finished_item != nullptr; !is_stopped_; now = clock().Now()) {
      FireTimers(now);
      if (ready_count_ > 0) return Dequeue(now);
      if (!should_wait || is_shut_down_) break;
      if (std::exchange(should_yield, false) && !is_wakeup_pending_) {
        YieldToProducers();
      } else {
        WaitForWork();
      }
    }
    return std::nullopt;
  }

  void Finish(QueueItem& item, const Result& result) {
    const absl::MutexLock lock(&mutex_);
    FinishProcessing(item, result);
  }

  // Rejects further adds and cancels all timers. If `should_stop`, Take also ignores ready keys.
  void ShutDown(bool should_stop) {
    const absl::MutexLock lock(&mutex_);
    is_shut_down_ = true;
    is_stopped_ = is_stopped_ || should_stop;
    while (!timers_.empty()) CancelTimer(*timers_.begin()->second.item);
    wake_.SignalAll();
  }

  WorkQueue::Stats GetStats() {
    const absl::MutexLock lock(&mutex_);
    FireTimers(clock().Now());
    return {.ready = ready_count_,
            .delayed = timers_.size(),
            .held = processing_count_,
            .adds = add_count_,
            .retries = retry_count_,
            .ready_background = ready_background_count_};
  }

  WorkQueue::KeyState GetKeyState(std::string_view key) {
    const absl::MutexLock lock(&mutex_);
    const absl::Time now = clock().Now();
    FireTimers(now);
    const auto entry = items_.find(HashedKey(key));
    if (entry == items_.end()) return {};
    const QueueItem& item = **entry;
    if (item.is_dirty) return {item.is_processing, item.failure_count, item.cause};
    if (!item.timer) return {item.is_processing, item.failure_count};
    return {item.is_processing, item.failure_count, (*item.timer)->second.cause,
            (*item.timer)->first - now};
  }

 private:
  static constexpr int kMaxConsecutiveHighPriority = 3;

  static constexpr size_t kMaxFreeItems = 256;

  QueueItem& FindOrCreateItem(const HashedKey& key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return **items_.lazy_emplace(key, [&](const auto& construct) ABSL_NO_THREAD_SAFETY_ANALYSIS {
      if (free_items_.empty()) free_items_.push_back(std::make_unique<QueueItem>());
      free_items_.back()->key = key.text;
      free_items_.back()->hash = key.hash;
      construct(std::move(free_items_.back()));
      free_items_.pop_back();
    });
  }

  void FinishProcessing(QueueItem& item, const Result& result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    item.is_processing = false;
    --processing_count_;
    if (item.is_dirty) Enqueue(item);
    if (!result.ok() && !IsTerminal(result.status())) {
      if (!is_shut_down_)
        ScheduleRetry(item, result.again_after().value_or(absl::InfiniteDuration()));
    } else {
      item.failure_count = 0;
      if (const auto& delay = result.again_after(); delay && !is_shut_down_) {
        Schedule(item, {Cause::Kind::kTimer}, clock().Now(), *delay);
      }
    }
    if (item.is_dirty || item.timer) return;
    item.failure_count = 0;
    auto node = items_.extract(HashedKey(item));
    if (free_items_.size() < kMaxFreeItems) free_items_.push_back(std::move(node.value()));
  }

  // Sets `item.is_dirty`, and enqueues `item` unless it is being processed. An item that is already
  // dirty keeps its cause, unless `cause` has higher priority.
  void MarkDirty(QueueItem& item, Cause cause, absl::Time now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (item.is_dirty) {
      if (item.cause.fresh() || !cause.fresh()) return;
      if (!item.is_processing) {
        background_queue_.Remove(item.key, item);
        --ready_count_;
        --ready_background_count_;
      }
    }
    if (!std::exchange(item.is_dirty, true)) ++add_count_;
    item.dirty_since = now;
    item.cause = std::move(cause);
    if (!item.is_processing) Enqueue(item);
  }

  void Enqueue(QueueItem& item) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    (item.cause.fresh() ? high_priority_queue_ : background_queue_).Push(item.key, item);
    ++ready_count_;
    if (!item.cause.fresh()) ++ready_background_count_;
    WakeOneWorker();
  }

  void Schedule(QueueItem& item, Cause cause, absl::Time now, absl::Duration delay)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (delay <= absl::ZeroDuration()) return MarkDirty(item, std::move(cause), now);
    const absl::Time deadline = now + delay;
    if (item.timer && (*item.timer)->first <= deadline) return;
    CancelTimer(item);
    item.timer = timers_.emplace(deadline, Timer{&item, std::move(cause)});
    if (deadline < wakeup_deadline_) wake_.SignalAll();
  }

  void ScheduleRetry(QueueItem& item, absl::Duration max_delay = absl::InfiniteDuration())
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const absl::Time now = clock().Now();
    Schedule(item, {Cause::Kind::kRetry}, now,
             std::min(options_.backoff(item.failure_count, now), max_delay));
    ++retry_count_;
    if (item.failure_count < INT32_MAX) ++item.failure_count;
  }

  void CancelTimer(QueueItem& item) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (item.timer) timers_.erase(*item.timer);
    item.timer.reset();
  }

  void FireTimers(absl::Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    while (!timers_.empty() && timers_.begin()->first <= now) {
      const absl::Time deadline = timers_.begin()->first;
      Timer timer = std::move(timers_.begin()->second);
      CancelTimer(*timer.item);
      MarkDirty(*timer.item, std::move(timer.cause), deadline);
    }
  }

  QueueItem& PopNext(absl::Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const bool is_background_overdue =
        !background_queue_.empty() &&
        now - static_cast<QueueItem&>(background_queue_.Peek()).dirty_since >= options_.age_after;
    const bool use_background =
        high_priority_queue_.empty() ||
        (is_background_overdue && consecutive_high_priority_count_ >= kMaxConsecutiveHighPriority);
    consecutive_high_priority_count_ =
        is_background_overdue && !use_background ? consecutive_high_priority_count_ + 1 : 0;
    --ready_count_;
    if (use_background) --ready_background_count_;
    return static_cast<QueueItem&>(
        (use_background ? background_queue_ : high_priority_queue_).Pop());
  }

  Work Dequeue(absl::Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    QueueItem& item = PopNext(now);
    item.is_dirty = false;
    item.is_processing = true;
    ++processing_count_;
    if (item.timer && (*item.timer)->second.cause.kind != Cause::Kind::kExternal) CancelTimer(item);
    if (ready_count_ > 0 || (!timers_.empty() && timers_.begin()->first < wakeup_deadline_))
      WakeOneWorker();

    Work work;
    work.queue_ = this;
    work.item_ = &item;
    work.cause_ = std::move(item.cause);
    work.earlier_failure_count_ = item.failure_count;
    work.start_time_ = now;
    work.wait_duration_ = std::max(now - item.dirty_since, absl::ZeroDuration());
    return work;
  }

  // Waking a thread is expensive, so only one wakeup is pending at a time. The woken worker wakes
  // the next one if keys remain.
  void WakeOneWorker() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (idle_worker_count_ > 0 && !std::exchange(is_wakeup_pending_, true)) wake_.Signal();
  }

  // Keys arrive in bursts, so a worker that finds the queue empty yields once before it blocks. It
  // then rechecks the queue, so no other worker needs a wakeup in the meantime.
  void YieldToProducers() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    is_wakeup_pending_ = true;
    mutex_.Unlock();
    std::this_thread::yield();
    mutex_.Lock();
    is_wakeup_pending_ = false;
  }

  // One idle worker waits until the earliest timer deadline; the others wait on `wake_` without a
  // timeout.
  void WaitForWork() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    ++idle_worker_count_;
    if (!timers_.empty() && timers_.begin()->first < wakeup_deadline_) {
      const absl::Time deadline = wakeup_deadline_ = timers_.begin()->first;
      clock().WaitUntil(wake_, mutex_, deadline);
      if (wakeup_deadline_ == deadline) wakeup_deadline_ = absl::InfiniteFuture();
    } else {
      wake_.Wait(&mutex_);
    }
    --idle_worker_count_;
    is_wakeup_pending_ = false;
  }

  const QueueOptions options_;
  absl::Mutex mutex_;
  absl::CondVar wake_;
  absl::flat_hash_set<std::unique_ptr<QueueItem>, KeyHashAndEqual, KeyHashAndEqual> items_
      ABSL_GUARDED_BY(mutex_);
  // Finished items, which are reused to avoid allocations.
  std::vector<std::unique_ptr<QueueItem>> free_items_ ABSL_GUARDED_BY(mutex_);
  RoundRobinQueue high_priority_queue_ ABSL_GUARDED_BY(mutex_);
  RoundRobinQueue background_queue_ ABSL_GUARDED_BY(mutex_);
  Timers timers_ ABSL_GUARDED_BY(mutex_);
  // The timer deadline that an idle worker waits for, or InfiniteFuture if none does.
  absl::Time wakeup_deadline_ ABSL_GUARDED_BY(mutex_) = absl::InfiniteFuture();
  size_t ready_count_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t ready_background_count_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t processing_count_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t add_count_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t retry_count_ ABSL_GUARDED_BY(mutex_) = 0;
  int consecutive_high_priority_count_ ABSL_GUARDED_BY(mutex_) = 0;
  int idle_worker_count_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_wakeup_pending_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_shut_down_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_stopped_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace queue_internal

Work::Work(Work&& other) noexcept
    : queue_(std::exchange(other.queue_, nullptr)),
      item_(other.item_),
      cause_(std::move(other.cause_)),
      earlier_failure_count_(other.earlier_failure_count_),
      start_time_(other.start_time_),
      wait_duration_(other.wait_duration_) {}

Work::~Work() {
  if (queue_ != nullptr) Finish(absl::AbortedError("Work was destroyed without a call to Finish"));
}

const std::string& Work::key() const { return item_->key; }

void Work::Finish(const Result& result) {
  if (queue_ != nullptr) std::exchange(queue_, nullptr)->Finish(*item_, result);
}

WorkQueue::WorkQueue(QueueOptions options)
    : state_(std::make_unique<queue_internal::QueueState>(std::move(options))) {}

WorkQueue::~WorkQueue() = default;

void WorkQueue::Add(std::string_view key, Cause cause) {
  state_->Add(queue_internal::HashedKey(key), std::move(cause));
}

void WorkQueue::AddAfter(std::string_view key, absl::Duration delay, Cause cause) {
  state_->AddAfter(queue_internal::HashedKey(key), delay, std::move(cause));
}

void WorkQueue::AddRateLimited(std::string_view key) {
  state_->AddRateLimited(queue_internal::HashedKey(key));
}
std::optional<Work> WorkQueue::Take() { return state_->Take(/*should_wait=*/true); }
std::optional<Work> WorkQueue::FinishAndTake(Work& work, const Result& result) {
  work.queue_ = nullptr;
  return state_->Take(/*should_wait=*/true, work.item_, &result);
}

std::optional<Work> WorkQueue::TryTake() { return state_->Take(/*should_wait=*/false); }
void WorkQueue::Drain() { state_->ShutDown(/*should_stop=*/false); }
void WorkQueue::Stop() { state_->ShutDown(/*should_stop=*/true); }
WorkQueue::Stats WorkQueue::stats() const { return state_->GetStats(); }
WorkQueue::KeyState WorkQueue::StateOf(std::string_view key) const {
  return state_->GetKeyState(key);
}
Clock& WorkQueue::clock() const { return state_->clock(); }

}  // namespace trimtab
