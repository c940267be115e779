#ifndef TRIMTAB_RUNTIME_OWNED_OWNED_OBJECT_WRITER_H_
#define TRIMTAB_RUNTIME_OWNED_OWNED_OBJECT_WRITER_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "owned/cache_backed_applier.h"
#include "owned/child_write_tracker.h"
#include "processor/sources.h"
#include "sync/sync_client.h"
#include "sync/sync_events.h"

namespace trimtab::runtime_internal {

// Implements the child methods of Context for one sync: applies, creates, adopts, lists and prunes
// the owner's children. Context documents the contracts.
//
// An apply passes through four classes, each of which calls the next:
//   OwnedObjectWriter     adds the controller reference, and tracks the children to prune.
//   CacheBackedApplier    reads the current object from the cache, and retries after a conflict.
//   Applier               decides whether the apply would change the current object.
//   ApplyRequestSequence  sends the apply, and the requests that migrate or repair field ownership.
class OwnedObjectWriter {
 public:
  struct Dependencies {
    const std::string& processor_name;
    // The processor's current and previous field managers.
    const std::vector<std::string>& field_managers;
    const Sources& sources;
    ChildWriteTracker& child_writes;
    CacheBackedApplier& applier;
    SyncClient& client;
    SyncEvents& events;
    SecretRedactor& redactor;
    SyncObserver& observer;
  };

  // `owner` and the objects that `dependencies` refers to must outlive this object.
  OwnedObjectWriter(const SyncedObject& owner, const Dependencies& dependencies)
      : owner_(owner), deps_(dependencies) {}

  absl::StatusOr<AnyObject> Apply(const internal::ObjectRef& child);
  // `allow_existing` is true for Context::CreateOnce, and false for Context::CreateOwned.
  absl::StatusOr<AnyObject> Create(const internal::ObjectRef& child, bool allow_existing);
  absl::StatusOr<AnyObject> Adopt(const internal::ObjectRef& object);
  absl::StatusOr<std::vector<AnyObject>> List(const Resource& resource, const TypeInfo& type);
  absl::Status Keep(const internal::ObjectRef& child);
  absl::Status Prune(const Resource& resource);

  // Deletes the undesired children of the kinds passed to Prune. Call only if the handler
  // succeeded.
  absl::Status DeleteUndesiredChildren();

 private:
  // A child that is ready to be written.
  struct Child {
    Informer& informer;
    const TypeInfo& type;
    // The metadata includes the controller reference to the owner.
    meta::v1::ObjectMeta metadata;
    // The whole object, including `metadata`.
    Json json;

    ObjectKey key() const { return KeyOf(metadata); }
  };

  // The input of DeleteUndesiredChildren for one kind.
  struct KindState {
    std::set<std::string, std::less<>> desired_keys;
    // The number of children that were rejected before their keys were known. Any such child
    // disables pruning.
    int rejected_count = 0;
    bool should_prune = false;
  };

  absl::StatusOr<Informer*> FindInformer(const internal::ObjectRef& object) const;
  // Validates and encodes `object`, with the controller reference and the processor annotation.
  absl::StatusOr<Child> PrepareChild(const internal::ObjectRef& object);
  // Excludes `key` from pruning. Fails if Prune was already called for its kind.
  absl::Status MarkDesired(Informer& informer, const ObjectKey& key);
  absl::StatusOr<std::vector<RecordPtr>> ListControlledRecords(const Informer& informer) const;
  // Returns AlreadyExists unless the owner is the controller of `record`.
  absl::Status CheckControllerReference(const Informer& informer, const Record& record);
  // Returns whether this processor created `record`, and it has lost its controller reference.
  bool IsOwnOrphan(const Record& record) const;
  // Reads the owner from the server, and returns an error if it is gone, recreated or being
  // deleted.
  absl::Status CheckOwnerIsLive() const;
  absl::StatusOr<RecordPtr> PatchControllerReference(const Child& child,
                                                     const meta::v1::ObjectMeta& stored_metadata);

  // Returns null if `child` is not in the cache.
  absl::StatusOr<RecordPtr> GetCachedRecord(const Child& child) const;

  RawApi MakeApi(const Informer& informer) const;
  absl::StatusOr<RecordPtr> SendCreate(const Child& child);
  absl::StatusOr<RecordPtr> CreateWithName(const Child& child, bool allow_existing);
  // Creates `child` under a name derived from generateName, and sets `child.metadata.name` to it.
  absl::StatusOr<RecordPtr> CreateWithGeneratedName(Child& child);

  const SyncedObject& owner_;
  const Dependencies deps_;
  std::map<Informer*, KindState> kinds_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_OWNED_OWNED_OBJECT_WRITER_H_
