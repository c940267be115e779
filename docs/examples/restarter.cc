// Restarts a Deployment when a Secret that its pods use changes. The controller reads only the
// Secrets' metadata, so its writes cannot leak their values.

#include <trimtab/api/apps_v1.h>
#include <trimtab/api/core_v1.h>
#include <trimtab/trimtab.h>

#include <set>
#include <string>
#include <vector>

namespace {

using apps::v1::Deployment;
using Secret = trimtab::Metadata<core::v1::Secret>;

// This Deployment annotation is a JSON map from Secret name to its last seen resourceVersion.
constexpr char kSecretVersionsAnnotation[] = "example.com/secret-versions";
// This pod template annotation triggers a rollout whenever its value changes.
constexpr char kRestartedForAnnotation[] = "example.com/restarted-for";

// Returns the names of the Secrets that the pod template of `deployment` references.
std::vector<std::string> GetSecretNames(const Deployment& deployment) {
  const auto& pod_spec = deployment.spec.template_.spec;
  std::set<std::string> names;
  for (const auto* containers : {&pod_spec.init_containers, &pod_spec.containers}) {
    for (const auto& container : *containers) {
      for (const auto& env : container.env) names.insert(env.value_from->secret_key_ref->name);
      for (const auto& source : container.env_from) names.insert(source.secret_ref->name);
    }
  }
  for (const auto& volume : pod_spec.volumes) {
    names.insert(volume.secret->secret_name);
    for (const auto& source : volume.projected->sources) names.insert(source.secret->name);
  }
  names.erase("");  // An absent reference yields an empty name.
  return {names.begin(), names.end()};
}

std::vector<trimtab::ObjectKey> FindDeploymentsUsingSecret(const trimtab::Reader& reader,
                                                           const Secret& secret) {
  auto keys = reader.FindKeys<Deployment>("secret", secret.metadata.name);
  // The index spans all namespaces, but a pod can reference only Secrets in its own namespace.
  std::erase_if(keys,
                [&](const auto& key) { return key.namespace_ != secret.metadata.namespace_; });
  return keys;
}

// Returns the map in kSecretVersionsAnnotation, or an empty map if it is absent or malformed.
trimtab::Json::Map GetRecordedVersions(const Deployment& deployment) {
  const auto annotation = deployment.metadata.annotations.find(kSecretVersionsAnnotation);
  if (annotation == deployment.metadata.annotations.end()) return {};
  return trimtab::Json::Parse(annotation->second).value_or(nullptr).AsMap();
}

trimtab::Result Sync(trimtab::Context& ctx, const Deployment& deployment) {
  const trimtab::Json::Map recorded_versions = GetRecordedVersions(deployment);
  trimtab::Json::Map current_versions;
  bool should_restart = false;
  for (const std::string& name : GetSecretNames(deployment)) {
    const auto secret = ctx.Get<Secret>(name);
    if (secret.ok()) {
      current_versions[name] = secret->metadata.resource_version;
      should_restart |=
          recorded_versions.contains(name) && recorded_versions.at(name) != current_versions[name];
    } else if (!absl::IsNotFound(secret.status())) {
      return secret.status();
    } else if (recorded_versions.contains(name)) {
      // New pods might not start without the deleted Secret, so restart only once it is recreated.
      current_versions[name] = recorded_versions.at(name);
    }
  }
  if (current_versions == recorded_versions) return trimtab::Done();

  // One patch both restarts the pods and records the versions, so a controller crash cannot lose or
  // repeat a restart.
  const std::string versions_json = trimtab::Json(current_versions).Dump();
  trimtab::Json patch;
  patch.Mutable("metadata").Mutable("annotations").Mutable(kSecretVersionsAnnotation) =
      versions_json;
  if (should_restart) {
    trimtab::Json& pod_template = patch.Mutable("spec").Mutable("template");
    pod_template.Mutable("metadata").Mutable("annotations").Mutable(kRestartedForAnnotation) =
        versions_json;
  }
  const trimtab::Api<Deployment> deployments(ctx.client());
  TRIMTAB_RETURN_IF_ERROR(deployments.Patch(ctx.key(), trimtab::Patch::Merge(patch)).status());
  if (should_restart) ctx.Event("Restarted", "a Secret that its pods use has changed");
  return trimtab::Done();
}

}  // namespace

TRIMTAB_PLUGIN(processors) {
  processors.For<Deployment>("restarter")
      .When(trimtab::GenerationChanged())
      .Index("secret", GetSecretNames)
      .Watches<Secret>(FindDeploymentsUsingSecret)
      .Needs({.group = "apps", .resources = {"deployments"}, .verbs = {"patch"}})
      .Sync(Sync);
}
