#include <algorithm>

#include "owned/child_encoding.h"
#include "sync/handler_dependencies.h"
#include "trimtab/api/text.h"
#include "trimtab/client/errors.h"

namespace trimtab {

using runtime_internal::kOwnerAnnotation;

Peer::Peer(const runtime_internal::PeerDependencies& dependencies, std::string_view name,
           Cluster& cluster)
    : Reader(dependencies.sources, dependencies.owner.key.namespace_, &dependencies.reader, name),
      deps_(dependencies),
      cluster_(cluster),
      client_(deps_.client.Bind(cluster.client().WithFieldManager(deps_.field_manager), name)) {}

// Returns the value of the owner annotation. It omits the owner's UID, so that an owner that is
// recreated or restored from a backup keeps its objects.
std::string Peer::GetOwnerId() const {
  return StrCat(deps_.owner.resource.name(), "/", deps_.owner.queue_key);
}

absl::StatusOr<AnyObject> Peer::ApplyTypeErased(const internal::ObjectRef& object) const {
  const Resource& resource = *object.resource;
  const ObjectKey key = AddDefaultNamespace(resource, KeyOf(object.metadata));
  TRIMTAB_ASSIGN_OR_RETURN(const auto sources,
                           deps_.sources.FindReadable(resource, cluster_name()));
  const auto source_with_object = std::ranges::find_if(
      sources, [&](const auto* candidate) { return candidate->informer->Get(key).ok(); });
  const auto* source = source_with_object != sources.end() ? *source_with_object : sources.front();
  const std::string description = source->DescribeKey(key.ToString());
  TRIMTAB_ASSIGN_OR_RETURN(Json json, runtime_internal::EncodeChild(object));
  Json& metadata = json.Mutable("metadata");
  metadata.Mutable("annotations").Mutable(kOwnerAnnotation) = GetOwnerId();
  // The owner does not exist in the other cluster, whose garbage collector would therefore delete
  // an object with an owner reference.
  metadata.Erase("ownerReferences");
  if (resource.namespaced) metadata.Mutable("namespace") = key.namespace_;
  const auto check_ownership = [&](const Record& current_record) {
    if (current_record.annotation(kOwnerAnnotation) == GetOwnerId()) return absl::OkStatus();
    return absl::AlreadyExistsError(
        StrCat(description, " exists and is not owned by ", GetOwnerId(),
               ", so it was left untouched; delete it, or choose another name"));
  };
  TRIMTAB_ASSIGN_OR_RETURN(const RecordPtr applied_record,
                           deps_.applier.ApplyIfChanged(*source, RawApi(client_, resource),
                                                        std::move(json), check_ownership));
  return source->informer->Decode(applied_record, object.type);
}

absl::Status Peer::DeleteTypeErased(const Resource& resource, const ObjectKey& key) const {
  const ObjectKey full_key = AddDefaultNamespace(resource, key);
  const absl::StatusOr<RecordPtr> live_record = cluster_.ReadLive(client_, resource, full_key);
  if (!live_record.ok() || (*live_record)->annotation(kOwnerAnnotation) != GetOwnerId()) {
    return IgnoreNotFound(live_record.status());
  }
  return IgnoreNotFound(
      RawApi(client_, resource)
          .Delete(full_key, {.uid = std::string((*live_record)->uid()),
                             .resource_version = std::string((*live_record)->resource_version())}));
}

}  // namespace trimtab
