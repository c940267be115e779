// An in-memory copy of the selected objects of one resource, kept current by watches. Cluster
// creates and shares informers, and Cache<T> adds the types.
//
// Reads also see the writes made through the cluster's client, before the watch reports them.
// Thread-safe. User callbacks never run under the store's lock.

#ifndef TRIMTAB_CACHE_INFORMER_H_
#define TRIMTAB_CACHE_INFORMER_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "trimtab/cache/shared.h"
#include "trimtab/client/watcher.h"

namespace trimtab {

class Informer;

struct InformerOptions {
  // Whether `object` matches the label and field selectors.
  bool Selects(const Resource& resource, const Record& object) const;

  std::vector<std::string> namespaces{};  // The cluster's namespaces if empty.
  Selector labels{};
  FieldSelector fields{};
  // The combined filter and transform. It runs before a record is stored, and returns the record to
  // store instead, or null to omit the object.
  std::function<RecordPtr(RecordPtr)> admit{};
  // Shard filter: only objects for which it returns true are stored. Call Relist after the
  // assignment grows and EvictUnassignedObjects after it shrinks.
  std::function<bool(const Record&)> share{};
  // Overrides `namespaces`: watches the namespaces that this informer of Namespaces currently
  // holds.
  std::shared_ptr<Informer> namespaces_from{};
  // Returns the hash ranges of the namespaces in which `share` accepts objects, so that the server
  // can filter lists and watches. Call UpdateShardRanges after the result changes.
  std::function<HashRanges()> get_shard_ranges{};
};

// A watch event. A recreated object (same name, different UID) is reported as deleted, then added.
struct Change {
  enum class Kind : uint8_t { kInitial, kAdded, kUpdated, kDeleted, kResync };

  const RecordPtr& latest() const { return after != nullptr ? after : before; }

  Kind kind{};
  RecordPtr before{};  // Set for kUpdated and kDeleted.
  RecordPtr after{};   // Set for every kind except kDeleted.
  // The original bytes of `after`, including managedFields. Valid only during the handler call.
  // Empty for a change that comes from a list.
  std::string_view wire{};
};

// The filter of a List. An object must match each field that is set. The informer builds an index
// for such a field on demand.
struct Query {
  std::string namespace_{};
  Selector labels{};
  std::string owner_uid{};  // Matches the controller or any other owner.
};

// A handle whose destruction unsubscribes, and waits for a handler call in progress.
using Subscription = std::shared_ptr<void>;

class Informer : public std::enable_shared_from_this<Informer> {
 public:
  using Handler = std::function<void(const Change&)>;
  using IndexFunction = std::function<std::vector<std::string>(const RecordPtr&)>;
  // Returns the records for which an index function returned `value`.
  using Index = std::function<absl::StatusOr<std::vector<RecordPtr>>(std::string_view value)>;

  Informer(const Client& client, Resource resource, InformerOptions options, WatchTuning tuning);
  ~Informer();

  const Resource& resource() const;
  const InformerOptions& options() const;

  // Returns the time at which the informer was created, on Clock::Real().
  absl::Time started() const;
  // Returns whether the initial list is complete.
  bool synced() const;

  // The last error of a failing watch, or OK. Unimplemented while the server lacks the resource.
  absl::Status health() const;

  // Returns whether `namespace_` is currently watched.
  bool WatchesNamespace(std::string_view namespace_) const;
  // Returns the watched namespaces. A single empty name means all namespaces.
  std::vector<std::string> namespaces() const;

  // Returns the time, on Clock::Real(), at which the last completed list of `namespace_` was
  // requested. Reads in that namespace reflect every change before that time. An empty `namespace_`
  // means all namespaces. After UpdateShardRanges, the guarantee applies to the gained ranges.
  // Returns InfinitePast until the first list, and while the server lacks the resource.
  absl::Time GetListTime(std::string_view namespace_ = "") const;

  struct Stats {
    size_t objects = 0;
    size_t bytes = 0;
    // The longest time since one of its watches received an event or a bookmark, or ended normally.
    absl::Duration staleness{};
  };
  Stats stats() const;

  // Waits for the first list. Returns immediately on a permanent error, such as a missing CRD or
  // RBAC permission; the informer itself keeps retrying.
  absl::Status WaitForSync(const Cancellation& cancellation) const;

  // Returns NotFound only if no such object is in scope. A read before the first list returns
  // Unavailable, and one in an unwatched namespace FailedPrecondition.
  absl::StatusOr<RecordPtr> Get(const ObjectKey& key) const;
  absl::StatusOr<std::vector<RecordPtr>> List(const Query& query = {}) const;

  // Decodes `record` as `type`. Recently read objects are served from a small cache.
  absl::StatusOr<AnyObject> Decode(const RecordPtr& record, const TypeInfo& type) const;
  // Decodes each of `records`. An object that can't be decoded is logged by name and omitted.
  absl::StatusOr<std::vector<AnyObject>> Decode(
      const absl::StatusOr<std::vector<RecordPtr>>& records, const TypeInfo& type) const;

  // `function` runs on a reader's thread, once for each version of an object. The index exists
  // until the last copy of the result is destroyed.
  Index AddIndex(const IndexFunction& function);

  // `handler` receives the existing objects as kInitial, and then each change after the store has
  // applied it. It runs on the I/O thread, so it must not block, subscribe or unsubscribe. It also
  // receives every cached object as kResync once per `resync` period, unless that is zero or
  // negative.
  [[nodiscard]] Subscription Subscribe(Handler handler,
                                       absl::Duration resync = absl::InfiniteDuration());

  // Calls back on the I/O thread after each list, and when health or the namespaces change.
  [[nodiscard]] Subscription SubscribeToLists(std::function<void()> callback);

  // Call after `options().share` accepts more objects. Starts a relist and returns; the new objects
  // are reported as kInitial.
  void Relist();
  // Call after `options().share` accepts fewer objects. Evicts the objects that it now rejects, and
  // reports them as kDeleted.
  void EvictUnassignedObjects();
  // Call this instead of Relist and EvictUnassignedObjects if `options().get_shard_ranges` is set.
  // Evicts the objects outside the new ranges, and starts a list of only `gained_ranges`.
  void UpdateShardRanges(const HashRanges& gained_ranges);

  // Makes `record`, the response to a write or a live read, visible before the watch reports it.
  void RecordResponse(const RecordPtr& record);
  // Hides the deleted object with `key` and `uid` from reads before the watch reports the deletion.
  void RecordDeletion(const ObjectKey& key, std::string_view uid);

  // Lists `namespace_`, or all namespaces if it is empty, so that later reads are at least as fresh
  // as this call.
  absl::Status Refresh(const Client& client, std::string_view namespace_ = "");

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace trimtab

#endif  // TRIMTAB_CACHE_INFORMER_H_
