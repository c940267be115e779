#ifndef TRIMTAB_CACHE_REFLECTOR_H_
#define TRIMTAB_CACHE_REFLECTOR_H_

#include <atomic>
#include <map>
#include <optional>
#include <string>

#include "query_planner.h"
#include "store.h"

namespace trimtab::cache_internal {

// One watch and its store. An informer has one reflector for each of its namespaces. Thread-safe,
// except for the constructor and the methods marked as I/O thread only.
class Reflector {
 public:
  // The state that an informer's reflectors share. The callbacks run on the I/O thread.
  struct SharedState {
    Client client;
    Resource resource;
    InformerOptions options;
    WatchTuning tuning;
    std::function<void(const std::vector<Change>&)> on_changes{};
    std::function<void()> on_state_change{};  // Called after a list or a change of health.
  };

  // `shared_state` must outlive the reflector.
  Reflector(const SharedState& shared_state, const std::string& namespace_);

  // Close, Relist, EvictUnassignedObjects and UpdateShardRanges must be called on the I/O thread,
  // and not from a callback. Close stops the watch, and must be called before destruction. Informer
  // documents the other three.
  void Close();
  void Relist();
  void EvictUnassignedObjects();
  void UpdateShardRanges(const HashRanges& gained_ranges);

  Store& store() { return store_; }
  QueryPlanner& planner() { return planner_; }

  // Returns the index of `function`, which is built on first use.
  StoreIndex& GetOrCreateIndex(const Informer::IndexFunction* function);
  void DropIndex(const Informer::IndexFunction* function);

  bool synced() const { return is_synced_; }
  // Whether the first list has failed with an error that only a configuration change resolves.
  bool HasPermanentSyncError() const;
  absl::Status health() const;
  absl::Time list_time() const;
  absl::Duration staleness() const;
  absl::Status WaitForSync(const Cancellation& cancellation) const;

  void RecordResponse(const RecordPtr& record);
  absl::Status Refresh(const Client& client, std::string_view namespace_);

 private:
  static constexpr int64_t kNever = INT64_MIN;

  EventLoop& loop() const { return shared_state_.client.transport().loop(); }
  void RestartWatcher();
  // Returns the filtered, transformed and compressed form of a listed `record`, or null to omit it.
  RecordPtr PrepareListedRecord(const RecordPtr& record);
  void ScheduleOverlayCheck();
  // Applies the shard filter and the user's filter and transform. Returns null to omit `record`.
  RecordPtr FilterAndTransform(const RecordPtr& record) const;
  HashRanges GetCurrentShardRanges() const;
  bool IsInShardRanges(const Record& record) const;
  // Returns whether `record` belongs to this replica's shard.
  bool IsAssigned(const Record& record) const;
  void PublishChanges(const std::vector<Change>& changes);
  void OnList(std::vector<RecordPtr> records, std::string_view version);
  void OnPartialList(const HashRanges& ranges, std::vector<RecordPtr> records,
                     std::string_view version);
  // Marks the reflector as synced and healthy, and publishes the `changes` that a list caused.
  void CompleteList(std::vector<Change> changes);
  void OnEvent(EventType type, const RecordPtr& record);
  void OnHealth(const absl::Status& status);
  void RecordHealth(const absl::Status& status);
  std::string DescribeScope() const;

  const SharedState& shared_state_;
  const ListOptions scope_;
  Store store_;
  QueryPlanner planner_{store_};
  std::atomic<bool> is_synced_ = false;  // Written under `mutex_`, for WaitForSync.
  std::atomic<int64_t> list_time_nanos_ = kNever;
  std::atomic<int64_t> last_activity_nanos_;
  mutable absl::Mutex mutex_;
  absl::Status last_error_ ABSL_GUARDED_BY(mutex_);
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<const Informer::IndexFunction*, StoreIndex> indexes_ ABSL_GUARDED_BY(mutex_);

  // The remaining members are accessed only on the I/O thread.
  std::optional<Watcher> watcher_;
  std::optional<HashRanges> shard_ranges_;  // The filter of `watcher_`, if it has one.
  // When the pending list was requested. It becomes the list time once that list is complete.
  absl::Time list_request_time_;
  bool is_list_pending_ = false;
  // The store epoch that began before the next list was requested. That list discards the responses
  // of earlier epochs.
  Store::Epoch next_list_epoch_ = 0;
  EventLoop::Id restart_timer_ = 0;
  EventLoop::Id overlay_check_timer_ = 0;
  // Whether ScheduleOverlayCheck started the pending list. Its checks resume after that list.
  bool is_relisting_for_overlay_ = false;
  // Whether the pending list adds newly assigned objects, which are reported as kInitial.
  bool has_shard_assignment_grown_ = false;
  RecordCompressor compressor_;
  std::string_view wire_bytes_;  // The original bytes of the current event's object.
  Encoding wire_encoding_{};
};

}  // namespace trimtab::cache_internal

#endif  // TRIMTAB_CACHE_REFLECTOR_H_
