// The processor "operator": the life cycle of a ServiceBinding, which requests that one version of
// a package be installed. docs/packages.md lists the phases.

#include <trimtab/trimtab.h>

#include "binding_sync.h"
#include "package/identity.h"
#include "package/preflight.h"
#include "package/storage.h"
#include "package/timeout.h"
#include "serviceinstance.h"
#include "trimtab/api/utf8.h"

namespace trimtab::package {
namespace {

using v1alpha1::ServiceBindingStatus;
using v1alpha1::ServiceInstance;
using v1alpha1::ServicePackage;

constexpr size_t kMaxHistoryLength = 20;
constexpr char kSuspendedReason[] = "Suspended";

// The queue key for migrating a ServicePackage is this prefix and the ServicePackage's name. It
// cannot collide with a binding's key, since binding names have no colon.
constexpr std::string_view kMigrationKeyPrefix = "servicepackage:";

// Appends the outcome of the current operation. `failure` is null if the operation succeeded.
void AddToHistory(ServiceBindingStatus& status, const std::optional<std::string>& failure) {
  auto& history = status.history;
  // If the binding recovers from the Failed phase, the new entry repeats the action of the last
  // history entry.
  std::string action = history.empty() ? "Install" : history.back().action;
  if (status.phase == "Installing") {
    action = "Install";
  } else if (status.phase == "Upgrading") {
    action = "Upgrade";
  } else if (status.phase != "Failed") {
    action = "Rollback";
  }
  history.push_back({.action = action,
                     .message = failure
                                    ? std::optional(SanitizeUtf8(*failure, kMaxStatusMessageBytes))
                                    : std::nullopt,
                     .outcome = failure ? "Failed" : "Succeeded",
                     .revision = history.empty() ? 1 : history.back().revision + 1,
                     .time = Time(absl::Now()).ToString(),
                     .version = status.target_version.value_or("")});
  if (history.size() > kMaxHistoryLength) history.erase(history.begin());
}

// Sets Ready to False unless `step` is done or is a transient conflict. Returns `step`.
Step SetNotReadyIfIncomplete(Context& ctx, Step step) {
  if (!step.done() && !IsConflict(step.error))
    ctx.SetCondition("Ready", false, step.reason, step.message);
  return step;
}

const char* GetRolloutPhase(const ServiceBindingStatus& status, const std::string& version) {
  const std::string action = GetOperationAction(status, version);
  return action == "Install" ? "Installing" : (action == "Upgrade" ? "Upgrading" : "RollingBack");
}

// Whether all objects are at status.version, with no operation in progress.
bool IsSteadyState(const ServiceBindingStatus& status) {
  return status.version && status.applied_version == status.version && !status.operation;
}

Step WaitWhileSuspended(Context& ctx, const ServiceBinding& binding) {
  if (!IsSuspended(binding)) return Step::Next();
  const std::string message = StrCat("suspended; run `trimtab resume ", binding.metadata.name, "`");
  ctx.SetCondition("Ready", ConditionStatus::kUnknown, kSuspendedReason, message);
  return Step::Wait(kSuspendedReason, message);
}

// A new generation of the spec starts a new operation, in any phase.
Step HandleSpecChange(Context& ctx, const ServiceBinding& binding) {
  const ServiceBindingStatus& status = binding.status;
  if (Step step = WaitWhileSuspended(ctx, binding); !step.done()) return step;
  if (status.attempted_generation == binding.metadata.generation) {
    // A resumed operation gets a new deadline.
    return status.reason == kSuspendedReason ? Step::GoTo(status.phase.value_or("")) : Step::Next();
  }
  const std::string& version = binding.spec.version;
  TRIMTAB_RETURN_IF_ERROR(ctx.EditStatus(binding, [&](ServiceBindingStatus& new_status) {
    new_status.attempted_generation = binding.metadata.generation;
    new_status.target_version = version;
  }));
  if (status.version == version && IsSteadyState(status)) return Step::GoTo("Running");
  const char* phase = GetRolloutPhase(status, version);
  const std::string message =
      StrCat(status.version ? StrCat("from ", *status.version, " to ") : "version ", version);
  ctx.SetCondition("Ready", false, phase, message);
  return Step::GoTo(phase, "", message);
}

// Records a failed operation, and redirects `failure` to a rollback if one is needed and allowed.
Step HandleFailure(Context& ctx, const ServiceBinding& binding, Step failure) {
  const ServiceBindingStatus& status = binding.status;
  const bool is_nothing_applied = IsSteadyState(status) && status.phase_step == "before";
  const bool should_roll_back = !is_nothing_applied && status.phase == "Upgrading" &&
                                binding.spec.rollback_on_failure.value_or(true);
  TRIMTAB_RETURN_IF_ERROR(ctx.EditStatus(binding, [&](ServiceBindingStatus& new_status) {
    AddToHistory(new_status, failure.message);
    if (is_nothing_applied || should_roll_back) new_status.target_version = status.version;
  }));
  ctx.SetCondition("Ready", false, failure.reason, failure.message);
  ctx.SetCondition("UpToDate", false, "OperationFailed", failure.message);
  if (is_nothing_applied || should_roll_back)
    failure.phase = is_nothing_applied ? "Running" : "RollingBack";
  return failure;
}

// Returns the message for a binding whose status.version differs from its spec.version.
std::string DescribeUpgradeFailure(const ServiceBinding& binding) {
  const auto& history = binding.status.history;
  const auto last_failure = std::find_if(history.rbegin(), history.rend(), [](const auto& entry) {
    return entry.message.has_value();
  });
  return StrCat(
      binding.spec.version, " failed, so ", binding.status.version.value_or(""),
      " runs until the spec changes",
      last_failure != history.rend() ? StrCat(": ", last_failure->message.value_or("")) : "");
}

absl::StatusOr<std::shared_ptr<const Release>> LoadAppliedRelease(BindingSync& sync) {
  const ServiceBindingStatus& status = sync.binding.status;
  return sync.state->LoadRelease(sync.ctx, sync.binding, status.applied_version.value_or(""),
                                 status.crd_version.value_or(""));
}

std::string GetTargetAction(const ServiceBindingStatus& status) {
  return GetOperationAction(status, status.target_version.value_or(""));
}

// Validates the target version, and stores its inventory before any object is applied.
Step PrepareOperation(BindingSync& sync) {
  TRIMTAB_RETURN_IF_ERROR(CheckCrdsAreCurrent(sync.ctx.client()));
  const ServiceBindingStatus& status = sync.binding.status;
  const std::string version = status.target_version.value_or("");
  const std::string crd_version =
      IsRollback(status, version) ? status.crd_version.value_or(version) : version;
  const auto loaded_release = sync.state->LoadRelease(sync.ctx, sync.binding, version, crd_version);
  if (absl::IsNotFound(loaded_release.status()))
    return Step::Wait("PackageNotFound", std::string(loaded_release.status().message()),
                      absl::Seconds(2));
  TRIMTAB_RETURN_IF_ERROR(loaded_release.status());
  const Release& release = **loaded_release;
  const std::string action = GetTargetAction(status);
  // A rollback is best effort, so it has no preflight.
  Preflight preflight;
  if (action != "Rollback") {
    TRIMTAB_ASSIGN_OR_RETURN(preflight,
                             Preflight::Run(sync.client, sync.state->cluster().discovery(), release,
                                            sync.binding, sync.policy,
                                            /*should_dry_run_crds=*/true));
  }
  TRIMTAB_RETURN_IF_ERROR(
      sync.state->RetainVersions(sync.ctx, sync.binding, /*should_release_others=*/false));
  if (sync.operation.id() != sync.operation.MakeId(action))
    TRIMTAB_RETURN_IF_ERROR(DeleteFailedJobs(sync, release));
  sync.state->up_to_date_versions().clear();
  TRIMTAB_RETURN_IF_ERROR(sync.ctx.EditStatus(sync.binding, [&](ServiceBindingStatus& new_status) {
    new_status.applied_version = version;
    new_status.crd_version = crd_version;
    std::erase_if(new_status.inventory,
                  [&](const InventoryEntry& entry) { return release.Contains(entry); });
    for (const ReleaseItem& item : release.items) {
      InventoryEntry& entry = new_status.inventory.emplace_back(item.entry());
      if (std::ranges::any_of(preflight.adopted_entries, std::bind_front(IsSameObject, entry)))
        entry.adopted = true;
    }
  }));
  return sync.operation.Begin(action);
}

Step ApplyRelease(BindingSync& sync) {
  TRIMTAB_ASSIGN_OR_RETURN(const auto release, LoadAppliedRelease(sync));
  // An operation that began in storage format 1 (see kFormatAnnotation) has no status.operation.
  if (!sync.binding.status.operation) {
    TRIMTAB_RETURN_IF_ERROR(CheckCrdsAreCurrent(sync.ctx.client()));
    TRIMTAB_RETURN_IF_ERROR(sync.operation.Begin(GetTargetAction(sync.binding.status)));
  }
  return SetNotReadyIfIncomplete(sync.ctx, RollOutRelease(sync, *release));
}

// Records the operation's success in the status.
Step CommitOperation(BindingSync& sync) {
  TRIMTAB_ASSIGN_OR_RETURN(const auto release, LoadAppliedRelease(sync));
  // An operation that began in storage format 1 and was interrupted at this step has not pruned
  // yet.
  if (!sync.binding.status.operation) {
    if (Step step = RemoveObjects(sync, release.get()); !step.done()) return step;
  }
  sync.ctx.SetCondition("Ready", true, "Available");
  return sync.ctx.EditStatus(sync.binding, [&](ServiceBindingStatus& new_status) {
    new_status.version = new_status.applied_version;
    new_status.offers = release->provided_kinds;
    new_status.operation = std::nullopt;
    for (InventoryEntry& entry : new_status.inventory) {
      if (release->Contains(entry)) entry.adopted.reset();
    }
    AddToHistory(new_status, std::nullopt);
  });
}

// Handles the Running phase: repairs drift, and releases the versions that are no longer needed.
Step MaintainRelease(BindingSync& sync) {
  const ServiceBinding& binding = sync.binding;
  const bool is_up_to_date = binding.status.version == binding.spec.version;
  sync.ctx.SetCondition("UpToDate", is_up_to_date, is_up_to_date ? "Installed" : "UpgradeFailed",
                        is_up_to_date ? "" : DescribeUpgradeFailure(binding));
  TRIMTAB_ASSIGN_OR_RETURN(const auto release, LoadAppliedRelease(sync));
  const Step step = SetNotReadyIfIncomplete(sync.ctx, RepairRelease(sync, *release));
  if (step.done()) sync.ctx.SetCondition("Ready", true, "Available");
  TRIMTAB_RETURN_IF_ERROR(
      sync.state->RetainVersions(sync.ctx, binding, /*should_release_others=*/true));
  if (!step.done()) return step;
  return is_up_to_date ? Step::Wait("", "")
                       : Step::Wait("UpgradeFailed", DescribeUpgradeFailure(binding));
}

// Handles the Failed phase. The objects of the failed operation stay in the cluster, and the
// operation succeeds if they become ready later.
Step RetryFailedOperation(BindingSync& sync) {
  const ServiceBindingStatus& status = sync.binding.status;
  const bool is_prepared =
      status.applied_version && status.applied_version == status.target_version;
  Step step = is_prepared ? ApplyRelease(sync) : PrepareOperation(sync);
  if (step.done() && is_prepared) step = CommitOperation(sync);
  if (step.done())
    return Step::GoTo(is_prepared ? "Running"
                                  : GetRolloutPhase(status, status.target_version.value_or("")));
  if (IsConflict(step.error)) return step;
  sync.ctx.SetCondition("Ready", false, step.reason, step.message);
  // Requeue periodically, because an object that blocks an install has another owner, and no
  // informer of this binding watches it.
  return Step::Wait(status.reason.value_or(step.reason), step.message,
                    std::min(step.recheck, absl::Seconds(30)));
}

absl::Status DeleteInstances(Context& ctx, const std::string& binding) {
  TRIMTAB_ASSIGN_OR_RETURN(const auto instances, Api<ServiceInstance>(ctx.client()).List());
  for (const ServiceInstance& instance : instances.items) {
    if (instance.spec.binding == binding && !instance.metadata.deletion_timestamp)
      TRIMTAB_RETURN_IF_ERROR(ctx.Delete(instance));
  }
  return absl::OkStatus();
}

// Begins the uninstall once the package has no dependents. Until then, the package keeps running
// and is repaired. `release` is null if the package cannot be loaded.
Step BeginUninstall(BindingSync& sync, const Release* release) {
  if (sync.operation.action() != "Uninstall") {
    if (sync.binding.spec.deletion_policy == "Cascade")
      TRIMTAB_RETURN_IF_ERROR(DeleteInstances(sync.ctx, sync.binding.metadata.name));
    if (Step wait_step = WaitForDependents(sync); !wait_step.done()) {
      if (release == nullptr || !IsSteadyState(sync.binding.status)) return wait_step;
      const Step repair_step = SetNotReadyIfIncomplete(sync.ctx, RepairRelease(sync, *release));
      if (repair_step.done()) sync.ctx.SetCondition("Ready", true, "Available");
      wait_step.recheck =
          repair_step.kind == Step::Kind::kError ? absl::Seconds(1) : repair_step.recheck;
      return wait_step;
    }
    TRIMTAB_RETURN_IF_ERROR(CheckCrdsAreCurrent(sync.ctx.client()));
  }
  sync.ctx.SetCondition("Ready", false, "Deleting");
  return sync.operation.Begin("Uninstall");
}

Step Uninstall(BindingSync& sync) {
  TRIMTAB_ASSIGN_OR_RETURN(const bool is_crd_terminating,
                           IsCrdTerminating(sync.ctx, GetApiResource<ServiceBinding>()));
  if (is_crd_terminating || sync.binding.spec.deletion_policy == "Orphan" ||
      !sync.binding.status.applied_version)
    return Step::Next();
  if (WasRejectedAsUnrelated(sync.binding)) {
    sync.ctx.Warn(
        "Orphaned",
        "the deleted binding's spec names an unrelated package, so the installed objects are kept");
    return Step::Next();
  }
  Step step = WaitWhileSuspended(sync.ctx, sync.binding);
  if (!step.done()) return step;
  // If the package is no longer stored, the uninstall deletes the objects in status.inventory and
  // runs no hooks.
  const auto loaded_release = LoadAppliedRelease(sync);
  if (!IsTerminal(loaded_release.status()) && !absl::IsUnimplemented(loaded_release.status()))
    TRIMTAB_RETURN_IF_ERROR(IgnoreNotFound(loaded_release.status()));
  const Release* release = loaded_release.ok() ? loaded_release->get() : nullptr;
  step = BeginUninstall(sync, release);
  if (step.done() && release != nullptr) step = RunHooks(sync, *release, "pre-delete");
  if (step.done()) step = RemoveObjects(sync, nullptr);
  if (step.done() && release != nullptr) step = RunHooks(sync, *release, "post-delete");
  return step;
}

Step DeleteStoredState(Context& ctx, const ServiceBinding& binding) {
  BindingState::Erase(ctx, binding.metadata.name);
  return DeleteStoredVersions(ctx.client(), binding.metadata.name, binding.spec.package);
}

Phases<ServiceBinding> MakePhases(const Trigger& trigger) {
  const auto with_sync = [&trigger](Step (*step)(BindingSync&)) {
    return [trigger, step](Context& ctx, const ServiceBinding& binding) {
      BindingSync sync(ctx, binding, trigger);
      return step(sync);
    };
  };
  const Phase<ServiceBinding> rollout{
      .before = with_sync(PrepareOperation),
      .main = with_sync(ApplyRelease),
      .after = with_sync(CommitOperation),
      .next = "Running",
      .deadline = [](const ServiceBinding& binding) { return ParseTimeout(binding.spec.timeout); },
      .failure = "Failed",
      .on_failure = HandleFailure};
  return Phases<ServiceBinding>()
      .Add("Installing", rollout)
      .Add("Upgrading", rollout)
      .Add("RollingBack", rollout)
      .Add("Running", {.main = with_sync(MaintainRelease)})
      .Add("Failed", {.main = with_sync(RetryFailedOperation)})
      .Add("Deleting", {.main = with_sync(Uninstall), .after = DeleteStoredState})
      .Interrupt(HandleSpecChange);
}

// Returns the keys of the bindings that may use `package`, and its migration key if it needs one.
std::vector<ObjectKey> MapPackageToKeys(const Reader& reader,
                                        const Metadata<ServicePackage>& package) {
  std::vector<ObjectKey> keys;
  for (const auto& binding : reader.List<ServiceBinding>().value_or(SharedList<ServiceBinding>())) {
    if (package.metadata.name.starts_with(binding->spec.package)) keys.push_back(KeyOf(*binding));
  }
  // A retention finalizer may name a binding that no longer exists, if that binding's own finalizer
  // was removed manually.
  for (const std::string& finalizer : package.metadata.finalizers) {
    if (finalizer.starts_with(kRetentionFinalizerPrefix))
      keys.push_back({.name = finalizer.substr(kRetentionFinalizerPrefix.size())});
  }
  if (!package.metadata.annotations.contains(kFormatAnnotation))
    keys.push_back({.name = StrCat(kMigrationKeyPrefix, package.metadata.name)});
  return keys;
}

// Syncs a migration key or a binding. For a binding that no longer exists, removes its retention
// finalizers.
Result SyncKey(const Phases<ServiceBinding>& phases, Context& ctx, const ObjectKey& key) {
  if (key.name.starts_with(kMigrationKeyPrefix))
    return MigratePackage(ctx.client(), key.name.substr(kMigrationKeyPrefix.size()));
  const Shared<ServiceBinding> binding = ctx.Get<ServiceBinding>(key);
  if (absl::IsNotFound(binding.status()))
    return RetainVersions(ctx.client(), key.name, "", {}, /*should_release_others=*/true);
  TRIMTAB_RETURN_IF_ERROR(binding.status());
  return binding->metadata.deletion_timestamp ? Done() : phases(ctx, *binding);
}

}  // namespace
}  // namespace trimtab::package

