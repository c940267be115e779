// One connection of an HttpServer: the TLS handshake, request parsing and response writing. It is
// header-only because Asio is slow to compile.

#ifndef TRIMTAB_SERVER_HTTP_CONNECTION_H_
#define TRIMTAB_SERVER_HTTP_CONNECTION_H_

#include <array>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <optional>

#include "absl/strings/ascii.h"
#include "client_connection.h"
#include "trimtab/base/log.h"
#include "trimtab/server/http_server.h"

namespace trimtab::server_internal {

namespace asio = boost::asio;
using asio::ip::tcp;
using internal::Error;
using internal::SteadyClock;

namespace http = boost::beast::http;

inline std::string SerializeResponse(const ServerResponse& response, bool keep_alive,
                                     bool is_head_request) {
  const auto reason = http::obsolete_reason(http::int_to_status(response.status));
  std::string text = StrCat("HTTP/1.1 ", response.status, " ", std::string(reason),
                            "\r\nContent-Type: ", response.content_type,
                            "\r\nContent-Length: ", response.body.size(),
                            keep_alive ? "\r\n" : "\r\nConnection: close\r\n");
  for (const auto& [name, value] : response.headers) text += StrCat(name, ": ", value, "\r\n");
  return StrCat(text, "\r\n", is_head_request ? "" : response.body);
}

// State shared by all connections. Except for `handler`, it is accessed only on the I/O thread.
struct ServerContext {
  const ServerOptions options;
  const HttpServer::Handler handler;
  asio::io_context io{1};
  asio::thread_pool handler_pool{static_cast<size_t>(options.handler_thread_count)};
};

// Serves the requests of one client in order. Only the handler runs outside the I/O thread.
class HttpConnection final : public internal::ClientConnection {
 public:
  // `tls_context` is null for plain HTTP.
  HttpConnection(ServerContext& server, tcp::socket socket,
                 std::shared_ptr<asio::ssl::context> tls_context)
      : internal::ClientConnection(server.io),
        server_(server),
        limits_(server.options.limits),
        socket_(std::move(socket)),
        tls_context_(std::move(tls_context)) {}

  void ServeRequests() override {
    idle_since_ = SteadyClock::now() + kFirstByteGracePeriod;
    WaitForHandshake(limits_.request_timeout);
  }

  void RejectConnection(const std::string& reason) override {
    rejection_reason_ = reason;
    WaitForHandshake(kLingerTimeout);
  }

  SteadyClock::time_point GetIdleSince() override { return idle_since_; }

 private:
  using IoCallback = std::function<void(const Error&, size_t)>;

  static constexpr unsigned kHttp11Version = 11;  // Beast's encoding of HTTP/1.1.

  // How long a client has to read an error response, or to close after the last response.
  static constexpr absl::Duration kLingerTimeout = absl::Seconds(1);

  // A new connection counts as idle after sending nothing for this long, so that a burst of clients
  // does not close connections whose first request is in transit.
  static constexpr auto kFirstByteGracePeriod = std::chrono::seconds(1);

  tcp::socket& socket() override { return socket_; }
  bool HasRequestInFlight() override { return is_responding_; }

  void OnDeadline() override {
    if (!std::exchange(is_receiving_request_, false)) return Close();
    has_timed_out_ = true;  // The cancelled read responds with 408.
    Error ignored;
    socket_.cancel(ignored);
    SetDeadline(kLingerTimeout);
  }

  // Starts the TLS handshake when the first byte arrives. Until then, the connection may be
  // evicted.
  void WaitForHandshake(absl::Duration timeout) {
    if (tls_context_ == nullptr) return OnConnectionReady();
    SetDeadline(timeout);
    socket_.async_wait(tcp::socket::wait_read, [self = GetSharedPointer()](const Error& error) {
      error ? self->Close() : self->StartHandshake();
    });
  }

  void StartHandshake() {
    idle_since_ = SteadyClock::time_point::max();
    tls_stream_.emplace(socket_, *tls_context_);
    tls_stream_->async_handshake(asio::ssl::stream_base::server,
                                 [self = GetSharedPointer()](const Error& error) {
                                   error ? self->Close() : self->OnConnectionReady();
                                 });
  }

  void OnConnectionReady() {
    if (rejection_reason_) return RejectRequest(503, *rejection_reason_);
    idle_since_ = SteadyClock::now() + kFirstByteGracePeriod;
    WaitForRequest(limits_.request_timeout);
  }

  void WaitForRequest(absl::Duration timeout) {
    parser_.emplace();
    parser_->header_limit(limits_.max_header_bytes);
    parser_->body_limit(limits_.max_body_bytes);
    is_expect_header_handled_ = false;
    SetDeadline(timeout);
    ParseRequest();
  }

  void ReadRequest() {
    IoCallback on_complete = [self = GetSharedPointer()](const Error& error, size_t size) {
      if (self->has_timed_out_) {
        return self->RejectRequest(408,
                                   StrCat("the request was not received within ",
                                          absl::FormatDuration(self->limits_.request_timeout)));
      }
      if (error || !self->socket_.is_open()) return self->Close();
      self->unparsed_input_.append(self->read_buffer_.data(), size);
      self->ParseRequest();
    };
    if (tls_stream_)
      return tls_stream_->async_read_some(asio::buffer(read_buffer_), std::move(on_complete));
    socket_.async_read_some(asio::buffer(read_buffer_), std::move(on_complete));
  }

