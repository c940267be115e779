// Accepts connections and enforces the connection limit, for both HttpServer and the proxy. The
// proxy streams bodies, so it cannot use HttpServer. It does not link this layer either, so the
// shared code is header-only.

#ifndef TRIMTAB_SERVER_CONNECTION_MANAGER_H_
#define TRIMTAB_SERVER_CONNECTION_MANAGER_H_

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "acceptor.h"
#include "client_connection.h"

namespace trimtab::internal {

// Owns the open connections of one listener. At the limit, a new connection evicts the one that has
// been idle longest, or is rejected if none is idle. Except for address() and port(), use it only
// on the thread that runs `io`.
class ConnectionManager {
 public:
  struct Options {
    int max_connections = 0;
    std::function<std::shared_ptr<ClientConnection>(tcp::socket)> create_connection;
    // Receives the number of open connections, including those being rejected.
    std::function<void(size_t)> on_count_change = [](size_t /*count*/) {};
  };

  ConnectionManager(asio::io_context& io, Options options)
      : options_(std::move(options)),
        acceptor_(io, [this](tcp::socket socket) { AcceptConnection(std::move(socket)); }) {}

  // Returns AlreadyExists if the port is in use.
  absl::Status Listen(const std::string& address) { return acceptor_.Listen(address); }

  std::string address() const { return acceptor_.address(); }
  int port() const { return acceptor_.port(); }

  // Stops accepting, and closes each connection as soon as it has no request in flight. Does not
  // block.
  void DrainConnections() {
    acceptor_.Close();
    for (const auto& connection : CopyConnections()) connection->Drain();
  }

  void CloseConnections() {
    for (const auto& connection : CopyConnections()) connection->Close();
  }

 private:
  using ConnectionSet = std::set<std::shared_ptr<ClientConnection>>;

  // The maximum number of connections over the limit that are being sent a 503. Further ones are
  // closed without a response.
  static constexpr size_t kMaxRejectedConnections = 32;

  // Closing a connection erases it from `connections_`, so a loop that closes needs a copy.
  ConnectionSet CopyConnections() const { return connections_; }

  void AcceptConnection(tcp::socket socket) {
    const bool is_over_limit =
        std::cmp_greater_equal(connections_.size() - rejected_count_, options_.max_connections) &&
        !EvictOldestIdleConnection();
    if (is_over_limit && rejected_count_ >= kMaxRejectedConnections) return;
    const std::shared_ptr<ClientConnection> connection =
        options_.create_connection(std::move(socket));
    AddConnection(connection, is_over_limit);
    if (!is_over_limit) return connection->ServeRequests();
    connection->RejectConnection(StrCat("more than ", options_.max_connections, " connections"));
  }

  void AddConnection(const std::shared_ptr<ClientConnection>& connection, bool is_over_limit) {
    connections_.insert(connection);
    rejected_count_ += is_over_limit ? 1 : 0;
    options_.on_count_change(connections_.size());
    connection->set_close_callback([this, is_over_limit](const auto& closed_connection) {
      connections_.erase(closed_connection);
      rejected_count_ -= is_over_limit ? 1 : 0;
      options_.on_count_change(connections_.size());
    });
  }

  // Closes the connection that has been idle longest. Returns false if no connection is idle.
  bool EvictOldestIdleConnection() {
    std::shared_ptr<ClientConnection> oldest_connection;
    SteadyClock::time_point oldest_idle_since = SteadyClock::now();
    for (const auto& connection : connections_) {
      const SteadyClock::time_point idle_since = connection->GetIdleSince();
      if (idle_since > oldest_idle_since || connection->HasUnreadBytes()) continue;
      oldest_connection = connection;
      oldest_idle_since = idle_since;
    }
    if (oldest_connection == nullptr) return false;
    oldest_connection->Close();
    return true;
  }

  const Options options_;
  Acceptor acceptor_;
  ConnectionSet connections_;
  size_t rejected_count_ = 0;  // The number of `connections_` over the limit.
};

}  // namespace trimtab::internal

#endif  // TRIMTAB_SERVER_CONNECTION_MANAGER_H_
