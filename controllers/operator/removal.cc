// Deletes a release's objects.

#include <algorithm>

#include "binding_sync.h"
#include "package/dependents.h"

namespace trimtab::package {
namespace {

// Returns the sort key for deletion. It follows Helm's prune and uninstall orders, except that
// custom resources are deleted while their controller runs, and webhook configurations before their
// servers.
std::pair<int, int> GetRemovalRank(const InventoryEntry& entry, bool is_uninstall) {
  if (GetStage(entry) == Stage::kCustomResources) return {0, 0};
  const int rank = GetInstallRank(entry.kind);
  if (IsApiServerExtension(entry.kind)) return {1, -rank};
  if (!is_uninstall) return {2, rank};
  if (rank == GetInstallRank("")) return {3, 0};  // Helm's order does not list this kind.
  // Helm uninstalls in reverse order, except that Services directly follow IngressClasses. The
  // ranks are doubled to leave a gap for that.
  return {2, entry.kind == "Service" ? 1 - 2 * GetInstallRank("IngressClass") : -2 * rank};
}

// Returns whether the caller must wait for the deletion. Sets `entry.kept` if the object is kept.
absl::StatusOr<bool> RemoveObject(BindingSync& sync, InventoryEntry& entry, bool should_wait) {
  TRIMTAB_ASSIGN_OR_RETURN(
      const RemovalPlan removal,
      RemovalPlan::Create(sync.client, sync.state->cluster().discovery(), entry, sync.policy));
  if (!removal.keep_reason.empty()) entry.kept = true;
  if (!removal.deletes_object()) return false;
  if (!should_wait) {
    TRIMTAB_RETURN_IF_ERROR(removal.live.RequestDeletion(sync.client));
    return false;
  }
  const ObjectKey key = ObjectKey::Parse(removal.live.record->key());
  TRIMTAB_RETURN_IF_ERROR(sync.state->Watch(sync.ctx, removal.live.resource, key).status());
  TRIMTAB_ASSIGN_OR_RETURN(const bool is_deleted, removal.live.Delete(sync.client));
  return !is_deleted;
}

}  // namespace

Step RemoveObjects(BindingSync& sync, const Release* release) {
  std::vector<InventoryEntry> remaining_entries;
  std::vector<InventoryEntry> dropped_entries;
  for (const InventoryEntry& entry : sync.binding.status.inventory)
    (release != nullptr && release->Contains(entry) ? remaining_entries : dropped_entries)
        .push_back(entry);
  std::ranges::stable_sort(dropped_entries, {}, [&](const InventoryEntry& entry) {
    return GetRemovalRank(entry, release == nullptr);
  });
  std::string terminating_object;
  for (InventoryEntry& entry : dropped_entries) {
    const bool is_custom_resource = GetStage(entry) == Stage::kCustomResources;
    if (!is_custom_resource && !terminating_object.empty()) break;
    TRIMTAB_ASSIGN_OR_RETURN(const bool is_terminating,
                             RemoveObject(sync, entry, is_custom_resource));
    if (is_terminating) terminating_object = DescribeEntry(entry);
    if (entry.kept == true) remaining_entries.push_back(entry);
  }
  if (!terminating_object.empty())
    return Step::Wait("Finalizing", StrCat("waiting for the deletion of ", terminating_object));
  return sync.ctx.EditStatus(sync.binding, [&](v1alpha1::ServiceBindingStatus& status) {
    status.inventory = remaining_entries;
  });
}

Step WaitForDependents(BindingSync& sync) {
  TRIMTAB_ASSIGN_OR_RETURN(std::vector<Dependent> dependents,
                           ListDependents(sync.client, sync.binding, sync.policy));
  if (dependents.empty()) return Step::Next();
  // Watch the dependents and then list them again, so that a deletion between the first list and
  // the start of the watch is not missed.
  for (const Dependent& dependent : dependents)
    TRIMTAB_RETURN_IF_ERROR(sync.state->cluster().Watch(sync.ctx, dependent.resource, {}).status());
  TRIMTAB_ASSIGN_OR_RETURN(dependents, ListDependents(sync.client, sync.binding, sync.policy));
  if (dependents.empty()) return Step::Next();
  return Step::Wait("InUse",
                    StrCat("waiting until these are deleted: ", DescribeDependents(dependents)));
}

}  // namespace trimtab::package
