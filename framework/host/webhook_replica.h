// Removes the webhook configurations for a URL when the last replica that serves it exits. If they
// remained, every write to the kinds that they match would fail.
//
// Each replica renews a Lease of its own, so a killed replica stops counting when its Lease
// expires. A CRD's conversion settings always stay: without them the API server would drop fields.

#ifndef TRIMTAB_HOST_WEBHOOK_REPLICA_H_
#define TRIMTAB_HOST_WEBHOOK_REPLICA_H_

#include <string>
#include <thread>
#include <vector>

#include "trimtab/webhook/certificate_keeper.h"

namespace trimtab::host_internal {

class WebhookReplica {
 public:
  // `keeper` has registered `hooks` at `site`, and must outlive this object.
  WebhookReplica(const Client& client, const std::vector<Hooks>& hooks, HookSite site,
                 CertificateKeeper& keeper);

  // Stops the keeper, deletes the Lease, and deletes the configurations unless another replica's
  // Lease is live. Failures are logged. The listener should be closed only afterwards.
  ~WebhookReplica();

  // Creates the Lease and starts renewing it. The host name and `listen_address` identify the
  // Lease, so a process that replaces a killed one takes over its Lease.
  void StartRenewing(const std::string& listen_address);

 private:
  absl::Status RenewLease(const std::string& identity, const Cancellation& cancellation) const;
  // Deletes this replica's Lease and any expired ones. Returns whether no other replica is live.
  absl::StatusOr<bool> ReleaseLeaseAndCheckLast(const Client& client) const;
  absl::Status Unregister(const Client& client) const;

  const Client client_;
  const HookSite site_;
  const std::vector<HookRegistration> registrations_;
  CertificateKeeper& keeper_;
  std::string lease_name_;  // Empty before StartRenewing.
  std::jthread renewal_thread_;
};

}  // namespace trimtab::host_internal

#endif  // TRIMTAB_HOST_WEBHOOK_REPLICA_H_
