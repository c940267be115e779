#ifndef TRIMTAB_RUNTIME_SYNC_SYNCED_OBJECT_H_
#define TRIMTAB_RUNTIME_SYNC_SYNCED_OBJECT_H_

#include <string>

#include "trimtab/api/resource.h"
#include "trimtab/wire/record.h"

namespace trimtab::runtime_internal {

// The object that one sync reconciles, which owns the children and the status that it writes.
struct SyncedObject {
  // Returns NotFound if `record` is null.
  absl::Status CheckExists() const;

  const Resource& resource;
  const std::string& queue_key;
  const ObjectKey key = ObjectKey::Parse(queue_key);
  // The version that is passed to the handler. It is null if the object does not exist, which only
  // a SyncKey handler can observe.
  RecordPtr record{};
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_SYNC_SYNCED_OBJECT_H_
