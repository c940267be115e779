#include "traffic_flags.h"

#include <algorithm>

#include "kserve_flags.h"
#include "traffic_commands.h"

namespace trimtab::cmd {
namespace {

CLI::Option* AddServiceOption(CLI::App& command, const std::string& name,
                              std::optional<ServiceTarget>& target, const std::string& help) {
  const auto parse = [&target, name](const std::string& text) {
    const absl::StatusOr<ServiceTarget> parsed_target = ServiceTarget::Parse(text);
    if (!parsed_target.ok())
      throw CLI::ValidationError(name, std::string(parsed_target.status().message()));
    target = *parsed_target;
  };
  return command.add_option_function<std::string>(name, parse, help)
      ->type_name("NAME[.NAMESPACE]:PORT");
}

void AddPayloadLogFlags(CLI::App& proxy, ProxyFlags& flags) {
  PayloadLogOptions& log = flags.proxy.log;
  const auto add_size = [&](const std::string& name, size_t& target, const std::string& help) {
    proxy.add_option(name, target, help)
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
        ->check(CLI::Range(size_t{1}, size_t{1} << 40).description(""))
        ->type_name("SIZE");
  };
  proxy
      .add_option("--log-url", flags.sink.url,
                  "URL of the event sink; payload logging is disabled without it")
      ->check([](const std::string& url) -> std::string {
        if (IsBlobStoreUrl(url)) return "logging to a blob store is not supported";
        return url.empty() ? "" : std::string(CheckSinkUrl(url).message());
      });
  proxy.add_option("--log-mode", flags.log_mode)
      ->check(CLI::IsMember({"all", "request", "response"}))
      ->capture_default_str();
  proxy.add_option("--workers", flags.sink.workers, "Number of concurrent event deliveries")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  proxy.add_option("--source-uri", log.source,
                   "Source attribute of each event; default: http://localhost:PORT/");
  proxy.add_option("--inference-service", log.inference_service,
                   "InferenceService name for each event");
  proxy.add_option("--endpoint", log.endpoint, "Endpoint name for each event");
  proxy.add_option("--component", log.component, "Component name for each event");
  proxy
      .add_option("--metadata-headers", log.metadata_headers,
                  "Comma-separated request headers to log")
      ->delimiter(',');
  proxy.add_option("--log-content-mode", flags.content_mode, "CloudEvents HTTP content mode")
      ->check(CLI::IsMember({"binary", "structured"}))
      ->capture_default_str();
  proxy.add_option("--log-ca-file", flags.ca_file,
                   "CA bundle for an https sink; default: the system's CA certificates");
  add_size("--log-body-limit", log.max_body_bytes, "Maximum body size in an event; default: 1MiB");
  add_size("--log-buffer", flags.sink.max_bytes,
           "Memory limit for queued events, and separately for in-flight bodies; at least twice "
           "--log-body-limit; default: 32MiB");
}

}  // namespace

void AddResolveCommand(CLI::App& app, absl::Status& result) {
  auto [resolve, flags] =
      AddSubcommand(app, "resolve", "Print a Service's live addresses", ResolveService, result);
  AddServiceOption(resolve, "SERVICE", flags.target, "Service, with a port name or number")
      ->required();
  resolve.add_flag("-w,--watch", flags.watch,
                   "Also print each updated address list, followed by an empty line");
  AddClusterOptions(resolve, flags.cluster, "Default namespace of the Service");
}

void AddProxyCommand(CLI::App& app, absl::Status& result) {
  auto [proxy, flags] = AddSubcommand(app, "proxy", "Proxy HTTP, and log its bodies as CloudEvents",
                                      RunProxy, result);
  proxy.add_option("--port", flags.port, "Port to listen on; 0 selects a free port")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  proxy
      .add_option("--bind-address", flags.bind_address,
                  "IP address to listen on; default: all addresses")
      ->check([](const std::string& text) {
        return std::ranges::count(text, ':') == 1
                   ? "expected an IP address without a port; set the port with --port"
                   : "";
      });
  CLI::Option* component =
      proxy
          .add_option("--component-port", flags.component_port, "Port of the backend on 127.0.0.1")
          ->check(CLI::Range(1, 65535))
          ->capture_default_str();
  AddServiceOption(proxy, "--service", flags.service,
                   "Load-balance over this Service's live endpoints")
      ->excludes(component);
  AddClusterOptions(proxy, flags.cluster,
                    "Namespace for each event, and default namespace of --service");
  AddPayloadLogFlags(proxy, flags);
  AddKServeAgentFlags(proxy, flags);
  proxy
      .add_option("--max-connections", flags.proxy.limits.max_connections,
                  "Maximum number of client connections")
      ->check(CLI::Range(1, 1'000'000))
      ->capture_default_str();
  AddDurationOption(proxy, "--silence-timeout", flags.stream_idle_timeout,
                    "Idle timeout of a request that sends and receives no data; default: 10m");
  AddDurationOption(
      proxy, "--shutdown-timeout", flags.shutdown_timeout,
      "Time to drain requests, followed by at most 5s to deliver events; default: 20s");
  proxy.add_option("--metrics-bind-address", flags.metrics_address,
                   "Address for /metrics, such as 127.0.0.1:9090; default: disabled");
}

}  // namespace trimtab::cmd
