// `trimtab uninstall`.

#include "absl/strings/ascii.h"
#include "operator_client.h"
#include "package/dependents.h"
#include "package/identity.h"
#include "package/storage.h"
#include "package/timeout.h"
#include "report.h"
#include "serviceinstance.h"

namespace trimtab::cmd {
namespace {

// Fails if the package has instances, unless --cascade is set and the user confirms their deletion.
// Instances that have no resource yet count too.
absl::Status ConfirmInstanceDeletion(const Client& client, const UninstallFlags& flags) {
  TRIMTAB_ASSIGN_OR_RETURN(auto instances, Api<v1alpha1::ServiceInstance>(client).List());
  std::erase_if(instances.items, [&](const auto& instance) {
    return instance.spec.binding != flags.name || instance.metadata.deletion_timestamp;
  });
  if (instances.items.empty()) return absl::OkStatus();
  if (!flags.cascade) {
    return absl::FailedPreconditionError(StrCat(
        flags.name, " is in use, and nothing was changed: it has the instance ",
        KeyOf(instances.items[0]).ToString(), "; delete its instances first, or pass --cascade"));
  }
  std::cout << "These instances will be deleted, including the data of their resources:\n";
  for (const auto& instance : instances.items) std::cout << "  " << KeyOf(instance) << '\n';
  if (flags.yes) return absl::OkStatus();
  std::cout << "Delete them? [y/N] " << std::flush;
  std::string answer;
  std::getline(std::cin, answer);
  answer = absl::AsciiStrToLower(absl::StripAsciiWhitespace(answer));
  if (answer == "y" || answer == "yes") return absl::OkStatus();
  return absl::CancelledError("nothing was deleted; answer y, or pass --yes");
}

// Fails if a dependent would block the uninstall indefinitely, since the binding's deletion cannot
// be undone.
absl::Status CheckNoDependentRemains(const Client& client, const ServiceBinding& binding,
                                     const package::OwnershipPolicy& policy, bool cascade) {
  TRIMTAB_ASSIGN_OR_RETURN(auto dependents, package::ListDependents(client, binding, policy));
  std::set<std::string, std::less<>> deleted_uids;
  const auto will_be_deleted = [&](const package::Dependent& dependent) {
    const Record& record = *dependent.record;
    const bool is_deleted = record.deleting() ||
                            (cascade && dependent.IsInstanceOf(policy.binding_name) &&
                             !record.GetAppliedFields(package::kInstanceFieldManager).empty()) ||
                            std::ranges::any_of(record.owners(), [&](const Record::Owner& owner) {
                              return deleted_uids.contains(owner.uid);
                            });
    if (is_deleted) deleted_uids.emplace(record.uid());
    return is_deleted;
  };
  // Remove the dependents that will be deleted anyway. Garbage collection is transitive, so repeat
  // until a pass finds no further object whose owner will be deleted.
  while (std::erase_if(dependents, will_be_deleted) > 0) continue;
  if (dependents.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      StrCat(policy.binding_name,
             " is in use, and nothing was changed: ", package::DescribeDependents(dependents),
             "; delete these first, ", cascade ? "" : "pass --cascade if they are its instances, ",
             "or stop managing the package with --orphan"));
}

absl::Status RequestDeletion(const Client& client, const ServiceBinding& binding,
                             const UninstallFlags& flags) {
  Json spec =
      Json::Map{{"deletionPolicy", flags.cascade ? "Cascade" : (flags.orphan ? "Orphan" : "Wait")}};
  if (binding.spec.no_hooks.value_or(false) != flags.no_hooks)
    spec.Mutable("noHooks") = flags.no_hooks;
  if (binding.metadata.deletion_timestamp && binding.status.operation->hook_failure)
    spec.Mutable("attempt") = binding.spec.attempt.value_or(1) + 1;
  // If spec.version names an unrelated package, the operator would orphan the objects that this
  // command has listed for deletion. Reset spec.version to the installed version to prevent that.
  if (package::WasRejectedAsUnrelated(binding))
    spec.Mutable("version") =
        binding.status.version.value_or(binding.status.applied_version.value_or(""));
  const Api<ServiceBinding> api(client);
  TRIMTAB_RETURN_IF_ERROR(
      IgnoreNotFound(api.Patch(KeyOf(binding), Patch::Merge(Json::Map{{"spec", spec}})).status()));
  return IgnoreNotFound(api.Delete(KeyOf(binding), {.uid = binding.metadata.uid}));
}

}  // namespace

absl::Status UninstallPackage(const UninstallFlags& flags) {
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, ConnectToTrimtab(flags));
  TRIMTAB_ASSIGN_OR_RETURN(const ServiceBinding binding, GetBinding(client, flags.name));
  std::vector<package::RemovalPlan> removals;
  if (!flags.orphan) {
    TRIMTAB_RETURN_IF_ERROR(CheckNotSuspended(binding));
    TRIMTAB_ASSIGN_OR_RETURN(const auto policy, MakeOwnershipPolicy(client, binding));
    if (binding.status.operation->action != "Uninstall")
      TRIMTAB_RETURN_IF_ERROR(CheckNoDependentRemains(client, binding, policy, flags.cascade));
    TRIMTAB_RETURN_IF_ERROR(ConfirmInstanceDeletion(client, flags));
    Discovery discovery(client);
    TRIMTAB_ASSIGN_OR_RETURN(removals, package::PlanRemovals(client, discovery, nullptr,
                                                             binding.status.inventory, policy));
    PrintRemovals(removals);
  }
  TRIMTAB_RETURN_IF_ERROR(RequestDeletion(client, binding, flags));
  // A binding that no operator has synced has no finalizer, and is deleted immediately.
  if (absl::IsNotFound(GetBinding(client, flags.name).status())) {
    TRIMTAB_RETURN_IF_ERROR(
        package::DeleteStoredVersions(client, flags.name, binding.spec.package));
  } else if (!flags.wait) {
    std::cout << flags.name << ": the uninstall is requested\n";
    return absl::OkStatus();
  }
  const auto check_hooks = [&](const ServiceBinding& current_binding) {
    const auto& operation = current_binding.status.operation;
    if (flags.orphan || flags.no_hooks || operation->action != "Uninstall" ||
        !operation->hook_failure || operation->id == binding.status.operation->id)
      return absl::OkStatus();
    return absl::FailedPreconditionError(
        StrCat(flags.name, " is not uninstalled: ", *operation->hook_failure,
               "; run the command again to retry, or pass --no-hooks"));
  };
  TRIMTAB_RETURN_IF_ERROR(
      WaitForDeletion(client, binding, package::ParseTimeout(flags.timeout), check_hooks));
  std::cout << flags.name
            << (flags.orphan ? ": no longer managed; all its objects are kept\n"
                             : ": uninstalled\n");
  for (const package::RemovalPlan& removal : removals) {
    if (!removal.keep_reason.empty())
      std::cout << "  kept " << package::DescribeEntry(removal.entry) << '\n';
  }
  return absl::OkStatus();
}

}  // namespace trimtab::cmd
