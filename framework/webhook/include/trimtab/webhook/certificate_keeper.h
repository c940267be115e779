// Issues and rotates the hooks' certificate, and keeps the API server's CA bundles current.
//
// Replicas share three certificates through a Secret: the previous, the current and the next. All
// three are in the CA bundles, so the API server trusts a certificate for one rotation period
// before any replica serves it, and for one period afterwards. Every replica runs a keeper, without
// leader election.

#ifndef TRIMTAB_WEBHOOK_CERTIFICATE_KEEPER_H_
#define TRIMTAB_WEBHOOK_CERTIFICATE_KEEPER_H_

#include <memory>
#include <vector>

#include "trimtab/client/client.h"
#include "trimtab/server/certificates.h"
#include "trimtab/webhook/registration.h"

namespace trimtab {

// Rotates the certificate on a background thread, until Stop or its destruction.
class CertificateKeeper {
 public:
  static constexpr char kFieldManager[] = "trimtab-webhooks";

  // Blocks until a certificate exists and is in the CA bundles. Behind a Service, the webhook
  // configurations must exist, and only their CA bundles are updated. With `site.url`, the complete
  // configurations are applied.
  static absl::StatusOr<std::unique_ptr<CertificateKeeper>> Start(
      const Client& client, std::vector<Hooks> hooks, HookSite site,
      absl::Duration rotation_period = absl::Hours(30 * 24));

  virtual ~CertificateKeeper() = default;

  // Returns the certificate to serve. Thread-safe.
  virtual Certificate current() const = 0;

  // Ends rotation and the repair of registrations, and waits for a write in progress. `current`
  // keeps returning the last certificate.
  virtual void Stop() = 0;
};

}  // namespace trimtab

#endif  // TRIMTAB_WEBHOOK_CERTIFICATE_KEEPER_H_
