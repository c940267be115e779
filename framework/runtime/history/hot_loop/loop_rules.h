// The thresholds and predicates that the hot loop detectors share.

#ifndef TRIMTAB_RUNTIME_HISTORY_HOT_LOOP_LOOP_RULES_H_
#define TRIMTAB_RUNTIME_HISTORY_HOT_LOOP_LOOP_RULES_H_

#include <algorithm>
#include <optional>
#include <string_view>

#include "history/history.h"

namespace trimtab::runtime_internal {

// The delay before each sync of a throttled key is between kMinLoopDelay and kMaxLoopDelay.
inline constexpr absl::Duration kMinLoopDelay = absl::Seconds(1);
inline constexpr absl::Duration kMaxLoopDelay = absl::Minutes(1);

// Another client's change counts as a reaction to this processor's write only if it follows the
// write within this delay.
inline constexpr absl::Duration kMaxReactionDelay = absl::Seconds(5);

// The state of a key is removed this long after its last sync or delayed change.
inline constexpr absl::Duration kLoopStateTtl = absl::Minutes(2);

// The maximum number of keys for which a detector stores state.
inline constexpr size_t kMaxLoopKeyCount = 16384;

// Returns the initial throttling delay for a loop with `iteration_count` iterations over
// `duration`, which is kDelayFactor times the mean interval between iterations. Returns nullopt if
// there are too few iterations for a loop. The minimum counts are high enough that an object whose
// status goes through several phases in a row is not reported.
inline std::optional<absl::Duration> ComputeLoopDelay(int iteration_count,
                                                      absl::Duration duration) {
  constexpr int kFastIterationCount = 20;
  constexpr int kSlowIterationCount = 8;
  constexpr absl::Duration kSlowDuration = absl::Seconds(3);
  constexpr int kDelayFactor = 30;
  if (iteration_count < (duration >= kSlowDuration ? kSlowIterationCount : kFastIterationCount))
    return std::nullopt;
  return std::clamp(kDelayFactor * duration / (iteration_count - 1), kMinLoopDelay, kMaxLoopDelay);
}

// Returns whether the handler returned AgainAfter with almost no delay, as a handler that runs one
// step in each sync does.
inline bool IsImmediateRequeue(const SyncRecord& sync) {
  return sync.outcome == SyncRecord::Outcome::kAgain && sync.again_after < absl::Milliseconds(10);
}

// Returns whether `manager` is `own_manager`, alone or followed by "/" and a suffix.
inline bool IsOwnManager(std::string_view manager, std::string_view own_manager) {
  return manager.starts_with(own_manager) &&
         (manager.size() == own_manager.size() || manager[own_manager.size()] == '/');
}

// Returns whether `event` affects only the status or annotations of a child, which the child's own
// controller writes.
inline bool IsChildStatusUpdate(const TriggerEvent& event) {
  return event.is_child && !event.fields.paths.empty() &&
         std::ranges::all_of(event.fields.paths, [](const std::string& path) {
           return path.starts_with("status.") || path.starts_with("metadata.annotations[");
         });
}

// Returns "Deployment" for "Deployment default/web".
inline std::string_view GetObjectKind(std::string_view object) {
  return object.substr(0, object.find(' '));
}

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_HISTORY_HOT_LOOP_LOOP_RULES_H_
