#include "trimtab/host/host.h"

#include <atomic>

#include "absl/strings/str_join.h"
#include "conflict_check.h"
#include "crd_check.h"
#include "event_sink.h"
#include "resolved_installation.h"
#include "sync_watchdog.h"
#include "trimtab/api/text.h"
#include "trimtab/base/backoff.h"
#include "trimtab/base/log.h"
#include "trimtab/base/url.h"
#include "trimtab/client/raw_api.h"
#include "trimtab/diagnostics/endpoints.h"
#include "trimtab/diagnostics/sources.h"
#include "trimtab/diagnostics/why.h"
#include "trimtab/election/shard_member.h"
#include "trimtab/host/names.h"
#include "trimtab/webhook/certificate_keeper.h"
#include "trimtab/webhook/server.h"
#include "webhook_replica.h"
#include "write_tracker.h"

namespace trimtab {
namespace {

using host_internal::ResolvedInstallation;
using Listener = std::unique_ptr<HttpServer>;

// Calls `serve` with the address to listen on. Returns null if `address` is "0". An empty `address`
// means `default_port` on loopback, or any free port if that one is in use.
absl::StatusOr<Listener> StartListener(
    std::string_view listener_name, const std::string& address, int default_port,
    absl::FunctionRef<absl::StatusOr<Listener>(const std::string& address)> serve) {
  if (address == "0") return nullptr;
  absl::StatusOr<Listener> listener =
      serve(address.empty() ? StrCat("127.0.0.1:", default_port) : address);
  if (address.empty() && absl::IsAlreadyExists(listener.status())) listener = serve("127.0.0.1:0");
  if (!listener.ok()) return Annotate(listener.status(), listener_name);
  return listener;
}

// The write gate of leader election. Clients hold it by shared_ptr, since a handler may keep a copy
// of a client after the Host is destroyed.
struct LeaderGate {
  absl::Mutex mutex;
  WriteGate gate ABSL_GUARDED_BY(mutex) = [](const Write&) {
    return absl::AbortedError("write rejected: leader election has not started");
  };
};

// Starts and stops the components of one operator process in dependency order.
class Host {
 public:
  Host(ProcessorMap& processors, const HostOptions& options, ResolvedInstallation installation,
       const Client& client, Client unthrottled_client, const std::map<std::string, Client>& peers,
       Cancellation stop)
      : processors_(processors),
        options_(options),
        installation_(std::move(installation)),
        stop_(std::move(stop)),
        unthrottled_client_(std::move(unthrottled_client)),
        share_(installation_.shard ? std::make_shared<Share>(installation_.shard_by) : nullptr),
        cluster_(WrapClient(client), {.namespaces = installation_.namespaces,
                                      .namespace_selector = installation_.namespace_selector,
                                      .peers = WrapClients(peers)}) {
    for (Processor* processor : installation_.processors) {
      processor->spec().share = share_;
      processor->spec().crash_journal = options_.crash_journal;
    }
  }

  ~Host() {
    if (elector_ != nullptr) elector_->Resign();
    processors_.Stop(processor_names(), absl::ZeroDuration()).IgnoreError();
    // Close the metrics listener first, since its HTTP handlers read `spec().share`.
    metrics_listener_.reset();
    for (Processor* processor : installation_.processors) processor->spec().share = nullptr;
  }

  absl::Status Run() {
    const Cancellation startup_deadline = stop_.WithTimeout(installation_.manager.startup_timeout);
    const Client client = unthrottled_client_.WithCancellation(startup_deadline);
    // Send one request first, so that a wrong address or certificate fails immediately with one
    // error.
    TRIMTAB_ASSIGN_OR_RETURN(const ServerVersion version, Discovery(client).Version());
    if (!options_.force) {
      TRIMTAB_RETURN_IF_ERROR(
          host_internal::CheckNoConflictingInstance(client, installation_, options_.leader_elect));
    }
    WarnOfMissingNamespaces(client);
    if (options_.event_sink) {
      TRIMTAB_ASSIGN_OR_RETURN(event_sink_, host_internal::ConnectEventSink(
                                                installation_, *options_.event_sink, metrics()));
    }
    TRIMTAB_RETURN_IF_ERROR(ServeDiagnostics());
    // Check the CRDs before ServeWebhooks adds their missing conversion settings, so that the user
    // is warned that earlier writes may have lost data.
    host_internal::WarnOfMissingConversion(client, installation_);
    // Serve webhooks before starting the informers, since their lists may need conversions.
    TRIMTAB_RETURN_IF_ERROR(ServeWebhooks(client));
    if (options_.leader_elect) return RunWithLeaderElection(startup_deadline);
    if (installation_.shard) return RunSharded(client);
    return RunAsOnlyReplica(startup_deadline, version);
  }

