// A listening socket, and the socket options that all connections share.

#ifndef TRIMTAB_SERVER_ACCEPTOR_H_
#define TRIMTAB_SERVER_ACCEPTOR_H_

#include <utility>  // Asio needs it first.
//
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <string>

#include "absl/strings/numbers.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/base/url.h"

namespace trimtab::internal {

namespace asio = boost::asio;
using asio::ip::tcp;
using Error = boost::system::error_code;

// Parses "IP:PORT", "localhost:PORT", or ":PORT" for all interfaces.
inline absl::StatusOr<tcp::endpoint> ParseListenAddress(const std::string& address) {
  const auto [url_host, port_text] = SplitHostPort(address);
  const bool is_bracketed = url_host.starts_with('[') && url_host.ends_with(']');
  std::string host(is_bracketed ? ParseUrlHost(url_host) : url_host);
  if (host.empty()) host = "::";
  if (host == "localhost") host = "127.0.0.1";
  Error error;
  const asio::ip::address ip = asio::ip::make_address(host, error);
  uint32_t port = 0;
  if (error || !port_text || !absl::SimpleAtoi(ToAbslStringView(*port_text), &port) ||
      port > UINT16_MAX) {
    return absl::InvalidArgumentError(
        StrCat("invalid listen address \"", address,
               "\": expected IP:PORT or :PORT, such as 127.0.0.1:8080"));
  }
  return tcp::endpoint(ip, port);
}

inline void SetCloseOnExec(int descriptor) { fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

inline void ConfigureSocket(tcp::socket& socket) {
  SetCloseOnExec(socket.native_handle());
  Error ignored;
  socket.set_option(tcp::no_delay(true), ignored);
}

// Listens on one address, and passes each new connection to `on_accept`. Except for address() and
// port(), use the acceptor only on the thread that runs `io`.
class Acceptor {
 public:
  Acceptor(asio::io_context& io, std::function<void(tcp::socket)> on_accept)
      : on_accept_(std::move(on_accept)), acceptor_(io), retry_timer_(io) {}

  // Returns AlreadyExists if the port is in use.
  absl::Status Listen(const std::string& address) try {
    TRIMTAB_ASSIGN_OR_RETURN(endpoint_, ParseListenAddress(address));
    Error open_error;
    acceptor_.open(endpoint_.protocol(), open_error);
    // On a host without IPv6, the wildcard address falls back to IPv4.
    if (open_error && endpoint_.address().is_unspecified())
      endpoint_.address(asio::ip::address_v4());
    if (open_error) acceptor_.open(endpoint_.protocol());
    if (endpoint_.address().is_v6()) acceptor_.set_option(asio::ip::v6_only(false));
    acceptor_.set_option(tcp::acceptor::reuse_address(true));
    SetCloseOnExec(acceptor_.native_handle());
    acceptor_.bind(endpoint_);
    acceptor_.listen();
    endpoint_ = acceptor_.local_endpoint();
    AcceptNextConnection();
    return absl::OkStatus();
  } catch (const boost::system::system_error& error) {
    return {error.code() == asio::error::address_in_use ? absl::StatusCode::kAlreadyExists
                                                        : absl::StatusCode::kFailedPrecondition,
            error.code().message()};
  }

  void Close() {
    Error ignored;
    acceptor_.close(ignored);
    retry_timer_.cancel();
  }

  std::string address() const {
    return StrCat(FormatUrlHost(endpoint_.address().to_string()), ":", port());
  }

  int port() const { return endpoint_.port(); }

 private:
  void AcceptNextConnection() {
    acceptor_.async_accept([this](const Error& error, tcp::socket socket) {
      if (!acceptor_.is_open()) return;
      if (!error) {
        ConfigureSocket(socket);
        on_accept_(std::move(socket));
        return AcceptNextConnection();
      }
      // The likely cause is the file descriptor limit, so an immediate retry would busy-loop.
      retry_timer_.expires_after(std::chrono::milliseconds(100));
      retry_timer_.async_wait([this](const Error& timer_error) {
        if (!timer_error) AcceptNextConnection();
      });
    });
  }

  const std::function<void(tcp::socket)> on_accept_;
  tcp::endpoint endpoint_;
  tcp::acceptor acceptor_;
  asio::steady_timer retry_timer_;
};

}  // namespace trimtab::internal

#endif  // TRIMTAB_SERVER_ACCEPTOR_H_
