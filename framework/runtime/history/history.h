#ifndef TRIMTAB_RUNTIME_HISTORY_HISTORY_H_
#define TRIMTAB_RUNTIME_HISTORY_HISTORY_H_

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "containers/lru_map.h"
#include "history/trigger_event.h"
#include "history/write_recorder.h"
#include "trimtab/base/backoff.h"

namespace trimtab::runtime_internal {

// The triggers, writes and result of one finished sync.
struct SyncRecord {
  enum class Outcome : uint8_t { kDone, kAgain, kFailed, kTerminal, kPaused };

  bool has_failed() const { return outcome == Outcome::kFailed || outcome == Outcome::kTerminal; }

  const char* GetResultName() const {
    return std::array{"done", "again", "failed", "terminal", "paused"}[std::to_underlying(outcome)];
  }

  Outcome outcome{};
  Cause::Kind cause{};
  // The number of writes that are omitted from `writes` because of the limit for each sync.
  int dropped_write_count = 0;
  // The start time, on the queue's clock.
  absl::Time start_time{};
  // The time that the key waited in the queue.
  absl::Duration queue_duration{};
  absl::Duration duration{};
  // The requeue delay that the handler returned, if `outcome` is kAgain.
  absl::Duration again_after{};
  TriggerEvents trigger_events{};
  std::vector<WriteRecord> writes{};
  std::string error{};
};

// Stores the last syncs of the most recently synced keys, in at most `max_bytes` of memory. A no-op
// sync is a short, successful sync without writes. When no-op syncs are frequent, only a sample of
// them is recorded, so that they cost little and do not evict the other records. Thread-safe.
class History {
 public:
  // The history of one key.
  struct Timeline {
    std::vector<SyncRecord> syncs{};  // The oldest sync is first.
    // The number of changes that predicates have filtered out since the last entry of `syncs`.
    int ignored_change_count = 0;
    // The number of syncs that sampling has omitted since the last entry of `syncs`.
    int unrecorded_sync_count = 0;
    size_t estimated_bytes = 0;
  };

  explicit History(size_t max_bytes) : max_bytes_(max_bytes) {}

  void Add(const std::string& key, SyncRecord record);
  // Counts a change to `key` that a predicate filtered out. Does nothing if `key` has no timeline.
  void RecordIgnoredChange(std::string_view key);

  // Returns the history of `key`. As a side effect, every later sync of `key` is recorded without
  // sampling, for as long as `key` is among the most recently queried keys.
  Timeline GetTimeline(const std::string& key) const;
  // Calls `visitor` for each key, with the lock held.
  void ForEach(absl::FunctionRef<void(const std::string& key, const Timeline&)> visitor) const;

 private:
  // Returns false for a no-op sync that sampling omits.
  bool ShouldRecord(const std::string& key, const SyncRecord& record);

  const size_t max_bytes_;
  TokenBucket sampling_limiter_{/*per_second=*/2, /*burst=*/50};
  mutable absl::Mutex mutex_;
  LruMap<Timeline> timelines_ ABSL_GUARDED_BY(mutex_);
  size_t total_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  mutable std::deque<std::string> queried_keys_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_HISTORY_HISTORY_H_
