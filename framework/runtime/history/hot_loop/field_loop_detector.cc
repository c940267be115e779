#include "history/hot_loop/field_loop_detector.h"

#include <algorithm>

#include "history/hot_loop/loop_rules.h"

namespace trimtab::runtime_internal {
namespace {

// The maximum number of written objects that are tracked for each key.
constexpr size_t kMaxObjectCount = 32;
constexpr int kMaxPendingEventCount = 4;

using Paths = std::vector<std::string>;

Paths IntersectPaths(Paths paths, const Paths& other_paths) {
  std::erase_if(paths,
                [&](const std::string& path) { return !std::ranges::contains(other_paths, path); });
  return paths;
}

// Returns whether `event` is a status update by a child's own controller, and `own_paths`, the
// fields that this processor changed, include a field of the child's spec.
bool IsReactionToSpecChange(const TriggerEvent& event, const Paths& own_paths) {
  return IsChildStatusUpdate(event) && std::ranges::any_of(own_paths, [](const std::string& path) {
           return path.starts_with("spec.");
         });
}

}  // namespace

std::optional<HotLoop> FieldLoopDetector::RecordSync(const std::string& key, SyncRecord& sync) {
  const bool has_written =
      std::ranges::contains(sync.writes, WriteRecord::Outcome::kWritten, &WriteRecord::outcome);
  std::optional<HotLoop> new_loop;
  states_.Update(key, sync.start_time, /*should_create=*/has_written, [&](KeyState& state) {
    new_loop = UpdateKeyState(key, sync, state);
    return !state.objects.empty() || state.loop.has_value();
  });
  return new_loop;
}

std::optional<HotLoop> FieldLoopDetector::UpdateKeyState(const std::string& key, SyncRecord& sync,
                                                         KeyState& state) const {
  sync.trigger_events.ComputeDiff();
  state.expiry_time = sync.start_time + kLoopStateTtl;
  RecordWrites(sync, state);
  for (const TriggerEvent& event : sync.trigger_events.recorded) RecordChange(event, state);

  const bool is_immediate_requeue = IsImmediateRequeue(sync);
  for (ObjectState& entry : state.objects) {
    entry.has_foreign_change =
        entry.has_foreign_change || sync.trigger_events.dropped_count > 0 || is_immediate_requeue;
    if (entry.is_written)
      entry.pending_event_count = std::min(entry.pending_event_count + 1, kMaxPendingEventCount);
  }
  std::optional<HotLoop> new_loop;
  if (state.loop) {
    const auto entry = std::ranges::find(state.objects, state.loop->object, &ObjectState::object);
    if (entry != state.objects.end() && entry->is_written && !is_immediate_requeue) {
      // The sync wrote the object again, so the loop continues. The delay doubles, unless the sync
      // started less than half of the delay after its first trigger event, which means that the
      // delay did not apply to it.
      if (sync.trigger_events.recorded.empty() ||
          sync.start_time - sync.trigger_events.recorded[0].time >= state.loop->delay / 2) {
        state.loop->delay = std::min(state.loop->delay * 2, kMaxLoopDelay);
      }
    } else if (entry != state.objects.end() && entry->is_conflict &&
               entry->pending_event_count == 0 && !is_immediate_requeue &&
               sync.start_time - entry->last_write_time < kMinLoopDelay / 2) {
      // The sync did not write, but the conflicting field manager may still revert our last write.
      // The loop is kept until that manager's time to react has passed.
      state.expiry_time = entry->last_write_time + kMaxReactionDelay;
    } else if (!sync.has_failed() && (entry == state.objects.end() ||
                                      entry->pending_event_count == 0 || is_immediate_requeue)) {
      state = {};  // The loop has ended.
    }
  } else {
    state.loop = new_loop = DetectLoop(key, state);
  }
  // Stops tracking the objects that have no pending watch event. An object in a field conflict is
  // kept, because its next iteration starts with the other field manager's write.
  std::erase_if(state.objects, [](const ObjectState& entry) {
    return entry.pending_event_count == 0 && !(entry.is_conflict && entry.iteration_count > 0);
  });
  return new_loop;
}

void FieldLoopDetector::RecordWrites(const SyncRecord& sync, KeyState& state) {
  std::vector<ObjectState>& objects = state.objects;
  for (ObjectState& entry : objects) entry.is_written = false;
  for (const WriteRecord& write : sync.writes) {
    if (write.outcome != WriteRecord::Outcome::kWritten) continue;
    if (const auto entry = std::ranges::find(objects, write.object, &ObjectState::object);
        entry != objects.end()) {
      entry->is_written = true;
    } else if (objects.size() < kMaxObjectCount) {
      objects.push_back({.object = write.object, .is_written = true});
    }
  }
}

void FieldLoopDetector::RecordChange(const TriggerEvent& event, KeyState& state) const {
  const auto entry = std::ranges::find(state.objects, event.object, &ObjectState::object);
  const bool is_tracked = entry != state.objects.end();
  const std::string& manager = event.fields.manager;
  if (is_tracked && entry->pending_event_count > 0 &&
      (IsOwnManager(manager, own_manager_) || manager.empty())) {
    return RecordOwnChange(event, *entry);
  }
  if (is_tracked && IsReactionToSpecChange(event, entry->paths) &&
      IntersectPaths(entry->paths, event.fields.paths).empty()) {
    return;
  }
  for (ObjectState& object_state : state.objects) object_state.has_foreign_change = true;
  if (!is_tracked) return;
  if (event.time - entry->last_write_time > kMaxReactionDelay) entry->iteration_count = 0;
  if (entry->foreign_change.paths.empty() ||
      !IntersectPaths(entry->paths, event.fields.paths).empty()) {
    entry->foreign_change = event.fields;
  }
}

void FieldLoopDetector::RecordOwnChange(const TriggerEvent& event, ObjectState& entry) {
  --entry.pending_event_count;
  const FieldChanges foreign_change = std::exchange(entry.foreign_change, {});
  Paths paths = IntersectPaths(event.fields.paths, foreign_change.paths);
  const bool is_conflict = !paths.empty();
  if (!is_conflict) paths = event.fields.paths;
  Paths repeated_paths = IntersectPaths(paths, entry.paths);
  if (entry.iteration_count == 0 || repeated_paths.empty() || is_conflict != entry.is_conflict ||
      (!is_conflict && entry.has_foreign_change)) {
    entry.iteration_count = 0;
    entry.first_iteration_time = event.time;
    repeated_paths = std::move(paths);
  }
  ++entry.iteration_count;
  entry.paths = std::move(repeated_paths);
  entry.is_conflict = is_conflict;
  entry.conflicting_manager = is_conflict ? foreign_change.manager : "";
  entry.has_foreign_change = false;
  entry.last_write_time = event.time;
}

std::optional<HotLoop> FieldLoopDetector::DetectLoop(const std::string& key,
                                                     const KeyState& state) {
  for (const ObjectState& entry : state.objects) {
    const auto delay =
        ComputeLoopDelay(entry.iteration_count, entry.last_write_time - entry.first_iteration_time);
    if (!entry.is_written || !delay) continue;
    return HotLoop{
        .type = entry.is_conflict ? HotLoop::Type::kFieldConflict : HotLoop::Type::kSelfTriggered,
        .key = key,
        .object = entry.object,
        .field = entry.paths[0],
        .conflicting_manager = entry.conflicting_manager,
        .delay = *delay};
  }
  return std::nullopt;
}

absl::Duration FieldLoopDetector::GetChangeDelay(std::string_view key, TriggerEvent& event) {
  absl::Duration delay;
  if (event.kind != Cause::Kind::kUpdated) return delay;
  states_.VisitLoop(key, [&](const HotLoop& loop, absl::Time& expiry_time) {
    event.ComputeDiff();
    const std::string& manager = event.fields.manager;
    const bool is_conflicting = (manager.empty() || manager == loop.conflicting_manager) &&
                                std::ranges::contains(event.fields.paths, loop.field);
    const bool is_part_of_loop = IsOwnManager(manager, own_manager_) ||
                                 (event.object == loop.object &&
                                  (is_conflicting || IsReactionToSpecChange(event, {loop.field})));
    if (!is_part_of_loop) return;
    expiry_time = event.time + kLoopStateTtl;
    delay = loop.delay;
  });
  return delay;
}

}  // namespace trimtab::runtime_internal
