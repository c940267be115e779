#include "sync/sync.h"

#include <utility>

#include "sync/lifecycle.h"
#include "sync/phase_event.h"
#include "sync/sync_result.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"
#include "trimtab/client/errors.h"
#include "trimtab/client/scoped_read_observer.h"
#include "trimtab/queue/workers.h"

namespace trimtab::runtime_internal {
namespace {

// The minimum timeout of the final status write, so that even a sync that has timed out can write
// its status.
constexpr absl::Duration kStatusWriteGracePeriod = absl::Seconds(3);

}  // namespace

Sync::Sync(ProcessorState& processor, const Work& work, const SyncPreconditions::SyncPermit& permit,
           SyncObserver& observer)
    : processor_(processor),
      work_(work),
      observer_(observer),
      cancellation_(
          Cancellation(processor.abort.get_token()).WithTimeout(processor.spec.settings.timeout)),
      owner_{.resource = processor.sources.primary().resource(), .queue_key = work.key()},
      events_(processor.events, owner_, redactor_),
      client_({.cluster = processor.cluster,
               .field_manager = processor.field_manager,
               .cancellation = cancellation_,
               .ticket = permit.ticket,
               .redactor = redactor_,
               .observer = observer,
               .on_default_client_write =
                   [this](const Write& write, const absl::StatusOr<Response>& response) {
                     HandleWriteResponse(write, response);
                   }}),
      applier_(processor.applier, processor.spec.previous_field_managers, owner_, redactor_,
               observer),
      children_(owner_, {.processor_name = processor.spec.name,
                         .field_managers = processor.status.field_managers,
                         .sources = processor.sources,
                         .child_writes = processor.child_writes,
                         .applier = applier_,
                         .client = client_,
                         .events = events_,
                         .redactor = redactor_,
                         .observer = observer}) {}

Result Sync::Run() {
  Result result = RunWithRedaction();
  // Detach before OnFinish, since another thread may still write through a copy of a bound client.
  client_.Detach();
  observer_.OnFinish(result, is_paused_, events_);
  return result;
}

// Runs the handlers, and redacts the values of the Secrets that this thread reads from its log
// lines and from the result.
Result Sync::RunWithRedaction() {
  const internal::ScopedReadObserver read_observer(
      [this](const Resource& resource, std::string_view bytes, Encoding encoding) {
        redactor_.RecordRead(resource, bytes, encoding);
      });
  const std::string trace_id = observer_.GetTraceId();
  const LogField trace_field{"trace_id", trace_id};
  const LogScope log_scope({&trace_field, trace_id.empty() ? 0U : 1U},
                           [this](std::string_view text) { return redactor_.RedactMessage(text); });
  Result result = RunHandlers();
  if (!result.ok() && !is_status_finalized_) result = WriteFinalStatus(result);
  result = NormalizeResult(result);
  if (!result.ok()) {
    const std::string message = redactor_.RedactError(ToStdStringView(result.status().message()));
    result = ReplaceError(result, WithMessage(result.status(), message));
    events_.AddFailure(result.status());
  }
  for (const auto& callback : processor_.spec.observers) callback(work_, result);
  return result;
}

Result Sync::RunHandlers() {
  const ProcessorSpec& spec = processor_.spec;
  TRIMTAB_RETURN_IF_ERROR(RefreshUnconfirmedWrites());
  absl::StatusOr<RecordPtr> cached_owner = processor_.sources.primary().Get(owner_.key);
  if (!cached_owner.ok()) {
    return absl::IsNotFound(cached_owner.status()) ? HandleMissingObject()
                                                   : Terminal(cached_owner.status());
  }
  owner_.record = *std::move(cached_owner);
  latest_.Update(owner_.record);
  redactor_.RecordRead(spec.sources[0].resource, owner_.record);

  switch (ChooseLifecycleAction(spec, *owner_.record)) {
    case LifecycleAction::kPause:
      is_paused_ = true;
      return Done();
    case LifecycleAction::kSync:
      return CallHandler(spec.sync);
    case LifecycleAction::kAddFinalizerAndSync:
      if (const absl::Status status = SetFinalizer(/*should_be_present=*/true); !status.ok())
        return IgnoreNotFound(status);
      owner_.record = latest_.Get();
      // Discard the finalizer patch's response, so that it is not taken for a handler's status
      // write.
      latest_.TakeStatusWrite();
      return CallHandler(spec.sync);
    case LifecycleAction::kCleanUp: {
      Result result = CallHandler(spec.cleanup);
      return result.ok() && !result.again_after()
                 ? IgnoreNotFound(SetFinalizer(/*should_be_present=*/false))
                 : result;
    }
    case LifecycleAction::kSyncDeletedKey:
      return spec.sync_key ? CallHandler(nullptr) : Done();
  }
  std::unreachable();
}

// A missing object may still exist on the server, since an object that stops matching a selector or
// filter also leaves the cache.
Result Sync::HandleMissingObject() {
  processor_.child_writes.RemoveOwner(owner_.queue_key);
  const ProcessorSpec& spec = processor_.spec;
  const Informer& primary = processor_.sources.primary();
  const InformerOptions& options = primary.options();
  if ((spec.sync_key || spec.cleanup) &&
      (!options.labels.empty() || !options.fields.empty() || options.admit)) {
    const absl::StatusOr<RecordPtr> live_owner = client_.ReadLive(owner_.resource, owner_.key);
    TRIMTAB_RETURN_IF_ERROR(IgnoreNotFound(live_owner.status()));
    // Skip the cleanup and keep the finalizer, since another processor whose selector now matches
    // the object may use the same finalizer.
    if (live_owner.ok() && HasOwnFinalizer(spec, **live_owner) && !primary.Get(owner_.key).ok()) {
      const std::string message =
          StrCat("the object no longer matches the selector or filter of processor ", spec.name,
                 " and keeps the finalizer ", spec.finalizer,
                 "; make it match again before deleting it, or remove the finalizer");
      LogWarning(message);
      processor_.events.Add(owner_.resource, **live_owner, EventRecorder::Type::kWarning,
                            "OutOfScope", message);
    }
    if (live_owner.ok()) return Done();
  }
  return spec.sync_key ? CallHandler(nullptr) : Done();
}

absl::Status Sync::RefreshUnconfirmedWrites() {
  const ChildWriteTracker::UnconfirmedWrites unconfirmed_writes =
      processor_.child_writes.GetUnconfirmedWrites(owner_.queue_key);
  if (unconfirmed_writes.empty()) return absl::OkStatus();
  for (const auto& [source, cluster, informer] : processor_.sources.all()) {
    for (const auto& [resource, key] : unconfirmed_writes) {
      if (!source.resource.SameKind(resource) || !source.cluster.empty()) continue;
      TRIMTAB_RETURN_IF_ERROR(
          key.name.empty() ? informer->Refresh(client_.GetDefault(), key.namespace_)
                           : IgnoreNotFound(client_.ReadLive(source.resource, key).status()));
    }
  }
  processor_.child_writes.ClearUnconfirmedWrites(owner_.queue_key);
  return absl::OkStatus();
}

// Calls the SyncKey handler if `handler` is empty.
Result Sync::CallHandler(const ProcessorSpec::Handler& handler) {
  AnyObject object;
  if (handler) {
    absl::StatusOr<AnyObject> decoded_owner =
        processor_.sources.primary().Decode(owner_.record, *processor_.spec.sources[0].type);
    if (!decoded_owner.ok()) {
      events_.AddWarning("Undecodable", ToStdStringView(decoded_owner.status().message()));
      return Terminal(decoded_owner.status());
    }
    object = *std::move(decoded_owner);
  }
  const ReaderDependencies reader{
      .owner = owner_, .client = client_, .redactor = redactor_, .deferred_error = deferred_error_};
  const PeerDependencies peer{.reader = reader,
                              .sources = processor_.sources,
                              .owner = owner_,
                              .field_manager = processor_.field_manager,
                              .client = client_,
                              .applier = applier_};
  const ContextDependencies dependencies = MakeContextDependencies(reader, peer);
  Context ctx(dependencies);
  Result result = CatchExceptions([&] {
    return handler ? handler(ctx, object.get()) : processor_.spec.sync_key(ctx, owner_.key);
  });
  if (result.ok()) {
    const absl::Status error =
        deferred_error_.ok() ? children_.DeleteUndesiredChildren() : deferred_error_;
    if (!error.ok()) result = error;
  }
  return WriteFinalStatus(std::move(result));
}

ContextDependencies Sync::MakeContextDependencies(const ReaderDependencies& reader,
                                                  const PeerDependencies& peer) {
  return {.reader = reader,
          .peer = peer,
          .sources = processor_.sources,
          .owner = owner_,
          .owner_type = *processor_.spec.sources[0].type,
          .cause = work_.cause(),
          .settings = processor_.spec.own_settings,
          .cancellation = cancellation_,
          .cluster = processor_.cluster,
          .publish = processor_.spec.publish,
          .handler_states = processor_.handler_states,
          .client = client_,
          .children = children_,
          .status = *this,
          .events = events_,
          .redactor = redactor_,
          .deferred_error = deferred_error_};
}

// Writes the status, whether `result` is OK or not.
Result Sync::WriteFinalStatus(Result result) {
  is_status_finalized_ = true;
  if (!status_writer_ && (owner_.record == nullptr || !processor_.status.schema ||
                          (result.ok() && !FailureConditions::MayBePresent(*owner_.record)) ||
                          !GetStatusWriter().ok())) {
    return result;
  }
  const absl::Status write_error = IgnoreNotFound(WriteStatus(result.status()));
  if (write_error.ok()) return result;
  if (result.ok()) return write_error;
  // The handler and the status write have both failed. Log the write's error, and return it if the
  // handler's error is terminal, so that the write is retried.
  if (!IsConflict(write_error))
    LogError(redactor_.RedactError(ToStdStringView(write_error.message())));
  return IsTerminal(result.status()) && !IsTerminal(write_error) ? Quiet(write_error) : result;
}

absl::Status Sync::FlushStatus() {
  TRIMTAB_RETURN_IF_ERROR(deferred_error_);
  return status_writer_ ? WriteStatus(std::nullopt) : absl::OkStatus();
}

// `sync_error` is the sync's final status, or nullopt while the handler still runs.
absl::Status Sync::WriteStatus(const std::optional<absl::Status>& sync_error) {
  const RecordPtr previous_owner = latest_.Get();
  StatusWriter& writer = status_writer_.value();
  const Client& client = client_.GetDefault();
  const bool is_near_deadline =
      cancellation_.cancelled() || cancellation_.remaining() < kStatusWriteGracePeriod;
  const absl::StatusOr<bool> was_written =
      sync_error
          ? writer.Finish(
                is_near_deadline
                    ? client.WithCancellation(Cancellation().WithTimeout(kStatusWriteGracePeriod))
                    : client,
                *sync_error)
          : writer.Flush(client);
  if (!was_written.ok()) return Annotate(was_written.status(), "writing the status");
  if (*was_written && processor_.spec.publish) {
    if (const auto event = MakePhaseChangedEvent(owner_.resource, *previous_owner, *latest_.Get()))
      processor_.spec.publish(kPhaseChangedEventType, owner_.queue_key, *event);
  }
  if (!*was_written && writer.has_edits())
    observer_.OnWriteSkipped(DescribeObject(owner_.resource, owner_.queue_key), "status");
  return absl::OkStatus();
}

absl::Status Sync::SetFinalizer(bool should_be_present) {
  const std::string& finalizer = processor_.spec.finalizer;
  const Patch patch =
      Patch::Merge(MakeFinalizerPatch(*latest_.Get(), finalizer, should_be_present));
  return Annotate(RawApi(client_.GetDefault(), owner_.resource).Patch(owner_.key, patch).status(),
                  StrCat(should_be_present ? "adding" : "removing", " the finalizer ", finalizer));
}

void Sync::HandleWriteResponse(const Write& write, const absl::StatusOr<Response>& response) {
  const bool is_owner_write = write.resource.SameKind(owner_.resource) && write.key == owner_.key;
  if (!is_owner_write) {
    if (IsOutcomeUnknown(response.status()))
      processor_.child_writes.AddUnconfirmedWrite(owner_.queue_key, write.resource, write.key);
  } else if (response.ok() && !response->is_status && latest_.Get() != nullptr &&
             (write.subresource.empty() || write.subresource == "status")) {
    const absl::StatusOr<RecordPtr> record =
        Record::From(response->object.bytes, response->object.encoding);
    const bool is_status_write = !write.subresource.empty() || !write.resource.status_subresource;
    if (record.ok()) latest_.Update(*record, is_status_write);
  }
}

absl::StatusOr<StatusWriter*> Sync::GetStatusWriter() {
  if (!status_writer_) {
    TRIMTAB_RETURN_IF_ERROR(owner_.CheckExists());
    const Resource& resource = processor_.status.resource;
    if (!processor_.status.schema) {
      return Terminal(
          absl::FailedPreconditionError(StrCat("this type of ", resource.kind, " has no status")));
    }
    TRIMTAB_ASSIGN_OR_RETURN(const Json object, owner_.record->ToJson(resource));
    status_writer_.emplace(processor_.status, *owner_.record, object["status"], latest_, redactor_);
  }
  return &*status_writer_;
}

}  // namespace trimtab::runtime_internal
