// A TLS-terminating proxy on loopback, between a client and a real API server. It injects faults
// and records each request. Thread-safe.
//
//   TRIMTAB_ASSIGN_OR_RETURN(auto proxy, FaultProxy::Start(*plane));
//   TRIMTAB_ASSIGN_OR_RETURN(Client client, Client::Create(proxy->config()));
//   proxy->SetRule([](const ProxiedRequest& request) {
//     return Fault{.lose_reply = request.method == "POST"};
//   });
//
// Bearer tokens are forwarded; client certificates are not. The proxy also accepts CONNECT, so it
// can serve as an HTTP proxy in front of itself.

#ifndef TRIMTAB_TESTING_FAULT_PROXY_H_
#define TRIMTAB_TESTING_FAULT_PROXY_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "trimtab/testing/control_plane.h"

namespace trimtab::testing {

// A request that the proxy received.
struct ProxiedRequest {
  bool is_write() const { return method != "GET"; }
  bool is_watch() const { return Has("watch=true"); }
  // Returns whether the request's path and query contain `text`.
  bool Has(std::string_view text) const { return target.contains(text); }

  // Returns the value of header `name`, or an empty string.
  std::string Header(std::string_view name) const;

  std::string method{};
  std::string target{};
  std::string head{};  // The request line and the headers.
  std::string body{};
  int connection = 0;  // The sequence number of the client connection, from 1.
  absl::Time time{};   // The arrival time, on Clock::Real().
};

// The fault to inject into one request. The default injects none.
struct Fault {
  // Responds instead of the API server. `headers` are lines that end in "\r\n".
  static Fault Respond(int status, std::string_view content_type, std::string_view body,
                       std::string_view headers = "");
  // Responds with a Kubernetes Status object.
  static Fault Status(int status, std::string_view reason, int retry_after_seconds = 0);

  std::string response{};                  // A raw response to send instead of forwarding.
  bool drop = false;                       // Closes the connection; the request is not forwarded.
  bool lose_reply = false;                 // Forwards the request and drops the response.
  std::optional<size_t> truncate_after{};  // Closes after this many response bytes.
  bool reset = false;                      // Closes with RST instead of FIN.
  absl::Duration delay{};                  // Latency added to each response byte.
  std::function<void()> before_reply{};    // Runs when the response arrives; may block.
};

struct FaultProxyOptions {
  bool ipv6 = false;      // Listens on ::1 rather than 127.0.0.1.
  KeyPair certificate{};  // If empty, the proxy serves the API server's certificate.
};

class FaultProxy {
 public:
  // Selects the fault for a request. It runs on the connection's thread before the request is
  // forwarded, and may block.
  using Rule = std::function<Fault(const ProxiedRequest&)>;

  static absl::StatusOr<std::unique_ptr<FaultProxy>> Start(const ControlPlane& plane,
                                                           const FaultProxyOptions& options = {});
  virtual ~FaultProxy() = default;

  // Returns the control plane's config, with the proxy as its server.
  virtual Config config() const = 0;
  virtual int port() const = 0;

  // Replaces the rule. A null rule injects no faults.
  virtual void SetRule(Rule rule) = 0;

  // Closes every connection, and each new one, until Reopen.
  virtual void Cut() = 0;
  virtual void Reopen() = 0;

  // Stops forwarding on existing connections, and keeps them open. New connections are unaffected.
  virtual void Stall() = 0;

  // While `hold` is true, delays watch events, so that caches become stale.
  virtual void HoldWatches(bool hold) = 0;

  // Sets the serving certificate for new connections.
  virtual absl::Status Serve(const KeyPair& certificate) = 0;

  // Returns all requests received so far, in order.
  virtual std::vector<ProxiedRequest> requests() const = 0;
  // Returns the number of connections accepted so far, including closed ones.
  virtual int connections() const = 0;
  // Returns the total size of the responses to watch requests.
  virtual size_t watch_bytes() const = 0;
  // Returns the number of received requests that match `predicate`.
  int Count(const std::function<bool(const ProxiedRequest&)>& predicate) const;
};

}  // namespace trimtab::testing

#endif  // TRIMTAB_TESTING_FAULT_PROXY_H_
