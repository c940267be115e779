#include "status/status_writer.h"

#include "absl/time/clock.h"
#include "trimtab/api/text.h"
#include "trimtab/client/errors.h"
#include "trimtab/client/raw_api.h"

namespace trimtab::runtime_internal {
namespace {

constexpr int kMaxConflictCount = 50;
constexpr int kMaxUnknownOutcomeCount = 2;

absl::StatusOr<Json> ParseStatus(const Resource& resource, const Record& object) {
  TRIMTAB_ASSIGN_OR_RETURN(Json json, object.ToJson(resource));
  return std::move(json.Mutable("status"));
}

}  // namespace

StatusWriter::StatusWriter(StatusTarget& target, const Record& object, const Json& stored,
                           LatestObject& latest, const SecretRedactor& redactor)
    : target_(target),
      schema_(target.schema.value()),
      failure_conditions_(schema_, target.processor),
      key_(ObjectKey::Parse(object.key())),
      is_builtin_kind_(FindBuiltinKind(target.resource.api_version(), target.resource.kind) !=
                       nullptr),
      latest_(latest),
      redactor_(redactor),
      edits_(stored),
      observed_generation_(object.generation()) {}

absl::Status StatusWriter::Set(const Client& client, const void* status) {
  TRIMTAB_RETURN_IF_ERROR(RebaseOnHandlerWrite());
  const Json& view = edits_.view();
  TRIMTAB_ASSIGN_OR_RETURN(Json next_status, schema_.Encode(status, view));
  if (next_status["conditions"].AsArray().empty() && view.contains("conditions"))
    next_status.Mutable("conditions") = view["conditions"];
  if (!next_status.contains("observedGeneration") && view.contains("observedGeneration"))
    next_status.Mutable("observedGeneration") = view["observedGeneration"];
  // Keep the conditions that SetCondition has set in this sync. `status` is usually a copy of the
  // stored status, which has their old values.
  for (const std::string& type : set_condition_types_) {
    if (const Json& condition = GetCondition(view, type); !condition.is_null())
      GetOrAddCondition(next_status, type) = condition;
  }
  if (StatusOwnership::OmitsFields(view, next_status)) {
    TRIMTAB_ASSIGN_OR_RETURN(const StatusOwnership* ownership, GetOwnership(client));
    ownership->RestoreForeignFields(view, next_status);
  }
  FinalizeEdit(view, next_status);
  edits_.Replace(std::move(next_status));
  has_replaced_status_ = true;
  return absl::OkStatus();
}

absl::Status StatusWriter::Edit(absl::FunctionRef<void(void*)> edit) {
  TRIMTAB_RETURN_IF_ERROR(RebaseOnHandlerWrite());
  TRIMTAB_ASSIGN_OR_RETURN(Json next_status, schema_.Edit(edits_.edited(), edit));
  FinalizeEdit(edits_.edited(), next_status);
  edits_.Edit(next_status);
  return absl::OkStatus();
}

absl::Status StatusWriter::SetCondition(std::string_view type, ConditionStatus value,
                                        std::string_view reason, std::string_view message) {
  if (!schema_.has_conditions()) {
    return Terminal(
        absl::FailedPreconditionError("SetCondition needs status.conditions in the schema"));
  }
  TRIMTAB_RETURN_IF_ERROR(RebaseOnHandlerWrite());
  Json next_status = edits_.edited();
  schema_.SetCondition(next_status, type, value, reason, redactor_.RedactMessage(message));
  edits_.Edit(next_status);
  has_edits_ = true;
  set_condition_types_.emplace(type);
  target_.condition_types.Add(type);
  return absl::OkStatus();
}

absl::StatusOr<bool> StatusWriter::Flush(const Client& client) {
  return has_edits_ ? Write(client, Outcome::kInProgress) : false;
}

absl::StatusOr<bool> StatusWriter::Finish(const Client& client, const absl::Status& error) {
  if (error.ok()) {
    if (!has_edits_ && !failure_conditions_.ArePresent(edits_.edited())) return false;
    return Write(client, Outcome::kSucceeded);
  }
  // Don't set the failure conditions for a conflict or a cancellation. A conflict is retried within
  // milliseconds, and the next leader repeats a cancelled sync.
  if (IsConflict(error) || absl::IsCancelled(error))
    return has_edits_ ? Write(client, Outcome::kInterrupted) : false;
  if (IsResponsibleForReadiness(client).value_or(false))
    failure_message_ = redactor_.RedactError(ToStdStringView(error.message()));
  if (!has_edits_ && !failure_message_) return false;
  absl::StatusOr<bool> was_written = Write(client, Outcome::kFailed);
  // If the schema rejects the failure conditions, writes the handler's edits without them.
  if (absl::IsInvalidArgument(was_written.status()) &&
      std::exchange(failure_message_, std::nullopt))
    return has_edits_ ? Write(client, Outcome::kFailed) : false;
  return was_written;
}

absl::Status StatusWriter::RebaseOnHandlerWrite() {
  const RecordPtr written_record = latest_.TakeStatusWrite();
  if (written_record == nullptr) return absl::OkStatus();
  TRIMTAB_ASSIGN_OR_RETURN(const Json stored, ParseStatus(target_.resource, *written_record));
  edits_.Rebase(stored);
  return absl::OkStatus();
}

void StatusWriter::FinalizeEdit(const Json& before, Json& after) {
  has_edits_ = true;
  const auto redact_message = [this](const Json& previous, Json& parent) {
    if (parent["message"].is_string() && parent["message"] != previous["message"])
      parent.Mutable("message") = redactor_.RedactMessage(parent["message"].AsString());
  };
  redact_message(before, after);
  if (!after["conditions"].is_array()) return;
  for (Json& condition : after.Mutable("conditions").MutableArray()) {
    const Json& previous = GetCondition(before, condition["type"].AsString());
    if (condition == previous) continue;
    redact_message(previous, condition);
    target_.condition_types.Add(condition["type"].AsString());
  }
}

// Caches drop managedFields, so this method reads from the API server.
absl::StatusOr<const StatusOwnership*> StatusWriter::GetOwnership(const Client& client) {
  if (!ownership_) {
    Resource resource = target_.resource;
    resource.protobuf = false;
    const absl::StatusOr<RawObject> raw_object = RawApi(client, resource).Get(key_);
    TRIMTAB_RETURN_IF_ERROR(IgnoreNotFound(raw_object.status()));
    TRIMTAB_ASSIGN_OR_RETURN(const Json object,
                             raw_object.ok() ? Json::Parse(raw_object->bytes) : Json());
    ownership_.emplace(object["metadata"]["managedFields"], target_.field_managers,
                       target_.condition_types);
  }
  return &*ownership_;
}

// Returns whether a failed sync should mark the object as not ready. That is false if another
// controller maintains the object's status, as for a Node.
absl::StatusOr<bool> StatusWriter::IsResponsibleForReadiness(const Client& client) {
  const Json& status = edits_.edited();
  if (!schema_.has_conditions()) return false;
  if (failure_conditions_.ArePresent(status)) return true;
  const Json& ready_condition = GetCondition(status, "Ready");
  if (ready_condition["status"] == "True" && target_.condition_types.Contains("Ready")) return true;
  if (is_builtin_kind_ || !IsStatusReady(status)) return false;
  if (status.is_null() || (ready_condition.is_null() && has_edits_)) return true;
  TRIMTAB_ASSIGN_OR_RETURN(const StatusOwnership* ownership, GetOwnership(client));
  return ready_condition.is_null()
             ? ownership->owns_any_field()
             : ownership->OwnsCondition(ready_condition) || ownership->is_sole_writer();
}

absl::StatusOr<Json> StatusWriter::MakePatch(const Record& object, Outcome outcome) const {
  TRIMTAB_ASSIGN_OR_RETURN(const Json stored, ParseStatus(target_.resource, object));
  const StatusMerge merge = edits_.MergeInto(stored);
  if (!merge.conflicting_field.empty()) {
    return MakeConflictError(
        StrCat(merge.conflicting_field, " was changed by another client during the sync"));
  }
  Json status = CompleteStatus(merge.status, stored, outcome, observed_generation_);
  if (CreateMergePatch(stored, status).AsMap().empty()) return Json::Map();
  // Without a status subresource, this write itself increments metadata.generation, so
  // observedGeneration must be the incremented value.
  if (!target_.resource.status_subresource && object.generation() == observed_generation_)
    status = CompleteStatus(merge.status, stored, outcome, observed_generation_ + 1);
  schema_.AddRequiredFields(status);
  return CreateMergePatch(stored, status);
}

Json StatusWriter::CompleteStatus(Json status, const Json& stored, Outcome outcome,
                                  int64_t generation) const {
  if (outcome == Outcome::kSucceeded) failure_conditions_.Clear(status);
  if (failure_message_) failure_conditions_.Set(status, *failure_message_);
  if (outcome == Outcome::kInterrupted && GetCondition(status, "Ready")["status"] == "True") {
    if (const Json& previous = GetCondition(stored, "Ready"); previous.is_null()) {
      EraseCondition(status, "Ready");
    } else {
      GetOrAddCondition(status, "Ready") = previous;
    }
  }
  schema_.CompleteConditions(status, stored, generation, absl::Now());
  // Set observedGeneration of a built-in kind only if the handler replaced the whole status.
  // Otherwise that field belongs to the kind's own controller.
  if (generation == 0 || !schema_.has_observed_generation() ||
      (is_builtin_kind_ && !has_replaced_status_)) {
    return status;
  }
  if (outcome == Outcome::kSucceeded || !IsStatusReady(status)) {
    status.Mutable("observedGeneration") = generation;
  } else if (!is_builtin_kind_ || stored.contains("observedGeneration")) {
    status.Mutable("observedGeneration") = stored["observedGeneration"].AsInt();
  }
  return status;
}

absl::StatusOr<bool> StatusWriter::Write(const Client& client, Outcome outcome) {
  TRIMTAB_RETURN_IF_ERROR(RebaseOnHandlerWrite());
  int conflict_count = 0;
  int unknown_outcome_count = 0;
  while (true) {
    const RecordPtr object = latest_.Get();
    TRIMTAB_ASSIGN_OR_RETURN(Json patch, MakePatch(*object, outcome));
    const bool has_changes = !patch.AsMap().empty();
    const absl::Status error =
        has_changes ? SendPatch(client, *object, std::move(patch), outcome) : absl::OkStatus();
    if (error.ok()) {
      edits_.ClearPendingEdits();
      return has_changes || unknown_outcome_count > 0;
    }
    // The merge is idempotent, so a write with an unknown outcome can be retried.
    const bool should_retry =
        (IsConflict(error) && ++conflict_count < kMaxConflictCount) ||
        (IsOutcomeUnknown(error) && ++unknown_outcome_count <= kMaxUnknownOutcomeCount);
    if (!should_retry && !absl::IsNotFound(error)) return error;
    TRIMTAB_ASSIGN_OR_RETURN(RecordPtr live_record,
                             target_.cluster.ReadLive(client, target_.resource, key_));
    if (live_record->uid() != object->uid()) {
      return absl::NotFoundError(
          StrCat(target_.resource.kind, " ", key_.ToString(), " was deleted and created again"));
    }
    if (!should_retry) {
      return absl::FailedPreconditionError(
          "the installed CRD has no status subresource; apply the one that this type was generated "
          "from");
    }
    latest_.Update(std::move(live_record));
  }
}

absl::Status StatusWriter::SendPatch(const Client& client, const Record& object, Json patch,
                                     Outcome outcome) {
  const Resource& resource = target_.resource;
  const std::string key = key_.ToString();
  Json body = Json::Map{{"metadata", Json::Map{{"resourceVersion", object.resource_version()}}}};
  body.Mutable("status") = std::move(patch);
  const bool should_drop_own_event =
      outcome != Outcome::kSucceeded && !object.resource_version().empty();
  if (should_drop_own_event) target_.update_filter.BeginWrite(key, object.resource_version());
  absl::Status status = RawApi(client, resource)
                            .Patch(key_, Patch::Merge(body),
                                   {.subresource = resource.status_subresource ? "status" : ""})
                            .status();
  // The client's write observer has stored the response in `latest_`.
  const RecordPtr written_record = latest_.TakeStatusWrite();
  if (should_drop_own_event &&
      target_.update_filter.EndWrite(
          key, written_record != nullptr ? written_record->resource_version() : "")) {
    target_.requeue.Fire(key_);
  }
  if (written_record != nullptr && object.generation() == observed_generation_)
    observed_generation_ = written_record->generation();
  // Detect a type that wrongly declares no status subresource. The server then ignores the status
  // in a patch of the main resource, and the resourceVersion stays the same.
  if (!resource.status_subresource && written_record != nullptr &&
      written_record->resource_version() == object.resource_version() &&
      target_.cluster.discovery()
          .Find(resource.api_version(), resource.kind)
          .value_or(resource)
          .status_subresource) {
    return absl::FailedPreconditionError(
        StrCat("the server ignored the status, since ", resource.name(),
               " has a status subresource; set Resource::status_subresource, or generate the type "
               "from the installed CRD"));
  }
  return status;
}

}  // namespace trimtab::runtime_internal
