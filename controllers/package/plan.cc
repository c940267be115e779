#include "plan.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "absl/strings/str_join.h"
#include "crd_safety.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/client/errors.h"
#include "trimtab/queue/result.h"

namespace trimtab::package {
namespace {

// Returns a terminal error unless `policy` may adopt `live`, an object that it does not own.
absl::Status CheckAdoption(const Record& live, const OwnershipPolicy& policy) {
  const std::string owner_name(live.label(policy.owner_label).value_or(""));
  if (std::ranges::any_of(policy.all_bindings, [&](const auto& binding) {
        return binding->metadata.name == owner_name;
      })) {
    return Terminal(
        absl::AlreadyExistsError(StrCat("the object is managed by the binding ", owner_name)));
  }
  if (policy.may_adopt) return absl::OkStatus();
  return Terminal(absl::AlreadyExistsError(
      "the object exists and is not managed by this binding; adopt it with --adopt (spec.adopt)"));
}

// Sets `plan.helm_release`. Until that release is detached, `helm uninstall` deletes its objects.
absl::Status FindHelmRelease(ApplyPlan& plan, const OwnershipPolicy& policy) {
  const Json& annotations = plan.live.json["metadata"]["annotations"];
  if (!annotations.contains(kHelmReleaseAnnotation)) return absl::OkStatus();
  const ObjectKey release{annotations["meta.helm.sh/release-namespace"].AsString(),
                          annotations[kHelmReleaseAnnotation].AsString()};
  plan.helm_release = release;
  if (policy.may_detach_helm) return absl::OkStatus();
  return Terminal(absl::FailedPreconditionError(StrCat(
      "Helm release ", release.ToString(),
      " could still delete the object; run `trimtab install --adopt`, ",
      "or run `kubectl label secret -n ", release.namespace_, " -l owner=helm,name=", release.name,
      " owner=trimtab --overwrite` and remove the annotation ", kHelmReleaseAnnotation)));
}

// Whether the policy's binding has completed an install, and has `entry` in its inventory.
bool IsInInstalledInventory(const InventoryEntry& entry, const OwnershipPolicy& policy) {
  return std::ranges::any_of(policy.all_bindings, [&](const auto& binding) {
    return binding->metadata.name == policy.binding_name && binding->status.version &&
           std::ranges::any_of(binding->status.inventory, std::bind_front(IsSameObject, entry));
  });
}

// Returns the action for a CRD that another binding uses or installed, or null if the default rules
// apply.
absl::StatusOr<std::optional<ApplyPlan::Action>> PlanSharedCrd(const Client& client,
                                                               const ApplyPlan& plan,
                                                               const OwnershipPolicy& policy) {
  const std::optional<std::string_view> owner = plan.live.record->label(policy.owner_label);
  const std::vector<std::string> sharing_bindings = policy.FindSharingBindings(plan.item->entry());
  const bool is_owner = owner == policy.binding_name;
  if (!owner || (sharing_bindings.empty() && (is_owner || policy.may_adopt))) return std::nullopt;
  const Json& declared = plan.item->configuration.object();
  const bool covers_live_crd = CrdCovers(declared, plan.live.json);
  if (is_owner && covers_live_crd) return std::nullopt;
  // The last binding that uses the CRD takes ownership with its next upgrade.
  const bool should_take_ownership = sharing_bindings.empty() && !policy.is_repairing &&
                                     IsInInstalledInventory(plan.item->entry(), policy);
  if (CrdCovers(plan.live.json, declared)) {
    return should_take_ownership && CheckCrdChange(client, plan.live.json, declared).ok()
               ? ApplyPlan::Action::kChange
               : ApplyPlan::Action::kNone;
  }
  if (covers_live_crd || should_take_ownership) return ApplyPlan::Action::kChange;
  if (sharing_bindings.empty()) return std::nullopt;
  return Terminal(absl::FailedPreconditionError(
      StrCat("the CRD is shared with the binding ", absl::StrJoin(sharing_bindings, ", "),
             ", and each definition has versions or fields that the other lacks; install a version "
             "whose CRD has all of them")));
}

// Sets the action of `plan`, whose object exists, and the fields that depend on ownership.
absl::Status DecideAction(const Client& client, ApplyPlan& plan, const OwnershipPolicy& policy) {
  const ReleaseItem& item = *plan.item;
  std::optional<ApplyPlan::Action> action;
  if (item.stage == Stage::kCrds) {
    TRIMTAB_ASSIGN_OR_RETURN(action, PlanSharedCrd(client, plan, policy));
  }
  if (!action && !policy.IsOwned(*plan.live.record)) {
    const absl::Status adoption_status = CheckAdoption(*plan.live.record, policy);
    if (item.stage != Stage::kNamespaces) TRIMTAB_RETURN_IF_ERROR(adoption_status);
    action = adoption_status.ok() ? ApplyPlan::Action::kAdopt : ApplyPlan::Action::kNone;
  }
  plan.action = action.value_or(ApplyPlan::Action::kChange);
  if (action == ApplyPlan::Action::kNone) return absl::OkStatus();
  const bool is_adopting = action == ApplyPlan::Action::kAdopt;
  if (is_adopting) TRIMTAB_RETURN_IF_ERROR(FindHelmRelease(plan, policy));
  if (is_adopting || !policy.is_repairing) {
    plan.previous_installers =
        FindPreviousInstallers(item.configuration.object(), plan.live.json, is_adopting);
  }
  plan.reduced_configuration = EraseForeignFields(item.configuration, plan.live.json,
                                                  policy.field_manager, plan.previous_installers);
  if (!action && plan.previous_installers.empty()) {
    const RawApi api(client.WithFieldManager(policy.field_manager), item.resource);
    TRIMTAB_ASSIGN_OR_RETURN(
        const bool is_up_to_date,
        policy.applier->IsUpToDate(api, plan.configuration(), *plan.live.record));
    if (is_up_to_date) plan.action = ApplyPlan::Action::kNone;
  }
  return plan.action != ApplyPlan::Action::kNone && item.stage == Stage::kCrds
             ? CheckCrdChange(client, plan.live.json, item.configuration.object())
             : absl::OkStatus();
}

}  // namespace

OwnershipPolicy OwnershipPolicy::ForBinding(const v1alpha1::ServiceBinding& binding) {
  return {.owner_label = kBindingLabel,
          .binding_name = binding.metadata.name,
          .field_manager = StrCat(Record::kManagerPrefix, "/operator/", binding.metadata.name),
          .may_adopt = binding.spec.adopt.value_or(false),
          .may_replace = binding.spec.replace.value_or(false)};
}

std::vector<std::string> OwnershipPolicy::FindSharingBindings(const InventoryEntry& entry) const {
  std::vector<std::string> names;
  for (const auto& other_binding : all_bindings) {
    const bool is_shared =
        std::ranges::any_of(other_binding->status.inventory, [&](const auto& other_entry) {
          return other_entry.kept != true && IsSameObject(other_entry, entry);
        });
    if (is_shared && other_binding->metadata.name != binding_name)
      names.push_back(other_binding->metadata.name);
  }
  return names;
}

absl::StatusOr<LiveObject> LiveObject::Read(const Client& client, const Resource& resource,
                                            const ObjectKey& key) {
  LiveObject live{resource};
  live.resource.protobuf = false;
  const absl::StatusOr<RawObject> raw = RawApi(client, live.resource).Get(key);
  if (absl::IsNotFound(raw.status()) || absl::IsUnimplemented(raw.status())) return live;
  if (!raw.ok()) return raw.status();
  TRIMTAB_ASSIGN_OR_RETURN(live.record, Record::From(raw->bytes, raw->encoding));
  TRIMTAB_ASSIGN_OR_RETURN(live.json, Json::Parse(raw->bytes));
  return live;
}

absl::Status LiveObject::RequestDeletion(const Client& client) const {
  if (record->deleting()) return absl::OkStatus();
  // Whether a Secret or ConfigMap may be deleted depends on its data, so its deletion has a
  // resourceVersion precondition that fails if the object has changed since it was read.
  const bool is_data_object = resource.kind == "Secret" || resource.kind == "ConfigMap";
  return IgnoreNotFound(RawApi(client, resource)
                            .Delete(ObjectKey::Parse(record->key()),
                                    {.uid = std::string(record->uid()),
                                     .resource_version = std::string(
                                         is_data_object ? record->resource_version() : "")}));
}

absl::StatusOr<bool> LiveObject::Delete(const Client& client) const {
  if (record->deleting()) return false;
  TRIMTAB_RETURN_IF_ERROR(RequestDeletion(client));
  TRIMTAB_ASSIGN_OR_RETURN(const LiveObject reread,
                           Read(client, resource, ObjectKey::Parse(record->key())));
  return !reread.exists() || reread.record->uid() != record->uid();
}

absl::StatusOr<ApplyPlan> ApplyPlan::Create(const Client& client, const ReleaseItem& item,
                                            const OwnershipPolicy& policy) {
  absl::StatusOr<LiveObject> live = LiveObject::Read(client, item.resource, item.key);
  if (!live.ok()) return Annotate(live.status(), item.DescribeWithSource());
  ApplyPlan plan{.item = &item, .action = Action::kCreate, .live = *std::move(live)};
  if (plan.live.exists())
    TRIMTAB_RETURN_IF_ERROR(
        Annotate(DecideAction(client, plan, policy), item.DescribeWithSource()));
  return plan;
}

absl::StatusOr<RecordPtr> ApplyPlan::Apply(const Client& client, const OwnershipPolicy& policy,
                                           bool dry_run) const {
  const RawApi api(client.WithFieldManager(policy.field_manager), item->resource);
  absl::StatusOr<RecordPtr> applied_record =
      policy.applier->Apply(api, configuration(), live.record.get(),
                            {.dry_run = dry_run,
                             .is_previous_manager =
                                 [this](const Json& entry) {
                                   return previous_installers.contains(entry["manager"].AsString());
                                 },
                             .always_read_managed_fields = !previous_installers.empty()});
  if (applied_record.ok()) return applied_record;
  const absl::Status error = Annotate(applied_record.status(), item->DescribeWithSource());
  const std::string_view message = ToStdStringView(error.message());
  // The server returns 500 for an object that violates its schema, and 403 for a claim that cannot
  // be resized.
  const bool is_invalid = absl::IsInvalidArgument(error) ||
                          message.contains("failed to create typed patch") ||
                          (absl::IsPermissionDenied(error) && message.contains("can be resized"));
  return is_invalid ? Terminal(error) : error;
}

std::vector<absl::StatusOr<RecordPtr>> ApplyAll(std::span<const ApplyPlan> plans,
                                                const Client& client, const OwnershipPolicy& policy,
                                                bool dry_run) {
  constexpr int kExtraThreadCount = 3;
  std::vector<absl::StatusOr<RecordPtr>> results(plans.size());
  std::atomic<size_t> next_index = 0;
  const auto apply_remaining = [&] {
    for (size_t i = next_index++; i < plans.size(); i = next_index++)
      results[i] = plans[i].Apply(client, policy, dry_run);
  };
  std::vector<std::jthread> threads;
  if (plans.size() > 1 && (dry_run || plans.back().item->stage == Stage::kCrds)) {
    for (int i = 0; i < kExtraThreadCount; ++i) threads.emplace_back(apply_remaining);
  }
  apply_remaining();
  threads.clear();
  return results;
}

absl::StatusOr<RemovalPlan> RemovalPlan::Create(const Client& client, Discovery& discovery,
                                                const InventoryEntry& entry,
                                                const OwnershipPolicy& policy) {
  if (IsDataKind(entry)) return RemovalPlan{entry, {}, "objects of this kind hold data"};
  if (entry.adopted == true)
    return RemovalPlan{entry, {}, "it existed before the operation that adopted it, which failed"};
  if (entry.kept == true) return RemovalPlan{entry, {}, "an earlier operation kept it"};
  const absl::StatusOr<Resource> resource = discovery.Find(entry.api_version, entry.kind);
  if (absl::IsUnimplemented(resource.status())) return RemovalPlan{entry};
  if (!resource.ok()) return resource.status();
  TRIMTAB_ASSIGN_OR_RETURN(
      LiveObject live,
      LiveObject::Read(client, *resource, {entry.namespace_.value_or(""), entry.name}));
  if (!live.exists() || !policy.IsOwned(*live.record)) return RemovalPlan{entry};
  std::string keep_reason = GetKeepReason(live.json, policy.field_manager);
  return RemovalPlan{entry, std::move(live), std::move(keep_reason)};
}

}  // namespace trimtab::package
