// Validates an install or upgrade with server-side dry runs, before its first write.

#ifndef TRIMTAB_CONTROLLERS_PACKAGE_PREFLIGHT_H_
#define TRIMTAB_CONTROLLERS_PACKAGE_PREFLIGHT_H_

#include <string>
#include <vector>

#include "plan.h"

namespace trimtab::package {

// The changes that an operation would make.
struct Preflight {
  struct Change {
    ApplyPlan plan;
    RecordPtr dry_run_result{};  // Null if the server cannot validate the object yet.
    bool replaces_object = false;
  };

  // Plans the operation for `binding`, which has the new spec and the current status. Sends only
  // reads and dry runs. A terminal error names every object that blocks the operation. Dry runs of
  // CRDs are slow, so they are sent only if `should_dry_run_crds`.
  static absl::StatusOr<Preflight> Run(const Client& client, Discovery& discovery,
                                       const Release& release,
                                       const v1alpha1::ServiceBinding& binding,
                                       const OwnershipPolicy& policy, bool should_dry_run_crds);

  std::vector<Change> changes;  // This includes the hooks that would run.
  std::vector<RemovalPlan> removals;
  // The objects that this operation adopts, or that a failed operation has adopted.
  std::vector<InventoryEntry> adopted_entries;
  // The CRDs that stay as another package has defined them.
  std::vector<InventoryEntry> shared_crds;
};

// Plans the removal of the inventory entries that `release` lacks, or of all entries if it is null.
absl::StatusOr<std::vector<RemovalPlan>> PlanRemovals(const Client& client, Discovery& discovery,
                                                      const Release* release,
                                                      const std::vector<InventoryEntry>& inventory,
                                                      const OwnershipPolicy& policy);

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_PACKAGE_PREFLIGHT_H_
