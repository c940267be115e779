#ifndef TRIMTAB_CONTROLLERS_OPERATOR_BINDING_STATE_H_
#define TRIMTAB_CONTROLLERS_OPERATOR_BINDING_STATE_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "package/impersonated_cluster.h"
#include "package/plan.h"
#include "trimtab/runtime/phases.h"
#include "trimtab/runtime/trigger.h"

namespace trimtab::package {

using v1alpha1::ServiceBinding;

// The operator's in-memory state for one binding: informers and the unpacked package, all of which
// can be rebuilt. Only the binding's own sync may use it.
class BindingState {
 public:
  // Returns the state of `binding`. A change to an object that the state watches fires `trigger`.
  static std::shared_ptr<BindingState> GetOrCreate(Context& ctx, const ServiceBinding& binding,
                                                   const Trigger& trigger);
  static void Erase(Context& ctx, const std::string& binding);

  BindingState(const Context& ctx, const ServiceBinding& binding, const Trigger& trigger);

  ImpersonatedCluster& cluster() { return cluster_; }

  // Returns the package at `version`, with the CRDs of `crd_version`, or NotFound if it isn't
  // stored.
  absl::StatusOr<std::shared_ptr<const Release>> LoadRelease(Context& ctx,
                                                             const ServiceBinding& binding,
                                                             const std::string& version,
                                                             const std::string& crd_version);

  // Calls package::RetainVersions for the versions in the binding's status, unless that set is
  // unchanged since the last call.
  absl::Status RetainVersions(Context& ctx, const ServiceBinding& binding,
                              bool should_release_others);

  // Starts and returns the metadata informer that covers the object `key`, without waiting.
  std::shared_ptr<Informer> StartWatch(const Resource& resource, const ObjectKey& key);

  // Like StartWatch, but also waits for the informer's initial list.
  absl::StatusOr<std::shared_ptr<Informer>> Watch(Context& ctx, const Resource& resource,
                                                  const ObjectKey& key);

  // These maps are keyed by the DescribeEntry text of the loaded release's objects. They hold the
  // resourceVersion at which each object was last found up to date or ready, so that an unchanged
  // object is not read again.
  std::map<std::string, std::string>& up_to_date_versions() { return up_to_date_versions_; }
  std::map<std::string, std::string>& ready_versions() { return ready_versions_; }

 private:
  InformerOptions MakeInformerOptions(const Resource& resource, const ObjectKey& key) const;
  absl::StatusOr<Release> BuildRelease(Context& ctx, const ServiceBinding& binding,
                                       const std::string& version);

  const std::string name_;
  const std::string uid_;
  ImpersonatedCluster cluster_;
  std::string package_uids_;  // `release_` was built from the ServicePackages with these UIDs.
  std::shared_ptr<const Release> release_;
  std::set<std::string> retained_versions_;
  std::map<std::string, std::string> up_to_date_versions_;
  std::map<std::string, std::string> ready_versions_;
};

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_OPERATOR_BINDING_STATE_H_
