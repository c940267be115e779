// The apply order, deletion rules and hook annotations of a package's objects.

#ifndef TRIMTAB_CONTROLLERS_PACKAGE_POLICY_H_
#define TRIMTAB_CONTROLLERS_PACKAGE_POLICY_H_

#include <optional>
#include <set>
#include <span>
#include <string>

#include "servicebinding.h"

namespace trimtab::package {

// One element of a binding's status.inventory, the list of the objects that it has installed.
using InventoryEntry = v1alpha1::ServiceBindingStatusInventory;

// A package is applied in stages, in this order.
enum class Stage : uint8_t { kNamespaces, kCrds, kConfiguration, kWorkloads, kCustomResources };

Stage GetStage(std::string_view api_version, std::string_view kind);
inline Stage GetStage(const InventoryEntry& entry) {
  return GetStage(entry.api_version, entry.kind);
}

// Returns the index of `kind` in Helm's installation order. Kinds that Helm does not list come
// last.
int GetInstallRank(std::string_view kind);

// Whether `kind` registers an endpoint that the API server calls: an APIService or a webhook.
bool IsApiServerExtension(std::string_view kind);

// Whether `entry` is a Namespace, a CRD, a PersistentVolume or a claim. These kinds hold user data,
// and are never deleted.
bool IsDataKind(const InventoryEntry& entry);

// Returns the reason why `live`, which includes its managedFields, must not be deleted. Returns an
// empty string if it may be deleted.
std::string GetKeepReason(const Json& live, std::string_view field_manager);

// Returns the action in the names of an operation's hook events, such as "upgrade" in
// "pre-upgrade". An install that adopts a workload runs the upgrade hooks, since the product is
// already running.
std::string GetHookAction(std::string_view action, std::span<const InventoryEntry> inventory);

// The parsed helm.sh/hook* annotations of one object.
struct HookPolicy {
  // Returns null if `object` is not a hook.
  static std::optional<HookPolicy> Parse(const Json& object);

  // The events that run the hook. The set is empty if the hook is only a test, or names an event
  // that is unknown to Helm.
  std::set<std::string, std::less<>> events{};
  int weight = 0;
  bool delete_before_creation = false;
  bool delete_on_success = false;
  bool delete_on_failure = false;
};

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_PACKAGE_POLICY_H_
