#ifndef TRIMTAB_CONTROLLERS_OPERATOR_BINDING_SYNC_H_
#define TRIMTAB_CONTROLLERS_OPERATOR_BINDING_SYNC_H_

#include <span>
#include <string>
#include <vector>

#include "binding_state.h"
#include "operation.h"

namespace trimtab::package {

// The state that the steps of one sync of a binding share. `context` and `service_binding` must
// outlive it.
struct BindingSync {
  BindingSync(Context& context, const ServiceBinding& service_binding, const Trigger& trigger);

  Context& ctx;
  const ServiceBinding& binding;
  const std::shared_ptr<BindingState> state;
  const Client client;  // This client impersonates the binding's service account.
  OwnershipPolicy policy;
  Operation operation;
};

// Installs, upgrades or rolls back to `release` until a step has to wait: runs the pre hooks,
// applies the objects, prunes, and runs the post hooks. A rollback skips an object that it cannot
// restore, and finally returns a terminal error. Idempotent.
Step RollOutRelease(BindingSync& sync, const Release& release);

// Reapplies the objects that are missing or have drifted. Returns Next if all objects are ready.
Step RepairRelease(BindingSync& sync, const Release& release);

// Deletes the release's Jobs that have failed, so that a new operation runs them again.
absl::Status DeleteFailedJobs(BindingSync& sync, const Release& release);

// Runs the hooks of `event` sequentially, once per operation, as Helm does.
Step RunHooks(BindingSync& sync, const Release& release, const std::string& event);

// Returns `item` without ttlSecondsAfterFinished if it is a Job, so that the Job is not deleted
// before its result is read.
ReleaseItem CopyWithoutJobTtl(const ReleaseItem& item);

// Returns Next if `live`, the object of `item`, is ready, and a terminal error if it has failed
// permanently.
Step CheckReadiness(const Client& client, const ReleaseItem& item, const Json& live);

// Deletes the inventory's objects that `release` lacks, or all if it is null, and updates the
// inventory. Waits for the deletion of custom resources before it deletes their controllers.
Step RemoveObjects(BindingSync& sync, const Release* release);

// Returns Wait while a custom resource of the package's CRDs blocks the uninstall.
Step WaitForDependents(BindingSync& sync);

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_OPERATOR_BINDING_SYNC_H_
