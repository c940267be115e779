#include "trimtab/runtime/context.h"

#include "sync/handler_dependencies.h"
#include "trimtab/api/text.h"
#include "trimtab/client/errors.h"

namespace trimtab {
namespace {

using internal::ObjectRef;

// Returns the status writer of the sync, or an error if `owner` is not the object being synced.
absl::StatusOr<runtime_internal::StatusWriter*> GetOwnerStatusWriter(
    const runtime_internal::ContextDependencies& deps, const ObjectRef& owner) {
  TRIMTAB_RETURN_IF_ERROR(deps.owner.CheckExists());
  if (&owner.type != &deps.owner_type || owner.metadata.uid != deps.owner.record->uid()) {
    return Terminal(absl::InvalidArgumentError(
        "a context sets only the status of the object being synced; use Api<T> for other objects"));
  }
  return deps.status.GetStatusWriter();
}

}  // namespace

Context::Context(const runtime_internal::ContextDependencies& dependencies)
    : Reader(dependencies.sources, dependencies.owner.key.namespace_, &dependencies.reader),
      deps_(dependencies) {}

const ObjectKey& Context::key() const { return deps_.owner.key; }
const Cause& Context::cause() const { return deps_.cause; }
const Json& Context::settings() const { return deps_.settings; }
const Cancellation& Context::cancellation() const { return deps_.cancellation; }
const Client& Context::client() const { return deps_.client.GetDefault(); }
Cluster& Context::cluster() const { return deps_.cluster; }

Client Context::Bind(const Client& client) const { return deps_.client.Bind(client); }

bool Context::Syncs(const ObjectKey& key) const {
  return deps_.sources.IsKeyAssigned(key.ToString());
}

absl::StatusOr<Peer> Context::In(std::string_view cluster) const {
  TRIMTAB_ASSIGN_OR_RETURN(const auto* source, deps_.sources.FindFirstInCluster(cluster));
  return Peer(deps_.peer, source->spec.cluster, source->cluster);
}

void Context::Publish(const std::string& type, const Json& data) const {
  if (deps_.publish) deps_.publish(type, deps_.owner.queue_key, data);
}

void* Context::GetStateTypeErased(const std::type_info& type,
                                  std::shared_ptr<void> (*factory)()) const {
  return deps_.handler_states.GetOrCreate(type, factory);
}

absl::StatusOr<AnyObject> Context::ReadLiveTypeErased(const Resource& resource,
                                                      const TypeInfo& type, const ObjectKey& key) {
  TRIMTAB_ASSIGN_OR_RETURN(const RecordPtr record,
                           deps_.client.ReadLive(resource, AddDefaultNamespace(resource, key)));
  AnyValue value = MakeAnyValue(type);
  TRIMTAB_RETURN_IF_ERROR(record->Decode(resource, type, value.get()));
  return AnyObject(std::move(value));
}

absl::StatusOr<AnyObject> Context::ApplyOwnedTypeErased(const ObjectRef& child) {
  return deps_.children.Apply(child);
}

absl::StatusOr<AnyObject> Context::CreateOwnedTypeErased(const ObjectRef& child,
                                                         bool allow_existing) {
  return deps_.children.Create(child, allow_existing);
}

absl::StatusOr<AnyObject> Context::AdoptTypeErased(const ObjectRef& object) {
  return deps_.children.Adopt(object);
}

absl::StatusOr<std::vector<AnyObject>> Context::ListOwnedTypeErased(const Resource& resource,
                                                                    const TypeInfo& type) {
  return deps_.children.List(resource, type);
}

absl::Status Context::Prune(const Resource& resource) { return deps_.children.Prune(resource); }

absl::Status Context::KeepTypeErased(const ObjectRef& child) { return deps_.children.Keep(child); }

absl::Status Context::DeleteTypeErased(const ObjectRef& object) {
  if (object.metadata.uid.empty()) {
    return Terminal(absl::InvalidArgumentError(
        "Delete needs an object that was read from the cluster: metadata.uid is empty"));
  }
  const auto* untyped = static_cast<const Object*>(object.value);
  TRIMTAB_ASSIGN_OR_RETURN(const Resource resource,
                           object.resource != nullptr
                               ? *object.resource
                               : cluster().discovery().Find(untyped->api_version, untyped->kind));
  return IgnoreNotFound(
      RawApi(client(), resource)
          .Delete(KeyOf(object.metadata), {.uid = object.metadata.uid,
                                           .resource_version = object.metadata.resource_version}));
}

absl::Status Context::SetStatusTypeErased(const ObjectRef& owner, const void* status) {
  TRIMTAB_ASSIGN_OR_RETURN(runtime_internal::StatusWriter * writer,
                           GetOwnerStatusWriter(deps_, owner));
  return writer->Set(client(), status);
}

absl::Status Context::EditStatusTypeErased(const ObjectRef& owner,
                                           absl::FunctionRef<void(void*)> edit) {
  TRIMTAB_ASSIGN_OR_RETURN(runtime_internal::StatusWriter * writer,
                           GetOwnerStatusWriter(deps_, owner));
  return writer->Edit(edit);
}

void Context::SetCondition(std::string_view type, bool is_true, std::string_view reason,
                           Message message) {
  SetCondition(type, is_true ? ConditionStatus::kTrue : ConditionStatus::kFalse, reason, message);
}

void Context::SetCondition(std::string_view type, ConditionStatus status, std::string_view reason,
                           Message message) {
  const absl::StatusOr<runtime_internal::StatusWriter*> writer = deps_.status.GetStatusWriter();
  deps_.deferred_error.Update(writer.ok() ? (*writer)->SetCondition(type, status, reason, message)
                                          : IgnoreNotFound(writer.status()));
}

absl::Status Context::FlushStatus() { return deps_.status.FlushStatus(); }

std::string Context::Redact(Message text) const { return deps_.redactor.RedactError(text); }

void Context::Event(std::string_view reason, Message message) {
  deps_.events.AddNormal(reason, message);
}

void Context::Warn(std::string_view reason, Message message) {
  deps_.events.AddWarning(reason, message);
}

}  // namespace trimtab
