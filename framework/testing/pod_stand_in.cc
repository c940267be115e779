#include "trimtab/testing/pod_stand_in.h"

#include "trimtab/api/core_v1.h"

namespace trimtab::testing {
namespace {

using core::v1::Pod;

// Writes the status that a kubelet would report for `pod`, but without a pod IP, so that no traffic
// can be sent to the pod.
Result SyncPodStatus(Context& ctx, const Pod& pod) {
  if (pod.status.phase == "Succeeded" || pod.status.phase == "Failed") return Done();
  if (const auto phase = pod.metadata.annotations.find(std::string(kStandInPhaseAnnotation));
      phase != pod.metadata.annotations.end()) {
    return ctx.EditStatus(pod, [&](core::v1::PodStatus& status) { status.phase = phase->second; });
  }
  const auto waiting_annotation =
      pod.metadata.annotations.find(std::string(kStandInWaitingAnnotation));
  const bool is_ready = waiting_annotation == pod.metadata.annotations.end();
  for (const char* condition : {"ContainersReady", "Ready"}) {
    ctx.SetCondition(condition, is_ready, "StandIn", "there is no kubelet here, and nothing runs");
  }
  return ctx.EditStatus(pod, [&](core::v1::PodStatus& status) {
    status.phase = is_ready ? "Running" : "Pending";
    status.message = "marked by Trimtab's stand-in for a kubelet";
    status.container_statuses.clear();
    for (const core::v1::Container& container : pod.spec.containers) {
      core::v1::ContainerState state;
      if (is_ready) {
        state.running = {{.started_at = pod.metadata.creation_timestamp}};
      } else {
        state.waiting = {{.reason = waiting_annotation->second}};
      }
      status.container_statuses.push_back({.name = container.name,
                                           .state = state,
                                           .ready = is_ready,
                                           .image = container.image,
                                           .started = is_ready});
    }
  });
}

}  // namespace

void AddPodStandIn(ProcessorMap& processors) {
  processors.For<Pod>("pod-stand-in").Sync(SyncPodStatus);
}

}  // namespace trimtab::testing
