#include "trimtab/webhook/crds.h"

#include "resolved_installation.h"
#include "trimtab/host/manifests.h"

namespace trimtab {

absl::StatusOr<std::vector<Json>> BuildCrdManifests(ProcessorMap& processors,
                                                    const Installation& installation,
                                                    const std::string& path,
                                                    const std::string& webhook_url) {
  TRIMTAB_ASSIGN_OR_RETURN(const auto resolved,
                           host_internal::ResolveInstallation(processors, installation));
  HookSite site = resolved.hook_site();
  site.url = webhook_url;
  return LoadCrds(path, resolved.hooks, site);
}

}  // namespace trimtab
