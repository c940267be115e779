#ifndef TRIMTAB_RUNTIME_ENQUEUE_SYNC_PRECONDITIONS_H_
#define TRIMTAB_RUNTIME_ENQUEUE_SYNC_PRECONDITIONS_H_

#include <atomic>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "processor/sources.h"
#include "trimtab/election/share.h"

namespace trimtab::runtime_internal {

// Decides whether a key may be synced now: it must be in a watched namespace, be assigned to this
// replica, and have caches that are synced and recent enough. A key that only waits for caches is
// deferred, and enqueued again when they are synced. Thread-safe.
class SyncPreconditions {
 public:
  // The permission to sync one key. While it exists, the key is not handed over to another replica.
  struct SyncPermit {
    std::optional<Share::Ticket> ticket;  // Set only if the processor is sharded.
  };

  SyncPreconditions(const ProcessorSpec& spec, const Sources& sources, WorkQueue& queue);
  ~SyncPreconditions();

  // Returns whether `key` is in a watched namespace and in this replica's shard.
  bool IsKeyAssigned(std::string_view key) const;

  // Returns nothing if `key` must not be synced now. Hold the permit during the sync.
  std::optional<SyncPermit> TryAcquire(const std::string& key);

  // Returns whether the caches of `namespace_` are synced, so that a Watches mapper can read them.
  // If not, the caller skips the mapper, and all keys are enqueued once those caches have synced.
  bool CanRunMapper(std::string_view namespace_);

  // Relists the caches of other clusters, and defers all keys until that has finished.
  void RelistPeers();

  // Returns OK, or an error that names the cache that `key` waits for.
  absl::Status CheckCaches(std::string_view key) const;
  // Returns the error of a source whose CRD is not installed, or OK if there is none.
  absl::Status GetMissingKindError() const;

 private:
  std::optional<Share::Ticket> TryAcquireShardKey(std::string_view key) const;
  // Returns the first source whose last list of `namespace_` was requested before `since`, or null.
  // If `must_watch_namespace`, a source whose namespace selector excludes `namespace_` also counts.
  const Sources::Source* FindUnsyncedSource(std::string_view namespace_, absl::Time since,
                                            bool must_watch_namespace) const;
  const Sources::Source* FindUnsyncedSourceForKey(std::string_view key,
                                                  const std::optional<Share::Ticket>& ticket) const;
  EventLoop& loop() const { return sources_.all()[0].cluster.client().transport().loop(); }
  // Updates `missing_kind_error_`, and enqueues the deferred keys whose caches are now synced.
  void HandleListChange();
  void HandleShardChange(const Share::Change& change);
  // Enqueues the keys of `gained_ranges_` at `time`, on the queue's clock.
  void ScheduleResync(absl::Time time);
  void EnqueueRanges(const HashRanges& ranges, Cause::Kind cause);

  const ProcessorSpec& spec_;
  const Sources& sources_;
  WorkQueue& queue_;
  std::atomic<int64_t> peer_relist_time_nanos_ = 0;
  mutable absl::Mutex mutex_;
  std::set<std::string> deferred_keys_ ABSL_GUARDED_BY(mutex_);
  // The namespaces for which CanRunMapper returned false.
  std::set<std::string> deferred_namespaces_ ABSL_GUARDED_BY(mutex_);
  absl::Status missing_kind_error_ ABSL_GUARDED_BY(mutex_);
  // The ranges that the resync timer will enqueue. `gained_ranges_` and `resync_timer_id_` are
  // accessed only on the I/O thread.
  HashRanges gained_ranges_;
  EventLoop::Id resync_timer_id_ = 0;
  std::vector<Subscription> subscriptions_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_ENQUEUE_SYNC_PRECONDITIONS_H_
