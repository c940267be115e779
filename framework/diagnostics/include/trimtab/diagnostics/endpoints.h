// The HTTP listeners for health probes, metrics and diagnostic pages.

#ifndef TRIMTAB_DIAGNOSTICS_ENDPOINTS_H_
#define TRIMTAB_DIAGNOSTICS_ENDPOINTS_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "trimtab/runtime/processor.h"
#include "trimtab/server/http_server.h"

namespace trimtab {

// Neither listener accepts a request body.
inline constexpr ServerLimits kDiagnosticLimits{.max_body_bytes = 0};

// The checks behind the probe endpoints. An empty function always passes.
struct Probes {
  std::function<absl::Status()> healthy{};  // The liveness check, served at /healthz.
  std::function<absl::Status()> ready{};    // The readiness check, served at /readyz.
};

// Serves /healthz and /readyz over plain HTTP: 200, or 503 with the probe's error message.
absl::StatusOr<std::unique_ptr<HttpServer>> ServeProbes(std::string address, Probes probes);

// Returns an error that names `processor` if one of its syncs is stuck past its deadline, or if
// `should_run_workers` and not all its workers are running. Sends no request, so an API server
// outage does not fail it.
absl::Status CheckHealth(const Processor& processor, bool should_run_workers);

// Access to /why and /status requires the RBAC verb `get` on this resource, with the installation's
// name and namespace. The resource exists only in RBAC rules; the API server does not serve it.
inline constexpr char kDiagnosticsGroup[] = "trimtab.dev";
inline constexpr char kDiagnosticsResource[] = "diagnostics";

// Carries the token through the API server's pod proxy, which drops the Authorization header.
inline constexpr char kTokenHeader[] = "x-trimtab-token";

// The authorization and TLS settings of the metrics listener.
struct MetricsAccess {
  // If set, the listener uses TLS and authorizes each request with a SelfSubjectAccessReview at
  // this API server. The review uses the request's token, so the process needs no RBAC permission
  // for it.
  std::optional<Config> authorizer_config{};
  CertificateSource certificate{};  // If empty, TLS uses a self-signed certificate.
};

// The installation that /why and /status describe. The cluster and the processors must outlive the
// listener.
struct DiagnosticsTarget {
  ObjectKey installation{};
  Cluster* cluster = nullptr;
  std::vector<Processor*> processors{};
  std::shared_ptr<Share> share{};  // This replica's shard, or null without sharding.
  // If set, serves /debug/pprof/, which requires the same permission as /status.
  HttpServer::Handler profile_handler{};
};

// Serves /metrics, and also /why and /status if `target` is set. `address` must be a loopback
// address unless `access.authorizer_config` is set.
absl::StatusOr<std::unique_ptr<HttpServer>> ServeMetrics(
    std::string address, Metrics metrics, MetricsAccess access = {},
    std::optional<DiagnosticsTarget> target = {});

}  // namespace trimtab

#endif  // TRIMTAB_DIAGNOSTICS_ENDPOINTS_H_
