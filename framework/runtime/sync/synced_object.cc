#include "sync/synced_object.h"

#include "processor/sources.h"
#include "trimtab/api/text.h"

namespace trimtab::runtime_internal {

absl::Status SyncedObject::CheckExists() const {
  if (record != nullptr) return absl::OkStatus();
  return absl::NotFoundError(StrCat(DescribeObject(resource, queue_key),
                                    " doesn't exist, so it has no children and no status"));
}

}  // namespace trimtab::runtime_internal
