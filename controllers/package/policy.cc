#include "policy.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "trimtab/api/api_version.h"
#include "trimtab/api/registry.h"
#include "trimtab/api/resource.h"
#include "trimtab/api/text.h"

namespace trimtab::package {
namespace {

// The order in which Helm installs kinds.
constexpr auto kInstallOrder = std::to_array<std::string_view>({"PriorityClass",
                                                                "Namespace",
                                                                "NetworkPolicy",
                                                                "ResourceQuota",
                                                                "LimitRange",
                                                                "PodDisruptionBudget",
                                                                "ServiceAccount",
                                                                "Secret",
                                                                "ConfigMap",
                                                                "CSIDriver",
                                                                "StorageClass",
                                                                "PersistentVolume",
                                                                "PersistentVolumeClaim",
                                                                "CustomResourceDefinition",
                                                                "ClusterRole",
                                                                "ClusterRoleBinding",
                                                                "Role",
                                                                "RoleBinding",
                                                                "Service",
                                                                "DaemonSet",
                                                                "Pod",
                                                                "ReplicationController",
                                                                "ReplicaSet",
                                                                "Deployment",
                                                                "HorizontalPodAutoscaler",
                                                                "StatefulSet",
                                                                "Job",
                                                                "CronJob",
                                                                "IngressClass",
                                                                "Ingress",
                                                                "APIService",
                                                                "MutatingWebhookConfiguration",
                                                                "ValidatingWebhookConfiguration"});

constexpr auto kHookEvents =
    std::to_array<std::string_view>({"pre-install", "post-install", "pre-upgrade", "post-upgrade",
                                     "pre-rollback", "post-rollback", "pre-delete", "post-delete"});

// Returns the trimmed, lower-case items of the comma-separated annotation `key`.
std::set<std::string, std::less<>> ParseAnnotationList(const Json& object, std::string_view key) {
  std::set<std::string, std::less<>> values;
  for (const absl::string_view value :
       absl::StrSplit(object["metadata"]["annotations"][key].AsString(), ',')) {
    values.insert(absl::AsciiStrToLower(absl::StripAsciiWhitespace(value)));
  }
  return values;
}

// Whether `live` has a data key that no package version holds, because another client added it or
// replaced its value.
bool HasForeignData(const Json& live, std::string_view field_manager) {
  Json owned_fields;
  for (const Json& entry : live["metadata"]["managedFields"].AsArray()) {
    if (entry["manager"] == field_manager && entry["operation"] == "Apply")
      owned_fields = entry["fieldsV1"];
  }
  for (const char* map : {"data", "binaryData"}) {
    for (const auto& [key, value] : live[map].AsMap()) {
      if (value != "" && !owned_fields[StrCat("f:", map)].contains(StrCat("f:", key))) return true;
    }
  }
  return false;
}

}  // namespace

Stage GetStage(std::string_view api_version, std::string_view kind) {
  const std::string_view group = ParseApiVersion(api_version).group;
  const bool is_builtin = std::ranges::any_of(
      BuiltinKinds(), [&](const TypeInfo* type) { return type->kind->group == group; });
  if (!is_builtin) return Stage::kCustomResources;
  if (kind == "Namespace") return Stage::kNamespaces;
  if (kind == "CustomResourceDefinition") return Stage::kCrds;
  const int rank = GetInstallRank(kind);
  return rank >= GetInstallRank("DaemonSet") && rank < std::ssize(kInstallOrder)
             ? Stage::kWorkloads
             : Stage::kConfiguration;
}

int GetInstallRank(std::string_view kind) {
  return static_cast<int>(std::ranges::find(kInstallOrder, kind) - kInstallOrder.begin());
}

bool IsApiServerExtension(std::string_view kind) {
  return kind == "APIService" || kind == "MutatingWebhookConfiguration" ||
         kind == "ValidatingWebhookConfiguration";
}

bool IsDataKind(const InventoryEntry& entry) {
  return GetStage(entry) <= Stage::kCrds ||
         (entry.api_version == "v1" && entry.kind.starts_with("PersistentVolume"));
}

std::string GetKeepReason(const Json& live, std::string_view field_manager) {
  if (ParseAnnotationList(live, "helm.sh/resource-policy").contains("keep"))
    return "it has helm.sh/resource-policy: keep";
  // A service account token Secret does not count as user data, because the token controller
  // regenerates it.
  const bool holds_data = live["apiVersion"] == "v1" &&
                          (live["kind"] == "Secret" || live["kind"] == "ConfigMap") &&
                          live["type"] != "kubernetes.io/service-account-token";
  if (holds_data && HasForeignData(live, field_manager))
    return "it has data that no package version holds";
  return "";
}

std::string GetHookAction(std::string_view action, std::span<const InventoryEntry> inventory) {
  if (action == "Uninstall") return "delete";
  const bool adopts_workload = std::ranges::any_of(inventory, [](const InventoryEntry& entry) {
    return entry.adopted == true && GetStage(entry) >= Stage::kWorkloads;
  });
  return action == "Install" && adopts_workload ? "upgrade"
                                                : absl::AsciiStrToLower(ToAbslStringView(action));
}

std::optional<HookPolicy> HookPolicy::Parse(const Json& object) {
  const Json& annotations = object["metadata"]["annotations"];
  if (!annotations.contains("helm.sh/hook")) return std::nullopt;
  HookPolicy policy{.events = ParseAnnotationList(object, "helm.sh/hook")};
  policy.events.erase("test");
  policy.events.erase("test-success");
  const auto is_known = [](const std::string& event) {
    return std::ranges::contains(kHookEvents, event);
  };
  if (!std::ranges::all_of(policy.events, is_known)) policy.events.clear();
  if (!absl::SimpleAtoi(annotations["helm.sh/hook-weight"].AsString(), &policy.weight))
    policy.weight = 0;
  const auto delete_policies = ParseAnnotationList(object, "helm.sh/hook-delete-policy");
  policy.delete_before_creation = !annotations.contains("helm.sh/hook-delete-policy") ||
                                  delete_policies.contains("before-hook-creation");
  policy.delete_on_success = delete_policies.contains("hook-succeeded");
  policy.delete_on_failure = delete_policies.contains("hook-failed");
  return policy;
}

}  // namespace trimtab::package
