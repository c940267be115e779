// `trimtab resolve` and `trimtab proxy`, each with its parsed flags.

#ifndef TRIMTAB_CMD_TRAFFIC_COMMANDS_H_
#define TRIMTAB_CMD_TRAFFIC_COMMANDS_H_

#include <optional>
#include <string>

#include "trimtab/client/config.h"
#include "trimtab/proxy/proxy.h"
#include "trimtab/resolver/endpoint_slices.h"

namespace trimtab::cmd {

struct ResolveFlags {
  ConfigOptions cluster{.precedence = ConfigPrecedence::kKubectl};
  std::optional<ServiceTarget> target;
  bool watch = false;
};
absl::Status ResolveService(const ResolveFlags& flags);

// Waits up to 30 s for the resolver's first result. Returns the error if its first attempt fails.
absl::StatusOr<ResolutionPtr> WaitForFirstResolution(const Resolver& resolver,
                                                     const Cancellation& cancellation);

struct ProxyFlags {
  ConfigOptions cluster{.precedence = ConfigPrecedence::kKubectl};
  std::string bind_address;
  int port = 9081;
  int component_port = 8080;
  std::optional<ServiceTarget> service;
  ProxyOptions proxy;
  std::optional<absl::Duration> stream_idle_timeout;
  std::optional<absl::Duration> shutdown_timeout;

  DispatcherOptions sink = PayloadSinkOptions("");
  std::string log_mode = "all";
  std::string content_mode = "binary";
  std::string ca_file;
  std::string mounted_ca_file;  // Relative to the directory in which KServe mounts its CA bundle.
  std::string metrics_address = "0";  // "0" disables the metrics server.
};
absl::Status RunProxy(const ProxyFlags& flags);

}  // namespace trimtab::cmd

#endif  // TRIMTAB_CMD_TRAFFIC_COMMANDS_H_
