#ifndef TRIMTAB_CONTROLLERS_PACKAGE_IMPERSONATED_CLUSTER_H_
#define TRIMTAB_CONTROLLERS_PACKAGE_IMPERSONATED_CLUSTER_H_

#include <map>
#include <memory>
#include <string>

#include "trimtab/runtime/applier.h"
#include "trimtab/runtime/context.h"

namespace trimtab::package {

// A client and informers that impersonate one binding's service account. Thread-safe.
class ImpersonatedCluster {
 public:
  // This callback runs on the I/O thread for each change after an informer's initial list.
  using OnChange = std::function<void(const Informer&, const Change&)>;

  ImpersonatedCluster(const Context& ctx, const std::string& binding, OnChange on_change);

  // Writes through this client update the informers' caches immediately.
  Client client(const Context& ctx) const { return ctx.Bind(cluster_.client()); }

  Discovery& discovery() { return cluster_.discovery(); }

  const std::shared_ptr<Applier>& applier() const { return applier_; }

  // Starts an informer without waiting, so that several can list in parallel. It stops when the
  // result is destroyed, unless Watch has been called for it.
  std::shared_ptr<Informer> StartInformer(const Resource& resource, const InformerOptions& scope) {
    return cluster_.Acquire(resource, scope);
  }

  // Starts the informer unless it is running, and waits for its initial list.
  absl::StatusOr<std::shared_ptr<Informer>> Watch(const Context& ctx, const Resource& resource,
                                                  const InformerOptions& scope);

 private:
  Cluster cluster_;
  const OnChange on_change_;
  const std::shared_ptr<Applier> applier_ = std::make_shared<Applier>();
  absl::Mutex mutex_;
  std::map<std::shared_ptr<Informer>, Subscription> watches_ ABSL_GUARDED_BY(mutex_);
};

// Whether the CRD of `kind`, one of Trimtab's own kinds, is being deleted. Deleting the CRD deletes
// every binding or instance, which must not uninstall the objects that they manage.
absl::StatusOr<bool> IsCrdTerminating(Context& ctx, const Resource& kind);

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_PACKAGE_IMPERSONATED_CLUSTER_H_
