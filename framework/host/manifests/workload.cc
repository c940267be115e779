#include <algorithm>

#include "absl/strings/str_join.h"
#include "resolved_installation.h"
#include "trimtab/api/text.h"
#include "trimtab/host/manifests.h"
#include "trimtab/host/names.h"

namespace trimtab {
namespace {

using host_internal::ResolvedInstallation;

constexpr int kHealthPort = 8081;
constexpr int kMetricsPort = 8443;
constexpr int kWebhookPort = 9443;

// The time that a pod gets after its last sync to write statuses, flush Events, release the Lease
// and close its listeners.
constexpr absl::Duration kShutdownCleanupPeriod = absl::Seconds(20);

// The container has no memory limit, since its caches grow with the cluster.
constexpr std::string_view kContainerTemplate = R"(
name: trimtab
resources: {requests: {cpu: 50m, memory: 64Mi}}
livenessProbe: {httpGet: {path: /healthz, port: health}, periodSeconds: 10, timeoutSeconds: 5}
readinessProbe: {httpGet: {path: /readyz, port: health}, periodSeconds: 2, timeoutSeconds: 2}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
)";

constexpr std::string_view kPodSpecTemplate = R"(
securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
enableServiceLinks: false
)";

Json BuildContainer(const ResolvedInstallation& resolved, const std::string& image,
                    const std::vector<std::string>& extra_arguments) {
  Json container = ParseYaml(kContainerTemplate).value();
  Json::Array arguments = {"run",
                           "--processors=" + absl::StrJoin(resolved.manager.processors, ","),
                           "--name=" + resolved.name,
                           "--own-namespace=" + resolved.own_namespace,
                           resolved.shard ? "--shard" : "--leader-elect",
                           "--log-format=json"};
  if (resolved.shard_by == ShardBy::kNamespace) arguments.emplace_back("--shard-by=namespace");
  const auto add_listener = [&](const char* flag, const char* name, int port) {
    arguments.emplace_back(StrCat("--", flag, "-bind-address=:", port));
    container.Mutable("ports").MutableArray().emplace_back(
        Json::Map{{"name", name}, {"containerPort", port}});
  };
  add_listener("health-probe", "health", kHealthPort);
  add_listener("metrics", "metrics", kMetricsPort);
  if (!resolved.hooks.empty()) {
    add_listener("webhook", "webhooks", kWebhookPort);
    arguments.emplace_back("--webhook-service");
    // Keep serving until the pod has been removed from the Service's endpoints.
    container.Mutable("lifecycle") = ParseYaml("preStop: {sleep: {seconds: 3}}").value();
  }
  if (!resolved.namespaces.empty()) {
    arguments.emplace_back("--namespace=" + absl::StrJoin(resolved.namespaces, ","));
  }
  if (!resolved.namespace_selector.empty()) {
    arguments.emplace_back("--namespace-selector=" +
                           resolved.namespace_selector.ToString().value());
  }
  arguments.insert(arguments.end(), extra_arguments.begin(), extra_arguments.end());
  container.Mutable("image") = image;
  container.Mutable("args") = std::move(arguments);
  return container;
}

Json BuildDeployment(const ResolvedInstallation& resolved, Json container) {
  const Json selector = Json::Map{{"matchLabels", resolved.BuildLabels()}};
  Json pod = ParseYaml(kPodSpecTemplate).value();
  pod.Mutable("serviceAccountName") = resolved.name;
  pod.Mutable("containers") = Json::Array{std::move(container)};
  pod.Mutable("terminationGracePeriodSeconds") =
      absl::ToInt64Seconds(resolved.manager.shutdown_grace + kShutdownCleanupPeriod);
  pod.Mutable("topologySpreadConstraints") =
      Json::Array{Json::Map{{"maxSkew", 1},
                            {"topologyKey", "kubernetes.io/hostname"},
                            {"whenUnsatisfiable", "ScheduleAnyway"},
                            {"labelSelector", selector}}};
  Json deployment =
      resolved.BuildManifest("apps/v1", "Deployment", resolved.own_namespace, resolved.name);
  deployment.Mutable("spec") =
      Json::Map{{"replicas", resolved.shard ? 3 : 2},
                {"selector", selector},
                {"template", Json::Map{{"metadata", Json::Map{{"labels", resolved.BuildLabels()}}},
                                       {"spec", std::move(pod)}}}};
  return deployment;
}

Json BuildDisruptionBudget(const ResolvedInstallation& resolved) {
  Json budget = resolved.BuildManifest("policy/v1", "PodDisruptionBudget", resolved.own_namespace,
                                       resolved.name);
  budget.Mutable("spec") =
      Json::Map{{"maxUnavailable", 1},
                {"unhealthyPodEvictionPolicy", "AlwaysAllow"},
                {"selector", Json::Map{{"matchLabels", resolved.BuildLabels()}}}};
  return budget;
}

Json BuildService(const ResolvedInstallation& resolved, const std::string& name,
                  const char* port_name, int port) {
  Json service = resolved.BuildManifest("v1", "Service", resolved.own_namespace, name);
  service.Mutable("spec") = Json::Map{
      {"selector", resolved.BuildLabels()},
      {"ports",
       Json::Array{Json::Map{{"name", port_name}, {"port", port}, {"targetPort", port_name}}}}};
  return service;
}

void AddWebhookObjects(const ResolvedInstallation& resolved, std::vector<Json>& objects) {
  const HookSite site = resolved.hook_site();
  Json service = BuildService(resolved, site.service(), "webhooks", 443);
  // A replica becomes ready only once its caches have synced, which may require its own conversion
  // webhook. The Service must therefore route to replicas that are not ready.
  if (std::ranges::any_of(resolved.hooks,
                          [](const Hooks& kind) { return !kind.versions.empty(); })) {
    service.Mutable("spec").Mutable("publishNotReadyAddresses") = true;
  }
  objects.push_back(std::move(service));
  // The manifests include this empty Secret, so that the replicas only update it and need no
  // permission to create Secrets.
  objects.push_back(resolved.BuildManifest("v1", "Secret", resolved.own_namespace, site.secret()));
  for (HookRegistration& registration : RegistrationsFor(resolved.hooks, site)) {
    if (!registration.is_crd) objects.push_back(std::move(registration.object));
  }
}

}  // namespace

absl::StatusOr<std::vector<Json>> WorkloadManifests(ProcessorMap& processors,
                                                    const Installation& installation,
                                                    const std::string& image,
                                                    const std::vector<std::string>& arguments) {
  TRIMTAB_ASSIGN_OR_RETURN(const ResolvedInstallation resolved,
                           host_internal::ResolveInstallation(processors, installation));
  TRIMTAB_RETURN_IF_ERROR(CheckInstallationName(resolved.name));
  std::vector<Json> objects = {
      BuildDeployment(resolved, BuildContainer(resolved, image, arguments)),
      BuildDisruptionBudget(resolved),
      BuildService(resolved, resolved.name + "-metrics", "metrics", kMetricsPort)};
  if (!resolved.hooks.empty()) AddWebhookObjects(resolved, objects);
  return objects;
}

}  // namespace trimtab
