#include "helm_releases.h"

#include <iostream>
#include <set>

#include "trimtab/api/text.h"
#include "trimtab/client/api.h"

namespace trimtab::cmd {
namespace {

// Hides the records of `release` from Helm, which finds them by the labels `owner` and `name`. `T`
// is Secret or ConfigMap.
template <class T>
absl::Status RelabelRecords(const Client& client, const ObjectKey& release) {
  const Api<Metadata<T>> api(client);
  TRIMTAB_ASSIGN_OR_RETURN(
      const auto records,
      api.List({release.namespace_, {{"owner", "helm"}, {"name", release.name}}}));
  Json patch;
  patch.Mutable("metadata").Mutable("labels").Mutable("owner") = "trimtab";
  for (const Metadata<T>& record : records.items)
    TRIMTAB_RETURN_IF_ERROR(api.raw().Patch(KeyOf(record), Patch::Merge(patch)).status());
  return absl::OkStatus();
}

}  // namespace

absl::Status DetachHelmReleases(const Client& client, const package::Preflight& preflight,
                                bool dry_run) {
  std::set<ObjectKey> detached_releases;
  for (const auto& change : preflight.changes) {
    const package::ApplyPlan& plan = change.plan;
    if (!plan.helm_release) continue;
    const ObjectKey& release = *plan.helm_release;
    if (detached_releases.insert(release).second) {
      std::cout << (dry_run ? "Would detach" : "Detaching") << " Helm release " << release
                << "; its objects that this package lacks stay, unmanaged. To undo that,\n"
                << "uninstall with --orphan, run this, and pass --force-conflicts to the next "
                   "`helm upgrade`:\n"
                << "  kubectl label secret,configmap -n " << release.namespace_
                << " -l owner=trimtab,name=" << release.name << " owner=helm --overwrite\n";
      if (dry_run) continue;
      TRIMTAB_RETURN_IF_ERROR(RelabelRecords<core::v1::Secret>(client, release));
      TRIMTAB_RETURN_IF_ERROR(RelabelRecords<core::v1::ConfigMap>(client, release));
    }
    if (dry_run) continue;
    // The operator does not adopt an object that has this annotation.
    Json patch;
    patch.Mutable("metadata").Mutable("annotations").Mutable(package::kHelmReleaseAnnotation) =
        nullptr;
    TRIMTAB_RETURN_IF_ERROR(
        RawApi(client, plan.item->resource).Patch(plan.item->key, Patch::Merge(patch)).status());
  }
  return absl::OkStatus();
}

}  // namespace trimtab::cmd
