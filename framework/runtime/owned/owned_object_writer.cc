#include "owned/owned_object_writer.h"

#include <algorithm>

#include "owned/child_encoding.h"
#include "trimtab/api/owners.h"
#include "trimtab/api/tables.h"
#include "trimtab/api/text.h"
#include "trimtab/base/random.h"
#include "trimtab/client/errors.h"

namespace trimtab::runtime_internal {
namespace {

constexpr int kMaxNameCollisionCount = 3;

absl::StatusOr<RecordPtr> ParseRecord(const absl::StatusOr<RawObject>& response) {
  if (!response.ok()) return response.status();
  return Record::From(response->bytes, response->encoding);
}

}  // namespace

absl::StatusOr<AnyObject> OwnedObjectWriter::Apply(const internal::ObjectRef& object) {
  TRIMTAB_ASSIGN_OR_RETURN(Child child, PrepareChild(object));
  TRIMTAB_RETURN_IF_ERROR(MarkDesired(child.informer, child.key()));
  const auto check_ownership = [&](const Record& current_record) {
    return IsOwnOrphan(current_record) ? CheckOwnerIsLive()
                                       : CheckControllerReference(child.informer, current_record);
  };
  TRIMTAB_ASSIGN_OR_RETURN(
      const RecordPtr applied_record,
      deps_.applier.ApplyIfChanged(deps_.sources.GetSource(child.informer), MakeApi(child.informer),
                                   std::move(child.json), check_ownership));
  return child.informer.Decode(applied_record, child.type);
}

absl::StatusOr<AnyObject> OwnedObjectWriter::Create(const internal::ObjectRef& object,
                                                    bool allow_existing) {
  TRIMTAB_ASSIGN_OR_RETURN(Child child, PrepareChild(object));
  const bool has_generated_name =
      child.metadata.name.empty() && !child.metadata.generate_name.empty() && !allow_existing;
  if (!has_generated_name) TRIMTAB_RETURN_IF_ERROR(MarkDesired(child.informer, child.key()));
  TRIMTAB_ASSIGN_OR_RETURN(
      const RecordPtr created_record,
      has_generated_name ? CreateWithGeneratedName(child) : CreateWithName(child, allow_existing));
  return child.informer.Decode(created_record, child.type);
}

absl::StatusOr<AnyObject> OwnedObjectWriter::Adopt(const internal::ObjectRef& object) {
  TRIMTAB_ASSIGN_OR_RETURN(const Child child, PrepareChild(object));
  TRIMTAB_RETURN_IF_ERROR(MarkDesired(child.informer, child.key()));
  if (child.metadata.resource_version.empty()) {
    return Terminal(absl::InvalidArgumentError(
        "Adopt needs an object that was read from the cluster: metadata.resourceVersion is empty"));
  }
  if (FindControllerReference(object.metadata) != nullptr)
    return AnyObject(child.type.clone(object.value), child.type.destroy);
  TRIMTAB_ASSIGN_OR_RETURN(const RecordPtr adopted_record,
                           PatchControllerReference(child, object.metadata));
  return child.informer.Decode(adopted_record, child.type);
}

bool OwnedObjectWriter::IsOwnOrphan(const Record& record) const {
  const std::optional<std::string_view> processor = record.annotation(kProcessorAnnotation);
  return processor && !record.controller() && !record.deleting() &&
         std::ranges::contains(deps_.field_managers,
                               StrCat(Record::kManagerPrefix, "/", *processor));
}

// A deletion with the Orphan policy removes the children's owner references while the cache may
// still show the owner as live. If a child were adopted then, the garbage collector would delete
// it, so the owner is read from the server.
absl::Status OwnedObjectWriter::CheckOwnerIsLive() const {
  const absl::StatusOr<RecordPtr> owner = deps_.client.ReadLive(owner_.resource, owner_.key);
  TRIMTAB_RETURN_IF_ERROR(IgnoreNotFound(owner.status()));
  if (owner.ok() && !(*owner)->deleting() && (*owner)->uid() == owner_.record->uid())
    return absl::OkStatus();
  return Quiet(absl::CancelledError("cannot adopt a child: the owner is being deleted"));
}

absl::StatusOr<RecordPtr> OwnedObjectWriter::PatchControllerReference(
    const Child& child, const meta::v1::ObjectMeta& stored_metadata) {
  TRIMTAB_RETURN_IF_ERROR(CheckOwnerIsLive());
  meta::v1::ObjectMeta changes{.resource_version = stored_metadata.resource_version,
                               .annotations = {{kProcessorAnnotation, deps_.processor_name}},
                               .owner_references = stored_metadata.owner_references};
  const meta::v1::OwnerReference& controller = *FindControllerReference(child.metadata);
  std::erase_if(changes.owner_references,
                [&](const auto& reference) { return reference.uid == controller.uid; });
  changes.owner_references.push_back(controller);
  // Also set the child's labels, so that the label selector of Owns matches the adopted object.
  changes.labels = child.metadata.labels;
  TRIMTAB_ASSIGN_OR_RETURN(const Json metadata, ToJsonValue(changes));
  return ParseRecord(
      MakeApi(child.informer).Patch(child.key(), Patch::Merge(Json::Map{{"metadata", metadata}})));
}

absl::StatusOr<std::vector<AnyObject>> OwnedObjectWriter::List(const Resource& resource,
                                                               const TypeInfo& type) {
  TRIMTAB_ASSIGN_OR_RETURN(const Informer* informer,
                           deps_.sources.FindOwnedInformer(resource.api_version(), resource.kind));
  if (informer->resource().metadata_only && !resource.metadata_only) {
    return Terminal(
        absl::FailedPreconditionError(StrCat("only the metadata of ", resource.name(),
                                             " is cached; list Metadata<", resource.kind, ">")));
  }
  // A child that can't be decoded is an error. If it were omitted, the handler would create a
  // duplicate of it.
  TRIMTAB_ASSIGN_OR_RETURN(const std::vector<RecordPtr> records, ListControlledRecords(*informer));
  std::vector<AnyObject> objects(records.size());
  for (size_t i = 0; i < records.size(); ++i) {
    deps_.redactor.RecordRead(resource, records[i]);
    TRIMTAB_ASSIGN_OR_RETURN(objects[i], informer->Decode(records[i], type));
  }
  return objects;
}

absl::Status OwnedObjectWriter::Keep(const internal::ObjectRef& child) {
  TRIMTAB_ASSIGN_OR_RETURN(Informer * informer, FindInformer(child));
  ObjectKey key = KeyOf(child.metadata);
  if (key.namespace_.empty() && informer->resource().namespaced)
    key.namespace_ = owner_.key.namespace_;
  return MarkDesired(*informer, key);
}

absl::Status OwnedObjectWriter::Prune(const Resource& resource) {
  TRIMTAB_ASSIGN_OR_RETURN(Informer * informer,
                           deps_.sources.FindOwnedInformer(resource.api_version(), resource.kind));
  TRIMTAB_RETURN_IF_ERROR(owner_.CheckExists());
  kinds_[informer].should_prune = true;
  return absl::OkStatus();
}

absl::Status OwnedObjectWriter::DeleteUndesiredChildren() {
  for (const auto& [informer, kind] : kinds_) {
    if (!kind.should_prune || kind.rejected_count > 0) continue;
    TRIMTAB_ASSIGN_OR_RETURN(const std::vector<RecordPtr> records,
                             ListControlledRecords(*informer));
    for (const RecordPtr& record : records) {
      const std::string_view processor = deps_.processor_name;
      if (kind.desired_keys.contains(record->key()) || record->deleting() ||
          record->annotation(kProcessorAnnotation).value_or(processor) != processor) {
        continue;
      }
      TRIMTAB_RETURN_IF_ERROR(IgnoreNotFound(MakeApi(*informer).Delete(
          ObjectKey::Parse(record->key()),
          {.uid = std::string(record->uid()),
           .resource_version = std::string(record->resource_version())})));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Informer*> OwnedObjectWriter::FindInformer(const internal::ObjectRef& object) const {
  if (object.resource != nullptr)
    return deps_.sources.FindOwnedInformer(object.resource->api_version(), object.resource->kind);
  const auto& untyped_object = *static_cast<const Object*>(object.value);
  return deps_.sources.FindOwnedInformer(untyped_object.api_version, untyped_object.kind);
}

absl::StatusOr<OwnedObjectWriter::Child> OwnedObjectWriter::PrepareChild(
    const internal::ObjectRef& object) {
  TRIMTAB_ASSIGN_OR_RETURN(Informer * informer, FindInformer(object));
  TRIMTAB_RETURN_IF_ERROR(owner_.CheckExists());
  // Increment `rejected_count` now and decrement it on success, so that any early return disables
  // pruning of this kind.
  int& rejected_count = ++kinds_[informer].rejected_count;
  const Resource& resource = informer->resource();
  const meta::v1::ObjectMeta owner{.name = owner_.key.name,
                                   .namespace_ = owner_.key.namespace_,
                                   .uid = std::string(owner_.record->uid())};
  meta::v1::ObjectMeta metadata = object.metadata;
  metadata.annotations[kProcessorAnnotation] = deps_.processor_name;
  TRIMTAB_RETURN_IF_ERROR(SetController(owner_.resource, owner, resource, metadata));
  const std::string description = DescribeObject(resource, KeyOf(metadata).ToString());
  if (!informer->options().labels.Matches(metadata.labels)) {
    return Terminal(absl::InvalidArgumentError(
        StrCat(description,
               " lacks the labels that Owns selects, so it would never appear in the cache")));
  }
  absl::StatusOr<Json> json = EncodeChild(object);
  const absl::StatusOr<Json> metadata_json = ToJsonValue(metadata);
  TRIMTAB_RETURN_IF_ERROR(
      Annotate(json.ok() ? metadata_json.status() : json.status(), description));
  json->Mutable("metadata") = *metadata_json;
  json->Mutable("apiVersion") = resource.api_version();
  json->Mutable("kind") = resource.kind;
  --rejected_count;
  return Child{*informer, object.type, std::move(metadata), *std::move(json)};
}

absl::Status OwnedObjectWriter::MarkDesired(Informer& informer, const ObjectKey& key) {
  KindState& kind = kinds_[&informer];
  kind.desired_keys.insert(key.ToString());
  if (!std::exchange(kind.should_prune, false)) return absl::OkStatus();
  return Terminal(absl::FailedPreconditionError(StrCat(
      "Prune<", informer.resource().kind,
      "> must come after the calls that apply, create, adopt or keep children of that kind")));
}

absl::StatusOr<std::vector<RecordPtr>> OwnedObjectWriter::ListControlledRecords(
    const Informer& informer) const {
  TRIMTAB_RETURN_IF_ERROR(owner_.CheckExists());
  const std::string uid(owner_.record->uid());
  TRIMTAB_ASSIGN_OR_RETURN(std::vector<RecordPtr> records,
                           informer.List({.namespace_ = owner_.key.namespace_, .owner_uid = uid}));
  std::erase_if(records, [&](const RecordPtr& record) {
    return record->controller().value_or(Record::Owner()).uid != uid;
  });
  return records;
}

absl::Status OwnedObjectWriter::CheckControllerReference(const Informer& informer,
                                                         const Record& record) {
  const std::optional<Record::Owner> controller = record.controller();
  if (controller && controller->uid == owner_.record->uid()) return absl::OkStatus();
  const std::string description = DescribeObject(informer.resource(), record.key());
  deps_.child_writes.AddNameConflict(description, owner_.queue_key);
  // The child of a deleted owner with the same name is about to be garbage-collected.
  if (controller && controller->kind == owner_.resource.kind &&
      controller->name == owner_.key.name) {
    return Quiet(absl::AlreadyExistsError(StrCat(description, " is controlled by a deleted ",
                                                 owner_.resource.kind, " with the same name")));
  }
  const std::string message =
      StrCat(description, " exists and ",
             controller ? StrCat("is controlled by ", controller->kind, " ", controller->name)
                        : "has no controller",
             ", so it was left untouched; delete it, or choose another name");
  deps_.events.AddWarning("NotOwned", message);
  return absl::AlreadyExistsError(message);
}

absl::StatusOr<RecordPtr> OwnedObjectWriter::GetCachedRecord(const Child& child) const {
  return NullIfNotFound(child.informer.Get(child.key()));
}

RawApi OwnedObjectWriter::MakeApi(const Informer& informer) const {
  return {deps_.client.GetDefault(), informer.resource()};
}

absl::StatusOr<RecordPtr> OwnedObjectWriter::SendCreate(const Child& child) {
  Json json = child.json;
  json.Mutable("metadata").Mutable("name") = child.metadata.name;
  return ParseRecord(
      MakeApi(child.informer).Create(child.key(), tables::kScalar<Shape::kJson>, &json, {}));
}

absl::StatusOr<RecordPtr> OwnedObjectWriter::CreateWithName(const Child& child,
                                                            bool allow_existing) {
  TRIMTAB_ASSIGN_OR_RETURN(RecordPtr current_record, GetCachedRecord(child));
  if (current_record == nullptr) {
    absl::StatusOr<RecordPtr> created_record = SendCreate(child);
    if (!absl::IsAlreadyExists(created_record.status())) return created_record;
  }
  if (current_record == nullptr || child.informer.resource().metadata_only) {
    TRIMTAB_ASSIGN_OR_RETURN(current_record,
                             deps_.client.ReadLive(child.informer.resource(), child.key()));
  }
  if (IsOwnOrphan(*current_record)) {
    PartialObject stored_object;
    TRIMTAB_RETURN_IF_ERROR(
        current_record->Decode(child.informer.resource(), PartialObject::kType, &stored_object));
    return PatchControllerReference(child, stored_object.metadata);
  }
  TRIMTAB_RETURN_IF_ERROR(CheckControllerReference(child.informer, *current_record));
  if (!allow_existing)
    return absl::AlreadyExistsError(
        StrCat(DescribeObject(child.informer.resource(), current_record->key()), " exists"));
  deps_.redactor.RecordRead(child.informer.resource(), current_record);
  deps_.observer.OnWriteSkipped(DescribeObject(child.informer.resource(), current_record->key()),
                                /*subresource=*/"");
  return current_record;
}

// Generates the name on the client, so that the object can be looked up if the response is lost.
absl::StatusOr<RecordPtr> OwnedObjectWriter::CreateWithGeneratedName(Child& child) {
  constexpr size_t kMaxPrefixLength = 58;
  constexpr size_t kSuffixLength = 5;
  ChildWriteTracker& child_writes = deps_.child_writes;
  const std::string& owner = owner_.queue_key;
  if (!child_writes.GetUnconfirmedWrites(owner).empty()) {
    return Quiet(
        absl::UnavailableError("cannot create a child with generateName: an earlier write of this "
                               "sync has an unknown outcome"));
  }
  const std::string prefix = child.metadata.generate_name.substr(0, kMaxPrefixLength);
  const std::string name_pattern =
      DescribeObject(child.informer.resource(), StrCat(child.metadata.namespace_, "/", prefix));
  for (int collision_count = 0;;) {
    const std::optional<std::string> pending_name =
        child_writes.ExtractPendingName(owner, name_pattern);
    child.metadata.name = pending_name ? *pending_name : prefix + RandomText(kSuffixLength);
    TRIMTAB_ASSIGN_OR_RETURN(const RecordPtr cached_record, GetCachedRecord(child));
    if (cached_record != nullptr && !pending_name) continue;
    // The earlier create has succeeded, and the handler may or may not have seen that child when it
    // listed the children, so the sync must run again.
    if (cached_record != nullptr)
      return Quiet(absl::AbortedError(
          "an earlier create with an unknown outcome has succeeded; retrying the sync"));
    TRIMTAB_RETURN_IF_ERROR(MarkDesired(child.informer, child.key()));
    absl::StatusOr<RecordPtr> created_record = SendCreate(child);
    if (absl::IsAlreadyExists(created_record.status())) {
      if (!pending_name && ++collision_count < kMaxNameCollisionCount) continue;
      created_record = deps_.client.ReadLive(child.informer.resource(), child.key());
      if (created_record.ok())
        TRIMTAB_RETURN_IF_ERROR(CheckControllerReference(child.informer, **created_record));
    }
    if (!created_record.ok() && (pending_name || IsOutcomeUnknown(created_record.status()))) {
      child_writes.AddPendingName(owner, name_pattern, child.metadata.name);
    }
    return created_record;
  }
}

}  // namespace trimtab::runtime_internal