 private:
  const std::vector<std::string>& processor_names() const {
    return installation_.manager.processors;
  }
  const Metrics& metrics() const { return processors_.metrics(); }

  // Warns of each watched namespace that does not exist, since a watch there succeeds and would
  // hide the mistake. Logs nothing if `client` may not get Namespaces.
  void WarnOfMissingNamespaces(const Client& client) const {
    const RawApi namespaces(client, {"", "v1", "Namespace", "namespaces"});
    for (const std::string& name : installation_.namespaces) {
      if (absl::IsNotFound(namespaces.Get({.name = name}).status()))
        LogWarning(StrCat("watched namespace ", name, " does not exist"));
    }
  }

  absl::Status ServeDiagnostics() {
    const Probes probes{.healthy = [this] { return CheckLiveness(); },
                        .ready = [this] { return CheckReadiness(); }};
    TRIMTAB_ASSIGN_OR_RETURN(
        probe_listener_,
        StartListener("probes", options_.health_address, /*default_port=*/8081,
                      [&](auto& address) { return ServeProbes(address, probes); }));
    const auto serve = [this](const std::string& address) -> absl::StatusOr<Listener> {
      TRIMTAB_ASSIGN_OR_RETURN(const bool is_loopback, HttpServer::IsLoopback(address));
      MetricsAccess access;
      if (!is_loopback || options_.metrics_secure)
        access.authorizer_config = unthrottled_client_.config();
      is_metrics_port_reachable_ = !is_loopback && InClusterConfig().ok();
      if (!options_.metrics_cert_dir.empty()) {
        access.certificate = CertificateFiles(options_.metrics_cert_dir);
      }
      return ServeMetrics(
          address, metrics(), std::move(access),
          DiagnosticsTarget{installation_.lease_key(), &cluster_, installation_.processors, share_,
                            options_.profile_handler});
    };
    TRIMTAB_ASSIGN_OR_RETURN(metrics_listener_, StartListener("metrics", options_.metrics_address,
                                                              /*default_port=*/8080, serve));
    return absl::OkStatus();
  }

  absl::Status ServeWebhooks(const Client& client) {
    if (installation_.hooks.empty() || options_.webhook_address == "0") return absl::OkStatus();
    CertificateSource certificate;
    if (!options_.webhook_cert_dir.empty()) {
      certificate = CertificateFiles(options_.webhook_cert_dir);
    } else if (options_.webhook_service || !options_.webhook_url.empty()) {
      HookSite site = installation_.hook_site();
      site.url = options_.webhook_url;
      TRIMTAB_ASSIGN_OR_RETURN(
          certificate_keeper_,
          CertificateKeeper::Start(client, installation_.hooks, site, options_.webhook_rotation));
      certificate = [this] { return certificate_keeper_->current(); };
      if (!site.url.empty())
        webhook_replica_.emplace(client, installation_.hooks, site, *certificate_keeper_);
    } else {
      LogWarning("webhooks are declared but not served; set --webhook-url to serve them");
      return absl::OkStatus();
    }
    const auto serve = [&](auto& address) {
      return ServeHooks(installation_.hooks, address, certificate, metrics());
    };
    TRIMTAB_ASSIGN_OR_RETURN(webhook_listener_, StartListener("webhooks", options_.webhook_address,
                                                              /*default_port=*/9443, serve));
    if (webhook_replica_) webhook_replica_->StartRenewing(webhook_listener_->address());
    return absl::OkStatus();
  }

