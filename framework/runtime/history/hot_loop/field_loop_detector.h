// Finds keys whose syncs keep rewriting one field, and computes the delay of their next sync.
//
// "Our" writes are those of this processor's field manager, and a "foreign" change is any other
// change. An iteration of a loop is a write of ours that changes the same field as our previous
// write, in one of two ways. In a kSelfTriggered loop, no foreign change came between the two
// writes. In a kFieldConflict loop, another field manager changed that same field between them. A
// foreign change to only other fields resets the iteration count, so an object is not reported
// merely because it is edited frequently.

#ifndef TRIMTAB_RUNTIME_HISTORY_HOT_LOOP_FIELD_LOOP_DETECTOR_H_
#define TRIMTAB_RUNTIME_HISTORY_HOT_LOOP_FIELD_LOOP_DETECTOR_H_

#include <optional>
#include <string>
#include <vector>

#include "history/history.h"
#include "history/hot_loop/loop_state_map.h"
#include "trimtab/runtime/processor.h"

namespace trimtab::runtime_internal {

// Detects the hot loops in which every iteration changes the same field of the same object.
// HotLoopDetector documents the public methods. Thread-safe.
class FieldLoopDetector {
 public:
  explicit FieldLoopDetector(std::string own_manager) : own_manager_(std::move(own_manager)) {}

  std::optional<HotLoop> RecordSync(const std::string& key, SyncRecord& sync);
  absl::Duration GetChangeDelay(std::string_view key, TriggerEvent& event);
  bool IsThrottled(std::string_view key) const { return states_.IsThrottled(key); }
  std::vector<HotLoop> ListLoops(absl::Time now) const { return states_.ListLoops(now); }

 private:
  // An object that a key's syncs write.
  struct ObjectState {
    std::string object{};
    // The number of our writes whose watch events have not arrived.
    int pending_event_count = 0;
    // Whether the current sync wrote the object.
    bool is_written = false;
    // Whether anything other than our own write has triggered the key since our last write.
    bool has_foreign_change = false;
    // Another manager's last change to this object since our last write.
    FieldChanges foreign_change{};
    // The paths of the fields that every iteration so far has changed.
    std::vector<std::string> paths{};
    // Whether the iterations are a field conflict with `conflicting_manager`, rather than
    // self-triggered.
    bool is_conflict = false;
    std::string conflicting_manager{};
    int iteration_count = 0;
    absl::Time first_iteration_time{};
    // The arrival time of the watch event of our last write.
    absl::Time last_write_time = absl::InfinitePast();
  };

  struct KeyState {
    std::vector<ObjectState> objects;
    std::optional<HotLoop> loop;
    absl::Time expiry_time;
  };

  // Updates `state` with the writes and trigger events of `sync`. Returns a loop only if it is
  // newly detected.
  std::optional<HotLoop> UpdateKeyState(const std::string& key, SyncRecord& sync,
                                        KeyState& state) const;
  // Sets ObjectState::is_written for exactly the objects that `sync` wrote, and starts tracking new
  // ones.
  static void RecordWrites(const SyncRecord& sync, KeyState& state);
  // Counts the watch event of one of our writes as an iteration, or restarts the count with it.
  static void RecordOwnChange(const TriggerEvent& event, ObjectState& entry);
  // Classifies `event` as our own write, a child's expected status update or a foreign change, and
  // updates `state` accordingly.
  void RecordChange(const TriggerEvent& event, KeyState& state) const;
  // Returns a loop if an object that the current sync wrote has enough iterations.
  static std::optional<HotLoop> DetectLoop(const std::string& key, const KeyState& state);

  const std::string own_manager_;
  LoopStateMap<KeyState> states_{/*sweep_interval=*/kMaxLoopDelay};
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_HISTORY_HOT_LOOP_FIELD_LOOP_DETECTOR_H_
