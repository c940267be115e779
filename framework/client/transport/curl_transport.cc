#include <mutex>

#include "transport/curl_loop.h"
#include "transport/curl_transfer.h"
#include "trimtab/api/status.h"
#include "trimtab/client/transport.h"

namespace trimtab {
namespace {

using client_internal::CurlTransfer;
using client_internal::Endpoint;

// The maximum idle time of a connection that may be reused. The API server closes a connection
// after 90 idle seconds, and many load balancers after 60.
constexpr absl::Duration kIdleConnectionTimeout = absl::Seconds(45);
constexpr size_t kMaxIdleConnections = 32;

// One keep-alive connection, driven by the thread that has acquired it from the pool.
class Connection {
 public:
  explicit Connection(Endpoint& endpoint)
      : transfer_(endpoint, multi_.get(), kIdleConnectionTimeout) {
    curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, 1L);
  }

  absl::Status Send(const HttpRequest& request, const Cancellation& cancellation,
                    ResponseSink& sink) {
    TRIMTAB_RETURN_IF_ERROR(cancellation.status());
    TRIMTAB_RETURN_IF_ERROR(transfer_.Begin(request, cancellation, sink));
    const std::stop_callback wake_on_stop(cancellation.token(),
                                          [this] { curl_multi_wakeup(multi_.get()); });
    while (true) {
      if (const absl::Status reason = cancellation.status(); !reason.ok())
        return transfer_.Abort(reason);
      int unused_count = 0;
      curl_multi_perform(multi_.get(), &unused_count);
      if (const CURLMsg* message = curl_multi_info_read(multi_.get(), &unused_count)) {
        return transfer_.End(message->data.result);
      }
      client_internal::PollCurl(multi_.get(), cancellation.remaining());
    }
  }

 private:
  const std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_{curl_multi_init(), curl_multi_cleanup};
  CurlTransfer transfer_;
};

// Sends each request on a pooled Connection, and runs streams on a shared event loop.
class CurlTransport final : public Transport {
 public:
  explicit CurlTransport(std::unique_ptr<Endpoint> endpoint) : endpoint_(std::move(endpoint)) {}

  absl::Status Send(const HttpRequest& request, const Cancellation& cancellation,
                    ResponseSink& sink) override {
    std::unique_ptr<Connection> connection = AcquireConnection();
    absl::Status status = connection->Send(request, cancellation, sink);
    std::vector<std::unique_ptr<Connection>> discarded_connections;
    const absl::MutexLock lock(&mutex_);
    if (absl::IsDeadlineExceeded(status) || absl::IsUnavailable(status)) {
      // Close the idle connections too, because the network failure probably affects them as well.
      discarded_connections.swap(idle_connections_);
    } else if (idle_connections_.size() < kMaxIdleConnections) {
      idle_connections_.push_back(std::move(connection));
    }
    return status;
  }

  absl::Status WaitForCredentials(const Cancellation& cancellation) override {
    return endpoint_->credentials().Prefetch(cancellation);
  }

  EventLoop& loop() override {
    std::call_once(loop_started_, [this] { loop_ = client_internal::StartCurlLoop(*endpoint_); });
    return *loop_;
  }

 private:
  std::unique_ptr<Connection> AcquireConnection() {
    const absl::MutexLock lock(&mutex_);
    if (idle_connections_.empty()) return std::make_unique<Connection>(*endpoint_);
    std::unique_ptr<Connection> connection = std::move(idle_connections_.back());
    idle_connections_.pop_back();
    return connection;
  }

  const std::unique_ptr<Endpoint> endpoint_;
  absl::Mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_connections_ ABSL_GUARDED_BY(mutex_);
  std::once_flag loop_started_;
  std::unique_ptr<EventLoop> loop_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Transport>> Transport::Create(const Config& config) {
  TRIMTAB_ASSIGN_OR_RETURN(std::unique_ptr<Endpoint> endpoint, Endpoint::Create(config));
  return std::make_shared<CurlTransport>(std::move(endpoint));
}

}  // namespace trimtab