  // Makes the readiness probe succeed, and logs the listeners' addresses. They are not logged
  // earlier, so that a failed startup logs only its error.
  void ReportReady() {
    is_ready_ = true;
    for (const auto& [listener_name, listener] : {std::pair("probes", probe_listener_.get()),
                                                  {"metrics", metrics_listener_.get()},
                                                  {"webhooks", webhook_listener_.get()}}) {
      if (listener != nullptr)
        LogInfo(StrCat("serving ", listener_name), {{"address", listener->address()}});
    }
  }

  absl::Status CheckLiveness() const {
    absl::Status status;
    for (const Processor* processor : installation_.processors) {
      absl::Status processor_status = CheckHealth(*processor, are_workers_running_);
      // Ignore missing workers if they were stopped deliberately during the check.
      if (are_workers_running_ || !absl::IsUnavailable(processor_status))
        status.Update(std::move(processor_status));
    }
    return status;
  }

  absl::Status CheckReadiness() const {
    if (stop_.cancelled()) return absl::UnavailableError("shutting down");
    if (is_ready_) return absl::OkStatus();
    std::string unsynced_resources;
    for (const std::shared_ptr<Informer>& informer : cluster_.informers()) {
      if (!informer->synced()) unsynced_resources += StrCat(" ", informer->resource().name());
    }
    return absl::UnavailableError(
        unsynced_resources.empty() ? "starting" : "waiting for the caches of" + unsynced_resources);
  }

  absl::Status RunAsOnlyReplica(const Cancellation& startup_deadline,
                                const ServerVersion& version) {
    TRIMTAB_RETURN_IF_ERROR(processors_.Start(cluster_, processor_names(), startup_deadline));
    are_workers_running_ = true;
    ReportReady();
    LogInfo("running",
            {{"processors", absl::StrJoin(processor_names(), ",")},
             {"server", internal::RemoveUrlCredentials(cluster_.client().config().server)},
             {"version", version.text}});
    stop_.Sleep(absl::InfiniteDuration()).IgnoreError();
    LogInfo("stopping after the syncs in flight finish");
    are_workers_running_ = false;
    return processors_.Stop(processor_names(), installation_.manager.shutdown_grace);
  }

  absl::Status RunWithLeaderElection(const Cancellation& startup_deadline) {
    TRIMTAB_RETURN_IF_ERROR(processors_.Open(cluster_, processor_names(), startup_deadline));
    retained_informers_ = cluster_.informers();
    ElectorOptions options{
        .lease = installation_.lease_key(),
        .timing = options_.election,
        .on_started = [this](const Term& term) { StartWorkers(term); },
        .on_stopped = [this] { StopWorkers(); },
        .on_new_leader = [](const std::string& id) { LogInfo("new leader", {{"identity", id}}); },
        .may_release = [this] { return MayReleaseLease(); }};
    AddLeaseMetadata(options.labels, options.annotations);
    {
      // The elector's first callback may run before Start returns; it blocks on these locks until
      // `elector_` is set.
      const absl::MutexLock lock(&mutex_);
      const absl::MutexLock gate_lock(&leader_gate_->mutex);
      TRIMTAB_ASSIGN_OR_RETURN(elector_, Elector::Start(unthrottled_client_, std::move(options)));
      leader_gate_->gate = elector_->Gate();
    }
    const auto sampler = metrics().AddSampler([this] {
      return std::vector<Sample>{{"leader_election_master_status",
                                  "1 on the leader, and otherwise 0.",
                                  {{"name", installation_.name}},
                                  IsLeader() ? 1.0 : 0.0}};
    });
    ReportReady();
    LogInfo("standing by", {{"identity", elector_->identity()}});
    stop_.Sleep(absl::InfiniteDuration()).IgnoreError();
    LogInfo("stopping after the syncs in flight finish");
    return absl::OkStatus();
  }

