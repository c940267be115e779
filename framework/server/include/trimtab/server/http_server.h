// An HTTP/1.1 server with size, time and connection limits. It does not depend on Kubernetes.
//
//   TRIMTAB_ASSIGN_OR_RETURN(auto server, HttpServer::Start({.address = "127.0.0.1:8080"},
//       [](const ServerRequest& request) { return ServerResponse{.body = "hello\n"}; }));
//
// One I/O thread serves all connections, so a slow client does not block a handler thread.

#ifndef TRIMTAB_SERVER_HTTP_SERVER_H_
#define TRIMTAB_SERVER_HTTP_SERVER_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "trimtab/server/certificates.h"

namespace trimtab {

struct ServerRequest {
  // Returns the value of a header, or empty if it is absent. `name` must be lower-case.
  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found != headers.end() ? found->second : "";
  }

  std::string method{};
  std::string path{};  // `path` and `query` are not percent-decoded.
  std::string query{};
  std::map<std::string, std::string> headers{};  // The keys are lower-case header names.
  std::string body{};
};

struct ServerResponse {
  int status = 200;
  std::string body{};
  std::string content_type = "text/plain; charset=utf-8";
  std::map<std::string, std::string> headers{};
};

// A request that exceeds a limit is rejected immediately, and its connection is closed. At the
// connection limit, the connection that has been idle longest is closed to admit a new one.
struct ServerLimits {
  size_t max_header_bytes = size_t{32} << 10;  // Larger headers get status 431.
  size_t max_body_bytes = size_t{1} << 20;     // A larger body gets status 413.
  int max_connections = 64;                    // A further connection gets 503 if none is idle.
  // Timeout for receiving a request, after which the client gets status 408. It also limits the TLS
  // handshake and the write of the response.
  absl::Duration request_timeout = absl::Seconds(10);
  // Timeout between two requests, after which the connection is closed without a response.
  absl::Duration idle_timeout = absl::Seconds(90);
};

struct ServerOptions {
  // "IP:PORT", "localhost:PORT", or ":PORT" for all interfaces. Port 0 selects a free port.
  std::string address = "127.0.0.1:0";
  // If set, the server uses TLS 1.2 or later instead of plain HTTP.
  CertificateSource certificate{};
  ServerLimits limits{};
  int handler_thread_count = 2;
};

// A running server, which listens until it is destroyed.
class HttpServer {
 public:
  // If the handler throws an exception, the client gets status 500.
  using Handler = std::function<ServerResponse(const ServerRequest&)>;

  // Starts to serve `handler` in the background. Returns AlreadyExists if the port is in use.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(ServerOptions options, Handler handler);

  // Returns whether the listen address `address` is a loopback address.
  static absl::StatusOr<bool> IsLoopback(const std::string& address);

  // Stops accepting connections, and waits for the responses to requests already passed to the
  // handler.
  virtual ~HttpServer() = default;

  virtual std::string address() const = 0;  // Includes the bound port.
  virtual int port() const = 0;
};

}  // namespace trimtab

#endif  // TRIMTAB_SERVER_HTTP_SERVER_H_
