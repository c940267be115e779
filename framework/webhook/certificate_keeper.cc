#include "trimtab/webhook/certificate_keeper.h"

#include <deque>
#include <thread>

#include "absl/time/clock.h"
#include "trimtab/api/core_v1.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"
#include "trimtab/client/api.h"
#include "trimtab/client/watcher.h"
#include "trimtab/queue/workers.h"

namespace trimtab {
namespace {

using core::v1::Secret;

constexpr char kRotatedAtAnnotation[] = "trimtab.dev/rotated-at";
constexpr absl::Duration kStopGracePeriod = absl::Seconds(3);

// Returns the certificate in the keys NAME.crt and NAME.key of `secret`, where NAME is `name`.
Certificate GetCertificate(Secret& secret, const std::string& name) {
  return {secret.data[name + ".crt"], secret.data[name + ".key"]};
}

// Stores `certificate` in the keys of `secret` that GetCertificate reads.
void SetCertificate(Secret& secret, const std::string& name, const Certificate& certificate) {
  secret.data[name + ".crt"] = certificate.chain;
  secret.data[name + ".key"] = certificate.key;
}

// Returns `configuration` with the CA bundles of the webhooks in `desired`, and no other change.
Json UpdateCaBundles(Json configuration, const Json& desired) {
  for (Json& webhook : configuration.Mutable("webhooks").MutableArray()) {
    for (const Json& desired_webhook : desired["webhooks"].AsArray()) {
      if (desired_webhook["name"] != webhook["name"]) continue;
      webhook.Mutable("clientConfig").Mutable("caBundle") =
          desired_webhook["clientConfig"]["caBundle"];
    }
  }
  return configuration;
}

// A controller with one key, which reconciles whenever the Secret or a registration changes.
class RotatingCertificateKeeper final : public CertificateKeeper {
 public:
  RotatingCertificateKeeper(const Client& client, std::vector<Hooks> hooks, HookSite site,
                            std::string host, absl::Duration rotation_period)
      : client_(client.WithCancellation(stop_source_.get_token()).WithFieldManager(kFieldManager)),
        hooks_(std::move(hooks)),
        site_(std::move(site)),
        host_(std::move(host)),
        rotation_period_(rotation_period) {}

  ~RotatingCertificateKeeper() override { stop_source_.request_stop(); }

  absl::Status Initialize(const Cancellation& cancellation) {
    // Replicas that start together race to write the Secret. A replica that gets a conflict
    // retries, and then reads the Secret that the other replica wrote.
    constexpr int kMaxAttemptCount = 10;
    absl::Status status;
    for (int attempt = 0; attempt < kMaxAttemptCount; ++attempt) {
      status = Reconcile(client_.WithCancellation(cancellation)).status();
      if (!IsConflict(status) && !absl::IsAlreadyExists(status)) break;
    }
    TRIMTAB_RETURN_IF_ERROR(status);
    WatchObject(GetApiResource<Secret>(), {site_.namespace_, site_.secret()});
    for (const HookRegistration& registration : RegistrationsFor(hooks_, site_)) {
      WatchObject(registration.resource, {"", registration.name});
    }
    const auto handler = [this](const Work&) -> Result {
      Result result = Reconcile(client_);
      const bool is_expected_error = IsConflict(result.status()) || stop_source_.stop_requested();
      return is_expected_error ? Quiet(result.status()) : result;
    };
    worker_.emplace(queue_, handler, WorkerOptions{.name = "webhook-certificate", .count = 1});
    return absl::OkStatus();
  }

  Certificate current() const override {
    const absl::MutexLock lock(&mutex_);
    return current_certificate_;
  }

  void Stop() override {
    // A cancelled write may still be applied later, so one in progress gets time to complete.
    const std::jthread canceller([this](const std::stop_token& canceller_stop) {
      if (Cancellation(canceller_stop).Sleep(kStopGracePeriod).ok()) stop_source_.request_stop();
    });
    watchers_.clear();
    worker_.reset();
  }

 private:
  void WatchObject(const Resource& resource, const ObjectKey& key) {
    const auto enqueue = [this](const auto&, const auto&) { queue_.Add(site_.secret()); };
    watchers_.emplace_back(
        client_, resource,
        ListOptions{.namespace_ = key.namespace_, .fields = {{"metadata.name", key.name}}},
        WatchCallbacks{.on_list = enqueue, .on_event = enqueue});
  }

  // Rotates the certificates if they are unusable or due, and updates the CA bundles.
  Result Reconcile(const Client& client) {
    const Api<Secret> secrets(client);
    absl::StatusOr<Secret> stored_secret = secrets.Get({site_.namespace_, site_.secret()});
    TRIMTAB_RETURN_IF_ERROR(IgnoreNotFound(stored_secret.status()));
    Secret secret =
        std::move(stored_secret)
            .value_or(Secret{.metadata = {.name = site_.secret(), .namespace_ = site_.namespace_}});

    const bool is_usable = IsCertificateValidForHosts(GetCertificate(secret, "tls"), {host_});
    // The next certificate may be served only after the CA bundles are known to contain it.
    if (is_usable) TRIMTAB_RETURN_IF_ERROR(PublishCertificates(client, secret));
    if (!is_usable || GetTimeUntilRotation(secret) <= absl::ZeroDuration()) {
      TRIMTAB_RETURN_IF_ERROR(RotateCertificates(secret));
      TRIMTAB_ASSIGN_OR_RETURN(
          secret, secret.metadata.uid.empty() ? secrets.Create(secret) : secrets.Update(secret));
      LogInfo("issued a webhook certificate", {{"secret", KeyOf(secret).ToString()}});
      TRIMTAB_RETURN_IF_ERROR(PublishCertificates(client, secret));
    }
    return AgainAfter(GetTimeUntilRotation(secret));
  }

