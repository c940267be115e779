// Turns each WebApp into a ConfigMap, a Deployment and a Service.

#include "webapp.h"

#include <trimtab/api/apps_v1.h>
#include <trimtab/trimtab.h>

namespace {

using apps::v1::Deployment;
using core::v1::ConfigMap;
using core::v1::Service;

trimtab::Map<std::string> MakeLabels(const WebApp& app) {
  return {{"app.kubernetes.io/name", "webapp"}, {"app.kubernetes.io/instance", app.metadata.name}};
}

meta::v1::ObjectMeta MakeMetadata(const WebApp& app) {
  return {.name = app.metadata.name, .labels = MakeLabels(app)};
}

int32_t GetPort(const WebApp& app) { return app.spec.port.value_or(80); }

core::v1::Container MakeContainer(const WebApp& app) {
  core::v1::Container container{
      .name = "web",
      .image = app.spec.image,
      .args = app.spec.args,
      .ports = {{.name = "http", .container_port = GetPort(app)}},
      .resources = {.limits = app.spec.resources->limits, .requests = app.spec.resources->requests},
      .volume_mounts = {{.name = "config", .read_only = true, .mount_path = "/etc/webapp"}},
      .readiness_probe = {{.tcp_socket = {{.port = "http"}}}}};
  for (const auto& variable : app.spec.env) {
    container.env.push_back({.name = variable.name, .value = variable.value.value_or("")});
  }
  return container;
}

Deployment MakeDeployment(const WebApp& app) {
  const core::v1::Volume config{.name = "config", .config_map = {{.name = app.metadata.name}}};
  return {
      .metadata = MakeMetadata(app),
      .spec = {.replicas = app.spec.replicas,
               .selector = {{.match_labels = MakeLabels(app)}},
               .template_ = {.metadata = {.labels = MakeLabels(app)},
                             .spec = {.volumes = {config}, .containers = {MakeContainer(app)}}}}};
}

Service MakeService(const WebApp& app) {
  return {.metadata = MakeMetadata(app),
          .spec = {.ports = {{.name = "http", .port = GetPort(app), .target_port = "http"}},
                   .selector = MakeLabels(app)}};
}

trimtab::Result ReportApplyError(trimtab::Context& ctx, const absl::Status& error) {
  // A Conflict error is transient, so it does not change the Ready condition.
  if (trimtab::IsConflict(error)) return error;
  ctx.SetCondition("Ready", false, "ApplyFailed", error.message());
  return absl::IsInvalidArgument(error) ? trimtab::Terminal(error) : error;
}

trimtab::Result Sync(trimtab::Context& ctx, const WebApp& app) {
  auto config = ctx.ApplyOwned(ConfigMap{.metadata = MakeMetadata(app), .data = app.spec.config});
  if (!config.ok()) return ReportApplyError(ctx, config.status());
  auto deployment = ctx.ApplyOwned(MakeDeployment(app));
  if (!deployment.ok()) return ReportApplyError(ctx, deployment.status());
  auto service = ctx.ApplyOwned(MakeService(app));
  if (!service.ok()) return ReportApplyError(ctx, service.status());

  const trimtab::Readiness rollout = trimtab::ReadinessOf(*deployment);
  if (rollout.ready()) {
    ctx.SetCondition("Ready", true, "Available");
  } else if (rollout.state == trimtab::Readiness::State::kFailed) {
    ctx.SetCondition("Ready", false, "RolloutFailed", rollout.message);
  } else {
    ctx.SetCondition("Ready", false, "RollingOut", "waiting for the Deployment's pods");
  }
  return ctx.SetStatus(app, {.ready_replicas = deployment->status.ready_replicas});
}

}  // namespace

TRIMTAB_PLUGIN(processors) {
  processors.For<WebApp>("webapp").Owns<ConfigMap>().Owns<Deployment>().Owns<Service>().Sync(Sync);
}
