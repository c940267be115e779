#include "sample_pod.h"

#include "trimtab/api/text.h"
#include "trimtab/base/random.h"

namespace trimtab::bench {
namespace {

using core::v1::Pod;

core::v1::Container MakeSampleContainer(const std::string& name, const std::string& deployment_name,
                                        int port) {
  const core::v1::Probe probe{.http_get = {{.path = "/healthz", .port = port}},
                              .period_seconds = 10};
  return {.name = name,
          .image = StrCat("registry.example.com/platform/", name, ":1.42.7"),
          .args = {StrCat("--listen=:", port), "--config=/etc/config/config.yaml"},
          .ports = {{.name = name, .container_port = port}},
          .env = {{.name = "SERVICE_NAME", .value = deployment_name},
                  {.name = "LOG_LEVEL", .value = "info"},
                  {.name = "POD_NAME",
                   .value_from = {{.field_ref = {{.field_path = "metadata.name"}}}}}},
          .resources = {.limits = {{"cpu", "1"}, {"memory", "512Mi"}},
                        .requests = {{"cpu", "100m"}, {"memory", "128Mi"}}},
          .volume_mounts = {{.name = "config", .read_only = true, .mount_path = "/etc/config"}},
          .liveness_probe = probe,
          .readiness_probe = probe};
}

core::v1::PodStatus MakeSampleStatus(const Pod& pod, int pod_index) {
  const Time start_time = absl::FromUnixSeconds(1'750'000'000 + pod_index);
  // These ranges are reserved for documentation and benchmarks. Nothing connects to them.
  const std::string host_ip = StrCat("192.0.2.", pod_index % 200 + 1);
  const std::string pod_ip = StrCat("198.18.", pod_index / 250 % 250, ".", pod_index % 250 + 1);
  core::v1::PodStatus status{.phase = "Running",
                             .host_ip = host_ip,
                             .host_ips = {{.ip = host_ip}},
                             .pod_ip = pod_ip,
                             .pod_ips = {{.ip = pod_ip}},
                             .start_time = start_time,
                             .qos_class = "Burstable"};
  for (const char* type :
       {"PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"}) {
    status.conditions.push_back(
        {.type = type, .status = "True", .last_transition_time = start_time});
  }
  for (const core::v1::Container& container : pod.spec.containers) {
    status.container_statuses.push_back(
        {.name = container.name,
         .state = {.running = {{.started_at = start_time}}},
         .ready = true,
         .image = container.image,
         .image_id = StrCat(container.image, "@sha256:", std::string(64, 'c')),
         .container_id = StrCat("containerd://", RandomText(64)),
         .started = true});
  }
  return status;
}

}  // namespace

Pod MakeSamplePod(int pod_index) {
  const int deployment_index = pod_index / kPodsPerDeployment;
  const std::string deployment_name = StrCat("service-", deployment_index);
  const std::string replica_set_name = StrCat(deployment_name, "-7d9f8b6c5d");
  const ObjectKey key = MakePodKey(pod_index);
  Pod pod{.metadata = {.name = key.name,
                       .generate_name = StrCat(replica_set_name, "-"),
                       .namespace_ = key.namespace_,
                       .labels = {{"app.kubernetes.io/name", deployment_name},
                                  {"app.kubernetes.io/version", "1.42.7"},
                                  {"pod-template-hash", "7d9f8b6c5d"},
                                  {"tier", "backend"}},
                       .annotations = {{"prometheus.io/port", "9090"},
                                       {"prometheus.io/scrape", "true"}},
                       .owner_references = {{.api_version = "apps/v1",
                                             .kind = "ReplicaSet",
                                             .name = replica_set_name,
                                             .uid = StrCat("6f1c2a9e-4b7d-4e21-9c55-",
                                                           100000000000 + deployment_index),
                                             .controller = true,
                                             .block_owner_deletion = true}}},
          .spec = {.volumes = {{.name = "config", .config_map = {{.name = deployment_name}}}},
                   .containers = {MakeSampleContainer("server", deployment_name, 8080),
                                  MakeSampleContainer("sidecar", deployment_name, 9090)},
                   .service_account_name = deployment_name,
                   .node_name = StrCat("node-", pod_index % 200)}};
  pod.status = MakeSampleStatus(pod, pod_index);
  return pod;
}

}  // namespace trimtab::bench