  // The workers start with no keys, and acquire them as the other replicas release theirs.
  absl::Status RunSharded(const Client& startup_client) {
    TRIMTAB_RETURN_IF_ERROR(
        processors_.Start(cluster_, processor_names(), startup_client.cancellation()));
    ShardOptions options{.group = installation_.lease_key(), .timing = options_.election};
    AddLeaseMetadata(options.labels, options.annotations);
    const absl::StatusOr<std::unique_ptr<ShardMember>> member =
        JoinShardGroup(startup_client, std::move(options));
    if (absl::IsPermissionDenied(member.status())) {
      return WithRemedy(member.status(),
                        "`trimtab manifests` with the same --shard flags prints the permissions");
    }
    TRIMTAB_RETURN_IF_ERROR(member.status());
    const auto sampler = metrics().AddSampler([this] { return CollectShardSamples(*share_); });
    are_workers_running_ = true;
    ReportReady();
    LogInfo("running a shard", {{"identity", (*member)->identity()}});
    stop_.Sleep(absl::InfiniteDuration()).IgnoreError();
    LogInfo("handing over keys after the syncs in flight finish");
    are_workers_running_ = false;
    (*member)->Leave();
    return processors_.Stop(processor_names(), installation_.manager.shutdown_grace);
  }

  absl::StatusOr<std::unique_ptr<ShardMember>> JoinShardGroup(const Client& startup_client,
                                                              ShardOptions options) {
    if (installation_.shard_by == ShardBy::kNamespace) {
      TRIMTAB_ASSIGN_OR_RETURN(options.list_namespaces,
                               StartNamespaceLister(startup_client.cancellation()));
    }
    return ShardMember::Join(startup_client, share_, std::move(options));
  }

  // Returns a function that lists the watched namespaces without a request.
  absl::StatusOr<std::function<std::vector<std::string>()>> StartNamespaceLister(
      const Cancellation& startup_deadline) {
    if (!installation_.namespaces.empty()) return [this] { return installation_.namespaces; };
    const std::shared_ptr<Informer> informer = cluster_.AcquireNamespaces();
    TRIMTAB_RETURN_IF_ERROR(Annotate(informer->WaitForSync(startup_deadline),
                                     "sharding by namespace needs the list of namespaces"));
    return [informer] {
      std::vector<std::string> names;
      for (const RecordPtr& record : informer->List().value_or(std::vector<RecordPtr>()))
        names.emplace_back(record->name());
      return names;
    };
  }

  void AddLeaseMetadata(Map<std::string>& labels, Map<std::string>& annotations) const {
    host_internal::SetLeaseMetadata(installation_, labels, annotations);
    annotations[kDiagnosticsPortAnnotation] =
        is_metrics_port_reachable_ ? StrCat(metrics_listener_->port()) : "";
  }

  bool IsLeader() const {
    const absl::ReaderMutexLock lock(&mutex_);
    return elector_ != nullptr && elector_->IsLeader();
  }

  std::map<std::string, Client> WrapClients(std::map<std::string, Client> clients) const {
    for (auto& [name, client] : clients) client = WrapClient(client);
    return clients;
  }

  // Returns false if the server may still apply one of this leader's writes, such as one that was
  // cancelled or timed out. Releasing the Lease would let that write overlap the next leader's
  // term.
  bool MayReleaseLease() const {
    if (!write_tracker_->MayHavePendingWrite(options_.election.lease)) return true;
    LogWarning("leaving the Lease to expire, since the outcome of a recent write is unknown");
    return false;
  }

  // Returns `untraced_client` with tracing, and with the write gate of the leader or shard.
  Client WrapClient(const Client& untraced_client) const {
    const Client client =
        (options_.leader_elect ? host_internal::TrackWrites(untraced_client, write_tracker_)
                               : untraced_client)
            .WithTracer(options_.tracer);
    if (share_ != nullptr) return client.WithGate(share_->Gate());
    if (!options_.leader_elect) return client;
    return client.WithGate([leader_gate = leader_gate_](const Write& write) {
      const absl::ReaderMutexLock lock(&leader_gate->mutex);
      return leader_gate->gate(write);
    });
  }

