// The objects of one watch, with an overlay of responses that the watch has not reached yet.
// Thread-safe.
//
// For each key, a read returns the overlay's record if it is newer than the watch's
// resourceVersion, and otherwise the watch's record. A tombstone for its UID hides either.
//
// Opaque resourceVersions have no order. With those, a response is visible until the watch confirms
// it by reporting the same state, or until a list that was requested later replaces it.
//
// A partial list puts some namespaces ahead of the watch. Until the watch reaches its version,
// events and responses that are not newer are ignored in those namespaces.

#ifndef TRIMTAB_CACHE_STORE_H_
#define TRIMTAB_CACHE_STORE_H_

#include <deque>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "trimtab/api/text.h"
#include "trimtab/cache/informer.h"

namespace trimtab::cache_internal {

// Returns whether both records are the same object at the same resourceVersion. An opaque
// resourceVersion may be empty or constant, so in that case the bytes must be equal too. Either
// record may be null.
bool HaveSameState(const RecordPtr& left, const RecordPtr& right);

class Store {
 public:
  // The keys that have changed since an index was last updated.
  struct StaleKeys {
    bool includes_all_keys = true;
    absl::flat_hash_set<std::string> keys;
  };
  using Tracker = std::list<StaleKeys>::iterator;
  using Epoch = uint64_t;

  // Returns the record of `key` with the overlay and tombstones applied, or null if it is absent.
  RecordPtr Get(std::string_view key) const;
  // Returns all records, with the overlay and tombstones applied.
  std::vector<RecordPtr> All() const;

  // Returns the watch's record of `key`, ignoring the overlay and tombstones, or null.
  RecordPtr GetWatched(std::string_view key) const;
  // Returns all of the watch's records, ignoring the overlay and tombstones.
  std::vector<RecordPtr> ListWatched() const;
  std::string last_sync_resource_version() const;

  // Starts a new epoch, which separates the responses recorded so far from later ones.
  Epoch NextEpoch();

  // Whether the store has seen an opaque resourceVersion.
  bool has_opaque_versions() const;
  // Whether the overlay holds a response from before `epoch` that the watch has not confirmed or
  // passed.
  bool HasOverlayBefore(Epoch epoch) const;

  // Replaces the watch's records with the list `records` at `version`, and returns the changes for
  // subscribers. Drops the responses from before `request_epoch`, which an etcd restore may have
  // undone.
  std::vector<Change> Replace(std::vector<RecordPtr> records, std::string_view version,
                              Epoch request_epoch = 0);
  // Applies an add or update event, advances the resourceVersion, and returns the changes.
  std::vector<Change> Put(const RecordPtr& record);
  // Applies a delete event, advances the resourceVersion, and returns the changes.
  std::vector<Change> Remove(const RecordPtr& last_state);
  // Applies a bookmark. Returns the changes from dropping the responses that `version` has passed.
  std::vector<Change> Advance(std::string_view version);

  // Applies a partial list: replaces the namespaces in `ranges` with `records`, their state at
  // `version`. Returns the changes, and does not advance the resourceVersion.
  std::vector<Change> ReplacePartially(const HashRanges& ranges, std::vector<RecordPtr> records,
                                       std::string_view version);
  // Removes the records for which `should_evict` is true. Returns the changes, and does not advance
  // the resourceVersion.
  std::vector<Change> EvictIf(absl::FunctionRef<bool(const Record&)> should_evict);

  // Adds a response to the overlay. A null `record` means that `key` was out of scope at `version`.
  void RecordResponse(std::string_view key, RecordPtr record, std::string_view version);
  // Hides the deleted object with `uid` from reads until the watch reports the deletion.
  void AddTombstone(std::string_view key, std::string_view uid);

  // A tracker collects the keys that change, so that an index can be updated when it is next read.
  Tracker AddTracker();
  void RemoveTracker(Tracker tracker);
  StaleKeys TakeStaleKeys(Tracker tracker);

 private:
  struct KeyHashEqual {
    using is_transparent = void;
    static std::string_view GetKey(std::string_view key) { return key; }
    static std::string_view GetKey(const RecordPtr& record) { return record->key(); }
    size_t operator()(const auto& item) const {
      return absl::Hash<absl::string_view>()(ToAbslStringView(GetKey(item)));
    }
    bool operator()(const auto& left, const auto& right) const {
      return GetKey(left) == GetKey(right);
    }
  };
  struct VersionLess {
    bool operator()(const std::string& left, const std::string& right) const {
      return CompareVersions(left, right) < 0;
    }
  };
  struct OverlayEntry {
    RecordPtr record;
    std::string version;
    Epoch epoch = 0;
  };
  struct Tombstone {
    std::string key;
    std::string uid;
  };
  struct PartialList {
    HashRanges ranges;
    std::string version;
  };
  using Records = absl::flat_hash_set<RecordPtr, KeyHashEqual, KeyHashEqual>;

  RecordPtr FilterTombstoned(const RecordPtr& record) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  RecordPtr GetWatchedLocked(std::string_view key) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  // Returns whether a partial list already holds the state of `key` at `version` or later.
  bool IsCoveredByPartialList(std::string_view key, std::string_view version) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  void PutWatched(const RecordPtr& record, std::vector<Change>& changes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Appends to `changes` the events for the transition from `before` to `after`. Either may be
  // null.
  void AppendChanges(const RecordPtr& before, const RecordPtr& after, std::vector<Change>& changes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void DropOverlayBeforeEpoch(Epoch epoch, std::vector<Change>& changes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RemoveOverlayEntry(const std::string& key, std::vector<Change>& changes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AdvanceVersion(std::string_view version, std::vector<Change>& changes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Sets `has_opaque_versions_` if `version` is opaque.
  void DetectOpaqueVersion(std::string_view version) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RemoveOverlayIfConfirmed(std::string_view key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Adds `key` to each tracker.
  void MarkStale(std::string_view key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable absl::Mutex mutex_;
  Records watched_ ABSL_GUARDED_BY(mutex_);
  std::string last_sync_resource_version_ ABSL_GUARDED_BY(mutex_);
  // The partial lists whose version the watch has not reached yet.
  std::vector<PartialList> partial_lists_ ABSL_GUARDED_BY(mutex_);
  bool has_listed_ ABSL_GUARDED_BY(mutex_) = false;
  // Once true, this flag stays true, since a later opaque version can look like a decimal number.
  // `overlay_keys_by_version_` is empty while it is true.
  bool has_opaque_versions_ ABSL_GUARDED_BY(mutex_) = false;
  absl::flat_hash_map<std::string, OverlayEntry> overlay_ ABSL_GUARDED_BY(mutex_);
  std::multimap<std::string, std::string, VersionLess> overlay_keys_by_version_
      ABSL_GUARDED_BY(mutex_);
  Epoch epoch_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_map<std::string, Epoch> tombstoned_uids_ ABSL_GUARDED_BY(mutex_);
  std::deque<Tombstone> recent_tombstones_ ABSL_GUARDED_BY(mutex_);
  std::list<StaleKeys> trackers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab::cache_internal

#endif  // TRIMTAB_CACHE_STORE_H_
