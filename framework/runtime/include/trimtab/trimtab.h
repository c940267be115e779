// Includes everything that a controller needs, except the headers of the kinds that it uses.
//
//   #include <trimtab/api/apps_v1.h>
//   #include <trimtab/trimtab.h>
//
//   #include "webapp.h"  // generated from the CRD
//
//   trimtab::Result Sync(trimtab::Context& ctx, const WebApp& app) {
//     auto deployment = ctx.ApplyOwned(MakeDeployment(app));
//     if (!deployment.ok()) return deployment.status();
//     return ctx.SetStatus(app, {.ready_replicas = deployment->status.ready_replicas});
//   }
//
//   TRIMTAB_PLUGIN(processors) {
//     processors.For<WebApp>("webapp").Owns<apps::v1::Deployment>().Sync(Sync);
//   }
//
// This header also declares the API groups in the global namespace, so `apps::v1` is
// `trimtab::apps::v1`. A program in which those names collide can include the headers below
// individually.

#ifndef TRIMTAB_TRIMTAB_H_
#define TRIMTAB_TRIMTAB_H_

#include "trimtab/api/conditions.h"
#include "trimtab/api/group_aliases.h"
#include "trimtab/api/owners.h"
#include "trimtab/api/readiness.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"
#include "trimtab/base/random.h"
#include "trimtab/client/api.h"
#include "trimtab/runtime/context.h"
#include "trimtab/runtime/plugin.h"
#include "trimtab/runtime/predicates.h"
#include "trimtab/runtime/processor_map.h"

#endif  // TRIMTAB_TRIMTAB_H_
