#include "impersonated_cluster.h"

#include "grant.h"
#include "trimtab/api/apiextensions_v1.h"
#include "trimtab/client/api.h"

namespace trimtab::package {

ImpersonatedCluster::ImpersonatedCluster(const Context& ctx, const std::string& binding,
                                         OnChange on_change)
    : cluster_(ImpersonateServiceAccount(ctx.cluster().client(), binding)),
      on_change_(std::move(on_change)) {}

absl::StatusOr<std::shared_ptr<Informer>> ImpersonatedCluster::Watch(const Context& ctx,
                                                                     const Resource& resource,
                                                                     const InformerOptions& scope) {
  std::shared_ptr<Informer> informer = cluster_.Acquire(resource, scope);
  // An informer that fails to sync is destroyed, so that the next attempt does not wait for its
  // backoff.
  TRIMTAB_RETURN_IF_ERROR(
      informer->WaitForSync(ctx.cancellation().WithTimeout(client(ctx).config().timeout)));
  const absl::MutexLock lock(&mutex_);
  Subscription& subscription = watches_[informer];
  if (subscription == nullptr) {
    subscription = informer->Subscribe([this, source = informer.get()](const Change& change) {
      if (change.kind != Change::Kind::kInitial) on_change_(*source, change);
    });
  }
  return informer;
}

absl::StatusOr<bool> IsCrdTerminating(Context& ctx, const Resource& kind) {
  const Api<Metadata<apiextensions::v1::CustomResourceDefinition>> crds(ctx.client());
  TRIMTAB_ASSIGN_OR_RETURN(const auto crd, crds.Get({.name = kind.name()}));
  return static_cast<bool>(crd.metadata.deletion_timestamp);
}

}  // namespace trimtab::package