  absl::Duration GetTimeUntilRotation(Secret& secret) const {
    const MicroTime rotation_time =
        MicroTime::Parse(secret.metadata.annotations[kRotatedAtAnnotation]).value_or(MicroTime());
    return rotation_time.time() + rotation_period_ - absl::Now();
  }

  absl::Status RotateCertificates(Secret& secret) const {
    // A certificate spends one period as the next and one as the current certificate. Two more
    // periods are a margin for an outage.
    const absl::Duration lifetime = 4 * rotation_period_ + absl::Hours(1);
    Certificate promoted_certificate = GetCertificate(secret, "next");
    if (!IsCertificateValidForHosts(promoted_certificate, {host_})) {
      TRIMTAB_ASSIGN_OR_RETURN(promoted_certificate, SelfSignedCertificate({host_}, lifetime));
    }
    TRIMTAB_ASSIGN_OR_RETURN(const Certificate next_certificate,
                             SelfSignedCertificate({host_}, lifetime));
    // Store the certificate in use as previous.crt, so that it stays in the CA bundles. Prefer the
    // one in memory: if the Secret was deleted, the replicas still serve it.
    const std::string serving_chain = current().chain;
    secret.data["previous.crt"] = serving_chain.empty() ? secret.data["tls.crt"] : serving_chain;
    SetCertificate(secret, "tls", promoted_certificate);
    SetCertificate(secret, "next", next_certificate);
    secret.metadata.annotations[kRotatedAtAnnotation] = MicroTime(absl::Now()).ToString();
    return absl::OkStatus();
  }

  // Writes the certificates of `secret` to the CA bundles, and then serves its current certificate.
  absl::Status PublishCertificates(const Client& client, Secret& secret) {
    const std::string bundle =
        StrCat(secret.data["previous.crt"], secret.data["tls.crt"], secret.data["next.crt"]);
    for (const HookRegistration& registration : RegistrationsFor(hooks_, site_, bundle)) {
      TRIMTAB_RETURN_IF_ERROR(Annotate(UpdateRegistration(client, registration),
                                       StrCat(registration.resource.kind, " ", registration.name)));
    }
    const absl::MutexLock lock(&mutex_);
    current_certificate_ = GetCertificate(secret, "tls");
    return absl::OkStatus();
  }

  absl::Status UpdateRegistration(const Client& client, const HookRegistration& desired) const {
    const RawApi api(client, desired.resource);
    const ObjectKey key{"", desired.name};
    if (!desired.is_crd && !site_.url.empty()) {
      return api.Patch(key, Patch::Apply(desired.object)).status();
    }
    const absl::StatusOr<RawObject> response = api.Get(key);
    if (absl::IsNotFound(response.status()) && !desired.is_crd) {
      return WithRemedy(response.status(), "apply the output of `trimtab manifests --workload`");
    }
    TRIMTAB_RETURN_IF_ERROR(response.status());
    TRIMTAB_ASSIGN_OR_RETURN(const Json live_object, Json::Parse(response->bytes));
    Json edited_object = live_object;
    if (desired.is_crd) {
      edited_object.Mutable("spec").Mutable("conversion") = desired.object["spec"]["conversion"];
    } else {
      edited_object = UpdateCaBundles(live_object, desired.object);
    }
    if (edited_object == live_object) return absl::OkStatus();
    Json patch = CreateMergePatch(live_object, edited_object);
    patch.Mutable("metadata").Mutable("resourceVersion") =
        live_object["metadata"]["resourceVersion"];
    return api.Patch(key, Patch::Merge(patch)).status();
  }

  std::stop_source stop_source_;
  const Client client_;
  const std::vector<Hooks> hooks_;
  const HookSite site_;
  const std::string host_;
  const absl::Duration rotation_period_;
  mutable absl::Mutex mutex_;
  Certificate current_certificate_ ABSL_GUARDED_BY(mutex_);
  // The debounce limits the write rate if two keepers have conflicting CA bundles.
  WorkQueue queue_{{.backoff = ExponentialLimiter(absl::Milliseconds(100), absl::Minutes(1)),
                    .debounce = absl::Milliseconds(100)}};
  std::deque<Watcher> watchers_;
  std::optional<Workers> worker_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<CertificateKeeper>> CertificateKeeper::Start(
    const Client& client, std::vector<Hooks> hooks, HookSite site, absl::Duration rotation_period) {
  if (rotation_period < absl::Seconds(1)) {
    return absl::InvalidArgumentError(
        StrCat("the webhook certificate's rotation period must be at least 1s, got ",
               absl::FormatDuration(rotation_period)));
  }
  TRIMTAB_ASSIGN_OR_RETURN(std::string host, site.GetHost());
  auto keeper = std::make_unique<RotatingCertificateKeeper>(
      client, std::move(hooks), std::move(site), std::move(host), rotation_period);
  TRIMTAB_RETURN_IF_ERROR(
      Annotate(keeper->Initialize(client.cancellation()), "webhook certificate"));
  return keeper;
}

}  // namespace trimtab