  void StartWorkers(const Term& term) {
    for (int failure_count = 0; !stop_.cancelled() && !term.cancellation.cancelled();
         ++failure_count) {
      const absl::Status status = processors_.Start(cluster_, processor_names(), term.cancellation);
      are_workers_running_ = status.ok();
      if (status.ok()) return LogInfo("running", {{"term", StrCat(term.number)}});
      if (term.cancellation.cancelled()) return;
      LogError(StrCat("cannot start the processors; retrying: ", status.message()));
      term.cancellation
          .Sleep(
              ComputeExponentialBackoff(absl::Milliseconds(200), absl::Seconds(10), failure_count))
          .IgnoreError();
    }
  }

  // Active syncs get the shutdown grace period only while this replica leads and can still write.
  void StopWorkers() {
    are_workers_running_ = false;
    processors_
        .Stop(processor_names(),
              IsLeader() ? installation_.manager.shutdown_grace : absl::ZeroDuration())
        .IgnoreError();
    if (!stop_.cancelled()) processors_.Open(cluster_, processor_names(), stop_).IgnoreError();
  }

  ProcessorMap& processors_;
  const HostOptions& options_;
  const ResolvedInstallation installation_;
  const Cancellation stop_;
  // The client for Leases, certificates and access reviews. It has no write gate or rate limit.
  const Client unthrottled_client_;
  mutable absl::Mutex mutex_;  // Lets other threads read `elector_`, which is set once.
  const std::shared_ptr<LeaderGate> leader_gate_ = std::make_shared<LeaderGate>();
  const std::shared_ptr<host_internal::WriteTracker> write_tracker_ =
      std::make_shared<host_internal::WriteTracker>();
  const std::shared_ptr<Share> share_;
  Cluster cluster_;
  std::shared_ptr<void> event_sink_;
  // Whether the API server can proxy to the metrics listener.
  bool is_metrics_port_reachable_ = false;
  // These references keep the caches running between leadership terms.
  std::vector<std::shared_ptr<Informer>> retained_informers_;
  std::atomic<bool> is_ready_ = false;
  std::atomic<bool> are_workers_running_ = false;
  const std::shared_ptr<void> process_sampler_registration_ =
      metrics().AddSampler(CollectProcessSamples);
  const std::shared_ptr<void> cache_sampler_registration_ =
      metrics().AddSampler([this] { return CollectCacheSamples(cluster_); });
  Listener probe_listener_;
  Listener metrics_listener_;
  std::unique_ptr<CertificateKeeper> certificate_keeper_;
  Listener webhook_listener_;
  // `webhook_replica_` is destroyed before `webhook_listener_`, so that the webhooks are served
  // until their configurations are removed.
  std::optional<host_internal::WebhookReplica> webhook_replica_;
  std::unique_ptr<Elector> elector_;
};

}  // namespace

absl::Status RunHost(Config config, ProcessorMap& processors, const HostOptions& options,
                     const Cancellation& stop) {
  TRIMTAB_ASSIGN_OR_RETURN(ResolvedInstallation installation,
                           host_internal::ResolveInstallation(processors, options.installation));
  if (options.webhook_service) TRIMTAB_RETURN_IF_ERROR(CheckInstallationName(installation.name));
  if (installation.shard && options.leader_elect) {
    return absl::InvalidArgumentError(
        "leader_elect (--leader-elect) and installation.shard (--shard) are mutually exclusive");
  }
  std::map<std::string, Client> peers;
  for (const auto& [name, peer] : options.clusters) {
    const absl::StatusOr<Client> client = CreateMeteredClient(peer, processors.metrics());
    TRIMTAB_RETURN_IF_ERROR(Annotate(client.status(), StrCat("cluster ", name)));
    peers.emplace(name, *client);
  }
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, CreateMeteredClient(config, processors.metrics()));
  config.requests_per_second = 0;
  TRIMTAB_ASSIGN_OR_RETURN(Client unthrottled_client,
                           CreateMeteredClient(config, processors.metrics()));
  const host_internal::SyncWatchdog watchdog(installation.processors, stop,
                                             installation.manager.shutdown_grace,
                                             options.on_shutdown_timeout);
  const absl::Status status = Host(processors, options, std::move(installation), client,
                                   std::move(unthrottled_client), peers, stop)
                                  .Run();
  return stop.cancelled() ? absl::OkStatus() : status;
}

}  // namespace trimtab
