#ifndef TRIMTAB_RUNTIME_STATUS_OWN_UPDATE_FILTER_H_
#define TRIMTAB_RUNTIME_STATUS_OWN_UPDATE_FILTER_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "trimtab/cache/informer.h"

namespace trimtab::runtime_internal {

// Drops the watch event of a status write by a sync that has failed or may yet fail. The event
// would enqueue the key at once and bypass its backoff. Drops no other event. Thread-safe.
class OwnStatusUpdateFilter {
 public:
  // Call before a write whose precondition is `base_version`.
  void BeginWrite(const std::string& key, std::string_view base_version);

  // Call after that write. `written_version` is the new resourceVersion, or empty if the write
  // failed. Returns true if another client's event was dropped meanwhile, so `key` must be
  // enqueued.
  bool EndWrite(const std::string& key, std::string_view written_version);

  // Returns whether `change` is the event of a registered write. While a write is in flight, any
  // update from its `base_version` is assumed to be that event.
  bool ShouldDropEvent(const Change& change);

 private:
  struct PendingWrite {
    std::string base_version;
    // The resourceVersion in the response. It is empty while the write is in flight.
    std::string written_version{};
    // The resourceVersion of an event that was dropped before the response arrived.
    std::string dropped_version{};
  };

  absl::Mutex mutex_;
  std::map<std::string, std::vector<PendingWrite>, std::less<>> writes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_STATUS_OWN_UPDATE_FILTER_H_