  void ParseRequest() {
    if (!unparsed_input_.empty() && !std::exchange(is_receiving_request_, true)) {
      idle_since_ = SteadyClock::time_point::max();
      SetDeadline(limits_.request_timeout);
    }
    Error error;
    while (!unparsed_input_.empty() && !parser_->is_done() && !error) {
      unparsed_input_.erase(0, parser_->put(asio::buffer(unparsed_input_), error));
    }
    if (error == http::error::body_limit) {
      return RejectRequest(
          413, StrCat("the request body exceeds the limit of ", limits_.max_body_bytes, " bytes"));
    }
    const bool is_incomplete = error == http::error::need_more;
    if (error == http::error::header_limit ||
        (is_incomplete && unparsed_input_.size() > limits_.max_header_bytes)) {
      return RejectRequest(431, StrCat("the request headers exceed the limit of ",
                                       limits_.max_header_bytes, " bytes"));
    }
    if (error && !is_incomplete)
      return RejectRequest(400, StrCat("malformed HTTP/1.1 request: ", error.message()));
    if (parser_->is_done()) return DispatchRequest();
    if (parser_->is_header_done() && !std::exchange(is_expect_header_handled_, true) &&
        boost::beast::iequals(parser_->get()[http::field::expect], "100-continue")) {
      return Write("HTTP/1.1 100 Continue\r\n\r\n", &HttpConnection::ReadRequest);
    }
    ReadRequest();
  }

  // Runs the handler for the parsed request on the handler pool, and then writes the response.
  void DispatchRequest() {
    SetDeadline(absl::InfiniteDuration());
    is_receiving_request_ = false;
    is_responding_ = true;
    http::request<http::string_body> message = parser_->release();
    should_keep_alive_ = message.keep_alive() && message.version() >= kHttp11Version;
    const std::string target(message.target());
    const size_t query_offset = std::min(target.find('?'), target.size());
    ServerRequest request{.method = std::string(message.method_string()),
                          .path = target.substr(0, query_offset),
                          .query = target.substr(std::min(query_offset + 1, target.size())),
                          .body = std::move(message.body())};
    for (const auto& field : message) {
      std::string& value = request.headers[absl::AsciiStrToLower(std::string(field.name_string()))];
      value += StrCat(value.empty() ? "" : ", ", std::string(field.value()));
    }
    asio::post(server_.handler_pool, [self = GetSharedPointer(), request = std::move(request),
                                      work_guard = asio::make_work_guard(server_.io)]() mutable {
      std::string text = SerializeResponse(self->CallHandler(request), self->should_keep_alive_,
                                           request.method == "HEAD");
      // Move the last reference to the I/O thread, the only one that may destroy a connection.
      asio::post(work_guard.get_executor(),
                 [self = std::move(self), text = std::move(text)]() mutable {
                   self->SetDeadline(self->limits_.request_timeout);
                   self->Write(std::move(text), &HttpConnection::OnResponseWritten);
                 });
    });
  }

  ServerResponse CallHandler(const ServerRequest& request) const try {
    return server_.handler(request);
  } catch (const std::exception& error) {
    LogError(StrCat("a request handler threw an exception: ", error.what()),
             {{"path", request.path}});
    return {500, "internal error\n"};
  }

  void OnResponseWritten() {
    is_responding_ = false;
    if (is_draining()) return Close();
    if (!should_keep_alive_) return OnLastResponseWritten();
    idle_since_ = SteadyClock::now();
    WaitForRequest(limits_.idle_timeout);
  }

  void RejectRequest(int status, const std::string& reason) {
    is_receiving_request_ = false;
    SetDeadline(kLingerTimeout);
    Write(
        SerializeResponse({status, reason + "\n"}, /*keep_alive=*/false, /*is_head_request=*/false),
        &HttpConnection::OnLastResponseWritten);
  }

  void OnLastResponseWritten() {
    SetDeadline(kLingerTimeout);
    StartLingeringClose();
  }

  void Write(std::string text, void (HttpConnection::*callback)()) {
    write_buffer_ = std::move(text);
    IoCallback on_complete = [self = GetSharedPointer(), callback](const Error& error, size_t) {
      error ? self->Close() : ((*self).*callback)();
    };
    if (tls_stream_)
      return asio::async_write(*tls_stream_, asio::buffer(write_buffer_), std::move(on_complete));
    asio::async_write(socket_, asio::buffer(write_buffer_), std::move(on_complete));
  }

  ServerContext& server_;
  const ServerLimits& limits_;
  tcp::socket socket_;
  const std::shared_ptr<asio::ssl::context> tls_context_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_stream_;
  std::optional<std::string> rejection_reason_;  // Set if the connection is over the limit.
  std::optional<http::request_parser<http::string_body>> parser_;
  std::array<char, 16384> read_buffer_{};
  std::string unparsed_input_;
  std::string write_buffer_;
  SteadyClock::time_point idle_since_ = SteadyClock::time_point::max();
  bool is_receiving_request_ = false;  // A request has started and is not complete.
  bool is_expect_header_handled_ = false;
  bool has_timed_out_ = false;
  bool is_responding_ = false;
  bool should_keep_alive_ = false;
};

}  // namespace trimtab::server_internal

#endif  // TRIMTAB_SERVER_HTTP_CONNECTION_H_
