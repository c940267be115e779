#include "webhook_replica.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/time/clock.h"
#include "trimtab/api/coordination_v1.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"
#include "trimtab/client/api.h"

namespace trimtab::host_internal {
namespace {

using coordination::v1::Lease;

// This label on each replica's Lease holds the installation's name.
constexpr char kWebhookReplicaLabel[] = "trimtab.dev/webhook-replica";
constexpr int kReplicaLeaseDurationSeconds = 30;
constexpr absl::Duration kReplicaRenewInterval = absl::Seconds(10);
constexpr absl::Duration kUnregisterTimeout = absl::Seconds(10);

// Returns whether a CertificateKeeper wrote the whole `configuration` with server-side apply. That
// is false for webhooks behind a Service, where the keeper updates only the CA bundles.
bool IsAppliedByKeeper(const Json& configuration) {
  return std::ranges::any_of(configuration["metadata"]["managedFields"].AsArray(),
                             [](const Json& entry) {
                               return entry["manager"] == CertificateKeeper::kFieldManager &&
                                      entry["operation"] == "Apply";
                             });
}

absl::Status DeleteConfiguration(const Client& client, const HookRegistration& registration) {
  const RawApi api(client, registration.resource);
  const ObjectKey key{.name = registration.name};
  TRIMTAB_ASSIGN_OR_RETURN(const RawObject response, api.Get(key));
  TRIMTAB_ASSIGN_OR_RETURN(const Json live, Json::Parse(response.bytes));
  if (!IsAppliedByKeeper(live)) return absl::OkStatus();
  TRIMTAB_RETURN_IF_ERROR(api.Delete(key, {.uid = live["metadata"]["uid"].AsString()}));
  LogInfo(StrCat("deleted ", registration.resource.kind, " ", registration.name));
  return absl::OkStatus();
}

}  // namespace

WebhookReplica::WebhookReplica(const Client& client, const std::vector<Hooks>& hooks, HookSite site,
                               CertificateKeeper& keeper)
    : client_(client.WithFieldManager(CertificateKeeper::kFieldManager)),
      site_(std::move(site)),
      registrations_(RegistrationsFor(hooks, site_)),
      keeper_(keeper) {}

WebhookReplica::~WebhookReplica() {
  // Stop the keeper and the renewal thread first, since they would recreate the objects that
  // Unregister deletes.
  keeper_.Stop();
  renewal_thread_ = {};
  const absl::Status status =
      Unregister(client_.WithCancellation(Cancellation().WithTimeout(kUnregisterTimeout)));
  if (status.ok()) return;
  LogWarning(StrCat("cannot remove the webhook configurations: ", status.message(),
                    "; if no replica serves them, run `kubectl delete --ignore-not-found "
                    "mutatingwebhookconfigurations,validatingwebhookconfigurations ",
                    site_.name, "`"));
}

void WebhookReplica::StartRenewing(const std::string& listen_address) {
  std::array<char, 256> host_name{};
  gethostname(host_name.data(), host_name.size() - 1);
  const std::string identity = StrCat(host_name.data(), "_", listen_address);
  lease_name_ = StrCat(site_.service(), "-", absl::Hex(std::hash<std::string>()(identity)));
  const auto renew = [this, identity](const Cancellation& cancellation, bool should_log_failure) {
    const absl::Status status = RenewLease(identity, cancellation);
    if (!status.ok() && should_log_failure && !cancellation.cancelled())
      LogWarning(StrCat("cannot renew Lease ", lease_name_, ": ", status.message()));
    return status.ok();
  };
  // Only the first of consecutive failures is logged.
  renewal_thread_ = std::jthread(
      [renew, was_renewed = renew(client_.cancellation(), /*should_log_failure=*/true)](
          const std::stop_token& stop) mutable {
        while (Cancellation(stop).Sleep(kReplicaRenewInterval).ok())
          was_renewed = renew(stop, /*should_log_failure=*/was_renewed);
      });
}

absl::Status WebhookReplica::RenewLease(const std::string& identity,
                                        const Cancellation& cancellation) const {
  Lease lease{.metadata = {.name = lease_name_,
                           .namespace_ = site_.namespace_,
                           .labels = {{kWebhookReplicaLabel, site_.name}}}};
  lease.spec.holder_identity = identity;
  lease.spec.lease_duration_seconds = kReplicaLeaseDurationSeconds;
  lease.spec.renew_time = MicroTime(absl::Now());
  return Api<Lease>(client_.WithCancellation(cancellation.WithTimeout(kReplicaRenewInterval)))
      .Apply(lease)
      .status();
}

// The Lease is deleted before the list, so that if several replicas exit together, at least one
// finds no other Lease.
absl::StatusOr<bool> WebhookReplica::ReleaseLeaseAndCheckLast(const Client& client) const {
  const Api<Lease> api(client);
  if (!lease_name_.empty())
    TRIMTAB_RETURN_IF_ERROR(IgnoreNotFound(api.Delete({site_.namespace_, lease_name_})));
  TRIMTAB_ASSIGN_OR_RETURN(
      const auto leases,
      api.List({.namespace_ = site_.namespace_, .labels = {{kWebhookReplicaLabel, site_.name}}}));
  bool is_last = true;
  for (const Lease& lease : leases.items) {
    const absl::Duration duration = absl::Seconds(lease.spec.lease_duration_seconds.value_or(0));
    if (absl::Now() < lease.spec.renew_time.time() + duration) {
      LogInfo("keeping the webhook configurations for another replica",
              {{"identity", lease.spec.holder_identity.value_or("")}});
      is_last = false;
      continue;
    }
    const absl::Status delete_status =
        api.Delete(KeyOf(lease), {.resource_version = lease.metadata.resource_version});
    // A conflict means that the replica renewed its Lease after the list, so it is still live.
    if (IsConflict(delete_status)) is_last = false;
  }
  return is_last;
}

absl::Status WebhookReplica::Unregister(const Client& client) const {
  TRIMTAB_ASSIGN_OR_RETURN(const bool is_last, ReleaseLeaseAndCheckLast(client));
  absl::Status status;
  if (!is_last) return status;
  for (const HookRegistration& registration : registrations_) {
    if (registration.is_crd) {
      LogWarning(StrCat("CRD ", registration.name,
                        " keeps its conversion webhook, so requests that ",
                        "need a conversion fail until a replica serves ", site_.url, " again"));
    } else {
      status.Update(IgnoreNotFound(DeleteConfiguration(client, registration)));
    }
  }
  return status;
}

}  // namespace trimtab::host_internal