TRIMTAB_PLUGIN(processors) {
  using namespace trimtab::package;  // NOLINT(google-build-using-namespace)
  constexpr bool kClusterWide = true;
  const trimtab::Trigger trigger;
  const trimtab::Phases<ServiceBinding> phases = MakePhases(trigger);
  processors.For<ServiceBinding>("operator")
      .Unsharded()  // There are few bindings, and each sync reads all of them.
      .Watches<trimtab::Metadata<ServicePackage>>(MapPackageToKeys)
      .On(trigger)
      .Needs({"trimtab.dev", {"servicepackages"}, {"get", "patch", "delete"}, "", kClusterWide})
      .Needs({"trimtab.dev", {"servicepackages/status"}, {"patch"}, "", kClusterWide})
      .Needs({"trimtab.dev", {"serviceinstances"}, {"list", "delete"}, "", kClusterWide})
      .Needs({"apiextensions.k8s.io", {"customresourcedefinitions"}, {"get"}, "", kClusterWide})
      .Needs({"rbac.authorization.k8s.io",
              {"clusterroles", "clusterrolebindings"},
              {"list", "patch", "delete"},
              "",
              kClusterWide})
      .Needs({"", {"serviceaccounts"}, {"impersonate", "list", "delete"}, kSystemNamespace})
      .Needs({"", {"secrets"}, {"get", "list", "create", "patch", "delete"}, kSystemNamespace})
      .Backoff(trimtab::ExponentialLimiter(trimtab::kFirstBackoff, absl::Seconds(30)))
      .Cleanup("trimtab.dev/uninstall", phases.Deleting("Deleting"))
      .SyncKey(std::bind_front(SyncKey, phases));
}
