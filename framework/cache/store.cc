#include "store.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "trimtab/api/key_namespace.h"

namespace trimtab::cache_internal {

bool HaveSameState(const RecordPtr& left, const RecordPtr& right) {
  if (left == nullptr || right == nullptr) return left == right;
  if (left->uid() != right->uid() || left->resource_version() != right->resource_version()) {
    return false;
  }
  // Ignore trailing whitespace: a JSON response ends in a newline, and an event's object does not.
  return IsOrderedVersion(left->resource_version()) ||
         absl::StripTrailingAsciiWhitespace(left->bytes()) ==
             absl::StripTrailingAsciiWhitespace(right->bytes());
}

RecordPtr Store::FilterTombstoned(const RecordPtr& record) const {
  const bool is_tombstoned = record != nullptr && !tombstoned_uids_.empty() &&
                             tombstoned_uids_.contains(ToAbslStringView(record->uid()));
  return is_tombstoned ? nullptr : record;
}

RecordPtr Store::GetWatchedLocked(std::string_view key) const {
  const auto found = watched_.find(key);
  return found != watched_.end() ? *found : nullptr;
}

RecordPtr Store::Get(std::string_view key) const {
  const absl::ReaderMutexLock lock(&mutex_);
  const auto overlay = overlay_.empty() ? overlay_.end() : overlay_.find(ToAbslStringView(key));
  return FilterTombstoned(overlay != overlay_.end() ? overlay->second.record
                                                    : GetWatchedLocked(key));
}

std::vector<RecordPtr> Store::All() const {
  const absl::ReaderMutexLock lock(&mutex_);
  std::vector<RecordPtr> records;
  records.reserve(watched_.size() + overlay_.size());
  for (const RecordPtr& record : watched_) {
    if (!overlay_.contains(ToAbslStringView(record->key())))
      records.push_back(FilterTombstoned(record));
  }
  for (const auto& [key, overlay] : overlay_) records.push_back(FilterTombstoned(overlay.record));
  std::erase(records, nullptr);
  return records;
}

RecordPtr Store::GetWatched(std::string_view key) const {
  const absl::ReaderMutexLock lock(&mutex_);
  return GetWatchedLocked(key);
}

std::vector<RecordPtr> Store::ListWatched() const {
  const absl::ReaderMutexLock lock(&mutex_);
  return {watched_.begin(), watched_.end()};
}

std::string Store::last_sync_resource_version() const {
  const absl::ReaderMutexLock lock(&mutex_);
  return last_sync_resource_version_;
}

Store::Epoch Store::NextEpoch() {
  const absl::MutexLock lock(&mutex_);
  return ++epoch_;
}

bool Store::has_opaque_versions() const {
  const absl::ReaderMutexLock lock(&mutex_);
  return has_opaque_versions_;
}

bool Store::HasOverlayBefore(Epoch epoch) const {
  const absl::ReaderMutexLock lock(&mutex_);
  return std::ranges::any_of(overlay_,
                             [&](const auto& entry) { return entry.second.epoch < epoch; });
}

void Store::DetectOpaqueVersion(std::string_view version) {
  if (has_opaque_versions_ || IsOrderedVersion(version)) return;
  has_opaque_versions_ = true;
  overlay_keys_by_version_.clear();
}

void Store::RemoveOverlayIfConfirmed(std::string_view key) {
  if (!has_opaque_versions_) return;
  const auto overlay = overlay_.find(ToAbslStringView(key));
  if (overlay == overlay_.end() || !HaveSameState(overlay->second.record, GetWatchedLocked(key)))
    return;
  MarkStale(key);
  overlay_.erase(overlay);
}

std::vector<Change> Store::Replace(std::vector<RecordPtr> records, std::string_view version,
                                   Epoch request_epoch) {
  Records previous_records(std::make_move_iterator(records.begin()),
                           std::make_move_iterator(records.end()));
  std::vector<Change> changes;
  const absl::MutexLock lock(&mutex_);
  watched_.swap(previous_records);
  partial_lists_.clear();
  const bool is_initial = !std::exchange(has_listed_, true);
  if (is_initial) changes.reserve(watched_.size());
  DetectOpaqueVersion(version);
  for (const RecordPtr& record : watched_) {
    DetectOpaqueVersion(record->resource_version());
    RemoveOverlayIfConfirmed(record->key());
    const auto before = previous_records.find(record->key());
    AppendChanges(before != previous_records.end() ? *before : nullptr, record, changes);
  }
  for (const RecordPtr& before : previous_records) {
    if (!watched_.contains(before->key())) AppendChanges(before, nullptr, changes);
  }
  if (is_initial) {
    for (Change& change : changes) change.kind = Change::Kind::kInitial;
  }
  // If the resourceVersion has decreased (etcd restore), every recorded response is invalid.
  const bool is_restored =
      !has_opaque_versions_ && CompareVersions(version, last_sync_resource_version_) < 0;
  DropOverlayBeforeEpoch(is_restored ? ++epoch_ : request_epoch, changes);
  AdvanceVersion(version, changes);
  return changes;
}

std::vector<Change> Store::ReplacePartially(const HashRanges& ranges,
                                            std::vector<RecordPtr> records,
                                            std::string_view version) {
  Records listed_records(std::make_move_iterator(records.begin()),
                         std::make_move_iterator(records.end()));
  std::vector<Change> changes = EvictIf([&](const Record& record) {
    return ranges.ContainsNamespace(record.namespace_()) && !listed_records.contains(record.key());
  });
  const absl::MutexLock lock(&mutex_);
  for (const RecordPtr& record : listed_records) PutWatched(record, changes);
  partial_lists_.push_back({ranges, std::string(version)});
  std::vector<std::string> outdated_keys;
  for (const auto& [key, overlay] : overlay_) {
    if (IsCoveredByPartialList(key, overlay.version)) outdated_keys.push_back(key);
  }
  for (const std::string& key : outdated_keys) RemoveOverlayEntry(key, changes);
  return changes;
}

std::vector<Change> Store::EvictIf(absl::FunctionRef<bool(const Record&)> should_evict) {
  std::vector<RecordPtr> evicted_records = ListWatched();
  std::erase_if(evicted_records, [&](const RecordPtr& record) { return !should_evict(*record); });
  std::vector<Change> changes;
  const absl::MutexLock lock(&mutex_);
  for (const RecordPtr& record : evicted_records) {
    AppendChanges(record, nullptr, changes);
    watched_.erase(record->key());
  }
  return changes;
}

bool Store::IsCoveredByPartialList(std::string_view key, std::string_view version) const {
  return std::ranges::any_of(partial_lists_, [&](const PartialList& list) {
    return CompareVersions(version, list.version) <= 0 &&
           list.ranges.ContainsNamespace(internal::GetKeyNamespace(key));
  });
}

void Store::DropOverlayBeforeEpoch(Epoch epoch, std::vector<Change>& changes) {
  std::vector<std::string> keys;
  for (const auto& [key, overlay] : overlay_) {
    if (overlay.epoch < epoch) keys.push_back(key);
  }
  for (const std::string& key : keys) RemoveOverlayEntry(key, changes);
  if (tombstoned_uids_.empty()) return;
  for (const RecordPtr& record : watched_) {
    const auto tombstone = tombstoned_uids_.find(ToAbslStringView(record->uid()));
    if (tombstone == tombstoned_uids_.end() || tombstone->second >= epoch) continue;
    tombstoned_uids_.erase(tombstone);
    AppendChanges(nullptr, record, changes);
  }
}

void Store::PutWatched(const RecordPtr& record, std::vector<Change>& changes) {
  AppendChanges(GetWatchedLocked(record->key()), record, changes);
  watched_.erase(record->key());
  watched_.insert(record);
}

std::vector<Change> Store::Put(const RecordPtr& record) {
  std::vector<Change> changes;
  const absl::MutexLock lock(&mutex_);
  if (!IsCoveredByPartialList(record->key(), record->resource_version()))
    PutWatched(record, changes);
  AdvanceVersion(record->resource_version(), changes);
  RemoveOverlayIfConfirmed(record->key());
  return changes;
}

std::vector<Change> Store::Remove(const RecordPtr& last_state) {
  std::vector<Change> changes;
  const absl::MutexLock lock(&mutex_);
  if (!IsCoveredByPartialList(last_state->key(), last_state->resource_version()) &&
      watched_.erase(last_state->key()) > 0) {
    AppendChanges(last_state, nullptr, changes);
  }
  AdvanceVersion(last_state->resource_version(), changes);
  // A deletion is newer than every state of that UID, so no version comparison is needed.
  if (const auto overlay = overlay_.find(ToAbslStringView(last_state->key()));
      has_opaque_versions_ && overlay != overlay_.end() && overlay->second.record != nullptr &&
      !last_state->uid().empty() && overlay->second.record->uid() == last_state->uid()) {
    overlay->second.record = nullptr;
  }
  RemoveOverlayIfConfirmed(last_state->key());
  return changes;
}

std::vector<Change> Store::Advance(std::string_view version) {
  std::vector<Change> changes;
  const absl::MutexLock lock(&mutex_);
  AdvanceVersion(version, changes);
  return changes;
}

void Store::AppendChanges(const RecordPtr& before, const RecordPtr& after,
                          std::vector<Change>& changes) {
  if (before == after) return;
  MarkStale((after != nullptr ? after : before)->key());
  if (before != nullptr && after != nullptr && before->uid() == after->uid()) {
    changes.push_back({Change::Kind::kUpdated, before, after});
    return;
  }
  if (before != nullptr) {
    tombstoned_uids_.erase(ToAbslStringView(before->uid()));
    changes.push_back({Change::Kind::kDeleted, before, nullptr});
  }
  if (after != nullptr) changes.push_back({Change::Kind::kAdded, nullptr, after});
}

void Store::AdvanceVersion(std::string_view version, std::vector<Change>& changes) {
  DetectOpaqueVersion(version);
  last_sync_resource_version_ = version;
  std::erase_if(partial_lists_, [&](const PartialList& list) {
    return CompareVersions(list.version, version) <= 0;
  });
  while (!overlay_keys_by_version_.empty() &&
         CompareVersions(overlay_keys_by_version_.begin()->first, version) <= 0) {
    const auto passed_entry = overlay_keys_by_version_.extract(overlay_keys_by_version_.begin());
    const auto overlay = overlay_.find(passed_entry.mapped());
    if (overlay != overlay_.end() && overlay->second.version == passed_entry.key())
      RemoveOverlayEntry(passed_entry.mapped(), changes);
  }
}

void Store::RemoveOverlayEntry(const std::string& key, std::vector<Change>& changes) {
  // An object can be created and deleted between two lists. Its writer has seen it, so subscribers
  // must receive the deletion.
  const RecordPtr overlay_record = std::move(overlay_.extract(key).mapped().record);
  const RecordPtr watched = GetWatchedLocked(key);
  if (overlay_record != nullptr &&
      (watched == nullptr || watched->uid() != overlay_record->uid())) {
    AppendChanges(overlay_record, nullptr, changes);
  } else if (has_opaque_versions_ && watched != nullptr &&
             !HaveSameState(overlay_record, watched)) {
    // Report the watch's record again, since the overlay may have hidden it from reads while
    // subscribers handled its event.
    AppendChanges(overlay_record, watched, changes);
  }
  MarkStale(key);
}

void Store::RecordResponse(std::string_view key, RecordPtr record, std::string_view version) {
  const absl::MutexLock lock(&mutex_);
  DetectOpaqueVersion(version);
  if (has_opaque_versions_) {
    // Skip a response that equals the watch's record, unless the overlay holds an earlier response
    // for `key`. In that case the watch is behind, and the equality is a coincidence.
    if (!overlay_.contains(ToAbslStringView(key)) && HaveSameState(record, GetWatchedLocked(key)))
      return;
    overlay_[ToAbslStringView(key)] = {std::move(record), std::string(version), epoch_};
    return MarkStale(key);
  }
  if (CompareVersions(version, last_sync_resource_version_) <= 0 ||
      IsCoveredByPartialList(key, version)) {
    return;
  }
  OverlayEntry& overlay = overlay_[ToAbslStringView(key)];
  if (CompareVersions(version, overlay.version) <= 0) return;
  overlay = {std::move(record), std::string(version), epoch_};
  overlay_keys_by_version_.emplace(version, key);
  MarkStale(key);
}

// The watch's delete event removes a tombstone. That event may have arrived earlier or may never
// arrive, so the oldest tombstones are also removed if they hide no record.
void Store::AddTombstone(std::string_view key, std::string_view uid) {
  constexpr size_t kMaxRecentTombstones = 1024;
  const absl::MutexLock lock(&mutex_);
  if (!tombstoned_uids_.emplace(uid, epoch_).second) return;
  MarkStale(key);
  recent_tombstones_.push_back({std::string(key), std::string(uid)});
  if (recent_tombstones_.size() <= kMaxRecentTombstones) return;
  const Tombstone& oldest = recent_tombstones_.front();
  const auto has_tombstoned_uid = [&](const RecordPtr& record) {
    return record != nullptr && record->uid() == oldest.uid;
  };
  const auto overlay = overlay_.find(oldest.key);
  if (!has_tombstoned_uid(GetWatchedLocked(oldest.key)) &&
      (overlay == overlay_.end() || !has_tombstoned_uid(overlay->second.record))) {
    tombstoned_uids_.erase(oldest.uid);
  }
  recent_tombstones_.pop_front();
}

Store::Tracker Store::AddTracker() {
  const absl::MutexLock lock(&mutex_);
  return trackers_.emplace(trackers_.end());
}

void Store::RemoveTracker(Tracker tracker) {
  const absl::MutexLock lock(&mutex_);
  trackers_.erase(tracker);
}

Store::StaleKeys Store::TakeStaleKeys(Tracker tracker) {
  const absl::MutexLock lock(&mutex_);
  return std::exchange(*tracker, {.includes_all_keys = false, .keys = {}});
}

void Store::MarkStale(std::string_view key) {
  for (StaleKeys& stale : trackers_) {
    if (!stale.includes_all_keys) stale.keys.emplace(key);
    // An index that is never read would collect keys without limit. Reset its tracker to
    // `includes_all_keys`, which makes the index rebuild.
    if (stale.keys.size() > 2 * watched_.size() + 1024) stale = {};
  }
}

}  // namespace trimtab::cache_internal
