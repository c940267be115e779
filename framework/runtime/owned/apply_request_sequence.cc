#include "owned/apply_request_sequence.h"

#include "owned/contradicting_fields.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/object.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"
#include "trimtab/client/errors.h"

namespace trimtab::runtime_internal {
namespace {

absl::StatusOr<Json> ParseMetadata(const RawObject& raw_object) {
  TRIMTAB_ASSIGN_OR_RETURN(const PartialObject object, Decode<PartialObject>(raw_object));
  return ToJsonValue(object.metadata);
}

// Erases the items that lack `key` from each list named `list_name` in `value`. Returns whether it
// erased any.
bool EraseItemsWithoutKey(std::string_view list_name, std::string_view key, Json& value) {
  bool has_erased = false;
  if (value.is_array()) {
    for (Json& item : value.MutableArray())
      has_erased |= EraseItemsWithoutKey(list_name, key, item);
  }
  if (!value.is_map()) return has_erased;
  for (auto& [name, member] : value.MutableMap()) {
    if (name == list_name && member.is_array())
      has_erased |= std::erase_if(member.MutableArray(),
                                  [&](const Json& item) { return !item.contains(key); }) > 0;
    has_erased |= EraseItemsWithoutKey(list_name, key, member);
  }
  return has_erased;
}

}  // namespace

bool IsLiveItemWithoutKey(const absl::Status& error) {
  const std::string_view message = ToStdStringView(error.message());
  return message.contains("has an element that omits") && !message.contains("typed patch");
}

// If `live` is null, the precondition is resourceVersion "1", which makes the apply create-only: a
// create ignores the precondition, and no existing object has that version.
ApplyRequestSequence::ApplyRequestSequence(const RawApi& api,
                                           const ApplyConfiguration& configuration,
                                           const Record* live, const ApplyOptions& options)
    : api_(api),
      configuration_(configuration),
      live_(live),
      options_(options),
      resource_version_(live != nullptr ? live->resource_version() : "1") {}

absl::StatusOr<RecordPtr> ApplyRequestSequence::Run() {
  const bool should_migrate = live_ != nullptr && !options_.dry_run;
  // Migrate the field managers before the apply updates the digest annotation. If the sequence is
  // interrupted, the next sync then sees the old digest and repeats it.
  if (should_migrate && (options_.always_read_managed_fields ||
                         live_->GetAppliedFields(api_.client().field_manager()).empty())) {
    TRIMTAB_ASSIGN_OR_RETURN(const Json object, ReadLiveObject());
    TRIMTAB_RETURN_IF_ERROR(MigrateManagers(object["metadata"]).status());
  }
  absl::StatusOr<RawObject> response = SendApply();
  if (should_migrate && IsLiveItemWithoutKey(response.status()))
    response = RemoveItemsWithoutKey(response.status());
  if (live_ != nullptr && absl::IsInvalidArgument(response.status()))
    response = RemoveContradictingFields(response.status());
  if (should_migrate && response.ok()) {
    TRIMTAB_ASSIGN_OR_RETURN(const Json metadata, ParseMetadata(*response));
    resource_version_ = metadata["resourceVersion"].AsString();
    TRIMTAB_ASSIGN_OR_RETURN(const bool has_migrated, MigrateManagers(metadata));
    if (has_migrated) response = SendApply();
  }
  if (!response.ok()) return response.status();
  return Record::From(response->bytes, response->encoding);
}

absl::StatusOr<RawObject> ApplyRequestSequence::SendApply() const {
  Json body = configuration_.object();
  Json& metadata = body.Mutable("metadata");
  metadata.Mutable("resourceVersion") = resource_version_;
  if (live_ != nullptr) metadata.Mutable("uid") = live_->uid();
  return api_.Patch(configuration_.key(), Patch::Apply(body), {.dry_run = options_.dry_run});
}

absl::StatusOr<Json> ApplyRequestSequence::ReadLiveObject() const {
  Resource resource = api_.resource();
  resource.protobuf = resource.metadata_only = false;
  const absl::StatusOr<RawObject> raw_object =
      RawApi(api_.client(), resource).Get(configuration_.key());
  TRIMTAB_RETURN_IF_ERROR(IgnoreNotFound(raw_object.status()));
  TRIMTAB_ASSIGN_OR_RETURN(Json object, raw_object.ok() ? Json::Parse(raw_object->bytes) : Json());
  if (object["metadata"]["resourceVersion"].AsString() == resource_version_) return object;
  return MakeConflictError(StrCat(resource.kind, " ", configuration_.key().ToString(),
                                  " was modified after resourceVersion ", resource_version_));
}

ManagedFields ApplyRequestSequence::ParseManagedFields(const Json& metadata) const {
  return {metadata["managedFields"], api_.client().field_manager(), api_.resource().api_version()};
}

absl::Status ApplyRequestSequence::WriteManagedFields(const ManagedFields& managed_fields) {
  return SendMergePatch(
      Json::Map{{"metadata", Json::Map{{"managedFields", managed_fields.ToJson()}}}});
}

absl::Status ApplyRequestSequence::SendMergePatch(Json patch) {
  patch.Mutable("metadata").Mutable("resourceVersion") = resource_version_;
  TRIMTAB_ASSIGN_OR_RETURN(const RawObject response,
                           api_.Patch(configuration_.key(), Patch::Merge(patch)));
  TRIMTAB_ASSIGN_OR_RETURN(const RecordPtr record, Record::From(response.bytes, response.encoding));
  resource_version_ = record->resource_version();
  return absl::OkStatus();
}

absl::StatusOr<bool> ApplyRequestSequence::MigrateManagers(const Json& metadata) {
  ManagedFields managed_fields = ParseManagedFields(metadata);
  managed_fields.MergePreviousManagers(options_.is_previous_manager);
  managed_fields.ReleaseCopiedFields();
  if (managed_fields.is_modified()) TRIMTAB_RETURN_IF_ERROR(WriteManagedFields(managed_fields));
  return managed_fields.is_modified();
}

// An update can store a list item without its merge key, and the server then fails every apply with
// ".secrets: element 0: associative list with keys has an element that omits ... "name"".
absl::StatusOr<RawObject> ApplyRequestSequence::RemoveItemsWithoutKey(
    const absl::Status& rejection) {
  const std::string_view message = ToStdStringView(rejection.message());
  const std::string_view path = message.substr(0, message.find(": element "));
  std::string_view key = message.substr(message.find('"', path.size()) + 1);
  key = key.substr(0, key.find('"'));
  TRIMTAB_ASSIGN_OR_RETURN(const Json object, ReadLiveObject());
  Json repaired_object = object;
  if (!EraseItemsWithoutKey(path.substr(path.rfind('.') + 1), key, repaired_object))
    return rejection;
  TRIMTAB_RETURN_IF_ERROR(SendMergePatch(CreateMergePatch(object, repaired_object)));
  return SendApply();
}

absl::StatusOr<RawObject> ApplyRequestSequence::RemoveContradictingFields(
    const absl::Status& rejection) {
  TRIMTAB_ASSIGN_OR_RETURN(const Json object, ReadLiveObject());
  ManagedFields managed_fields = ParseManagedFields(object["metadata"]);
  TRIMTAB_ASSIGN_OR_RETURN(
      ContradictingFields contradicting_fields,
      FindContradictingFields(api_, configuration_, object, managed_fields, rejection));
  if (options_.dry_run) return std::move(contradicting_fields.dry_run_result);
  for (const FieldPath& path : contradicting_fields.paths) managed_fields.TakeOwnership(path);
  TRIMTAB_RETURN_IF_ERROR(WriteManagedFields(managed_fields));
  LogInfo(
      StrCat("removing undeclared fields that contradict declared ones: ", rejection.message()));
  return SendApply();
}

}  // namespace trimtab::runtime_internal
