#include "resolved_installation.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "trimtab/api/text.h"
#include "trimtab/host/names.h"

namespace trimtab::host_internal {

absl::StatusOr<ResolvedInstallation> ResolveInstallation(ProcessorMap& processors,
                                                         Installation installation) {
  TRIMTAB_RETURN_IF_ERROR(processors.status());
  ResolvedInstallation resolved{std::move(installation)};
  std::vector<std::string>& names = resolved.manager.processors;
  if (names.empty()) names = processors.names();
  std::set<std::string> sorted_names;
  std::erase_if(names, [&](const std::string& name) { return !sorted_names.insert(name).second; });
  TRIMTAB_ASSIGN_OR_RETURN(resolved.processors,
                           processors.FindAll({sorted_names.begin(), sorted_names.end()}));
  for (const Processor* processor : resolved.processors) {
    if (!processor->spec().hooks.empty()) resolved.hooks.push_back(processor->spec().hooks);
  }
  if (std::ranges::contains(resolved.namespaces, "")) resolved.namespaces.clear();
  for (const std::string& name : resolved.namespaces)
    TRIMTAB_RETURN_IF_ERROR(CheckNamespaceName(name));
  TRIMTAB_RETURN_IF_ERROR(CheckNamespaceName(resolved.own_namespace));
  TRIMTAB_RETURN_IF_ERROR(
      Annotate(resolved.namespace_selector.ToString().status(), "the namespace selector"));
  if (!resolved.namespaces.empty() && !resolved.namespace_selector.empty()) {
    return absl::InvalidArgumentError(
        "namespaces (--namespace) and namespace_selector (--namespace-selector) are mutually "
        "exclusive");
  }
  if (resolved.shard_by != ShardBy::kKey && !resolved.shard)
    return absl::InvalidArgumentError("shard_by (--shard-by) requires shard (--shard)");
  if (resolved.name.empty()) {
    resolved.name =
        StrCat("trimtab-", absl::StrJoin(sorted_names, "-")).substr(0, kMaxInstallationNameLength);
    resolved.name.erase(resolved.name.find_last_not_of('-') + 1);
  }
  TRIMTAB_RETURN_IF_ERROR(CheckLeaseName(resolved.name));
  return resolved;
}

Json ResolvedInstallation::BuildLabels() const {
  return Json::Map{{"app.kubernetes.io/name", "trimtab"}, {"app.kubernetes.io/instance", name}};
}

Json ResolvedInstallation::BuildManifest(const char* api_version, const char* kind,
                                         const std::string& namespace_,
                                         const std::string& object_name) const {
  Json metadata = Json::Map{{"name", object_name}, {"labels", BuildLabels()}};
  if (!namespace_.empty()) metadata.Mutable("namespace") = namespace_;
  return Json::Map{{"apiVersion", api_version}, {"kind", kind}, {"metadata", std::move(metadata)}};
}

}  // namespace trimtab::host_internal
