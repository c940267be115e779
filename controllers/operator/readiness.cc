// Checks whether a release's object is ready, and finds the reason if it is not.

#include "trimtab/api/readiness.h"

#include "binding_sync.h"
#include "trimtab/client/api.h"

namespace trimtab::package {
namespace {

// Returns why a pod of `workload` is not ready, such as "container manager is in ImagePullBackOff".
// Returns an empty string if no pod has a reason.
std::string FindPodReason(const Client& client, const ReleaseItem& item, const Json& workload) {
  for (const Json& condition : workload["status"]["conditions"].AsArray()) {
    if (condition["type"] == "ReplicaFailure") return condition["message"].AsString();
  }
  const auto labels = FromJson<meta::v1::LabelSelector>(workload["spec"]["selector"].Dump());
  const absl::StatusOr<Selector> selector = labels.ok() ? Selector::From(*labels) : labels.status();
  if (!selector.ok() || selector->empty()) return "";
  const auto pods = Api<core::v1::Pod>(client).List({item.key.namespace_, *selector});
  for (const core::v1::Pod& pod : pods.ok() ? pods->items : std::vector<core::v1::Pod>()) {
    const Readiness readiness = ReadinessOf(pod);
    if (!readiness.ready() && !pod.metadata.deletion_timestamp)
      return StrCat("pod ", pod.metadata.name, ": ", readiness.message);
  }
  return "";
}

}  // namespace

ReleaseItem CopyWithoutJobTtl(const ReleaseItem& item) {
  ReleaseItem copy = item;
  if (item.is_job()) {
    copy.configuration = item.configuration.Without(
        [](Json& object) { object.Mutable("spec").Erase("ttlSecondsAfterFinished"); });
  }
  return copy;
}

Step CheckReadiness(const Client& client, const ReleaseItem& item, const Json& live) {
  const Readiness readiness = ReadinessOf(live);
  // A package may ship a suspended Job for its users to start.
  if (readiness.ready() ||
      (item.is_job() && item.configuration.object()["spec"]["suspend"] == true))
    return Step::Next();
  const std::string object_name = DescribeEntry(item.entry());
  const std::string message = StrCat(object_name, ": ", readiness.message);
  if (readiness.state == Readiness::State::kFailed &&
      (item.is_job() || live["status"]["phase"] == "Failed") && item.is_workload())
    return Terminal(
        absl::FailedPreconditionError(StrCat(object_name, " failed: ", readiness.message)));
  if (item.stage == Stage::kCrds) return Step::Wait("CrdNotEstablished", message);
  if (!item.is_workload()) return Step::Wait("ObjectNotReady", message);
  const std::string pod_reason = FindPodReason(client, item, live);
  // Requeue periodically to refresh the reason: pods are not watched, and their state can change
  // while their workload's status does not.
  return Step::Wait("WorkloadNotAvailable",
                    pod_reason.empty() ? message : StrCat(object_name, ": ", pod_reason),
                    absl::Seconds(5));
}

}  // namespace trimtab::package
