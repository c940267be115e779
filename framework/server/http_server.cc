#include "trimtab/server/http_server.h"

#include <boost/asio/post.hpp>
#include <optional>
#include <thread>

#include "connection_manager.h"
#include "http_connection.h"
#include "tls_context_cache.h"

namespace trimtab {
namespace server_internal {
namespace {

// Implements HttpServer with one I/O thread and a pool of handler threads.
class AsioHttpServer final : public HttpServer {
 public:
  AsioHttpServer(ServerOptions options, Handler handler)
      : context_{std::move(options), std::move(handler)} {}

  ~AsioHttpServer() override {
    if (!io_thread_.joinable()) return;
    asio::post(context_.io, [this] { connections_.DrainConnections(); });
    io_thread_.join();
  }

  absl::Status Listen() {
    if (context_.options.certificate) {
      TRIMTAB_RETURN_IF_ERROR(tls_context_cache_.emplace(context_.options.certificate).Refresh());
    }
    TRIMTAB_RETURN_IF_ERROR(connections_.Listen(context_.options.address));
    io_thread_ = std::thread([this] { context_.io.run(); });
    return absl::OkStatus();
  }

  std::string address() const override { return connections_.address(); }
  int port() const override { return connections_.port(); }

 private:
  std::shared_ptr<internal::ClientConnection> CreateConnection(tcp::socket socket) {
    return std::make_shared<HttpConnection>(
        context_, std::move(socket),
        tls_context_cache_ ? tls_context_cache_->GetLatestContext() : nullptr);
  }

  ServerContext context_;
  std::optional<TlsContextCache> tls_context_cache_;
  internal::ConnectionManager connections_{
      context_.io,
      {.max_connections = context_.options.limits.max_connections,
       .create_connection = std::bind_front(&AsioHttpServer::CreateConnection, this)}};
  std::thread io_thread_;
};

}  // namespace
}  // namespace server_internal

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(ServerOptions options,
                                                              Handler handler) {
  const std::string error_context = StrCat("cannot listen on ", options.address);
  if (options.handler_thread_count < 1)
    return absl::InvalidArgumentError(StrCat(error_context,
                                             ": handler_thread_count must be at least 1, got ",
                                             options.handler_thread_count));
  auto server =
      std::make_unique<server_internal::AsioHttpServer>(std::move(options), std::move(handler));
  TRIMTAB_RETURN_IF_ERROR(Annotate(server->Listen(), error_context));
  return server;
}

absl::StatusOr<bool> HttpServer::IsLoopback(const std::string& address) {
  TRIMTAB_ASSIGN_OR_RETURN(const auto endpoint, internal::ParseListenAddress(address));
  return endpoint.address().is_loopback();
}

}  // namespace trimtab
