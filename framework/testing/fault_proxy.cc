#include "trimtab/testing/fault_proxy.h"

#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <list>
#include <thread>

#include "absl/strings/ascii.h"
#include "relay.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/text.h"
#include "trimtab/base/clock.h"

namespace trimtab::testing {
namespace {

using internal::TlsSocket;

// Implements FaultProxy with blocking sockets and one thread for each connection.
class LoopbackFaultProxy final : public FaultProxy {
 public:
  LoopbackFaultProxy(const ControlPlane& plane, bool use_ipv6, int port,
                     std::unique_ptr<TlsSocket> listener, internal::TlsContext tls_context)
      : config_(plane.config()),
        server_port_(plane.port()),
        port_(port),
        listener_(std::move(listener)),
        tls_context_(std::move(tls_context)) {
    config_.server = StrCat(use_ipv6 ? "https://[::1]:" : "https://127.0.0.1:", port);
    accept_thread_ = std::thread([this] { AcceptConnections(); });
  }

  ~LoopbackFaultProxy() override {
    Cut();
    listener_->Interrupt();
    accept_thread_.join();
    std::list<Connection> closed_connections;  // Their threads are joined outside the lock.
    const absl::MutexLock lock(&mutex_);
    closed_connections.swap(connections_);
  }

  Config config() const override { return config_; }
  int port() const override { return port_; }

  void SetRule(Rule rule) override {
    auto shared_rule = rule ? std::make_shared<Rule>(std::move(rule)) : nullptr;
    const absl::MutexLock lock(&mutex_);
    rule_ = std::move(shared_rule);
  }

  void Cut() override {
    const absl::MutexLock lock(&mutex_);
    is_cut_ = true;
    for (Connection& connection : connections_) {
      connection.is_closing = true;
      if (connection.socket != nullptr) connection.socket->Interrupt();
    }
  }

  void Reopen() override {
    const absl::MutexLock lock(&mutex_);
    is_cut_ = false;
  }

  void Stall() override {
    const absl::MutexLock lock(&mutex_);
    for (Connection& connection : connections_) connection.is_stalled = true;
  }

  void HoldWatches(bool hold) override {
    const absl::MutexLock lock(&mutex_);
    is_holding_watches_ = hold;
  }

  absl::Status Serve(const KeyPair& certificate) override {
    const absl::MutexLock lock(&mutex_);
    TRIMTAB_ASSIGN_OR_RETURN(tls_context_, internal::CreateServerTlsContext(certificate));
    return absl::OkStatus();
  }

  std::vector<ProxiedRequest> requests() const override {
    const absl::MutexLock lock(&mutex_);
    return requests_;
  }

  size_t watch_bytes() const override { return watch_bytes_; }

  int connections() const override {
    const absl::MutexLock lock(&mutex_);
    return accepted_count_;
  }

 private:
  // One client connection. The proxy's mutex guards its members.
  struct Connection {
    std::unique_ptr<TlsSocket> socket;  // Null after the connection has closed.
    bool is_stalled = false;
    bool is_closing = false;
    std::jthread thread;
  };

  void AcceptConnections() {
    // Block SIGPIPE, since OpenSSL may write to closed sockets. The connection threads inherit the
    // mask.
    sigset_t blocked_signals;
    sigemptyset(&blocked_signals);
    sigaddset(&blocked_signals, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked_signals, nullptr);
    while (true) {
      const int fd = accept4(listener_->fd(), nullptr, nullptr, SOCK_CLOEXEC);
      if (fd < 0 && (errno == ECONNABORTED || errno == EINTR)) continue;
      if (fd < 0) return;
      auto socket = std::make_unique<TlsSocket>(fd);
      const absl::MutexLock lock(&mutex_);
      const int connection_number = ++accepted_count_;
      if (is_cut_) continue;
      connections_.remove_if(
          [](const Connection& connection) { return connection.socket == nullptr; });
      Connection& connection = connections_.emplace_back();
      connection.socket = std::move(socket);
      connection.thread =
          std::jthread([this, &connection, connection_number, tls_context = tls_context_] {
            ServeConnection(connection, connection_number, tls_context.get());
            const absl::MutexLock socket_lock(&mutex_);
            connection.socket.reset();
          });
    }
  }

