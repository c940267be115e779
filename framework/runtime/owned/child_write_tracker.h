#ifndef TRIMTAB_RUNTIME_OWNED_CHILD_WRITE_TRACKER_H_
#define TRIMTAB_RUNTIME_OWNED_CHILD_WRITE_TRACKER_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "trimtab/api/resource.h"

namespace trimtab::runtime_internal {

// Tracks a processor's writes to children between syncs. It need not survive a restart, since a new
// process lists every object. Each `owner` is a queue key. Thread-safe.
class ChildWriteTracker {
 public:
  // Writes with an unknown outcome, whose objects must be read before the owner is synced again.
  // The name in a key is empty if the server generates it.
  using UnconfirmedWrites = std::set<std::pair<Resource, ObjectKey>>;
  void AddUnconfirmedWrite(const std::string& owner, const Resource& resource,
                           const ObjectKey& key);
  UnconfirmedWrites GetUnconfirmedWrites(const std::string& owner) const;
  void ClearUnconfirmedWrites(const std::string& owner);

  // Records `name`, the generated name of a create whose outcome is unknown. The next create with
  // `name_pattern` reuses the name, so that at most one of the two creates succeeds. `name_pattern`
  // consists of the kind, the namespace and generateName.
  void AddPendingName(const std::string& owner, const std::string& name_pattern,
                      const std::string& name);
  // Removes and returns a name that AddPendingName recorded, or returns nullopt if there is none.
  std::optional<std::string> ExtractPendingName(const std::string& owner,
                                                const std::string& name_pattern);

  // Registers `owner` to be enqueued when `object` is deleted. `object` has the name of a desired
  // child, but `owner` does not control it.
  void AddNameConflict(const std::string& object, const std::string& owner);
  // Removes and returns the owners that AddNameConflict registered for `object`.
  std::vector<std::string> ExtractConflictingOwners(const std::string& object);

  // Removes the pending names and name conflicts of a deleted or unassigned `owner`.
  void RemoveOwner(const std::string& owner);

 private:
  mutable absl::Mutex mutex_;
  std::map<std::string, UnconfirmedWrites> unconfirmed_writes_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::multimap<std::string, std::string>> pending_names_
      ABSL_GUARDED_BY(mutex_);
  // Each element is an object and an owner, as passed to AddNameConflict.
  std::set<std::pair<std::string, std::string>> name_conflicts_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_OWNED_CHILD_WRITE_TRACKER_H_
