#ifndef TRIMTAB_HOST_RESOLVED_INSTALLATION_H_
#define TRIMTAB_HOST_RESOLVED_INSTALLATION_H_

#include <string>
#include <vector>

#include "trimtab/host/host.h"
#include "trimtab/webhook/registration.h"

namespace trimtab::host_internal {

// An Installation with its defaults applied and its processors looked up.
struct ResolvedInstallation : Installation {
  ObjectKey lease_key() const { return {own_namespace, name}; }
  // Returns the names and namespace scope with which the webhooks are registered.
  HookSite hook_site() const {
    return {.name = name,
            .namespace_ = own_namespace,
            .watched = namespaces,
            .selected = namespace_selector};
  }

  Json BuildLabels() const;

  // Returns a manifest with only apiVersion, kind and metadata. `namespace_` is empty for a
  // cluster-scoped kind.
  Json BuildManifest(const char* api_version, const char* kind, const std::string& namespace_,
                     const std::string& object_name) const;

  std::vector<Processor*> processors{};
  std::vector<Hooks> hooks{};
};

// Validates `installation`, applies its defaults, and looks its processors up in `processors`.
absl::StatusOr<ResolvedInstallation> ResolveInstallation(ProcessorMap& processors,
                                                         Installation installation);

}  // namespace trimtab::host_internal

#endif  // TRIMTAB_HOST_RESOLVED_INSTALLATION_H_
