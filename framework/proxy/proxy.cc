#include "trimtab/proxy/proxy.h"

#include <boost/asio/post.hpp>
#include <thread>

#include "absl/synchronization/notification.h"
#include "framework/server/connection_manager.h"
#include "session.h"

namespace trimtab {
namespace proxy_internal {
namespace {

std::vector<Sample> BuildBackendSamples(const Resolution& backends) {
  return {{"trimtab_proxy_backends",
           "Live backend addresses.",
           {},
           static_cast<double>(backends.addresses.size())},
          {"trimtab_proxy_backends_stale",
           "1 while the backend addresses cannot be refreshed.",
           {},
           backends.failure.ok() ? 0.0 : 1.0}};
}

absl::Status ValidateProxyLimits(const ProxyLimits& limits) {
  if (limits.max_connections < 1) {
    return absl::InvalidArgumentError(
        StrCat("ProxyLimits.max_connections must be positive, got ", limits.max_connections));
  }
  for (const auto& [name, timeout] :
       {std::pair{"request_header_timeout", limits.request_header_timeout},
        {"idle_timeout", limits.idle_timeout},
        {"connect_timeout", limits.connect_timeout},
        {"stream_idle_timeout", limits.stream_idle_timeout}}) {
    if (timeout > absl::ZeroDuration()) continue;
    return absl::InvalidArgumentError(
        StrCat("ProxyLimits.", name, " must be positive, got ", absl::FormatDuration(timeout)));
  }
  return absl::OkStatus();
}

// Implements Proxy with one I/O thread, which runs a Session for each client connection.
class LoggingProxy final : public Proxy {
 public:
  LoggingProxy(const Resolver& backends, const ProxyOptions& options)
      : context_{backends, options.limits, options.readiness_probes, ProxyMetrics(options.metrics)},
        sampler_registration_(options.metrics.AddSampler(
            [&backends] { return BuildBackendSamples(*backends.Latest()); })) {}

  ~LoggingProxy() override { Shutdown(absl::ZeroDuration()); }

  absl::Status Listen(Dispatcher* sink, ProxyOptions options) {
    TRIMTAB_RETURN_IF_ERROR(Annotate(connections_.Listen(options.address),
                                     StrCat("cannot listen on ", options.address)));
    if (options.log.source.empty()) options.log.source = StrCat("http://localhost:", port(), "/");
    TRIMTAB_ASSIGN_OR_RETURN(PayloadLog log,
                             PayloadLog::Create(sink, std::move(options.log), options.metrics));
    context_.log.emplace(std::move(log));
    io_thread_ = std::thread([this] {
      context_.io.run();
      io_thread_exited_.Notify();
    });
    return absl::OkStatus();
  }

  void Shutdown(absl::Duration timeout) override {
    if (!io_thread_.joinable()) return;
    asio::post(context_.io, [this] {
      connections_.DrainConnections();
      context_.connection_pool.Close();
    });
    if (!io_thread_exited_.WaitForNotificationWithTimeout(timeout)) {
      asio::post(context_.io, [this] {
        context_.readiness.Cancel();
        connections_.CloseConnections();
      });
    }
    io_thread_.join();
  }

  std::string address() const override { return connections_.address(); }
  int port() const override { return connections_.port(); }

 private:
  std::shared_ptr<internal::ClientConnection> CreateSession(tcp::socket socket) {
    return std::make_shared<Session>(context_, std::move(socket));
  }

  ProxyContext context_;
  const std::shared_ptr<void> sampler_registration_;
  internal::ConnectionManager connections_{
      context_.io,
      {.max_connections = context_.limits.max_connections,
       .create_connection = std::bind_front(&LoggingProxy::CreateSession, this),
       .on_count_change = std::bind_front(&ProxyMetrics::SetConnectionCount, &context_.metrics)}};
  absl::Notification io_thread_exited_;
  std::thread io_thread_;
};

}  // namespace
}  // namespace proxy_internal

absl::StatusOr<std::unique_ptr<Proxy>> Proxy::Start(const Resolver& backends, Dispatcher* sink,
                                                    ProxyOptions options) {
  TRIMTAB_RETURN_IF_ERROR(proxy_internal::ValidateProxyLimits(options.limits));
  auto proxy = std::make_unique<proxy_internal::LoggingProxy>(backends, options);
  TRIMTAB_RETURN_IF_ERROR(proxy->Listen(sink, std::move(options)));
  return proxy;
}

}  // namespace trimtab
