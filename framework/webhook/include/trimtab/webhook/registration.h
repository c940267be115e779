// The webhook configurations and CRD conversion settings that register hooks with an API server.

#ifndef TRIMTAB_WEBHOOK_REGISTRATION_H_
#define TRIMTAB_WEBHOOK_REGISTRATION_H_

#include <string>
#include <vector>

#include "trimtab/api/selector.h"
#include "trimtab/runtime/hooks.h"

namespace trimtab {

// Where the API server calls the hooks, and for which namespaces.
struct HookSite {
  // Returns the name of the webhook Service.
  std::string service() const { return name + "-webhooks"; }

  // Returns the name of the Secret that holds the serving certificate.
  std::string secret() const { return name + "-webhook-certificate"; }

  // Returns the host name or IP address that the API server calls. Fails if `url` is malformed.
  absl::StatusOr<std::string> GetHost() const;

  std::string name{};        // The name of the mutating and validating configurations.
  std::string namespace_{};  // The namespace of the Service and the Secret.
  // If set, the API server calls this "https://HOST:PORT" instead of the Service.
  std::string url{};
  std::vector<std::string> watched{};  // The namespaces subject to admission; all if empty.
  Selector selected{};                 // A label selector that further restricts those namespaces.
};

// One API object that registers hooks with the API server.
struct HookRegistration {
  Resource resource{};
  std::string name{};
  Json object{};  // A complete webhook configuration, or a merge patch for a CRD.
  bool is_crd = false;
};

// Returns the registrations of `hooks`, with failurePolicy Fail. So that the webhook's own pods can
// always start, admission of built-in kinds excludes kube-system and `site.namespace_`, unless
// `site.watched` lists them.
std::vector<HookRegistration> RegistrationsFor(const std::vector<Hooks>& hooks,
                                               const HookSite& site,
                                               const std::string& ca_bundle = "");

}  // namespace trimtab

#endif  // TRIMTAB_WEBHOOK_REGISTRATION_H_
