#ifndef TRIMTAB_RUNTIME_SYNC_OFFLINE_SYNC_H_
#define TRIMTAB_RUNTIME_SYNC_OFFLINE_SYNC_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "trimtab/runtime/processor.h"

namespace trimtab::internal {

// Runs one sync of `key` on the calling thread, for testing::OfflineCluster. `list_objects` returns
// the objects that the cache of a resource starts with.
Result RunOfflineSync(const ProcessorSpec& spec, const Client& client,
                      absl::FunctionRef<std::vector<Json>(const Resource&)> list_objects,
                      const ObjectKey& key);

}  // namespace trimtab::internal

#endif  // TRIMTAB_RUNTIME_SYNC_OFFLINE_SYNC_H_
