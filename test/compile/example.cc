// The smallest real controller, as the README shows it. It must compile without warnings.

#include <trimtab/api/apps_v1.h>
#include <trimtab/trimtab.h>

#include "webapp.h"  // generated from the CRD

apps::v1::Deployment DeploymentFor(const WebApp& app) {
  const trimtab::Map<std::string> labels = {{"app", app.metadata.name}};
  return {
      .metadata = {.name = app.metadata.name},
      .spec = {.replicas = app.spec.replicas,
               .selector = {{.match_labels = labels}},
               .template_ = {.metadata = {.labels = labels},
                             .spec = {.containers = {{.name = "web", .image = app.spec.image}}}}}};
}

trimtab::Result Sync(trimtab::Context& ctx, const WebApp& app) {
  auto deployment = ctx.ApplyOwned(DeploymentFor(app));
  if (!deployment.ok()) return deployment.status();
  return ctx.SetStatus(app, {.ready_replicas = deployment->status.ready_replicas});
}

TRIMTAB_PLUGIN(processors) {
  processors.For<WebApp>("webapp").Owns<apps::v1::Deployment>().Sync(Sync);
}
