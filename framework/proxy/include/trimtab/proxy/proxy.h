// An HTTP/1.1 reverse proxy that logs each request and response as a CloudEvent, as KServe's logger
// does.
//
//   Resolver backends(StaticDiscoverer({{.host = "127.0.0.1", .port = 8080}}));
//   TRIMTAB_ASSIGN_OR_RETURN(auto sink, Dispatcher::Create(PayloadSinkOptions("http://sink/")));
//   TRIMTAB_ASSIGN_OR_RETURN(auto proxy, Proxy::Start(backends, sink.get(), {.address = ":9081"}));
//
// One thread streams all traffic, and never waits for the sink.

#ifndef TRIMTAB_PROXY_PROXY_H_
#define TRIMTAB_PROXY_PROXY_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "trimtab/cloudevents/dispatcher.h"
#include "trimtab/proxy/readiness_probe.h"
#include "trimtab/resolver/resolver.h"

namespace trimtab {

// Selects which messages the proxy logs, and sets the attributes of their events.
struct PayloadLogOptions {
  bool requests = true;      // Whether requests are logged.
  bool responses = true;     // Whether responses are logged.
  bool all_statuses = true;  // If false, only responses with status 200 are logged.

  // Attributes set on every event. `source` defaults to http://localhost:PORT/.
  std::string source{};
  std::string inference_service{};
  std::string namespace_{};
  std::string component{};
  std::string endpoint{};
  std::map<std::string, std::string> annotations{};

  std::vector<std::string> metadata_headers{};  // The only request headers that are logged.

  // `max_body_bytes` limits the data of one event. `max_in_flight_bytes` limits the total for all
  // bodies being captured, not counting the first 16 KiB of each. An event with an incomplete body
  // has the `truncated` extension.
  size_t max_body_bytes = size_t{1} << 20;
  size_t max_in_flight_bytes = size_t{32} << 20;
};

struct ProxyLimits {
  // The limit on client connections. A further one gets status 503 unless another is idle.
  int max_connections = 1024;
  // Timeout for receiving the request headers, after which the client gets status 408.
  absl::Duration request_header_timeout = absl::Seconds(10);
  // Timeout between two requests, after which the client connection is closed.
  absl::Duration idle_timeout = absl::Seconds(90);
  // Timeout for connecting to a backend, after which the proxy tries the next backend.
  absl::Duration connect_timeout = absl::Seconds(2);
  // If no data moves in either direction for this long, the client gets status 504.
  absl::Duration stream_idle_timeout = absl::Minutes(10);
};

struct ProxyOptions {
  std::string address = "127.0.0.1:0";  // "IP:PORT", or ":PORT" for all interfaces.
  PayloadLogOptions log{};
  ProxyLimits limits{};
  Metrics metrics{};  // The registry for trimtab_proxy_*.

  // A GET with `K-Network-Probe: queue` gets status 200 if all of these probes pass, and otherwise
  // 503. If there are no probes, a backend must accept a TCP connection.
  std::vector<ReadinessProbe> readiness_probes{};
};

// Returns dispatcher options that make the events compatible with sinks for KServe's logger.
DispatcherOptions PayloadSinkOptions(std::string url);

// A running proxy, which listens until Shutdown or its destruction.
class Proxy {
 public:
  // The hosts of `backends` must be IP addresses. Nothing is logged if `sink` is null. `backends`
  // and `sink` must outlive the proxy.
  static absl::StatusOr<std::unique_ptr<Proxy>> Start(const Resolver& backends, Dispatcher* sink,
                                                      ProxyOptions options);

  // Closes all connections. Call Shutdown first to let requests finish.
  virtual ~Proxy() = default;

  // Stops accepting connections, and waits up to `timeout` for in-flight requests. Not thread-safe.
  virtual void Shutdown(absl::Duration timeout) = 0;

  virtual std::string address() const = 0;  // Includes the bound port.
  virtual int port() const = 0;
};

}  // namespace trimtab

#endif  // TRIMTAB_PROXY_PROXY_H_