  void ServeConnection(const Connection& connection, int connection_number, SSL_CTX* tls_context) {
    TlsSocket& socket = *connection.socket;
    if (const std::string head = socket.AcceptTunnel(); !head.empty()) {
      constexpr size_t kTargetOffset = std::string_view("CONNECT ").size();
      const std::string target =
          head.substr(kTargetOffset, head.find(' ', kTargetOffset) - kTargetOffset);
      RecordRequest({.method = "CONNECT", .target = target, .head = head}, connection_number);
    }
    if (!socket.Handshake(tls_context, /*is_server=*/true)) return;
    internal::RelayConnection(
        socket, server_port_,
        {.select_fault =
             [&](ProxiedRequest request) {
               request.connection = connection_number;
               const std::shared_ptr<Rule> rule = RecordRequest(request, connection_number);
               return rule != nullptr ? (*rule)(request) : Fault();
             },
         .wait_until_forwarding =
             [&](bool is_watch) { return WaitUntilForwarding(connection, is_watch); },
         .on_watch_data = [this](size_t byte_count) { watch_bytes_ += byte_count; }});
  }

  // Appends `request` to `requests_`, and returns the current rule.
  std::shared_ptr<Rule> RecordRequest(ProxiedRequest request, int connection_number) {
    request.connection = connection_number;
    request.time = Clock::Real().Now();
    const absl::MutexLock lock(&mutex_);
    requests_.push_back(std::move(request));
    return rule_;
  }

  bool WaitUntilForwarding(const Connection& connection, bool is_watch) {
    const auto is_unblocked = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
      return connection.is_closing || !(connection.is_stalled || (is_watch && is_holding_watches_));
    };
    const absl::MutexLock lock(&mutex_, absl::Condition(&is_unblocked));
    return !connection.is_closing;
  }

  Config config_;
  const int server_port_;
  const int port_;
  const std::unique_ptr<TlsSocket> listener_;
  std::atomic<size_t> watch_bytes_ = 0;
  mutable absl::Mutex mutex_;
  internal::TlsContext tls_context_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<Rule> rule_ ABSL_GUARDED_BY(mutex_);
  bool is_cut_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_holding_watches_ ABSL_GUARDED_BY(mutex_) = false;
  int accepted_count_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<ProxiedRequest> requests_ ABSL_GUARDED_BY(mutex_);
  std::list<Connection> connections_ ABSL_GUARDED_BY(mutex_);
  std::thread accept_thread_;
};

}  // namespace

std::string ProxiedRequest::Header(std::string_view name) const {
  const std::string prefix = absl::AsciiStrToLower(StrCat("\r\n", name, ": "));
  const size_t position = absl::AsciiStrToLower(head).find(prefix);
  if (position == std::string::npos) return "";
  const size_t start = position + prefix.size();
  return head.substr(start, head.find('\r', start) - start);
}

Fault Fault::Respond(int status, std::string_view content_type, std::string_view body,
                     std::string_view headers) {
  return {.response = StrCat("HTTP/1.1 ", status, " Injected\r\nContent-Type: ", content_type,
                             "\r\nContent-Length: ", body.size(), "\r\n", headers, "\r\n", body)};
}

Fault Fault::Status(int status, std::string_view reason, int retry_after_seconds) {
  const meta::v1::Status body{.status = "Failure",
                              .message = "injected by the fault proxy",
                              .reason = std::string(reason),
                              .code = status};
  return Respond(
      status, "application/json", ToJson(body),
      retry_after_seconds > 0 ? StrCat("Retry-After: ", retry_after_seconds, "\r\n") : "");
}

absl::StatusOr<std::unique_ptr<FaultProxy>> FaultProxy::Start(const ControlPlane& plane,
                                                              const FaultProxyOptions& options) {
  TRIMTAB_ASSIGN_OR_RETURN(
      internal::TlsContext tls_context,
      internal::CreateServerTlsContext(options.certificate.key.empty() ? plane.serving_certificate()
                                                                       : options.certificate));
  const int port = FindFreePort();
  TRIMTAB_ASSIGN_OR_RETURN(std::unique_ptr<TlsSocket> listener,
                           TlsSocket::Listen(options.ipv6, port));
  return std::make_unique<LoopbackFaultProxy>(plane, options.ipv6, port, std::move(listener),
                                              std::move(tls_context));
}

int FaultProxy::Count(const std::function<bool(const ProxiedRequest&)>& predicate) const {
  return static_cast<int>(std::ranges::count_if(requests(), predicate));
}

}  // namespace trimtab::testing
