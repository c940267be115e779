#include "history/history.h"

#include <algorithm>

namespace trimtab::runtime_internal {
namespace {

constexpr size_t kMaxSyncCountPerKey = 16;
// Eviction from a full timeline never removes one of this many most recent syncs.
constexpr int kRetainedRecentSyncCount = 4;
constexpr size_t kMaxWriteCountPerSync = 20;
constexpr size_t kMaxQueriedKeyCount = 16;
// A std::string that is shorter than this is stored inline, without an allocation.
constexpr size_t kInlineStringBytes = 16;
constexpr size_t kAllocatorOverheadBytes = 16;  // The allocator's overhead for each allocation.

// The EstimateBytes overloads return the approximate heap memory of their arguments.
size_t EstimateBytes(const std::string& text) {
  return text.size() < kInlineStringBytes ? 0 : text.capacity() + kAllocatorOverheadBytes;
}

template <class T>
size_t EstimateBytes(const std::vector<T>& items) {
  return items.capacity() == 0 ? 0 : items.capacity() * sizeof(T) + kAllocatorOverheadBytes;
}

size_t EstimateBytes(const std::string& key, const History::Timeline& timeline) {
  constexpr size_t kLruEntryOverheadBytes = 5 * kAllocatorOverheadBytes;
  size_t bytes = sizeof(LruMap<History::Timeline>::Entry) + kLruEntryOverheadBytes +
                 EstimateBytes(key) + EstimateBytes(timeline.syncs);
  for (const SyncRecord& sync : timeline.syncs) {
    bytes += EstimateBytes(sync.error) + EstimateBytes(sync.writes) +
             EstimateBytes(sync.trigger_events.recorded);
    for (const WriteRecord& write : sync.writes)
      bytes += EstimateBytes(write.object) + EstimateBytes(write.reason);
    for (const TriggerEvent& event : sync.trigger_events.recorded) {
      bytes += EstimateBytes(event.object) + EstimateBytes(event.fields.manager) +
               EstimateBytes(event.fields.paths);
      for (const std::string& path : event.fields.paths) bytes += EstimateBytes(path);
    }
  }
  return bytes;
}

bool IsSkipped(const WriteRecord& write) { return write.outcome == WriteRecord::Outcome::kSkipped; }

bool IsNoOpSync(const SyncRecord& record) {
  constexpr absl::Duration kMaxNoOpDuration = absl::Milliseconds(100);
  return !record.has_failed() && record.duration < kMaxNoOpDuration &&
         std::ranges::all_of(record.writes, IsSkipped);
}

}  // namespace

bool History::ShouldRecord(const std::string& key, const SyncRecord& record) {
  if (!IsNoOpSync(record)) return true;
  const bool is_triggered_by_change = Cause{record.cause}.fresh();
  // A no-op sync that a change triggered is recorded while the rate limit allows.
  if (is_triggered_by_change && sampling_limiter_.TryTake(record.start_time)) return true;
  const absl::MutexLock lock(&mutex_);
  // Other no-op syncs, such as resyncs, are recorded while the history is at most half full, or if
  // the key already has a timeline. Syncs of a recently queried key are always recorded.
  if ((!is_triggered_by_change && total_bytes_ <= max_bytes_ / 2) ||
      std::ranges::contains(queried_keys_, key))
    return true;
  Timeline* timeline = timelines_.Find(key);
  if (timeline == nullptr) return false;
  if (int& count = timeline->unrecorded_sync_count; is_triggered_by_change && count < INT32_MAX)
    ++count;
  return !is_triggered_by_change;
}

void History::Add(const std::string& key, SyncRecord record) {
  if (max_bytes_ == 0 || !ShouldRecord(key, record)) return;
  record.trigger_events.ComputeDiff();
  if (record.writes.size() > kMaxWriteCountPerSync) {
    const size_t write_count = record.writes.size();
    std::erase_if(record.writes, IsSkipped);
    record.writes.resize(std::min(record.writes.size(), kMaxWriteCountPerSync));
    record.dropped_write_count = static_cast<int>(write_count - record.writes.size());
    record.writes.shrink_to_fit();
  }
  const absl::MutexLock lock(&mutex_);
  Timeline& timeline = timelines_.GetOrInsert(key);
  if (std::vector<SyncRecord>& syncs = timeline.syncs; syncs.size() == kMaxSyncCountPerKey) {
    // Evicts the oldest no-op sync if there is one, and otherwise the oldest sync. A rollout causes
    // many no-op syncs, which would otherwise evict the sync that started the rollout.
    const auto no_op_sync =
        std::find_if(syncs.begin(), syncs.end() - kRetainedRecentSyncCount, IsNoOpSync);
    syncs.erase(no_op_sync != syncs.end() - kRetainedRecentSyncCount ? no_op_sync : syncs.begin());
  }
  timeline.syncs.reserve(timeline.syncs.size() + 1);
  timeline.syncs.push_back(std::move(record));
  timeline.ignored_change_count = timeline.unrecorded_sync_count = 0;
  total_bytes_ -= timeline.estimated_bytes;
  timeline.estimated_bytes = EstimateBytes(timelines_.entries().front().key, timeline);
  total_bytes_ += timeline.estimated_bytes;
  while (total_bytes_ > max_bytes_) {
    total_bytes_ -= timelines_.entries().back().value.estimated_bytes;
    timelines_.EvictLeastRecent();
  }
}

void History::RecordIgnoredChange(std::string_view key) {
  const absl::MutexLock lock(&mutex_);
  if (Timeline* timeline = timelines_.Find(key)) {
    int& count = timeline->ignored_change_count;
    if (count < INT32_MAX) ++count;
  }
}

History::Timeline History::GetTimeline(const std::string& key) const {
  const absl::MutexLock lock(&mutex_);
  if (!std::ranges::contains(queried_keys_, key)) queried_keys_.push_back(key);
  if (queried_keys_.size() > kMaxQueriedKeyCount) queried_keys_.pop_front();
  const Timeline* timeline = timelines_.Find(key);
  return timeline != nullptr ? *timeline : Timeline();
}

void History::ForEach(
    absl::FunctionRef<void(const std::string& key, const Timeline&)> visitor) const {
  const absl::MutexLock lock(&mutex_);
  for (const auto& [key, timeline] : timelines_.entries()) visitor(key, timeline);
}

}  // namespace trimtab::runtime_internal
