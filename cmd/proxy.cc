// `trimtab proxy`.

#include <malloc.h>
#include <sys/resource.h>

#include <filesystem>

#include "traffic_commands.h"
#include "trimtab/api/files.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/base/environment.h"
#include "trimtab/base/log.h"
#include "trimtab/base/signals.h"
#include "trimtab/diagnostics/endpoints.h"
#include "trimtab/diagnostics/sources.h"
#include "usage_error.h"

namespace trimtab::cmd {
namespace {

// The sum of these two timeouts is below a pod's default terminationGracePeriodSeconds of 30.
constexpr absl::Duration kDefaultShutdownTimeout = absl::Seconds(20);
constexpr absl::Duration kMaxEventFlushTimeout = absl::Seconds(5);

// Makes malloc retain freed memory. With the default thresholds, it returns the pages of each large
// body to the kernel, and the next body incurs page faults for them again.
void RaiseMallocThresholds() {
  constexpr int kThresholdBytes = 16 << 20;
  mallopt(M_MMAP_THRESHOLD, kThresholdBytes);  // NOLINT(concurrency-mt-unsafe)
  mallopt(M_TRIM_THRESHOLD, kThresholdBytes);  // NOLINT(concurrency-mt-unsafe)
}

// Raises the soft limit on open files, because each client connection needs two file descriptors
// and the default limit is 1,024.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Returns the path of the sink's CA bundle, or an empty string to use the system's CA certificates.
std::string FindCaFile(const ProxyFlags& flags) {
  if (!flags.ca_file.empty() || !flags.sink.url.starts_with("https:")) return flags.ca_file;
  const bool is_file_specified = !flags.mounted_ca_file.empty();
  const std::filesystem::path path =
      std::filesystem::path("/etc/tls/logger/" +
                            (is_file_specified ? flags.mounted_ca_file : "service-ca.crt"))
          .lexically_normal();
  // KServe mounts the bundle as an optional volume, so a missing file is not an error.
  if (std::error_code error; std::filesystem::exists(path, error)) return path;
  if (is_file_specified) {
    LogWarning(StrCat("--logger-ca-cert-file: ", path.string(),
                      " does not exist; using the system's CA certificates"));
  }
  return "";
}

// Returns the dispatcher that delivers events to --log-url, or null if that flag is not set.
absl::StatusOr<std::unique_ptr<Dispatcher>> CreateSink(const ProxyFlags& flags) {
  DispatcherOptions options = flags.sink;
  if (options.url.empty()) {
    LogWarning("--log-url is not set, so payload logging is disabled");
    return nullptr;
  }
  if (flags.proxy.log.max_body_bytes > options.max_bytes / 2) {
    return MarkUsageError(
        absl::InvalidArgumentError("--log-buffer must be at least twice --log-body-limit"));
  }
  if (flags.content_mode == "structured") options.mode = ContentMode::kStructured;
  if (options.insecure_skip_tls_verify) {
    LogWarning("--logger-tls-skip-verify is true, so the sink's certificate is not verified");
  } else if (const std::string ca_file = FindCaFile(flags); !ca_file.empty()) {
    TRIMTAB_ASSIGN_OR_RETURN(options.ca_bundle, ReadFile(ca_file));
    if (options.ca_bundle.empty()) return absl::InvalidArgumentError(ca_file + " is empty");
  }
  options.metrics = flags.proxy.metrics;
  StartDeliveryThreads();
  return Dispatcher::Create(std::move(options));
}

absl::StatusOr<std::unique_ptr<Resolver>> CreateBackendResolver(const ProxyFlags& flags,
                                                                const std::stop_token& stop) {
  if (!flags.service && flags.component_port == flags.port &&
      (flags.bind_address.empty() || flags.bind_address == "127.0.0.1")) {
    return absl::InvalidArgumentError(
        StrCat("--component-port must differ from --port, got ", flags.port, " for both"));
  }
  std::unique_ptr<Discoverer> discoverer = StaticDiscoverer({{"127.0.0.1", flags.component_port}});
  if (flags.service) {
    TRIMTAB_ASSIGN_OR_RETURN(const Client client, Client::Connect(flags.cluster));
    TRIMTAB_RETURN_IF_ERROR(client.transport().WaitForCredentials(stop));
    if (const absl::Status service_status = CheckServiceExists(client, *flags.service);
        absl::IsNotFound(service_status))
      LogWarning(ToStdStringView(service_status.message()));
    discoverer = EndpointSliceDiscoverer(client, *flags.service);
  }
  auto resolver = std::make_unique<Resolver>(std::move(discoverer));
  TRIMTAB_RETURN_IF_ERROR(WaitForFirstResolution(*resolver, stop).status());
  return resolver;
}

void LogBackends(const ResolutionPtr& resolution) {
  if (resolution->stale())
    return LogWarning(StrCat("keeping the last backends: ", resolution->failure.message()));
  Log(resolution->empty() ? Severity::kWarning : Severity::kInfo, "backends",
      {{"live", StrCat(resolution->addresses.size())}});
}

// Returns null if --metrics-bind-address is "0", which disables the server.
absl::StatusOr<std::unique_ptr<HttpServer>> StartMetricsServer(const ProxyFlags& flags) {
  if (flags.metrics_address == "0") return nullptr;
  MetricsAccess access;
  TRIMTAB_ASSIGN_OR_RETURN(const bool is_loopback, HttpServer::IsLoopback(flags.metrics_address));
  if (!is_loopback) {
    const absl::StatusOr<Config> cluster_config = LoadConfig(flags.cluster);
    TRIMTAB_RETURN_IF_ERROR(Annotate(
        cluster_config.status(),
        "a non-loopback --metrics-bind-address requires a cluster to authenticate tokens"));
    access.authorizer_config = *cluster_config;
  }
  return ServeMetrics(flags.metrics_address, flags.proxy.metrics, std::move(access));
}

// Returns the readiness probes for the backend. KServe passes the model container's probe to its
// agent in an environment variable.
absl::StatusOr<std::vector<ReadinessProbe>> LoadReadinessProbes(int component_port) {
  constexpr char kProbeVariable[] = "SERVING_READINESS_PROBE";
  const std::string json = internal::GetEnvironmentVariable(kProbeVariable);
  if (json.empty()) return std::vector<ReadinessProbe>();
  absl::StatusOr<std::vector<ReadinessProbe>> probes = ParseReadinessProbes(json, component_port);
  TRIMTAB_RETURN_IF_ERROR(Annotate(probes.status(), kProbeVariable));
  return probes;
}

absl::StatusOr<ProxyOptions> BuildProxyOptions(const ProxyFlags& flags) {
  ProxyOptions options = flags.proxy;
  TRIMTAB_ASSIGN_OR_RETURN(options.readiness_probes, LoadReadinessProbes(flags.component_port));
  options.address = StrCat(flags.bind_address, ":", flags.port);
  options.log.requests = flags.log_mode != "response";
  options.log.responses = flags.log_mode != "request";
  options.log.namespace_ = flags.cluster.namespace_;
  options.log.max_in_flight_bytes = flags.sink.max_bytes;
  options.limits.stream_idle_timeout =
      flags.stream_idle_timeout.value_or(options.limits.stream_idle_timeout);
  return options;
}

}  // namespace

absl::Status RunProxy(const ProxyFlags& flags) {
  const std::stop_token stop = StopOnSignal();
  InitLogging();
  RaiseDescriptorLimit();
  RaiseMallocThresholds();
  TRIMTAB_ASSIGN_OR_RETURN(const ProxyOptions options, BuildProxyOptions(flags));
  TRIMTAB_ASSIGN_OR_RETURN(const auto sink, CreateSink(flags));
  TRIMTAB_ASSIGN_OR_RETURN(const auto backends, CreateBackendResolver(flags, stop));
  const auto log_subscription = flags.service ? backends->Subscribe(LogBackends) : nullptr;
  const auto sampler = flags.proxy.metrics.AddSampler(CollectProcessSamples);
  TRIMTAB_ASSIGN_OR_RETURN(const auto metrics_server, StartMetricsServer(flags));
  TRIMTAB_ASSIGN_OR_RETURN(const auto proxy, Proxy::Start(*backends, sink.get(), options));
  LogInfo("proxying", {{"address", proxy->address()}});

  Cancellation(stop).Sleep(absl::InfiniteDuration()).IgnoreError();
  const absl::Duration shutdown_timeout = flags.shutdown_timeout.value_or(kDefaultShutdownTimeout);
  proxy->Shutdown(shutdown_timeout);
  if (sink == nullptr) return absl::OkStatus();
  sink->Shutdown(std::min(shutdown_timeout, kMaxEventFlushTimeout));
  const DispatcherStats event_stats = sink->stats();
  LogInfo("stopped", {{"published", StrCat(event_stats.published)},
                      {"delivered", StrCat(event_stats.delivered)},
                      {"dropped", StrCat(event_stats.dropped())}});
  return absl::OkStatus();
}

}  // namespace trimtab::cmd
