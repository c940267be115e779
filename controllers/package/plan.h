// Plans for applying or deleting one object, based on an uncached read of it.

#ifndef TRIMTAB_CONTROLLERS_PACKAGE_PLAN_H_
#define TRIMTAB_CONTROLLERS_PACKAGE_PLAN_H_

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "foreign_fields.h"
#include "release.h"
#include "trimtab/client/discovery.h"

namespace trimtab::package {

inline constexpr char kHelmReleaseAnnotation[] = "meta.helm.sh/release-name";

// Defines which objects a binding or an instance owns, and whether it may adopt or replace objects.
struct OwnershipPolicy {
  static OwnershipPolicy ForBinding(const v1alpha1::ServiceBinding& binding);

  bool IsOwned(const Record& record) const {
    return record.label(owner_label) == binding_name ||
           !record.GetAppliedFields(field_manager).empty();
  }

  // Returns the names of the other bindings that have `entry` in their inventory.
  std::vector<std::string> FindSharingBindings(const InventoryEntry& entry) const;

  std::string owner_label{};   // The label key that marks an owned object.
  std::string binding_name{};  // The value of that label.
  std::string field_manager{};
  bool may_adopt = false;
  bool may_replace = false;
  bool is_repairing = false;     // No install, upgrade or rollback is in progress.
  bool may_detach_helm = false;  // The caller detaches each plan's `helm_release`.
  std::vector<std::shared_ptr<const v1alpha1::ServiceBinding>> all_bindings{};
  std::shared_ptr<Applier> applier = std::make_shared<Applier>();
};

// An object as read from the API server.
struct LiveObject {
  // Returns an empty LiveObject if the object or its kind does not exist. Always fetches JSON.
  static absl::StatusOr<LiveObject> Read(const Client& client, const Resource& resource,
                                         const ObjectKey& key);

  bool exists() const { return record != nullptr; }

  // Sends a delete request, unless the object is terminating already.
  absl::Status RequestDeletion(const Client& client) const;

  // Calls RequestDeletion, and returns whether the object no longer exists. Finalizers or a grace
  // period may delay its removal.
  absl::StatusOr<bool> Delete(const Client& client) const;

  Resource resource{};
  RecordPtr record{};
  Json json{};  // The whole object, including its managedFields.
};

// The decision whether and how to apply one ReleaseItem, which must outlive the plan.
struct ApplyPlan {
  enum class Action : uint8_t { kNone, kCreate, kChange, kAdopt };

  // Returns a terminal error if the object has another owner, or if it is a CRD whose change would
  // lose data. A Namespace that has another owner is left unchanged, and so is a shared CRD that
  // covers `item`.
  static absl::StatusOr<ApplyPlan> Create(const Client& client, const ReleaseItem& item,
                                          const OwnershipPolicy& policy);

  const ApplyConfiguration& configuration() const {
    return reduced_configuration ? *reduced_configuration : item->configuration;
  }

  // Returns Conflict if the object has changed since it was read. A rejection that a retry cannot
  // resolve is terminal.
  absl::StatusOr<RecordPtr> Apply(const Client& client, const OwnershipPolicy& policy,
                                  bool dry_run) const;

  const ReleaseItem* item = nullptr;
  Action action = Action::kNone;
  LiveObject live{};
  ManagerNames previous_installers{};
  // The item's configuration without its foreign fields. Null if it has none.
  std::optional<ApplyConfiguration> reduced_configuration{};
  std::optional<ObjectKey> helm_release{};  // The release that installed the adopted object.
};

// Applies the plans in order. Dry runs, and CRDs, which are slow to apply, run in parallel.
std::vector<absl::StatusOr<RecordPtr>> ApplyAll(std::span<const ApplyPlan> plans,
                                                const Client& client, const OwnershipPolicy& policy,
                                                bool dry_run);

// The decision whether to delete an inventory entry's object when it is pruned or uninstalled.
struct RemovalPlan {
  static absl::StatusOr<RemovalPlan> Create(const Client& client, Discovery& discovery,
                                            const InventoryEntry& entry,
                                            const OwnershipPolicy& policy);

  bool deletes_object() const { return live.exists() && keep_reason.empty(); }

  InventoryEntry entry{};
  LiveObject live{};          // Empty if the object is absent, has another owner, or was not read.
  std::string keep_reason{};  // Empty unless the object must be kept.
};

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_PACKAGE_PLAN_H_
