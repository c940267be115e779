#include "status/own_update_filter.h"

#include <algorithm>

namespace trimtab::runtime_internal {

void OwnStatusUpdateFilter::BeginWrite(const std::string& key, std::string_view base_version) {
  // An entry is normally removed by its watch event. A relist can skip that event, so the number of
  // entries per key is limited.
  constexpr size_t kMaxPendingCount = 16;
  const absl::MutexLock lock(&mutex_);
  std::vector<PendingWrite>& writes = writes_[key];
  if (writes.size() == kMaxPendingCount) writes.erase(writes.begin());
  writes.push_back({std::string(base_version)});
}

bool OwnStatusUpdateFilter::EndWrite(const std::string& key, std::string_view written_version) {
  const absl::MutexLock lock(&mutex_);
  std::vector<PendingWrite>& writes = writes_.at(key);
  PendingWrite& write = writes.back();
  write.written_version = written_version;
  const bool has_dropped_event = !write.dropped_version.empty();
  const bool has_dropped_foreign_event =
      has_dropped_event && write.dropped_version != written_version;
  if (has_dropped_event || written_version.empty() || written_version == write.base_version)
    writes.pop_back();
  if (writes.empty()) writes_.erase(key);
  return has_dropped_foreign_event;
}

bool OwnStatusUpdateFilter::ShouldDropEvent(const Change& change) {
  const absl::MutexLock lock(&mutex_);
  const auto entry = writes_.find(change.latest()->key());
  if (entry == writes_.end()) return false;
  std::vector<PendingWrite>& writes = entry->second;
  bool should_drop = false;
  std::erase_if(writes, [&](PendingWrite& write) {
    const bool is_in_flight = write.written_version.empty();
    if (change.kind != Change::Kind::kUpdated ||
        change.before->resource_version() != write.base_version) {
      return !is_in_flight && change.kind == Change::Kind::kDeleted;
    }
    if (is_in_flight) write.dropped_version = change.after->resource_version();
    should_drop =
        should_drop || is_in_flight || change.after->resource_version() == write.written_version;
    return !is_in_flight;
  });
  if (writes.empty()) writes_.erase(entry);
  return should_drop;
}

}  // namespace trimtab::runtime_internal
