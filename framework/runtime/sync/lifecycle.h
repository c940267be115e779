#ifndef TRIMTAB_RUNTIME_SYNC_LIFECYCLE_H_
#define TRIMTAB_RUNTIME_SYNC_LIFECYCLE_H_

#include <cstdint>
#include <string_view>

#include "trimtab/runtime/processor.h"

namespace trimtab::runtime_internal {

// What a sync does with an object that exists.
enum class LifecycleAction : uint8_t {
  kPause,                // Calls no handler, and leaves the finalizer as it is.
  kSync,                 // Calls the Sync or SyncKey handler.
  kAddFinalizerAndSync,  // Adds the finalizer, and then acts as kSync.
  kCleanUp,              // Calls the Cleanup handler, and removes the finalizer after Done.
  kSyncDeletedKey,       // Calls only a SyncKey handler, since there is nothing to clean up.
};

LifecycleAction ChooseLifecycleAction(const ProcessorSpec& spec, const Record& object);

// Returns whether `spec` has a Cleanup handler, and `object` has its finalizer.
bool HasOwnFinalizer(const ProcessorSpec& spec, const Record& object);

// Returns a merge patch that adds or removes `finalizer`. The server rejects the patch if `object`
// has been modified or recreated.
Json MakeFinalizerPatch(const Record& object, std::string_view finalizer, bool should_be_present);

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_SYNC_LIFECYCLE_H_
