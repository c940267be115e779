// The manager. It runs processors as `trimtab run` does: with probes, metrics, webhooks, and a
// leader or shards.
//
//   int main() {
//     const std::stop_token stop = StopOnSignal();
//     InitLogging();
//     ProcessorMap processors;
//     processors.For<Database>("database").Sync(Sync);
//     absl::StatusOr<Config> config = LoadConfig();
//     absl::Status status = config.status();
//     if (status.ok()) status = RunHost(*config, processors, {.leader_elect = true}, stop);
//     if (!status.ok()) LogError(ToStdStringView(status.message()));
//     return status.ok() ? 0 : 1;
//   }

#ifndef TRIMTAB_HOST_HOST_H_
#define TRIMTAB_HOST_HOST_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "trimtab/cloudevents/dispatcher.h"
#include "trimtab/election/elector.h"
#include "trimtab/election/shard_by.h"
#include "trimtab/runtime/manager_options.h"
#include "trimtab/runtime/processor_map.h"
#include "trimtab/server/http_server.h"

namespace trimtab {

// The processors to run and their namespaces. All replicas and their manifests must use the same
// values.
struct Installation {
  // The name of the Lease, the webhook configurations and the objects from manifests.h. Defaults to
  // "trimtab-" followed by the processors' names.
  std::string name{};
  std::string own_namespace = "trimtab-system";  // Holds the Lease and the webhooks' Secret.
  std::vector<std::string> namespaces{};         // The namespaces to watch; all if empty.
  ManagerOptions manager{};
  Selector namespace_selector{};     // Alternative to `namespaces`: selects them by label.
  bool shard = false;                // Shard the keys across replicas, with no leader.
  ShardBy shard_by = ShardBy::kKey;  // Requires `shard`.
};

// An address of "0" disables its listener. An empty address means loopback, at the default port if
// that is free and otherwise at any free port; the address is logged.
struct HostOptions {
  Installation installation{};

  bool leader_elect = false;
  ElectionTiming election{};  // Also applies to shard Leases.
  bool force = false;         // Skip the check for a conflicting leader or shard.

  std::string health_address{};  // Default port 8081.
  // The default port is 8080. On a non-loopback address, requests need TLS and a bearer token.
  std::string metrics_address{};
  bool metrics_secure = false;  // Require TLS and a token on loopback too.
  std::string metrics_cert_dir{};

  // Webhooks are served only if `webhook_service`, `webhook_url` or `webhook_cert_dir` is set, so
  // that a local run does not take them over from the replicas in the cluster.
  std::string webhook_address{};   // Default port 9443.
  bool webhook_service = false;    // The API server calls the Service from manifests.h.
  std::string webhook_url{};       // The API server calls this URL.
  std::string webhook_cert_dir{};  // An external issuer manages the certificate and CA bundles.
  // The interval at which the generated webhook certificate is replaced.
  absl::Duration webhook_rotation = absl::Hours(30 * 24);

  // Additional clusters, by the name that a processor passes to In.
  std::map<std::string, Config> clusters{};

  // Receives phase changes and the events that handlers publish. See StartDeliveryThreads.
  std::optional<DispatcherOptions> event_sink{};

  // The `trimtab` command sets the remaining members.
  std::shared_ptr<Tracer> tracer{};  // See StartOtlpTracer.
  // The journal that was passed to InstallCrashHandler.
  std::shared_ptr<const CrashJournal> crash_journal{};
  HttpServer::Handler profile_handler{};  // Serves /debug/pprof/ on the metrics listener.

  // Called if a sync ignores its cancellation after the shutdown grace period. It should exit the
  // process, which leaves the Lease to expire. If it is empty, RunHost keeps the Lease and waits
  // for the sync.
  std::function<void()> on_shutdown_timeout{};
};

// Blocks until `stop` is cancelled, and then returns OK. Returns an error only during startup. A
// replica that loses the Lease stops its workers and returns to standby.
absl::Status RunHost(Config config, ProcessorMap& processors, const HostOptions& options,
                     const Cancellation& stop);

}  // namespace trimtab

#endif  // TRIMTAB_HOST_HOST_H_
