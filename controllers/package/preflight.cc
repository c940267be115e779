#include "preflight.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "identity.h"
#include "replacement.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/client/errors.h"
#include "trimtab/queue/result.h"

namespace trimtab::package {
namespace {

// Classifies each dry-run error as blocking, or as resolved by another step of the operation.
class DryRunErrorClassifier {
 public:
  DryRunErrorClassifier(const Client& client, const Release& release, const OwnershipPolicy& policy,
                        const Preflight& preflight)
      : client_(client), release_(release), policy_(policy), preflight_(preflight) {}

  // Returns false for an object that an earlier step of the operation makes valid or deletes.
  bool CanDryRun(const ApplyPlan& plan) const {
    if (plan.item->hook && plan.item->hook->delete_before_creation && plan.live.exists())
      return false;
    return !HasChange([&](const ApplyPlan& other) {
      return other.item->stage == Stage::kCrds &&
             other.item->key.name == plan.item->resource.name();
    });
  }

  // Returns an error only for a rejection that the operation cannot resolve.
  absl::Status ClassifyError(Preflight::Change& change, const absl::Status& error) const {
    const ApplyPlan& plan = change.plan;
    if (absl::IsNotFound(error) && GetServerStatus(error).details->kind == "namespaces")
      return CheckInDefaultNamespace(*plan.item);
    if (HasCause(error, "NamespaceTerminating")) return error;
    if (ToStdStringView(error.message()).contains("admission webhook") &&
        !IsAllocationError(error) &&
        HasChange([](const ApplyPlan& other) { return other.item->is_workload(); }) &&
        plan.item->stage == Stage::kCustomResources) {
      return absl::OkStatus();  // The version's own webhook server may accept it.
    }
    // Another Service of the release may give up the requested port or address.
    if (IsAllocationError(error) && HasChange([&](const ApplyPlan& other) {
          return &other != &plan &&
                 HoldsAllocation(other.live.json, plan.configuration().object()) &&
                 !HoldsAllocation(other.configuration().object(), plan.configuration().object());
        })) {
      return absl::OkStatus();
    }
    const auto objects_to_replace = FindObjectsToReplace(plan, error, preflight_.removals, policy_);
    if (plan.item->hook && plan.live.exists() && objects_to_replace.ok()) {
      return absl::FailedPreconditionError(
          StrCat(plan.item->DescribeWithSource(),
                 ": this hook remains from an earlier run and is immutable; delete it, or add "
                 "before-hook-creation to its helm.sh/hook-delete-policy"));
    }
    change.replaces_object =
        objects_to_replace.ok() && objects_to_replace->front().record == plan.live.record;
    return IsTerminal(objects_to_replace.status()) ? objects_to_replace.status() : absl::OkStatus();
  }

 private:
  bool HasChange(absl::FunctionRef<bool(const ApplyPlan&)> predicate) const {
    return std::ranges::any_of(preflight_.changes, predicate, &Preflight::Change::plan);
  }

  // The server validates an object only in a namespace that exists. If the release creates the
  // namespace of `item`, this dry-runs the item in "default" instead.
  absl::Status CheckInDefaultNamespace(const ReleaseItem& item) const {
    if (!release_.Contains(
            {.api_version = "v1", .kind = "Namespace", .name = item.key.namespace_})) {
      return absl::NotFoundError(StrCat(item.DescribeWithSource(), ": the namespace ",
                                        item.key.namespace_,
                                        " does not exist; create it, or add it to the package"));
    }
    const ApplyConfiguration in_default_namespace = item.configuration.Without(
        [](Json& object) { object.Mutable("metadata").Mutable("namespace") = "default"; });
    const absl::Status error =
        ApplyPlan{.item = &item, .reduced_configuration = in_default_namespace}
            .Apply(client_, policy_, /*dry_run=*/true)
            .status();
    // An admission policy's error names no field. It is ignored, since the policies of the
    // "default" namespace do not apply to the object.
    const meta::v1::Status status = GetServerStatus(error);
    constexpr int kInternalServerError = 500;  // The server's code for a schema violation.
    const bool names_field =
        !status.details->causes.empty() && !status.details->causes[0].field.empty();
    return IsTerminal(error) && !IsAllocationError(error) &&
                   (names_field || status.code == kInternalServerError)
               ? error
               : absl::OkStatus();
  }

