#include "crd_check.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "trimtab/api/registry.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"
#include "trimtab/client/discovery.h"
#include "trimtab/client/errors.h"
#include "trimtab/client/raw_api.h"
#include "trimtab/webhook/crds.h"

namespace trimtab::host_internal {
namespace {

// Returns the versions in which the server serves `resource`. Uses the discovery API, which needs
// no RBAC rule.
absl::StatusOr<std::vector<std::string>> ListServedVersions(const Client& client,
                                                            const Resource& resource) {
  TRIMTAB_ASSIGN_OR_RETURN(const RawObject response, client.Get(StrCat("/apis/", resource.group)));
  TRIMTAB_ASSIGN_OR_RETURN(const Json group, Json::Parse(response.bytes));
  Discovery discovery(client);
  std::vector<std::string> versions;
  for (const Json& version : group["versions"].AsArray()) {
    if (discovery.Find(version["groupVersion"].AsString(), resource.kind).ok()) {
      versions.push_back(version["version"].AsString());
    }
  }
  return versions;
}

// Logs a warning if the CRD of `resource` fails CheckCrdConversion. Returns an error only if the
// check could not be made.
absl::Status WarnIfCrdLacksConversion(const Client& client, const Resource& resource) {
  const RawApi crds(client, {"apiextensions.k8s.io", "v1", "CustomResourceDefinition",
                             "customresourcedefinitions"});
  const absl::StatusOr<RawObject> response = crds.Get({.name = resource.name()});
  if (absl::IsPermissionDenied(response.status())) {
    TRIMTAB_ASSIGN_OR_RETURN(const auto versions, ListServedVersions(client, resource));
    if (versions.size() < 2) return absl::OkStatus();
    return absl::PermissionDeniedError(
        StrCat("it serves versions ", absl::StrJoin(versions, ", "),
               "; grant this account get on that CustomResourceDefinition"));
  }
  TRIMTAB_RETURN_IF_ERROR(response.status());
  TRIMTAB_ASSIGN_OR_RETURN(const Json crd, Json::Parse(response->bytes));
  if (const absl::Status status = CheckCrdConversion(crd); !status.ok()) {
    LogWarning(
        StrCat(status.message(),
               "; declare .Converts for each version, and apply the CRD as `trimtab manifests "
               "--crd FILE` prints it"));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Resource> ListWrittenCustomResources(const ResolvedInstallation& installation) {
  std::vector<Resource> resources;
  for (const Processor* processor : installation.processors) {
    for (const ProcessorSpec::Source& source : processor->spec().sources) {
      const Resource& resource = source.resource;
      const bool is_written =
          source.role == ProcessorSpec::Role::kFor || source.role == ProcessorSpec::Role::kOwns;
      const bool is_custom = resource.group.contains('.') &&
                             FindBuiltinKind(resource.api_version(), resource.kind) == nullptr;
      if (is_written && is_custom &&
          !std::ranges::contains(resources, resource.name(), &Resource::name)) {
        resources.push_back(resource);
      }
    }
  }
  return resources;
}

void WarnOfMissingConversion(const Client& client, const ResolvedInstallation& installation) {
  for (const Resource& resource : ListWrittenCustomResources(installation)) {
    // Ignore NotFound, since the processors already log a missing CRD.
    const absl::Status status = IgnoreNotFound(WarnIfCrdLacksConversion(client, resource));
    if (status.ok() || client.cancellation().cancelled()) continue;
    LogWarning(StrCat("cannot check that CRD ", resource.name(),
                      " has the conversion webhook that it needs: ", status.message()));
  }
}

}  // namespace trimtab::host_internal
