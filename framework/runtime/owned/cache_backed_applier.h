#ifndef TRIMTAB_RUNTIME_OWNED_CACHE_BACKED_APPLIER_H_
#define TRIMTAB_RUNTIME_OWNED_CACHE_BACKED_APPLIER_H_

#include <string>
#include <vector>

#include "processor/sources.h"
#include "sync/secret_redactor.h"
#include "sync/sync_observer.h"
#include "sync/synced_object.h"
#include "trimtab/runtime/applier.h"

namespace trimtab::runtime_internal {

// Returns null instead of a NotFound error.
absl::StatusOr<RecordPtr> NullIfNotFound(absl::StatusOr<RecordPtr> record);

// Calls Applier with the version of an object that an informer has cached. After a conflict, it
// retries with the version from the API server. It serves one sync, in any cluster.
class CacheBackedApplier {
 public:
  // The arguments must outlive this object.
  CacheBackedApplier(Applier& applier, const std::vector<std::string>& previous_managers,
                     const SyncedObject& owner, SecretRedactor& redactor, SyncObserver& observer)
      : applier_(applier),
        previous_managers_(previous_managers),
        owner_(owner),
        redactor_(redactor),
        observer_(observer) {}

  // Applies `object` unless that would change nothing, and returns the stored object. An existing
  // object is written only if `check_ownership` returns OK for it.
  absl::StatusOr<RecordPtr> ApplyIfChanged(
      const Sources::Source& source, const RawApi& api, Json object,
      absl::FunctionRef<absl::Status(const Record&)> check_ownership);

 private:
  Applier& applier_;
  const std::vector<std::string>& previous_managers_;
  const SyncedObject& owner_;
  SecretRedactor& redactor_;
  SyncObserver& observer_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_OWNED_CACHE_BACKED_APPLIER_H_
