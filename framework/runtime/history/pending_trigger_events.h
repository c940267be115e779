#ifndef TRIMTAB_RUNTIME_HISTORY_PENDING_TRIGGER_EVENTS_H_
#define TRIMTAB_RUNTIME_HISTORY_PENDING_TRIGGER_EVENTS_H_

#include <atomic>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "history/trigger_event.h"

namespace trimtab::runtime_internal {

// Stores the events that enqueued each key, until the key's next sync extracts them. Thread-safe.
class PendingTriggerEvents {
 public:
  // Stores `event` for `key`. If the limit for each key or for all keys is reached, only increments
  // the key's TriggerEvents::dropped_count.
  void Add(std::string_view key, TriggerEvent event);
  // Removes and returns the events of `key`.
  TriggerEvents Extract(const std::string& key);

 private:
  // Mirrors `!events_by_key_hash_.empty()`, so that Extract takes no lock when there is no event.
  std::atomic<bool> has_events_ = false;
  absl::Mutex mutex_;
  // The map is indexed by the key's hash, to avoid copying the key for each event. A hash collision
  // only attributes an event to the wrong key's sync, as shown by `trimtab why`.
  absl::flat_hash_map<size_t, TriggerEvents> events_by_key_hash_ ABSL_GUARDED_BY(mutex_);
  // The estimated memory of the object versions that stored events retain in
  // TriggerEvent::diff_input. Above a limit, Add computes a new event's diff immediately, which
  // releases that event's versions.
  std::atomic<size_t> diff_input_bytes_ = 0;
  // The number of stored events, for all keys.
  size_t event_count_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_HISTORY_PENDING_TRIGGER_EVENTS_H_
