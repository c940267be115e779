// A pool of idle keep-alive connections to backends.

#ifndef TRIMTAB_PROXY_CONNECTION_POOL_H_
#define TRIMTAB_PROXY_CONNECTION_POOL_H_

#include <map>
#include <optional>
#include <vector>

#include "framework/server/acceptor.h"

namespace trimtab::proxy_internal {

namespace asio = boost::asio;
using asio::ip::tcp;
using internal::Error;

class ConnectionPool {
 public:
  ConnectionPool(asio::io_context& io, size_t max_size) : max_size_(max_size), timer_(io) {}

  // Removes and returns the most recently used connection to `backend` that is still reusable.
  std::optional<tcp::socket> Acquire(const tcp::endpoint& backend) {
    const auto backend_entry = idle_connections_.find(backend);
    while (backend_entry != idle_connections_.end() && !backend_entry->second.empty()) {
      tcp::socket socket = std::move(backend_entry->second.back().socket);
      backend_entry->second.pop_back();
      --size_;
      if (IsReusable(socket)) return socket;
    }
    return std::nullopt;
  }

  // Adds `socket` to the pool, or closes it if the pool is full.
  void Release(const tcp::endpoint& backend, tcp::socket socket) {
    if (size_ >= max_size_) return;
    idle_connections_[backend].push_back({std::move(socket)});
    ++size_;
    if (!std::exchange(is_sweep_scheduled_, true)) ScheduleSweep();
  }

  // Closes all connections, including any released later.
  void Close() {
    max_size_ = size_ = 0;
    idle_connections_.clear();
    timer_.cancel();
  }

 private:
  // Each sweep closes the connections that are no longer reusable, or that have been idle for more
  // than kMaxSweepCount sweeps.
  static constexpr std::chrono::seconds kSweepInterval{2};
  static constexpr int kMaxSweepCount = 15;

  struct IdleConnection {
    tcp::socket socket;
    int sweep_count = 0;
  };

  // Returns whether `socket` is open and has no unsolicited input.
  static bool IsReusable(tcp::socket& socket) {
    char byte = 0;
    return recv(socket.native_handle(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
  }

  void ScheduleSweep() {
    timer_.expires_after(kSweepInterval);
    timer_.async_wait([this](const Error& /*cancelled*/) {
      for (auto& [backend, connections] : idle_connections_) {
        size_ -= std::erase_if(connections, [](IdleConnection& idle) {
          return ++idle.sweep_count > kMaxSweepCount || !IsReusable(idle.socket);
        });
      }
      std::erase_if(idle_connections_, [](const auto& entry) { return entry.second.empty(); });
      is_sweep_scheduled_ = size_ > 0;
      if (is_sweep_scheduled_) ScheduleSweep();
    });
  }

  size_t max_size_;
  size_t size_ = 0;
  std::map<tcp::endpoint, std::vector<IdleConnection>> idle_connections_;
  asio::steady_timer timer_;
  bool is_sweep_scheduled_ = false;
};

}  // namespace trimtab::proxy_internal

#endif  // TRIMTAB_PROXY_CONNECTION_POOL_H_
