#ifndef TRIMTAB_RUNTIME_HISTORY_HOT_LOOP_HOT_LOOP_DETECTOR_H_
#define TRIMTAB_RUNTIME_HISTORY_HOT_LOOP_HOT_LOOP_DETECTOR_H_

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "history/hot_loop/causal_chain.h"
#include "history/hot_loop/field_loop_detector.h"
#include "history/hot_loop/loop_state_map.h"

namespace trimtab::runtime_internal {

// Finds the hot loops of one processor, in which each sync causes the next one, and computes the
// delays that throttle them. Delegates to FieldLoopDetector for the loops in which every iteration
// changes the same field, and detects all other loops itself. Thread-safe.
class HotLoopDetector {
 public:
  // `own_manager` is the processor's field manager.
  explicit HotLoopDetector(const std::string& own_manager)
      : own_manager_(own_manager), field_loops_(own_manager) {}

  // Records a finished sync, and returns a loop only if it is newly detected. `chain` is null if
  // the sync wrote nothing. May call ComputeDiff on the trigger events of `sync`.
  std::optional<HotLoop> RecordSync(const std::string& key, SyncRecord& sync,
                                    const CausalChain* chain);

  // Returns the delay before `event` enqueues `key`, which is zero unless `event` is part of the
  // key's loop. May call ComputeDiff on `event`.
  absl::Duration GetChangeDelay(std::string_view key, TriggerEvent& event);

  // Returns the handler's `requested_delay`, raised to the loop's delay if IsThrottled(key).
  absl::Duration GetRequeueDelay(const std::string& key, absl::Duration requested_delay) const;

  // Returns whether `key` is in a loop, not counting the loops of FieldLoopDetector.
  bool IsThrottled(std::string_view key) const { return states_.IsThrottled(key); }

  // Returns the current loops, sorted by key.
  std::vector<HotLoop> ListLoops(absl::Time now) const;
  uint64_t detected_count() const { return detected_count_; }

 private:
  // Counts the consecutive iterations of one type of loop.
  struct IterationCounter {
    // Counts `sync` as an iteration. The count restarts if the previous iteration was more than
    // kMaxReactionDelay earlier.
    void AddIteration(const SyncRecord& sync);

    int iteration_count = 0;
    absl::Time first_time{};
    absl::Time last_time{};
    // The total run time of the counted syncs. Time in the queue is excluded, because it grows with
    // the number of looping keys and says nothing about the work that a sync does.
    absl::Duration total_sync_duration{};
  };

  // An object other than the primary one whose creation event arrived within the last
  // kMaxReactionDelay.
  struct CreatedObject {
    std::string object{};
    absl::Time time{};
    bool is_updated = false;
  };

  struct KeyState {
    std::vector<CreatedObject> created_objects{};
    IterationCounter recreations{};
    IterationCounter requeues{};
    IterationCounter self_triggered_writes{};
    std::optional<HotLoop> loop{};
    // The start of the sync that detected `loop` or last doubled its delay.
    absl::Time last_throttled_iteration_time{};
    absl::Time expiry_time{};
  };

  // Detects an object that is deleted each time that a sync creates it.
  static std::optional<HotLoop> DetectRecreation(const SyncRecord& sync, KeyState& state);
  // Detects short syncs that keep requeuing their key immediately without writing.
  static std::optional<HotLoop> DetectRequeue(const SyncRecord& sync, KeyState& state);
  // Detects the kSelfTriggered loops that FieldLoopDetector misses because each iteration writes a
  // different field or object.
  static std::optional<HotLoop> DetectSelfTriggeredWrites(const SyncRecord& sync,
                                                          const CausalChain* chain,
                                                          KeyState& state);
  // Detects two or more keys whose syncs trigger each other.
  static std::optional<HotLoop> DetectCycle(const SyncRecord& sync, const CausalChain* chain);
  // Doubles the delay of `state.loop` if `sync` is another iteration that writes. Returns false if
  // the loop has ended.
  static bool UpdateThrottledKey(const SyncRecord& sync, KeyState& state);
  // Runs the Detect methods, or UpdateThrottledKey if `key` is throttled. Returns a loop only if it
  // is newly detected.
  std::optional<HotLoop> UpdateKey(const std::string& key, SyncRecord& sync,
                                   const CausalChain* chain);
  // Returns whether `loop` itself may have caused `event`, as opposed to an outside edit, which
  // must not be delayed.
  bool IsPartOfLoop(const TriggerEvent& event, const HotLoop& loop) const;

  const std::string own_manager_;
  FieldLoopDetector field_loops_;
  std::atomic<uint64_t> detected_count_ = 0;
  LoopStateMap<KeyState> states_{/*sweep_interval=*/kMaxReactionDelay};
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_HISTORY_HOT_LOOP_HOT_LOOP_DETECTOR_H_
