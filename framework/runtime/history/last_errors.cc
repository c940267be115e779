#include "history/last_errors.h"

#include <algorithm>

namespace trimtab::runtime_internal {

void LastErrors::RecordSync(const std::string& key, const SyncRecord& sync) {
  if (!sync.has_failed()) return Remove(key);
  const absl::MutexLock lock(&mutex_);
  entries_[key] = {sync.error, sync.start_time, sync.outcome == SyncRecord::Outcome::kTerminal};
  size_ = entries_.size();
}

void LastErrors::Remove(const std::string& key) {
  if (size_ == 0) return;
  const absl::MutexLock lock(&mutex_);
  entries_.erase(key);
  size_ = entries_.size();
}

std::optional<LastErrors::Entry> LastErrors::Find(const std::string& key) const {
  const absl::MutexLock lock(&mutex_);
  const auto entry = entries_.find(key);
  return entry != entries_.end() ? std::optional(entry->second) : std::nullopt;
}

std::vector<std::pair<std::string, LastErrors::Entry>> LastErrors::List(size_t max_count) const {
  const absl::MutexLock lock(&mutex_);
  return {entries_.begin(), std::next(entries_.begin(), std::min(max_count, entries_.size()))};
}

}  // namespace trimtab::runtime_internal
