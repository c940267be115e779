// Applies a release's objects, stage by stage.

#include <algorithm>
#include <deque>
#include <ranges>

#include "absl/strings/str_join.h"
#include "binding_sync.h"
#include "package/preflight.h"
#include "package/replacement.h"

namespace trimtab::package {
namespace {

// Applies a release's objects for an install, an upgrade, a rollback or a repair.
class ReleaseApplier {
 public:
  ReleaseApplier(BindingSync& sync, const Release& release)
      : sync_(sync),
        release_(release),
        is_repairing_(sync.policy.is_repairing),
        is_rolling_back_(!is_repairing_ && sync.operation.action() == "Rollback") {}

  // Applies the stages up to and including `last_stage`. An install stops at the first stage that
  // is not ready. A repair continues with the later stages.
  Step ApplyThroughStage(Stage last_stage) {
    skipped_errors_.clear();
    Step outcome = Step::Next();
    const auto have_same_stage = [](const ReleaseItem& left, const ReleaseItem& right) {
      return left.stage == right.stage;
    };
    for (const std::span<const ReleaseItem> stage_items :
         std::views::chunk_by(release_.items, have_same_stage)) {
      if (stage_items.front().stage > last_stage) break;
      Step step = SkipIfRollingBack(ApplyStage(stage_items));
      for (const ReleaseItem& item : stage_items) {
        if (step.done()) step = SkipIfRollingBack(WaitUntilReady(item));
      }
      if (!step.done() && !is_repairing_) return step;
      if (outcome.done()) outcome = std::move(step);
    }
    return outcome;
  }

  // Returns the messages of the errors that a rollback has skipped.
  const std::vector<std::string>& skipped_errors() const { return skipped_errors_; }

 private:
  // During a rollback, records a terminal error or an overdue step and returns Next instead.
  Step SkipIfRollingBack(Step step) {
    const bool is_blocking = IsTerminal(step.error) || (!step.done() && !IsConflict(step.error) &&
                                                        sync_.operation.HasTimedOutOrFailed());
    if (!is_rolling_back_ || !is_blocking) return step;
    skipped_errors_.push_back(step.message);
    return Step::Next();
  }

  bool HasJobFinished(const ReleaseItem& item) const {
    return is_repairing_ || sync_.operation.IsStepCompleted(DescribeEntry(item.entry()));
  }

  // Returns the plan for `item`, or null if its object needs no write.
  absl::StatusOr<std::optional<ApplyPlan>> MakePlan(const ReleaseItem& item) {
    TRIMTAB_ASSIGN_OR_RETURN(const auto informer,
                             sync_.state->Watch(sync_.ctx, item.resource, item.key));
    std::string& up_to_date_version =
        sync_.state->up_to_date_versions()[DescribeEntry(item.entry())];
    const absl::StatusOr<RecordPtr> cached_record = informer->Get(item.key);
    if (cached_record.ok() && !up_to_date_version.empty() &&
        (*cached_record)->resource_version() == up_to_date_version)
      return std::nullopt;
    TRIMTAB_ASSIGN_OR_RETURN(ApplyPlan plan, ApplyPlan::Create(sync_.client, item, sync_.policy));
    if (plan.action == ApplyPlan::Action::kNone) {
      up_to_date_version = plan.live.record->resource_version();
      return std::nullopt;
    }
    if (!item.is_job()) return plan;
    // A finished Job that has been deleted is not recreated.
    if (HasJobFinished(item)) return plan.live.exists() ? std::optional(plan) : std::nullopt;
    if (plan.live.json["spec"].contains("ttlSecondsAfterFinished")) return plan;
    TRIMTAB_ASSIGN_OR_RETURN(
        plan,
        ApplyPlan::Create(sync_.client, jobs_without_ttl_.emplace_back(CopyWithoutJobTtl(item)),
                          sync_.policy));
    return plan.action != ApplyPlan::Action::kNone ? std::optional(plan) : std::nullopt;
  }

