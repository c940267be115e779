// Workloads for `trimtab proxy` and `trimtab resolve`.

#include <semaphore>

#include "../../support/sockets.h"
#include "trimtab/api/discovery_v1.h"
#include "trimtab/client/api.h"
#include "workloads.h"

namespace trimtab::bench {
namespace {

using testing::FormatHttpResponse;
using testing::ScriptedServer;
using testing::Socket;

const Implementation kGoProxy{"go-proxy", kBuildDir + "/peers/go-proxy"};

constexpr int kClientCount = 8;

// Limits on the requests whose events have not reached the sink.
constexpr ptrdiff_t kMaxInFlightRequests = 500;
constexpr size_t kMaxInFlightBytes = 8'000'000;

// Runs the clients, an echo backend and an event sink. Clients block while too many events are
// undelivered, so that no implementation benefits from dropping events.
class TrafficGenerator {
 public:
  explicit TrafficGenerator(size_t body_bytes)
      : body_(body_bytes, 'x'),
        in_flight_permits_(
            std::min<ptrdiff_t>(kMaxInFlightRequests, kMaxInFlightBytes / body_bytes)) {}

  std::vector<std::string> BuildProxyFlags() const {
    return {"--bind-address=127.0.0.1", StrCat("--port=", port_),
            StrCat("--component-port=", backend_.port()), "--log-url=" + sink_.url()};
  }

  bool IsProxyListening() const try {
    const Socket probe(port_);
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }

  // Sends the requests, and waits until each has a response and its two events have reached the
  // sink.
  absl::Status SendRequests(int requests_per_client, Process& proxy) {
    const int expected_event_count = event_count_ + 2 * kClientCount * requests_per_client;
    std::atomic<bool> has_failed = false;
    std::vector<std::jthread> clients(kClientCount);
    for (std::jthread& client : clients) {
      client = std::jthread([&] {
        const Socket socket(port_);
        for (int i = 0; i < requests_per_client && !has_failed; ++i) {
          if (!in_flight_permits_.try_acquire_for(std::chrono::seconds(30)) ||
              !socket.Send(request_) || !socket.ReadMessage().ends_with(body_)) {
            has_failed = true;
          }
        }
      });
    }
    clients.clear();
    if (has_failed)
      return absl::InternalError(
          "a proxied request failed, or its events did not reach the sink within 30 s");
    return proxy.WaitUntil([&] { return event_count_ >= expected_event_count; });
  }

 private:
  static constexpr char kContentTypeHeader[] = "Content-Type: application/octet-stream\r\n";

  const std::string body_;
  const std::string request_ =
      StrCat("POST /v1/models/iris:predict HTTP/1.1\r\nHost: iris\r\n", kContentTypeHeader,
             "Content-Length: ", body_.size(), "\r\n\r\n", body_);
  const std::string response_ = FormatHttpResponse(200, body_, kContentTypeHeader);
  const int port_ = testing::FindFreePort();
  std::counting_semaphore<> in_flight_permits_;
  std::atomic<int> event_count_ = 0;
  const ScriptedServer backend_{[this](const Socket& socket) {
    while (!socket.ReadMessage().empty()) socket.Send(response_);
  }};
  const ScriptedServer sink_{ScriptedServer::RespondWith([this](const std::string& event) {
    if (event.ends_with(body_) && ++event_count_ % 2 == 0) in_flight_permits_.release();
    return FormatHttpResponse(202);
  })};
};

absl::Status MeasureProxy(Bench& bench, const std::string& name, size_t body_bytes,
                          int request_count) {
  const int requests_per_client = std::max(request_count / kClientCount, 1);
  return bench.RunRounds(
      2, {kTrimtab, kGoProxy}, [&](const Implementation& implementation) -> absl::Status {
        TrafficGenerator traffic(body_bytes);
        std::vector<std::string> argv = traffic.BuildProxyFlags();
        const bool is_trimtab = implementation.name == kTrimtab.name;
        if (is_trimtab) argv.insert(argv.begin(), "proxy");
        argv.insert(argv.begin(), is_trimtab ? kTrimtabBinary : implementation.program);
        TRIMTAB_ASSIGN_OR_RETURN(Process proxy, bench.StartProcess(std::move(argv)));
        TRIMTAB_RETURN_IF_ERROR(proxy.WaitUntil([&] { return traffic.IsProxyListening(); }));
        TRIMTAB_RETURN_IF_ERROR(traffic.SendRequests(requests_per_client / 10 + 1, proxy));
        const double cpu_seconds_before = proxy.cpu_seconds();
        TRIMTAB_RETURN_IF_ERROR(traffic.SendRequests(requests_per_client, proxy));
        bench.AddSample(
            name, "requests/CPU/s", implementation,
            requests_per_client * kClientCount / (proxy.cpu_seconds() - cpu_seconds_before));
        bench.AddSample(name + "-peak-memory", "MB", implementation, proxy.peak_megabytes());
        return absl::OkStatus();
      });
}

// Creates `count` endpoints in slices of 100, like the EndpointSlice controller. Nothing connects
// to these addresses.
absl::Status CreateEndpoints(const Client& client, const std::string& service, int count) {
  constexpr int kEndpointsPerSlice = 100;
  for (int first_index = 0; first_index < count; first_index += kEndpointsPerSlice) {
    discovery::v1::EndpointSlice slice{
        .metadata = {.name = StrCat(service, "-", first_index),
                     .labels = {{"kubernetes.io/service-name", service}}},
        .address_type = "IPv6",
        .ports = {{.name = "http", .port = 8080}}};
    for (int i = first_index; i < std::min(count, first_index + kEndpointsPerSlice); ++i) {
      slice.endpoints.push_back(
          {.addresses = {StrCat("2001:db8::", i / 9000 + 1, ":", i % 9000 + 1)},
           .target_ref = {{.kind = "Pod", .name = StrCat("pod-", i)}},
           .node_name = StrCat("node-", i % 50)});
    }
    TRIMTAB_RETURN_IF_ERROR(Api<discovery::v1::EndpointSlice>(client).Create(slice).status());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunProxy(Bench& bench) {
  TRIMTAB_RETURN_IF_ERROR(MeasureProxy(bench, "1kb", 1000, bench.object_count() / 2));
  return MeasureProxy(bench, "1mb", 1'000'000, bench.object_count() / 50);
}

absl::Status RunResolve(Bench& bench) {
  TRIMTAB_RETURN_IF_ERROR(bench.StartCluster());
  for (const int count : {3, bench.object_count() / 10, bench.object_count()}) {
    const std::string service = StrCat("endpoints-", count);
    TRIMTAB_RETURN_IF_ERROR(CreateEndpoints(bench.client(), service, count));
    TRIMTAB_RETURN_IF_ERROR(
        bench.RunRounds(2, {kTrimtab}, [&](const Implementation& implementation) -> absl::Status {
          TRIMTAB_ASSIGN_OR_RETURN(
              const double seconds,
              bench.TimeCommand({kTrimtabBinary, "resolve", service + ":http"}));
          bench.AddSample(service, "ms", implementation, seconds * 1000);
          return absl::OkStatus();
        }));
  }
  return absl::OkStatus();
}

}  // namespace trimtab::bench
