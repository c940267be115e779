#include "dependents.h"

#include "trimtab/api/apiextensions_v1.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"

namespace trimtab::package {

absl::StatusOr<std::vector<Dependent>> ListDependents(const Client& client,
                                                      const v1alpha1::ServiceBinding& binding,
                                                      const OwnershipPolicy& policy) {
  const Resource& crds = GetApiResource<apiextensions::v1::CustomResourceDefinition>();
  std::vector<Dependent> dependents;
  for (const InventoryEntry& entry : binding.status.inventory) {
    if (GetStage(entry) != Stage::kCrds) continue;
    const absl::StatusOr<LiveObject> crd = LiveObject::Read(client, crds, {.name = entry.name});
    // Skip a CRD that an upgrade dropped but kept in the cluster, if it cannot be read. The RBAC
    // rules that allowed the read may have been deleted with the old version.
    if (entry.kept == true && absl::IsPermissionDenied(crd.status())) continue;
    TRIMTAB_RETURN_IF_ERROR(crd.status());
    const std::vector<Resource> served_resources = GetServedResources(crd->json);
    if (served_resources.empty()) continue;
    const bool is_crd_shared = !policy.FindSharingBindings(entry).empty();
    const Resource resource = ToMetadataOnly(served_resources[0]);
    const auto add_dependent = [&](std::string_view bytes, Encoding encoding) -> absl::Status {
      TRIMTAB_ASSIGN_OR_RETURN(const RecordPtr record, Record::From(bytes, encoding));
      const Dependent dependent{resource, record};
      // An object belongs to the package if the binding's field manager applied it. The binding's
      // label does not prove that, because operators copy labels to the objects that they create.
      if (record->GetAppliedFields(policy.field_manager).empty() &&
          (!is_crd_shared || dependent.IsInstanceOf(policy.binding_name)))
        dependents.push_back(dependent);
      return absl::OkStatus();
    };
    const size_t earlier_count = dependents.size();
    TRIMTAB_RETURN_IF_ERROR(RawApi(client, resource)
                                .List({}, add_dependent, [&] { dependents.resize(earlier_count); })
                                .status());
  }
  return dependents;
}

std::string DescribeDependents(const std::vector<Dependent>& dependents) {
  constexpr size_t kMaxShownCount = 10;
  std::string text;
  for (size_t i = 0; i < dependents.size(); ++i) {
    if (i == kMaxShownCount) return StrCat(text, " and ", dependents.size() - i, " more");
    text +=
        StrCat(i == 0 ? "" : ", ", dependents[i].resource.kind, " ", dependents[i].record->key());
  }
  return text;
}

}  // namespace trimtab::package
