#include "history/explanation.h"

#include <algorithm>
#include <array>

#include "absl/time/clock.h"
#include "trimtab/api/text.h"

namespace trimtab::runtime_internal {
namespace {

// The "state" and "detail" members of an explanation.
struct KeyStatus {
  const char* name;
  std::string detail;
};

Json ToJsonSeconds(absl::Duration duration) {
  return absl::ToDoubleSeconds(absl::Trunc(duration, absl::Microseconds(1)));
}

template <size_t N>
const char* GetEnumName(auto value, const std::array<const char*, N>& names) {
  return names[static_cast<size_t>(value)];
}

Json EncodeTriggers(const SyncRecord& sync) {
  Json::Array triggers;
  if (sync.trigger_events.recorded.empty() || !Cause{sync.cause}.fresh()) {
    triggers.emplace_back(Json::Map{{"cause", Cause{sync.cause}.ToString()}});
  }
  for (const TriggerEvent& event : sync.trigger_events.recorded) {
    const FieldChanges& fields = event.fields;
    Json& trigger = triggers.emplace_back(Json::Map{{"cause", Cause{event.kind}.ToString()}});
    if (!event.object.empty()) trigger.Mutable("object") = event.object;
    if (!fields.paths.empty())
      trigger.Mutable("fields") = Json::Array(fields.paths.begin(), fields.paths.end());
    if (fields.is_truncated) trigger.Mutable("moreFields") = true;
    if (!fields.manager.empty()) trigger.Mutable("manager") = fields.manager;
  }
  return triggers;
}

Json EncodeWrites(const SyncRecord& sync) {
  Json::Array writes;
  for (const WriteRecord& record : sync.writes) {
    Json& write = writes.emplace_back(Json::Map{
        {"verb", GetEnumName(record.verb, std::array{"create", "update", "patch", "delete"})},
        {"object", record.object},
        {"outcome", GetEnumName(record.outcome, std::array{"written", "skipped", "failed"})}});
    if (!record.subresource.empty()) write.Mutable("subresource") = record.subresource;
    if (!record.reason.empty()) write.Mutable("reason") = record.reason;
  }
  return writes;
}

// `wall_clock_offset` is the wall clock's time minus the time of the queue's clock.
Json EncodeSyncRecord(const SyncRecord& sync, absl::Duration wall_clock_offset) {
  Json json = Json::Map{{"time", MicroTime(sync.start_time + wall_clock_offset).ToString()},
                        {"triggers", EncodeTriggers(sync)},
                        {"queuedSeconds", ToJsonSeconds(sync.queue_duration)},
                        {"runningSeconds", ToJsonSeconds(sync.duration)},
                        {"writes", EncodeWrites(sync)},
                        {"result", sync.GetResultName()}};
  if (sync.trigger_events.dropped_count > 0)
    json.Mutable("moreTriggers") = sync.trigger_events.dropped_count;
  if (sync.dropped_write_count > 0) json.Mutable("moreWrites") = sync.dropped_write_count;
  if (sync.has_failed()) json.Mutable("error") = sync.error;
  if (sync.outcome == SyncRecord::Outcome::kAgain && sync.again_after != absl::InfiniteDuration()) {
    json.Mutable("againAfterSeconds") = ToJsonSeconds(sync.again_after);
  }
  return json;
}

// Returns the reason why the object at `key` is not in the cache. May read it from the API server.
KeyStatus ExplainCacheMiss(const ProcessorState& processor, const ObjectKey& key) {
  constexpr absl::Duration kReadTimeout = absl::Seconds(5);
  const ProcessorSpec::Source& source = processor.spec.sources[0];
  const InformerOptions& options = source.options;
  if (options.labels.empty() && options.fields.empty() && !options.admit) {
    return {"absent", "the object does not exist"};
  }
  const absl::StatusOr<RecordPtr> live_record = processor.cluster.ReadLive(
      processor.cluster.client().WithCancellation(Cancellation().WithTimeout(kReadTimeout)),
      source.resource, key);
  if (absl::IsNotFound(live_record.status())) return {"absent", "the object does not exist"};
  if (!live_record.ok())
    return {"absent",
            StrCat("the object is deleted or filtered out: ", live_record.status().message())};
  if (!(*live_record)->Matches(options.labels)) {
    return {"filtered", StrCat("its labels do not match the selector ",
                               options.labels.ToString().value_or(""))};
  }
  if (!options.Selects(source.resource, **live_record)) {
    return {"filtered", StrCat("its fields do not match the selector ", options.fields.ToString())};
  }
  if (options.admit && options.admit(*live_record) == nullptr) {
    return {"filtered", "the processor's filter excludes the object"};
  }
  return {"queued", "its watch event has not arrived yet"};
}

// Returns the reason why this replica does not sync `key` at all, such as standby or paused.
// Returns nullopt if there is no such reason.
std::optional<KeyStatus> FindBlockingStatus(const ProcessorRuntime& runtime, const ObjectKey& key) {
  const ProcessorState& processor = runtime.state();
  const Informer& primary = processor.sources.primary();
  const std::string queue_key = key.ToString();
  if (!runtime.running())
    return KeyStatus{"standby", "this replica is starting, or is not the leader"};
  if (!primary.WatchesNamespace(key.namespace_)) {
    return KeyStatus{"filtered", StrCat("the namespace ", key.namespace_,
                                        primary.options().namespaces_from
                                            ? " doesn't match the namespace selector"
                                            : " is not watched")};
  }
  if (const auto& share = processor.spec.share; share != nullptr && !share->Holds(queue_key)) {
    const std::string owner = share->OwnerOf(queue_key);
    return KeyStatus{
        "elsewhere",
        owner.empty() ? "the key is being reassigned, or a replica with another --shard-by owns it"
                      : StrCat("the key is assigned to replica ", owner)};
  }
  if (const absl::Status cache_status = runtime.preconditions().CheckCaches(queue_key);
      !cache_status.ok()) {
    return KeyStatus{"waiting", StrCat(cache_status.message())};
  }
  const absl::StatusOr<RecordPtr> object = primary.Get(key);
  if (!object.ok()) return ExplainCacheMiss(processor, key);
  if ((*object)->annotation(kPausedAnnotation) == "true") {
    return KeyStatus{"paused", StrCat("it has the annotation ", kPausedAnnotation, "=true")};
  }
  if ((*object)->deleting() && !processor.spec.sync_key &&
      !std::ranges::contains((*object)->finalizers(), processor.spec.finalizer)) {
    return KeyStatus{"deleting", "the object is being deleted, and waits for other finalizers"};
  }
  return std::nullopt;
}

// Returns the status of a key that this replica may sync. `loop` is null unless the key is in a hot
// loop, and `crash_description` is empty unless its sync crashed an earlier process.
KeyStatus GetQueueStatus(const WorkQueue::KeyState& queue_state,
                         const std::optional<LastErrors::Entry>& last_error, const HotLoop* loop,
                         const std::string& crash_description) {
  if (!crash_description.empty() && !queue_state.held) return {"crashed", crash_description};
  if (loop != nullptr) return {"slowed", StrCat("a hot loop: ", loop->ToString())};
  if (queue_state.held) return {"syncing", "a worker is syncing it"};
  if (queue_state.next && queue_state.due_in == absl::ZeroDuration())
    return {"queued", "it waits for a worker"};
  if (queue_state.failures > 0) {
    return {"backoff", queue_state.failures == 1
                           ? "its last sync failed"
                           : StrCat("its last ", queue_state.failures, " syncs failed")};
  }
  if (last_error && last_error->is_terminal) {
    return {"failed", "its last sync failed with a terminal error, and it waits for a change"};
  }
  return {"idle",
          queue_state.next ? "it waits for its timer or a change" : "it waits for a change"};
}

}  // namespace

Json Explain(const ProcessorSpec& spec, const ProcessorRuntime* runtime, ObjectKey key) {
  const Resource& resource = spec.sources[0].resource;
  if (!resource.namespaced) key.namespace_.clear();
  const std::string queue_key = key.ToString();
  Json json = Json::Map{{"processor", spec.name},
                        {"kind", resource.kind},
                        {"key", queue_key},
                        {"syncs", Json::Array()}};
  KeyStatus key_status{"stopped", "the processor is not running"};
  if (runtime != nullptr) {
    const absl::Time now = runtime->queue().clock().Now();
    const History::Timeline timeline = runtime->state().history.GetTimeline(queue_key);
    const WorkQueue::KeyState queue_state = runtime->queue().StateOf(queue_key);
    const std::vector<HotLoop> loops = runtime->state().loops.ListLoops(now);
    const std::optional<LastErrors::Entry> last_error =
        runtime->state().last_errors.Find(queue_key);
    const auto loop = std::ranges::find(loops, queue_key, &HotLoop::key);
    key_status = FindBlockingStatus(*runtime, key)
                     .value_or(GetQueueStatus(queue_state, last_error,
                                              loop != loops.end() ? &*loop : nullptr,
                                              runtime->crash_backoff().DescribeCrashes(queue_key)));
    for (const ActiveSync& sync : runtime->active_syncs().List()) {
      if (sync.key != key.ToString() || sync.duration < absl::Seconds(1)) continue;
      key_status = {"syncing",
                    StrCat("its sync has been running for ",
                           absl::FormatDuration(absl::Trunc(sync.duration, absl::Seconds(1))),
                           sync.duration > spec.settings.timeout ? ", past its timeout" : "")};
    }
    if (last_error) {
      json.Mutable("lastError") =
          Json::Map{{"time", MicroTime(last_error->time + (absl::Now() - now)).ToString()},
                    {"message", last_error->message}};
    }
    for (auto sync = timeline.syncs.rbegin(); sync != timeline.syncs.rend(); ++sync) {
      json.Mutable("syncs").MutableArray().push_back(EncodeSyncRecord(*sync, absl::Now() - now));
    }
    if (timeline.ignored_change_count > 0)
      json.Mutable("ignoredChanges") = timeline.ignored_change_count;
    if (timeline.unrecorded_sync_count > 0)
      json.Mutable("unrecordedSyncs") = timeline.unrecorded_sync_count;
    if (queue_state.next && queue_state.due_in != absl::InfiniteDuration()) {
      json.Mutable("next") = Json::Map{{"cause", queue_state.next->ToString()},
                                       {"inSeconds", ToJsonSeconds(queue_state.due_in)}};
    }
    if (spec.share != nullptr) json.Mutable("owner") = spec.share->OwnerOf(queue_key);
  }
  json.Mutable("state") = key_status.name;
  json.Mutable("detail") = key_status.detail;
  return json;
}

Json GetSlowAndFailingKeys(const ProcessorState& processor) {
  constexpr size_t kMaxSlowKeyCount = 10;
  constexpr size_t kMaxFailingKeyCount = 50;
  std::vector<std::pair<absl::Duration, std::string>> max_durations;
  Json::Array failing_keys;
  for (const auto& [key, error] : processor.last_errors.List(kMaxFailingKeyCount))
    failing_keys.emplace_back(Json::Map{{"key", key}, {"error", error.message}});
  processor.history.ForEach([&](const std::string& key, const History::Timeline& timeline) {
    max_durations.emplace_back(
        std::ranges::max_element(timeline.syncs, {}, &SyncRecord::duration)->duration, key);
  });
  std::ranges::sort(max_durations, std::greater());
  max_durations.resize(std::min(max_durations.size(), kMaxSlowKeyCount));
  Json::Array slowest_keys;
  for (const auto& [duration, key] : max_durations)
    slowest_keys.emplace_back(Json::Map{{"key", key}, {"seconds", ToJsonSeconds(duration)}});
  return Json::Map{{"slowest", std::move(slowest_keys)}, {"failing", std::move(failing_keys)}};
}

}  // namespace trimtab::runtime_internal
