#include "trimtab/webhook/crds.h"

#include <algorithm>

#include "conversion.h"
#include "schema_difference.h"
#include "trimtab/api/files.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

bool HasConversionWebhook(const Json& crd) {
  return crd["spec"]["conversion"]["strategy"] == "Webhook";
}

// The webhook fails each request for a version that `hooks` lack. That includes a version that is
// not served, since objects may still be stored in it.
absl::Status CheckAllVersionsConvert(const Json& crd, const Hooks& hooks) {
  for (const Json& version : crd["spec"]["versions"].AsArray()) {
    const std::string api_version =
        FormatApiVersion(hooks.resource.group, version["name"].AsString());
    if (api_version != hooks.resource.api_version() &&
        !std::ranges::contains(hooks.versions, api_version, &Hooks::Version::api_version)) {
      return absl::FailedPreconditionError(
          webhook_internal::FormatMissingConverterMessage(hooks, api_version));
    }
  }
  return absl::OkStatus();
}

absl::Status AddConversionSettings(const std::vector<Hooks>& hooks, const HookSite& site,
                                   const std::string& ca_bundle, Json& crd) {
  if (crd["apiVersion"] != "apiextensions.k8s.io/v1") {
    return absl::InvalidArgumentError(
        StrCat("apiVersion must be apiextensions.k8s.io/v1, got ", crd["apiVersion"].Dump()));
  }
  if (crd["spec"]["versions"].AsArray().empty()) {
    return absl::InvalidArgumentError("spec.versions must be a list of at least one version");
  }
  const auto conversion_hooks = std::ranges::find_if(hooks, [&](const Hooks& kind_hooks) {
    return !kind_hooks.versions.empty() && crd["metadata"]["name"] == kind_hooks.resource.name();
  });
  if (conversion_hooks == hooks.end()) {
    return WithRemedy(CheckCrdConversion(crd),
                      "declare .Converts for each version on the processor of this kind, and load "
                      "that processor with --plugin");
  }
  if (HasConversionWebhook(crd) && site.url.empty()) return absl::OkStatus();
  TRIMTAB_RETURN_IF_ERROR(CheckAllVersionsConvert(crd, *conversion_hooks));
  for (const HookRegistration& registration :
       RegistrationsFor({*conversion_hooks}, site, ca_bundle)) {
    if (!registration.is_crd) continue;
    crd.Mutable("spec").Mutable("conversion") = registration.object["spec"]["conversion"];
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckCrdConversion(const Json& crd) {
  if (HasConversionWebhook(crd)) return absl::OkStatus();
  const Json::Array& versions = crd["spec"]["versions"].AsArray();
  for (size_t index = 1; index < versions.size(); ++index) {
    const std::optional<std::string> field = webhook_internal::FindSchemaDifference(
        versions[0]["schema"]["openAPIV3Schema"], versions[index]["schema"]["openAPIV3Schema"]);
    if (!field) continue;
    return absl::FailedPreconditionError(StrCat(
        "CRD ", crd["metadata"]["name"].AsString(), " has no conversion webhook, but versions ",
        versions[0]["name"].AsString(), " and ", versions[index]["name"].AsString(), " differ at ",
        *field, ", so a write can lose data"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Json>> LoadCrds(const std::string& path, const std::vector<Hooks>& hooks,
                                           const HookSite& site, const std::string& ca_bundle) {
  TRIMTAB_RETURN_IF_ERROR(site.GetHost().status());
  TRIMTAB_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  absl::StatusOr<std::vector<YamlDocument>> documents = ParseYamlDocuments(text);
  TRIMTAB_RETURN_IF_ERROR(Annotate(documents.status(), path));
  std::vector<Json> crds;
  for (YamlDocument& document : FlattenLists(*std::move(documents))) {
    if (document.value["kind"] != "CustomResourceDefinition") continue;
    TRIMTAB_RETURN_IF_ERROR(Annotate(AddConversionSettings(hooks, site, ca_bundle, document.value),
                                     StrCat(path, ":", document.line)));
    crds.push_back(std::move(document.value));
  }
  if (crds.empty()) {
    return absl::InvalidArgumentError(StrCat(path, " holds no CustomResourceDefinition"));
  }
  return crds;
}

}  // namespace trimtab
