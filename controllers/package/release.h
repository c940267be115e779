// A release is a package resolved for one binding: each object has its namespace, its stage and
// kBindingLabel.

#ifndef TRIMTAB_CONTROLLERS_PACKAGE_RELEASE_H_
#define TRIMTAB_CONTROLLERS_PACKAGE_RELEASE_H_

#include <string>
#include <vector>

#include "package.h"
#include "policy.h"
#include "trimtab/runtime/applier.h"

namespace trimtab::package {

// This label on each installed object holds the binding's name. The objects have no owner
// reference, so deleting Trimtab's own objects never garbage-collects them.
inline constexpr const char* kBindingLabel = "trimtab.dev/binding";

// This label on an instance's resource holds the binding's name. That resource has no owner
// reference either.
inline constexpr const char* kInstanceLabel = "trimtab.dev/instance-of";
inline constexpr const char* kInstanceFieldManager = "trimtab/instance";

// If this annotation of a binding is "true", Trimtab writes neither the binding's objects nor its
// instances' resources.
inline constexpr const char* kSuspendedAnnotation = "trimtab.dev/suspended";
bool IsSuspended(const v1alpha1::ServiceBinding& binding);

// A namespaced kind that one of the package's CRDs serves, with its default spec.
using ProvidedKind = v1alpha1::ServiceBindingStatusOffers;

// Whether two entries identify the same object, ignoring the API version.
bool IsSameObject(const InventoryEntry& left, const InventoryEntry& right);

// Returns the kind and key, such as "Deployment default/web".
std::string DescribeEntry(const InventoryEntry& entry);

// One object of a release.
struct ReleaseItem {
  InventoryEntry entry() const;

  // Returns `source` followed by the DescribeEntry text, for error messages.
  std::string DescribeWithSource() const;

  // Whether the object runs pods that a rollout waits for.
  bool is_workload() const;
  bool is_job() const { return resource.group == "batch" && resource.kind == "Job"; }

  Resource resource;
  ObjectKey key;
  Stage stage{};
  std::string source;  // The file and line that declare the object.
  ApplyConfiguration configuration;
  std::optional<HookPolicy> hook{};
};

struct Release {
  using FindResource = absl::FunctionRef<absl::StatusOr<Resource>(std::string_view api_version,
                                                                  std::string_view kind)>;

  // `find_resource` is called only for kinds that are neither built in nor defined by `package`.
  static absl::StatusOr<Release> Create(const Package& package, const std::string& binding,
                                        const std::string& default_namespace,
                                        FindResource find_resource);

  // Adds the CRDs of `newer_release`, replacing those of the same name.
  void MergeCrds(const Release& newer_release);

  // Whether `entry` is in `items` or `hooks`.
  bool Contains(const InventoryEntry& entry) const;

  // Returns the hooks of `event` in execution order.
  std::vector<const ReleaseItem*> GetHooks(std::string_view event) const;

  std::vector<ReleaseItem> items;  // All objects except hooks, sorted by stage.
  std::vector<ReleaseItem> hooks;
  std::vector<std::string> skipped_hooks;  // "Kind name" of each hook that never runs.
  std::vector<ProvidedKind> provided_kinds;
};

// Returns the resource that `crd` defines in `version`, an element of its spec.versions.
Resource MakeCrdResource(const Json& crd, const Json& version);

// Returns one resource for each served version of `crd`, with the storage version first.
std::vector<Resource> GetServedResources(const Json& crd);

// Returns `resource` configured to fetch PartialObjectMetadata.
inline Resource ToMetadataOnly(Resource resource) {
  resource.metadata_only = resource.protobuf = true;
  return resource;
}

// Whether `version` is the binding's current version, or has succeeded in its history.
bool HasRunVersion(const v1alpha1::ServiceBindingStatus& status, const std::string& version);

// Returns the action that leads to `version`: "Install", "Upgrade" or "Rollback".
std::string GetOperationAction(const v1alpha1::ServiceBindingStatus& status,
                               const std::string& version);

// Whether the binding has run `version` before, and its CRDs are from a newer version.
bool IsRollback(const v1alpha1::ServiceBindingStatus& status, const std::string& version);

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_PACKAGE_RELEASE_H_