  const Client& client_;
  const Release& release_;
  const OwnershipPolicy& policy_;
  const Preflight& preflight_;
};

// Appends the item's change to `preflight`, or a message to `blocking_errors`. Returns an error
// only if a retry may succeed.
absl::Status PlanItem(const Client& client, const ReleaseItem& item, const OwnershipPolicy& policy,
                      Preflight& preflight, std::vector<std::string>& blocking_errors) {
  absl::StatusOr<ApplyPlan> plan = ApplyPlan::Create(client, item, policy);
  if (!plan.ok()) {
    if (!IsTerminal(plan.status())) return plan.status();
    blocking_errors.emplace_back(plan.status().message());
    return absl::OkStatus();
  }
  if (plan->action == ApplyPlan::Action::kAdopt && !item.hook)
    preflight.adopted_entries.emplace_back(item.entry()).adopted = true;
  if (plan->action != ApplyPlan::Action::kNone || item.hook) {
    preflight.changes.push_back({*std::move(plan)});
  } else if (item.stage == Stage::kCrds &&
             plan->live.record->annotation(kIntentAnnotation) != item.configuration.digest()) {
    preflight.shared_crds.push_back(item.entry());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<RemovalPlan>> PlanRemovals(const Client& client, Discovery& discovery,
                                                      const Release* release,
                                                      const std::vector<InventoryEntry>& inventory,
                                                      const OwnershipPolicy& policy) {
  std::vector<RemovalPlan> removals;
  for (const InventoryEntry& entry : inventory) {
    if (release != nullptr && release->Contains(entry)) continue;
    TRIMTAB_ASSIGN_OR_RETURN(removals.emplace_back(),
                             RemovalPlan::Create(client, discovery, entry, policy));
  }
  return removals;
}

absl::StatusOr<Preflight> Preflight::Run(const Client& client, Discovery& discovery,
                                         const Release& release,
                                         const v1alpha1::ServiceBinding& binding,
                                         const OwnershipPolicy& policy, bool should_dry_run_crds) {
  Preflight preflight;
  TRIMTAB_ASSIGN_OR_RETURN(preflight.removals, PlanRemovals(client, discovery, &release,
                                                            binding.status.inventory, policy));
  TRIMTAB_RETURN_IF_ERROR(CheckIdentity(release, binding, preflight.removals));
  std::vector<std::string> blocking_errors;
  std::ranges::copy_if(binding.status.inventory, std::back_inserter(preflight.adopted_entries),
                       [](const InventoryEntry& entry) { return entry.adopted == true; });
  for (const ReleaseItem& item : release.items) {
    if (item.stage != Stage::kCrds || !IsRollback(binding.status, binding.spec.version))
      TRIMTAB_RETURN_IF_ERROR(PlanItem(client, item, policy, preflight, blocking_errors));
  }
  const std::string action = GetHookAction(GetOperationAction(binding.status, binding.spec.version),
                                           preflight.adopted_entries);
  for (const char* prefix : {"pre-", "post-"}) {
    if (binding.spec.no_hooks == true) break;
    for (const ReleaseItem* hook : release.GetHooks(StrCat(prefix, action)))
      TRIMTAB_RETURN_IF_ERROR(PlanItem(client, *hook, policy, preflight, blocking_errors));
  }

  const DryRunErrorClassifier classifier(client, release, policy, preflight);
  std::vector<Change*> checked_changes;
  std::vector<ApplyPlan> plans;
  for (Change& change : preflight.changes) {
    if (!classifier.CanDryRun(change.plan) ||
        (change.plan.item->stage == Stage::kCrds && !should_dry_run_crds))
      continue;
    checked_changes.push_back(&change);
    plans.push_back(change.plan);
  }
  auto results = ApplyAll(plans, client, policy, /*dry_run=*/true);
  for (size_t i = 0; i < results.size(); ++i) {
    Change& change = *checked_changes[i];
    // A frequently updated object, such as a Deployment in a rollout, may have changed since it was
    // read.
    if (IsConflict(results[i].status())) {
      TRIMTAB_ASSIGN_OR_RETURN(change.plan, ApplyPlan::Create(client, *plans[i].item, policy));
      results[i] = change.plan.Apply(client, policy, /*dry_run=*/true);
    }
    change.dry_run_result = results[i].value_or(nullptr);
    if (results[i].ok()) continue;
    const absl::Status blocking_error = classifier.ClassifyError(change, results[i].status());
    if (!blocking_error.ok()) blocking_errors.emplace_back(blocking_error.message());
  }
  if (blocking_errors.empty()) return preflight;
  return Terminal(absl::FailedPreconditionError(absl::StrJoin(blocking_errors, "\n  ")));
}

}  // namespace trimtab::package