  // Applies `items`, which are all in one stage. Returns the first terminal error, or else the
  // first step that is not done.
  Step ApplyStage(std::span<const ReleaseItem> items) {
    std::vector<std::shared_ptr<Informer>> starting_informers;
    for (const ReleaseItem& item : items)
      starting_informers.push_back(sync_.state->StartWatch(item.resource, item.key));
    Step outcome = Step::Next();
    const auto merge_step = [&](Step step) {
      step = SkipIfRollingBack(std::move(step));
      if (outcome.done() || (IsTerminal(step.error) && !IsTerminal(outcome.error)))
        outcome = std::move(step);
    };
    std::vector<ApplyPlan> plans;
    for (const ReleaseItem& item : items) {
      absl::StatusOr<std::optional<ApplyPlan>> plan = MakePlan(item);
      merge_step(plan.status());
      if (plan.ok() && plan->has_value()) plans.push_back(std::move(*plan).value());
    }
    const bool is_all_or_nothing = !is_repairing_ && !is_rolling_back_;
    // The preflight cannot check the objects of a CRD that is new or changes.
    if (is_all_or_nothing && outcome.done() && items.front().stage == Stage::kCustomResources) {
      const auto dry_runs = ApplyAll(plans, sync_.client, sync_.policy, /*dry_run=*/true);
      for (size_t i = 0; i < plans.size(); ++i) {
        if (!dry_runs[i].ok())
          merge_step(FindBlockingObjects(plans[i], dry_runs[i].status()).status());
      }
    }
    if (is_all_or_nothing && !outcome.done()) return outcome;
    const auto results = ApplyAll(plans, sync_.client, sync_.policy, /*dry_run=*/false);
    for (size_t i = 0; i < plans.size(); ++i) {
      const std::string object_name = DescribeEntry(plans[i].item->entry());
      if (!results[i].ok()) {
        merge_step(is_repairing_ ? results[i].status()
                                 : DeleteBlockingObjects(plans[i], results[i].status()));
      } else if (!plans[i].item->is_job()) {
        sync_.state->up_to_date_versions()[object_name] = (*results[i])->resource_version();
      }
      if (results[i].ok() && is_repairing_)
        sync_.ctx.Event("Repaired", StrCat("restored ", object_name));
    }
    return outcome;
  }

  // Returns the objects whose deletion resolves `rejection`, the server's error for `plan`.
  absl::StatusOr<std::vector<LiveObject>> FindBlockingObjects(const ApplyPlan& plan,
                                                              const absl::Status& rejection) {
    std::vector<RemovalPlan> removals;
    if (IsAllocationError(rejection)) {
      TRIMTAB_ASSIGN_OR_RETURN(
          removals, PlanRemovals(sync_.client, sync_.state->cluster().discovery(), &release_,
                                 sync_.binding.status.inventory, sync_.policy));
    }
    return FindObjectsToReplace(plan, rejection, removals, sync_.policy);
  }

  // Deletes the objects that block `plan`. A later sync creates the object.
  Step DeleteBlockingObjects(const ApplyPlan& plan, const absl::Status& rejection) {
    const absl::StatusOr<std::vector<LiveObject>> blocking_objects =
        FindBlockingObjects(plan, rejection);
    // Another Service of this stage may just have released the requested port. The API server frees
    // ports asynchronously, so retry instead of failing.
    if (!blocking_objects.ok() && blocking_objects.status() == rejection &&
        IsAllocationError(rejection))
      return Step::Wait("AllocationConflict", std::string(rejection.message()), absl::Seconds(1));
    TRIMTAB_RETURN_IF_ERROR(blocking_objects.status());
    bool are_all_deleted = true;
    for (const LiveObject& object : *blocking_objects) {
      if (!object.record->deleting())
        sync_.ctx.Event("Replacing",
                        StrCat("deleting ", object.resource.kind, " ", object.record->key()));
      TRIMTAB_ASSIGN_OR_RETURN(const bool is_deleted, object.Delete(sync_.client));
      are_all_deleted = are_all_deleted && is_deleted;
    }
    return Step::Wait("Replacing", StrCat("replacing ", DescribeEntry(plan.item->entry())),
                      absl::Seconds(are_all_deleted ? 0 : 1));
  }

