#include "trimtab/api/owners.h"

#include "trimtab/api/text.h"

namespace trimtab {

const meta::v1::OwnerReference* FindControllerReference(const meta::v1::ObjectMeta& object) {
  for (const meta::v1::OwnerReference& owner : object.owner_references) {
    if (owner.controller == true) return &owner;
  }
  return nullptr;
}

bool IsControlledBy(const meta::v1::ObjectMeta& object, const meta::v1::ObjectMeta& owner) {
  const meta::v1::OwnerReference* controller = FindControllerReference(object);
  return controller != nullptr && controller->uid == owner.uid;
}

absl::Status SetController(const Resource& owner_resource, const meta::v1::ObjectMeta& owner,
                           const Resource& child_resource, meta::v1::ObjectMeta& child) {
  const auto make_error = [&](std::string_view reason) {
    return absl::FailedPreconditionError(StrCat(owner_resource.kind, " ", KeyOf(owner).ToString(),
                                                " cannot own ", child_resource.kind, " ",
                                                KeyOf(child).ToString(), ": ", reason));
  };
  if (owner.uid.empty())
    return make_error("the owner's metadata.uid is empty; read the owner from the API server");
  if (owner_resource.namespaced && !child_resource.namespaced) {
    return make_error("a cluster-scoped object cannot have a namespaced owner");
  }
  if (!child_resource.namespaced) {
    child.namespace_.clear();
  } else if (child.namespace_.empty()) {
    child.namespace_ = owner.namespace_;
    if (child.namespace_.empty()) return make_error("the child's metadata.namespace must be set");
  } else if (owner_resource.namespaced && child.namespace_ != owner.namespace_) {
    return make_error("the garbage collector deletes a child outside its owner's namespace");
  }
  if (const auto* other = FindControllerReference(child);
      other != nullptr && other->uid != owner.uid) {
    return make_error(StrCat("the child is already controlled by ", other->kind, " ", other->name));
  }
  std::erase_if(child.owner_references, [&](const auto& other) { return other.uid == owner.uid; });
  child.owner_references.push_back({.api_version = owner_resource.api_version(),
                                    .kind = owner_resource.kind,
                                    .name = owner.name,
                                    .uid = owner.uid,
                                    .controller = true,
                                    .block_owner_deletion = true});
  return absl::OkStatus();
}

}  // namespace trimtab
