#include "trimtab/api/text.h"
#include "trimtab/base/url.h"
#include "trimtab/diagnostics/sources.h"

namespace trimtab {
namespace {

// Increments rest_client_requests_total for one API server.
struct RequestCounter {
  void Add(const std::string& method, const std::string& code) const {
    metrics
        .CounterOf("rest_client_requests_total", "Requests to the API server.",
                   {{"code", code}, {"host", host}, {"method", method}})
        .Add();
  }

  Metrics metrics;
  std::string host;
};

// Counts one request, when its response headers arrive or when it fails without a response.
class CountingSink final : public ResponseSink {
 public:
  CountingSink(const RequestCounter& counter, std::string method, ResponseSink& sink)
      : counter_(counter), method_(std::move(method)), sink_(sink) {}

  void OnHeaders(const HttpResponseHeaders& headers) override {
    if (!std::exchange(is_counted_, true)) counter_.Add(method_, StrCat(headers.status));
    sink_.OnHeaders(headers);
  }

  absl::Status OnData(std::string_view data) override { return sink_.OnData(data); }

  void OnEnd() {
    if (!std::exchange(is_counted_, true)) counter_.Add(method_, "<error>");
  }

 private:
  const RequestCounter& counter_;
  const std::string method_;
  ResponseSink& sink_;
  bool is_counted_ = false;
};

// Wraps a transport, and counts each of its requests and watches.
class MeteredTransport final : public Transport, private EventLoop {
 public:
  MeteredTransport(std::shared_ptr<Transport> inner_transport, RequestCounter counter)
      : counter_(std::move(counter)), inner_transport_(std::move(inner_transport)) {}

  absl::Status Send(const HttpRequest& request, const Cancellation& cancellation,
                    ResponseSink& sink) override {
    CountingSink counting_sink(counter_, request.method, sink);
    absl::Status status = inner_transport_->Send(request, cancellation, counting_sink);
    counting_sink.OnEnd();
    return status;
  }

  absl::Status WaitForCredentials(const Cancellation& cancellation) override {
    return inner_transport_->WaitForCredentials(cancellation);
  }

  EventLoop& loop() override { return *this; }

 private:
  void RunAndWait(absl::FunctionRef<void()> task) override {
    inner_transport_->loop().RunAndWait(task);
  }

  // The callback owns the counting sink: the loop keeps the callback for as long as it uses the
  // sink.
  Id OpenStream(HttpRequest request, absl::Duration timeout, ResponseSink& sink,
                std::function<void(absl::Status)> done) override {
    const auto counting_sink = std::make_shared<CountingSink>(counter_, request.method, sink);
    return inner_transport_->loop().OpenStream(
        std::move(request), timeout, *counting_sink,
        [counting_sink, done = std::move(done)](absl::Status status) {
          counting_sink->OnEnd();
          done(std::move(status));
        });
  }

  Id StartTimer(absl::Duration delay, std::function<void()> task) override {
    return inner_transport_->loop().StartTimer(delay, std::move(task));
  }

  void Cancel(Id id) override { inner_transport_->loop().Cancel(id); }

  const RequestCounter counter_;
  const std::shared_ptr<Transport> inner_transport_;
};

}  // namespace

absl::StatusOr<Client> CreateMeteredClient(Config config, const Metrics& metrics) {
  TRIMTAB_ASSIGN_OR_RETURN(std::shared_ptr<Transport> inner_transport, Transport::Create(config));
  auto metered_transport = std::make_shared<MeteredTransport>(
      std::move(inner_transport),
      RequestCounter{metrics, std::string(internal::SplitUrl(config.server).host_port)});
  return Client(std::move(config), std::move(metered_transport));
}

}  // namespace trimtab