  Step WaitUntilReady(const ReleaseItem& item) {
    if (item.stage != Stage::kCrds && item.stage != Stage::kCustomResources &&
        !item.is_workload() && item.resource.kind != "APIService") {
      return Step::Next();
    }
    const std::string object_name = DescribeEntry(item.entry());
    if (item.is_job() && sync_.operation.IsStepCompleted(object_name) && !is_repairing_)
      return Step::Next();
    TRIMTAB_ASSIGN_OR_RETURN(const auto informer,
                             sync_.state->Watch(sync_.ctx, item.resource, item.key));
    std::string& ready_version = sync_.state->ready_versions()[object_name];
    const absl::StatusOr<RecordPtr> cached_record = informer->Get(item.key);
    if (!cached_record.ok() || ready_version.empty() ||
        (*cached_record)->resource_version() != ready_version) {
      TRIMTAB_ASSIGN_OR_RETURN(const LiveObject live,
                               LiveObject::Read(sync_.client, item.resource, item.key));
      if (!live.exists())
        return item.is_job() && is_repairing_
                   ? Step::Next()
                   : Step::Wait("Missing", StrCat(object_name, " is missing"));
      if (Step step = CheckReadiness(sync_.client, item, live.json); !step.done()) return step;
      ready_version = live.record->resource_version();
    }
    return item.is_job() && !is_repairing_ ? sync_.operation.CompleteStep(object_name)
                                           : absl::OkStatus();
  }

  BindingSync& sync_;
  const Release& release_;
  const bool is_repairing_;
  const bool is_rolling_back_;
  std::deque<ReleaseItem> jobs_without_ttl_;  // ApplyPlans point to the elements.
  std::vector<std::string> skipped_errors_;
};

}  // namespace

Step RollOutRelease(BindingSync& sync, const Release& release) {
  ReleaseApplier applier(sync, release);
  const std::string pre_event = sync.operation.GetHookEvent("pre");
  if (!release.GetHooks(pre_event).empty() && !sync.operation.IsStepCompleted(pre_event)) {
    // Helm installs a chart's crds/ directory before its pre-install hooks.
    Step step = applier.ApplyThroughStage(
        sync.operation.action() == "Install" ? Stage::kCrds : Stage::kNamespaces);
    if (step.done()) step = RunHooks(sync, release, pre_event);
    if (!step.done()) return step;
  }
  Step step = applier.ApplyThroughStage(Stage::kCustomResources);
  if (step.done()) step = RemoveObjects(sync, &release);
  if (!step.done()) return step;
  if (!applier.skipped_errors().empty()) {
    return Terminal(
        absl::FailedPreconditionError(StrCat("the rollback restored everything except ",
                                             absl::StrJoin(applier.skipped_errors(), "\n  and "))));
  }
  return RunHooks(sync, release, sync.operation.GetHookEvent("post"));
}

Step RepairRelease(BindingSync& sync, const Release& release) {
  sync.policy.is_repairing = true;
  return ReleaseApplier(sync, release).ApplyThroughStage(Stage::kCustomResources);
}

absl::Status DeleteFailedJobs(BindingSync& sync, const Release& release) {
  for (const ReleaseItem& item : release.items) {
    if (!item.is_job()) continue;
    TRIMTAB_ASSIGN_OR_RETURN(const LiveObject live,
                             LiveObject::Read(sync.client, item.resource, item.key));
    if (live.exists() && sync.policy.IsOwned(*live.record) &&
        IsTerminal(CheckReadiness(sync.client, item, live.json).error))
      TRIMTAB_RETURN_IF_ERROR(live.RequestDeletion(sync.client));
  }
  return absl::OkStatus();
}

}  // namespace trimtab::package
