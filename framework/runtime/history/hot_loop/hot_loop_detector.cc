#include "history/hot_loop/hot_loop_detector.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "history/hot_loop/loop_rules.h"
#include "trimtab/api/text.h"

namespace trimtab {

std::string_view HotLoop::GetTypeName() const {
  constexpr std::array kNames = {"self", "fight", "recreate", "cycle", "requeue"};
  return kNames[std::to_underlying(type)];
}

std::string HotLoop::ToString() const {
  const std::string target = field.empty() ? object : StrCat(field, " of ", object);
  switch (type) {
    case Type::kSelfTriggered:
      return StrCat("each sync changes ", target, ", which triggers the next");
    case Type::kFieldConflict:
      return StrCat("field conflict on ", target, " with ",
                    conflicting_manager.empty() ? "an unknown field manager that removes the field"
                                                : StrCat("field manager ", conflicting_manager));
    case Type::kRecreate:
      return StrCat(object, " is deleted each time that a sync creates it");
    case Type::kCycle:
      return StrCat("its syncs and those of ", other_key, " trigger each other through ", target);
    case Type::kRequeue:
      return "each sync returns AgainAfter with almost no delay, and writes nothing";
  }
  std::unreachable();
}

namespace runtime_internal {
namespace {

constexpr size_t kMaxCreatedObjectCount = 16;

// A kRequeue loop needs kMinRequeueCount consecutive iterations over at least kMinRequeueDuration,
// with a mean sync duration of at most kMaxMeanRequeueSyncDuration.
constexpr absl::Duration kMaxMeanRequeueSyncDuration = absl::Milliseconds(10);
constexpr int kMinRequeueCount = 300;
constexpr absl::Duration kMinRequeueDuration = absl::Seconds(3);

// DetectSelfTriggeredWrites needs this many consecutive iterations, with a mean sync duration of at
// most kMaxMeanWriteSyncDuration. A handler that creates its children one at a time stays below the
// count, and a handler that does slow work in each step exceeds the duration.
constexpr int kMinSelfTriggeredWriteCount = 500;
constexpr absl::Duration kMaxMeanWriteSyncDuration = absl::Milliseconds(100);

// Returns whether `sync` created or updated an object of `kind`. If `kind` is empty, any successful
// write counts.
bool HasWritten(const SyncRecord& sync, std::string_view kind = "") {
  return std::ranges::any_of(sync.writes, [&](const WriteRecord& write) {
    return write.outcome == WriteRecord::Outcome::kWritten &&
           (kind.empty() ||
            (write.verb != Write::Verb::kDelete && GetObjectKind(write.object) == kind));
  });
}

// Returns whether `sync` requested an immediate requeue without writing anything.
bool IsIdleRequeue(const SyncRecord& sync) { return IsImmediateRequeue(sync) && !HasWritten(sync); }

// Returns whether `sync` wrote an object, and either was triggered by a write of the same key or
// requested an immediate requeue. `chain` is null if `sync` wrote nothing.
bool IsSelfTriggeredWrite(const SyncRecord& sync, const CausalChain* chain) {
  return chain != nullptr && (chain->is_self_triggered || IsImmediateRequeue(sync));
}

bool IsNonPrimaryCreationOrDeletion(const TriggerEvent& event) {
  return !event.is_primary &&
         (event.kind == Cause::Kind::kCreated || event.kind == Cause::Kind::kDeleted);
}

}  // namespace

void HotLoopDetector::IterationCounter::AddIteration(const SyncRecord& sync) {
  if (iteration_count == 0 || sync.start_time - last_time > kMaxReactionDelay)
    *this = {.first_time = sync.start_time};
  ++iteration_count;
  last_time = sync.start_time;
  total_sync_duration += sync.duration;
}

std::optional<HotLoop> HotLoopDetector::RecordSync(const std::string& key, SyncRecord& sync,
                                                   const CausalChain* chain) {
  std::optional<HotLoop> loop =
      IsThrottled(key) ? std::nullopt : field_loops_.RecordSync(key, sync);
  if (!loop && !field_loops_.IsThrottled(key)) loop = UpdateKey(key, sync, chain);
  if (loop) ++detected_count_;
  return loop;
}

std::optional<HotLoop> HotLoopDetector::UpdateKey(const std::string& key, SyncRecord& sync,
                                                  const CausalChain* chain) {
  std::optional<HotLoop> cycle = DetectCycle(sync, chain);
  const bool needs_state =
      cycle || IsIdleRequeue(sync) || IsSelfTriggeredWrite(sync, chain) ||
      std::ranges::any_of(sync.trigger_events.recorded, IsNonPrimaryCreationOrDeletion);
  std::optional<HotLoop> loop;
  states_.Update(key, sync.start_time, /*should_create=*/needs_state, [&](KeyState& state) {
    if (state.loop) {
      state.expiry_time = sync.start_time + kLoopStateTtl;
      return UpdateThrottledKey(sync, state);
    }
    sync.trigger_events.ComputeDiff();
    loop = std::move(cycle);
    if (!loop) loop = DetectRecreation(sync, state);
    if (!loop) loop = DetectRequeue(sync, state);
    if (!loop) loop = DetectSelfTriggeredWrites(sync, chain, state);
    if (loop) {
      loop->key = key;
      state = {.loop = loop,
               .last_throttled_iteration_time = sync.start_time,
               .expiry_time = sync.start_time + kLoopStateTtl};
    } else if (needs_state) {
      state.expiry_time = sync.start_time + kMaxReactionDelay;
    }
    return true;
  });
  return loop;
}

// An iteration is a sync that is triggered by the deletion of a recently created object, and that
// writes another object of the same kind. If the deleted object was updated during its life, as a
// completed Job is, the sync counts only if it writes the same name again. Replacing such an object
// under a new name is normal progress.
std::optional<HotLoop> HotLoopDetector::DetectRecreation(const SyncRecord& sync, KeyState& state) {
  std::vector<CreatedObject>& created_objects = state.created_objects;
  std::string recreated_object;
  for (const TriggerEvent& event : sync.trigger_events.recorded) {
    if (event.is_primary) continue;
    std::erase_if(created_objects, [&](const CreatedObject& entry) {
      return event.time - entry.time > kMaxReactionDelay;
    });
    const auto entry = std::ranges::find(created_objects, event.object, &CreatedObject::object);
    if (entry == created_objects.end()) {
      if (event.kind == Cause::Kind::kCreated && created_objects.size() < kMaxCreatedObjectCount)
        created_objects.push_back({event.object, event.time});
    } else if (event.kind == Cause::Kind::kDeleted) {
      if (entry->is_updated ? std::ranges::contains(sync.writes, event.object, &WriteRecord::object)
                            : HasWritten(sync, GetObjectKind(event.object))) {
        recreated_object = event.object;
      }
      created_objects.erase(entry);
    } else {
      entry->is_updated = true;
    }
  }
  IterationCounter& iterations = state.recreations;
  // An outside edit of the primary object restarts the count, because that edit may be the reason
  // for the recreation.
  if (std::ranges::any_of(sync.trigger_events.recorded, [](const TriggerEvent& event) {
        return event.is_primary && !event.fields.manager.starts_with(Record::kManagerPrefix);
      })) {
    iterations = {};
  }
  if (recreated_object.empty() || !HasWritten(sync, GetObjectKind(recreated_object)))
    return std::nullopt;
  iterations.AddIteration(sync);
  return ComputeLoopDelay(iterations.iteration_count, iterations.last_time - iterations.first_time)
      .transform([&](absl::Duration delay) {
        return HotLoop{
            .type = HotLoop::Type::kRecreate, .object = recreated_object, .delay = delay};
      });
}

std::optional<HotLoop> HotLoopDetector::DetectRequeue(const SyncRecord& sync, KeyState& state) {
  IterationCounter& iterations = state.requeues;
  if (!IsIdleRequeue(sync)) {
    iterations = {};
    return std::nullopt;
  }
  iterations.AddIteration(sync);
  if (iterations.iteration_count < kMinRequeueCount ||
      iterations.last_time - iterations.first_time < kMinRequeueDuration ||
      iterations.total_sync_duration > iterations.iteration_count * kMaxMeanRequeueSyncDuration) {
    return std::nullopt;
  }
  return HotLoop{.type = HotLoop::Type::kRequeue, .delay = kMinLoopDelay};
}

std::optional<HotLoop> HotLoopDetector::DetectSelfTriggeredWrites(const SyncRecord& sync,
                                                                  const CausalChain* chain,
                                                                  KeyState& state) {
  IterationCounter& iterations = state.self_triggered_writes;
  if (chain == nullptr) return std::nullopt;
  if (!IsSelfTriggeredWrite(sync, chain)) {
    iterations = {};
    return std::nullopt;
  }
  iterations.AddIteration(sync);
  if (iterations.iteration_count < kMinSelfTriggeredWriteCount ||
      iterations.total_sync_duration > iterations.iteration_count * kMaxMeanWriteSyncDuration)
    return std::nullopt;
  const auto write =
      std::ranges::find(sync.writes, WriteRecord::Outcome::kWritten, &WriteRecord::outcome);
  return HotLoop{
      .type = HotLoop::Type::kSelfTriggered, .object = write->object, .delay = kMinLoopDelay};
}

std::optional<HotLoop> HotLoopDetector::DetectCycle(const SyncRecord& sync,
                                                    const CausalChain* chain) {
  if (chain == nullptr || chain->participants.size() < 2) return std::nullopt;
  const CausalChain::Participant& own_participant = chain->participants.back();
  return ComputeLoopDelay(own_participant.iteration_count,
                          sync.start_time - own_participant.first_iteration_time)
      .transform([&](absl::Duration delay) {
        return HotLoop{.type = HotLoop::Type::kCycle,
                       .object = chain->trigger_object,
                       .field = chain->trigger_field,
                       .other_key = chain->participants.rbegin()[1].name,
                       .delay = delay};
      });
}

bool HotLoopDetector::UpdateThrottledKey(const SyncRecord& sync, KeyState& state) {
  HotLoop& loop = state.loop.value();
  if (loop.type == HotLoop::Type::kRequeue) return IsIdleRequeue(sync);
  // A sync that starts within half of the delay does not show whether the loop has ended, because
  // the other client in the loop may not have reacted yet.
  if (sync.start_time - state.last_throttled_iteration_time < loop.delay / 2) return true;
  if (!HasWritten(sync, loop.type == HotLoop::Type::kRecreate ? GetObjectKind(loop.object) : ""))
    return sync.has_failed();
  state.last_throttled_iteration_time = sync.start_time;
  loop.delay = std::min(loop.delay * 2, kMaxLoopDelay);
  return true;
}

absl::Duration HotLoopDetector::GetChangeDelay(std::string_view key, TriggerEvent& event) {
  if (!IsThrottled(key)) return field_loops_.GetChangeDelay(key, event);
  event.ComputeDiff();
  absl::Duration delay;
  states_.VisitLoop(key, [&](const HotLoop& loop, absl::Time& /*expiry_time*/) {
    if (IsPartOfLoop(event, loop)) delay = loop.delay;
  });
  return delay;
}

bool HotLoopDetector::IsPartOfLoop(const TriggerEvent& event, const HotLoop& loop) const {
  const std::string& manager = event.fields.manager;
  switch (loop.type) {
    case HotLoop::Type::kRecreate:
      return IsOwnManager(manager, own_manager_) ||
             (!event.is_primary && GetObjectKind(event.object) == GetObjectKind(loop.object));
    case HotLoop::Type::kSelfTriggered:
      return IsOwnManager(manager, own_manager_) || IsChildStatusUpdate(event) ||
             (manager.empty() && !event.is_primary);
    case HotLoop::Type::kCycle:
      return manager.starts_with(Record::kManagerPrefix) || IsChildStatusUpdate(event) ||
             (manager.empty() && !event.is_primary && event.object == loop.object);
    default:
      return false;
  }
}

absl::Duration HotLoopDetector::GetRequeueDelay(const std::string& key,
                                                absl::Duration requested_delay) const {
  return std::max(requested_delay, states_.FindLoopDelay(key).value_or(requested_delay));
}

std::vector<HotLoop> HotLoopDetector::ListLoops(absl::Time now) const {
  std::vector<HotLoop> loops = field_loops_.ListLoops(now);
  std::ranges::move(states_.ListLoops(now), std::back_inserter(loops));
  std::ranges::sort(loops, {}, &HotLoop::key);
  return loops;
}

}  // namespace runtime_internal
}  // namespace trimtab
