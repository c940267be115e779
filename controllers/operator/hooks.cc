// Runs Helm hooks in Helm's order, waits for their completion, and applies their delete policies.

#include <ranges>

#include "binding_sync.h"

namespace trimtab::package {
namespace {

// This annotation on a hook's object holds the operation ID and the event that created the object.
constexpr char kHookRunAnnotation[] = "trimtab.dev/hook-run";

// Runs the hooks of one event, such as "pre-upgrade", and records each result in the operation.
class HookRunner {
 public:
  HookRunner(BindingSync& sync, const Release& release, const std::string& event)
      : sync_(sync), event_(event), run_id_(StrCat(sync.operation.id(), "/", event)) {
    for (const ReleaseItem* hook : release.GetHooks(event)) {
      Json object = hook->configuration.object();
      object.Mutable("metadata").Mutable("annotations").Mutable(kHookRunAnnotation) = run_id_;
      hooks_.emplace_back(*hook).configuration = ApplyConfiguration(std::move(object));
    }
  }

  Step Run() {
    Operation& operation = sync_.operation;
    if (hooks_.empty() || operation.IsStepCompleted(event_)) return Step::Next();
    for (const ReleaseItem& hook : hooks_) {
      if (operation.hook_failure() || HasSucceeded(hook)) continue;
      const Step step = RunHook(hook);
      const bool has_timed_out = !step.done() && !IsConflict(step.error) &&
                                 operation.HasTimedOutOrFailed() &&
                                 hook.hook.value().delete_on_failure;
      if (IsTerminal(step.error) || has_timed_out) {
        // Store the failure in the status before applying the delete policy, which may delete the
        // failed hook's object.
        TRIMTAB_RETURN_IF_ERROR(operation.RecordHookFailure(
            StrCat(event_, has_timed_out ? " hook timed out: " : " hook: ", step.message)));
      } else if (!step.done()) {
        return step.kind == Step::Kind::kWait
                   ? Step::Wait("HookRunning", StrCat(event_, " hook: ", step.message),
                                step.recheck)
                   : step;
      } else {
        TRIMTAB_RETURN_IF_ERROR(operation.CompleteStep(GetStepName(hook)));
      }
    }
    if (Step step = ApplyDeletePolicies(); !step.done()) return step;
    if (const auto& failure = operation.hook_failure())
      return Terminal(absl::FailedPreconditionError(*failure));
    return operation.CompleteStep(event_);
  }

 private:
  std::string GetStepName(const ReleaseItem& hook) const {
    return StrCat(event_, " ", DescribeEntry(hook.entry()));
  }
  bool HasSucceeded(const ReleaseItem& hook) const {
    return sync_.operation.IsStepCompleted(GetStepName(hook));
  }

  bool IsFromCurrentRun(const LiveObject& live) const {
    return live.exists() && live.record->annotation(kHookRunAnnotation) == run_id_;
  }

  Step DeleteHook(const ReleaseItem& hook, const LiveObject& live) const {
    if (IsDataKind(hook.entry())) return Step::Next();
    TRIMTAB_ASSIGN_OR_RETURN(const bool is_deleted, live.Delete(sync_.client));
    return is_deleted
               ? Step::Next()
               : Step::Wait("Finalizing",
                            StrCat("waiting for the deletion of ", DescribeEntry(hook.entry())),
                            absl::Seconds(1));
  }

  // Creates the object of `hook` unless this run has done so. Returns Next once the hook has
  // finished.
  Step RunHook(const ReleaseItem& hook) {
    TRIMTAB_RETURN_IF_ERROR(sync_.state->Watch(sync_.ctx, hook.resource, hook.key).status());
    const ReleaseItem item = CopyWithoutJobTtl(hook);
    TRIMTAB_ASSIGN_OR_RETURN(ApplyPlan plan, ApplyPlan::Create(sync_.client, item, sync_.policy));
    if (plan.live.exists() && !IsFromCurrentRun(plan.live) &&
        hook.hook.value().delete_before_creation) {
      if (Step step = DeleteHook(hook, plan.live); !step.done()) return step;
      TRIMTAB_ASSIGN_OR_RETURN(plan, ApplyPlan::Create(sync_.client, item, sync_.policy));
    }
    Json live = plan.live.json;
    if (!IsFromCurrentRun(plan.live) && plan.action != ApplyPlan::Action::kNone) {
      TRIMTAB_ASSIGN_OR_RETURN(const RecordPtr applied,
                               plan.Apply(sync_.client, sync_.policy, /*dry_run=*/false));
      TRIMTAB_ASSIGN_OR_RETURN(live, applied->ToJson(hook.resource));
    }
    const bool is_pod = hook.resource.name() == "pods";
    if (!hook.is_job() && !is_pod && hook.stage != Stage::kCrds) return Step::Next();
    Step step = CheckReadiness(sync_.client, hook, live);
    if (step.done() && is_pod && live["status"]["phase"] != "Succeeded")
      return Step::Wait("", StrCat(DescribeEntry(hook.entry()), " is running"));
    return step;
  }

  // After a failure Helm deletes the failed hook and then the earlier ones in order. After a
  // success it deletes in reverse order.
  Step ApplyDeletePolicies() {
    std::vector<const ReleaseItem*> deletion_order;
    for (const ReleaseItem& hook : hooks_) {
      const bool should_delete_first = !sync_.operation.hook_failure() || !HasSucceeded(hook);
      deletion_order.insert(should_delete_first ? deletion_order.begin() : deletion_order.end(),
                            &hook);
    }
    for (const ReleaseItem* hook : deletion_order) {
      const HookPolicy& policy = hook->hook.value();
      const bool should_delete =
          HasSucceeded(*hook) ? policy.delete_on_success : policy.delete_on_failure;
      if (!should_delete && !hook->is_job()) continue;
      TRIMTAB_ASSIGN_OR_RETURN(const LiveObject live,
                               LiveObject::Read(sync_.client, hook->resource, hook->key));
      if (!IsFromCurrentRun(live)) continue;
      if (should_delete) {
        if (Step step = DeleteHook(*hook, live); !step.done()) return step;
        continue;
      }
      // The hook's result is stored in the status, so the Job may now get its
      // ttlSecondsAfterFinished and be deleted.
      TRIMTAB_ASSIGN_OR_RETURN(const ApplyPlan plan,
                               ApplyPlan::Create(sync_.client, *hook, sync_.policy));
      if (plan.action == ApplyPlan::Action::kChange)
        TRIMTAB_RETURN_IF_ERROR(plan.Apply(sync_.client, sync_.policy, /*dry_run=*/false).status());
    }
    return Step::Next();
  }

  BindingSync& sync_;
  const std::string event_;
  const std::string run_id_;
  std::vector<ReleaseItem> hooks_;
};

}  // namespace

Step RunHooks(BindingSync& sync, const Release& release, const std::string& event) {
  return sync.binding.spec.no_hooks == true ? Step::Next() : HookRunner(sync, release, event).Run();
}

}  // namespace trimtab::package
