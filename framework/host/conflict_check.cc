#include "conflict_check.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "trimtab/api/coordination_v1.h"
#include "trimtab/api/text.h"
#include "trimtab/client/api.h"
#include "trimtab/diagnostics/why.h"
#include "trimtab/election/shard_member.h"

namespace trimtab::host_internal {
namespace {

using coordination::v1::Lease;
using Names = std::vector<std::string>;

constexpr char kProcessorsAnnotation[] = "trimtab.dev/processors";
constexpr char kNamespacesAnnotation[] = "trimtab.dev/namespaces";
constexpr char kNamespaceSelectorAnnotation[] = "trimtab.dev/namespace-selector";

Names SplitAnnotation(Lease& lease, const char* annotation) {
  return absl::StrSplit(lease.metadata.annotations[annotation], ',', absl::SkipEmpty());
}

Names IntersectNames(Names left, const Names& right) {
  std::erase_if(left, [&](const std::string& name) { return !std::ranges::contains(right, name); });
  return left;
}

// Returns the operator Leases in all namespaces or, if that list is forbidden, those in the
// installation's own and watched namespaces. A forbidden namespace is skipped, except that the own
// namespace is required if `uses_lease`, which is true with leader election or sharding.
absl::StatusOr<std::vector<Lease>> ListOperatorLeases(const Api<Lease>& api,
                                                      const ResolvedInstallation& installation,
                                                      bool uses_lease) {
  // Each scope is a namespace to list. The empty scope means all namespaces.
  Names scopes = {"", installation.own_namespace};
  scopes.insert(scopes.end(), installation.namespaces.begin(), installation.namespaces.end());
  std::vector<Lease> leases;
  for (const std::string& scope : scopes) {
    const auto list = api.List({.namespace_ = scope, .labels = {{kOperatorLabel, "true"}}});
    if (absl::IsPermissionDenied(list.status())) {
      if (!uses_lease || scope != installation.own_namespace) continue;
      return absl::PermissionDeniedError(StrCat(
          "cannot check for live shards or another leader: this account may not list Leases in "
          "namespace ",
          scope, "; apply what `trimtab manifests` prints, or skip the check with --force"));
    }
    TRIMTAB_RETURN_IF_ERROR(list.status());
    leases.insert(leases.end(), list->items.begin(), list->items.end());
    if (scope.empty()) break;
  }
  return leases;
}

// Returns whether the holder of `lease` still renews it. May block for a third of its duration.
absl::StatusOr<bool> IsLive(const Api<Lease>& api, const Lease& lease) {
  if (lease.spec.holder_identity.value_or("").empty()) return false;
  const absl::Duration duration = absl::Seconds(lease.spec.lease_duration_seconds.value_or(0));
  if (absl::AbsDuration(absl::Now() - lease.spec.renew_time.time()) < duration) return true;
  // renewTime is not within one lease duration of the local time, so either the Lease is abandoned
  // or the clocks are skewed. Wait for a renewal to distinguish these cases.
  TRIMTAB_RETURN_IF_ERROR(api.raw().client().cancellation().Sleep(duration / 3));
  // Reread the Lease with a list request, since the generated RBAC rules allow get only on the
  // installation's own Lease.
  TRIMTAB_ASSIGN_OR_RETURN(const auto current_leases,
                           api.List({.namespace_ = lease.metadata.namespace_,
                                     .fields = {{"metadata.name", lease.metadata.name}}}));
  return !current_leases.items.empty() &&
         current_leases.items[0].spec.renew_time != lease.spec.renew_time;
}

}  // namespace

void SetLeaseMetadata(const ResolvedInstallation& installation, Map<std::string>& labels,
                      Map<std::string>& annotations) {
  labels[kOperatorLabel] = "true";
  annotations[kProcessorsAnnotation] = absl::StrJoin(installation.manager.processors, ",");
  annotations[kNamespacesAnnotation] = absl::StrJoin(installation.namespaces, ",");
  annotations[kNamespaceSelectorAnnotation] = installation.namespace_selector.ToString().value();
}

absl::Status CheckNoConflictingInstance(const Client& client,
                                        const ResolvedInstallation& installation,
                                        bool leader_elect) {
  const Api<Lease> api(client);
  TRIMTAB_ASSIGN_OR_RETURN(
      std::vector<Lease> leases,
      ListOperatorLeases(api, installation, leader_elect || installation.shard));
  for (Lease& lease : leases) {
    const Names common_processors = IntersectNames(SplitAnnotation(lease, kProcessorsAnnotation),
                                                   installation.manager.processors);
    const Names other_namespaces = SplitAnnotation(lease, kNamespacesAnnotation);
    // Installations with different namespace selectors are assumed to be disjoint.
    const std::string& selector = lease.metadata.annotations[kNamespaceSelectorAnnotation];
    const bool is_disjoint = (!other_namespaces.empty() && !installation.namespaces.empty() &&
                              IntersectNames(other_namespaces, installation.namespaces).empty()) ||
                             (!selector.empty() && !installation.namespace_selector.empty() &&
                              selector != installation.namespace_selector.ToString().value());
    const std::string& group = lease.metadata.labels[kShardGroupLabel];
    const bool is_sharded = !group.empty();
    const ObjectKey other_installation{lease.metadata.namespace_,
                                       is_sharded ? group : lease.metadata.name};
    const bool is_joining = (is_sharded ? installation.shard : leader_elect) &&
                            other_installation == installation.lease_key();
    if (common_processors.empty() || is_disjoint || is_joining) continue;
    TRIMTAB_ASSIGN_OR_RETURN(const bool is_live, IsLive(api, lease));
    if (!is_live) continue;
    return absl::FailedPreconditionError(StrCat(
        *lease.spec.holder_identity, " is already running ", absl::StrJoin(common_processors, ", "),
        "; stop it, ", is_sharded ? "join it with --shard" : "stand by with --leader-elect",
        " --name=", other_installation.name, " --own-namespace=", other_installation.namespace_,
        ", or skip this check with --force"));
  }
  return absl::OkStatus();
}

}  // namespace trimtab::host_internal
