#include "enqueue/enqueue_handler.h"

#include <algorithm>
#include <array>
#include <utility>

#include "trimtab/api/registry.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"

namespace trimtab::runtime_internal {
namespace {

using Role = ProcessorSpec::Role;

Cause::Kind GetCauseKind(const Change& change) {
  using Kind = Cause::Kind;
  constexpr std::array kCauseByChangeKind = {Kind::kStartup, Kind::kCreated, Kind::kUpdated,
                                             Kind::kDeleted, Kind::kResync};
  return kCauseByChangeKind[std::to_underlying(change.kind)];
}

// Returns whether `change` pauses, resumes or starts deleting the object. Such a change bypasses
// predicates, since the framework itself must act on it.
bool IsLifecycleChange(const Change& change) {
  const Record& latest = *change.latest();
  if (change.kind != Change::Kind::kUpdated) return latest.deleting() && change.after != nullptr;
  return change.before->deleting() != latest.deleting() ||
         change.before->annotation(kPausedAnnotation) != latest.annotation(kPausedAnnotation);
}

bool PassesPredicates(const Sources::Source& source, const Change& change) {
  return std::ranges::all_of(source.spec.predicates,
                             [&](const Predicate& predicate) { return predicate(change); });
}

}  // namespace

EnqueueHandler::EnqueueHandler(ProcessorState& processor, SyncPreconditions& preconditions,
                               WorkQueue& queue)
    : processor_(processor),
      preconditions_(preconditions),
      queue_(queue),
      should_record_trigger_events_(processor.spec.settings.history_kilobytes > 0 ||
                                    processor.spec.settings.hot_loops ||
                                    processor.cluster.client().tracer() != nullptr) {
  for (const Sources::Source& source : processor.sources.all()) {
    if (source.spec.role == Role::kReads) continue;
    subscriptions_.push_back(source.informer->Subscribe(
        [this, &source](const Change& change) { HandleChange(source, change); },
        source.spec.role == Role::kFor && processor.spec.settings.resync > absl::ZeroDuration()
            ? processor.spec.settings.resync
            : absl::InfiniteDuration()));
  }
  std::vector<Trigger> triggers = processor.spec.triggers;
  triggers.push_back(processor.status.requeue);
  for (const Trigger& trigger : triggers) {
    subscriptions_.push_back(
        trigger.Connect(std::bind_front(&EnqueueHandler::HandleTrigger, this)));
  }
}

void EnqueueHandler::HandleTrigger(const ObjectKey& object_key, const Informer* informer,
                                   const Change* change) {
  const std::string key = MakeQueueKey(object_key);
  if (!preconditions_.IsKeyAssigned(key)) return;
  if (change == nullptr) return Enqueue(key, Cause{}, {.time = queue_.clock().Now()});
  const Resource& resource = informer->resource();
  const TypeInfo* builtin_type = FindBuiltinKind(resource.api_version(), resource.kind);
  const TypeInfo& type =
      resource.metadata_only || builtin_type == nullptr ? PartialObject::kType : *builtin_type;
  const Cause cause{GetCauseKind(*change), DescribeObject(resource, change->latest()->key())};
  TriggerEvent event =
      MakeTriggerEvent(*informer, type, /*cluster=*/"", /*is_child=*/true, *change);
  // Compute the diff now, since `informer` may be destroyed before the sync runs.
  event.ComputeDiff();
  Enqueue(key, cause, event);
}

void EnqueueHandler::HandlePrimaryChange(const Sources::Source& source, const Change& change) {
  const std::string_view key = change.latest()->key();
  if (processor_.status.update_filter.ShouldDropEvent(change)) return;
  if (!preconditions_.IsKeyAssigned(key)) {
    if (change.after != nullptr) return;
    processor_.child_writes.RemoveOwner(std::string(key));
    return processor_.child_writes.ClearUnconfirmedWrites(std::string(key));
  }
  if (!PassesPredicates(source, change) && !IsLifecycleChange(change))
    return processor_.history.RecordIgnoredChange(key);
  Enqueue(key, {GetCauseKind(change)}, MakeTriggerEvent(source, change));
}

void EnqueueHandler::HandleChange(const Sources::Source& source, const Change& change) {
  const Role role = source.spec.role;
  if (role == Role::kFor) return HandlePrimaryChange(source, change);
  const Cause cause{GetCauseKind(change), source.DescribeKey(change.latest()->key())};
  Keys keys;
  if (role == Role::kOwns && change.kind == Change::Kind::kDeleted) {
    keys = processor_.child_writes.ExtractConflictingOwners(cause.source);
  }
  const bool passes_predicates = PassesPredicates(source, change);
  for (const RecordPtr& record : {change.before, change.after}) {
    if (record == nullptr) continue;
    if (role != Role::kOwns) {
      if (passes_predicates) AppendMappedKeys(source, record, keys);
    } else if (auto owner_key =
                   GetControllerKey(*record, processor_.sources.primary().resource())) {
      if (passes_predicates) {
        keys.push_back(*std::move(owner_key));
      } else if (record == change.latest()) {
        processor_.history.RecordIgnoredChange(*owner_key);
      }
    }
  }
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  std::erase_if(keys,
                [this](const std::string& key) { return !preconditions_.IsKeyAssigned(key); });
  if (keys.empty()) return;
  TriggerEvent event = MakeTriggerEvent(source, change);
  // Compute the diff once here, instead of once in the sync of each key.
  if (keys.size() > 1) event.ComputeDiff();
  for (const std::string& key : keys) Enqueue(key, cause, event);
}

void EnqueueHandler::AppendMappedKeys(const Sources::Source& source, const RecordPtr& record,
                                      Keys& keys) {
  if (!preconditions_.CanRunMapper(record->namespace_())) return;
  const std::array<LogField, 3> fields = {{{"processor", processor_.spec.name},
                                           {"mapped_kind", source.spec.resource.kind},
                                           {"mapped_key", record->key()}}};
  const LogScope log_scope(fields);
  const absl::StatusOr<AnyObject> object = source.informer->Decode(record, *source.spec.type);
  if (!object.ok()) return LogError(ToStdStringView(object.status().message()));
  for (ObjectKey& key :
       source.spec.mapper(Reader(processor_.sources, record->namespace_()), object->get())) {
    if (key.namespace_.empty()) key.namespace_ = record->namespace_();
    keys.push_back(MakeQueueKey(std::move(key)));
  }
}

std::string EnqueueHandler::MakeQueueKey(ObjectKey key) const {
  if (!processor_.sources.primary().resource().namespaced) key.namespace_.clear();
  return key.ToString();
}

TriggerEvent EnqueueHandler::MakeTriggerEvent(const Sources::Source& source,
                                              const Change& change) const {
  TriggerEvent event = MakeTriggerEvent(*source.informer, *source.spec.type, source.spec.cluster,
                                        source.spec.role == Role::kOwns, change);
  event.is_primary = source.spec.role == Role::kFor;
  return event;
}

TriggerEvent EnqueueHandler::MakeTriggerEvent(const Informer& informer, const TypeInfo& type,
                                              std::string_view cluster, bool is_child,
                                              const Change& change) const {
  TriggerEvent event{.kind = GetCauseKind(change), .is_child = is_child};
  if (!should_record_trigger_events_ || !Cause{event.kind}.fresh()) return event;
  event.time = queue_.clock().Now();
  if (processor_.cluster.client().tracer() != nullptr) {
    event.change_id = MakeChangeId(change.latest()->uid(),
                                   change.after != nullptr ? change.after->resource_version() : "");
  }
  event.diff_input = std::make_shared<TriggerEvent::DiffInput>(TriggerEvent::DiffInput{
      &informer, &type, cluster, change.kind == Change::Kind::kUpdated ? change.before : nullptr,
      change.latest(), WireCopy(change.wire)});
  return event;
}

void EnqueueHandler::Enqueue(std::string_view key, Cause cause, TriggerEvent event) {
  if (!should_record_trigger_events_ || !cause.fresh()) return queue_.Add(key, std::move(cause));
  const absl::Duration delay = processor_.loops.GetChangeDelay(key, event);
  processor_.pending_trigger_events.Add(key, std::move(event));
  if (delay > absl::ZeroDuration()) return queue_.AddAfter(key, delay, std::move(cause));
  queue_.Add(key, std::move(cause));
}

}  // namespace trimtab::runtime_internal
