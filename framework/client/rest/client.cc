#include "trimtab/client/client.h"

#include <set>

#include "json_scan.h"
#include "rest/protocol.h"
#include "rest/request_span.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/text.h"
#include "trimtab/base/backoff.h"
#include "trimtab/base/clock.h"
#include "trimtab/base/log.h"
#include "trimtab/client/errors.h"
#include "trimtab/client/scoped_read_observer.h"

namespace trimtab {
namespace {

constexpr size_t kMaxResponseBytes = size_t{1} << 30;
constexpr int kMaxRetries = 10;
constexpr int kMaxReconnects = 2;

// Buffers a response. If `consume` is not null, streams the body of a successful one to it.
class ResponseCollector : public ResponseSink {
 public:
  using Consumer = absl::FunctionRef<absl::Status(std::string_view)>;

  explicit ResponseCollector(const Consumer* consume) : consume_(consume) {}

  void OnHeaders(const HttpResponseHeaders& headers) override { response_headers_ = headers; }

  absl::Status OnData(std::string_view data) override {
    if (is_streaming()) return (*consume_)(data);
    if (body_.size() + data.size() > kMaxResponseBytes) {
      return absl::ResourceExhaustedError("the response is larger than the limit of 1 GiB");
    }
    body_ += data;
    return absl::OkStatus();
  }

  const HttpResponseHeaders& headers() const { return response_headers_; }
  bool is_streaming() const { return consume_ != nullptr && response_headers_.ok(); }

  absl::StatusOr<Response> TakeResponse(bool is_write) {
    if (!response_headers_.ok())
      return client_internal::ParseErrorResponse(response_headers_, body_);
    if (is_streaming()) return Response();
    TRIMTAB_ASSIGN_OR_RETURN(const Encoding encoding,
                             client_internal::GetResponseEncoding(response_headers_));
    if (encoding == Encoding::kJson) {
      const auto kind = is_write ? internal::FindJsonMember(body_, "kind") : std::nullopt;
      const bool is_status = kind && kind->value == "\"Status\"";
      return Response{{std::move(body_), encoding}, is_status};
    }
    TRIMTAB_ASSIGN_OR_RETURN(const Envelope envelope, Envelope::Parse(body_));
    return Response{{std::string(envelope.message), encoding}, envelope.kind == "Status"};
  }

 private:
  const Consumer* consume_;
  HttpResponseHeaders response_headers_;
  std::string body_;
};

// Returns the delay before retrying a failed request, or nullopt if a retry is unsafe or useless.
// `write` is null for a read.
std::optional<absl::Duration> GetRetryDelay(const Write* write, const ResponseCollector& sink,
                                            const absl::Status& error, int retry_count) {
  const HttpResponseHeaders& headers = sink.headers();
  // Retry a 401 once, because the transport refreshes the credentials after it.
  if (headers.status == 401 && retry_count == 0) return absl::ZeroDuration();
  // A 429 for an eviction means that a disruption budget denies it, so it is returned to the
  // caller.
  const bool is_throttled =
      headers.status == 429 && (write == nullptr || write->subresource != "eviction");
  if (headers.retry_after_seconds > 0 && retry_count < kMaxRetries &&
      (is_throttled || (headers.status >= 500 && write == nullptr))) {
    return absl::Seconds(headers.retry_after_seconds);
  }
  const bool is_connection_failure =
      absl::IsUnavailable(error) && headers.status < 300 && !sink.is_streaming();
  if (is_connection_failure && write == nullptr && retry_count < kMaxReconnects)
    return absl::Milliseconds(100) * retry_count;
  return std::nullopt;
}

}  // namespace

struct Client::SharedState {
  Config config;
  std::shared_ptr<Transport> transport;
  std::optional<TokenBucket> rate_limiter;
  int restore_count = 0;
  absl::Mutex mutex;
  std::set<std::string> logged_warnings ABSL_GUARDED_BY(mutex);
};

absl::StatusOr<Client> Client::Connect(const ConfigOptions& options) {
  TRIMTAB_ASSIGN_OR_RETURN(Config config, LoadConfig(options));
  return Create(std::move(config));
}

absl::StatusOr<Client> Client::Create(Config config) {
  TRIMTAB_ASSIGN_OR_RETURN(std::shared_ptr<Transport> transport, Transport::Create(config));
  return Client(std::move(config), std::move(transport));
}

Client::Client(Config config, std::shared_ptr<Transport> transport)
    : shared_state_(std::make_shared<SharedState>()), impersonation_(config.impersonate) {
  if (config.requests_per_second > 0)
    shared_state_->rate_limiter.emplace(config.requests_per_second, config.burst);
  shared_state_->config = std::move(config);
  shared_state_->transport = std::move(transport);
}

int& Client::restore_count() const { return shared_state_->restore_count; }

Client Client::WithCancellation(Cancellation cancellation) const {
  Client client = *this;
  client.cancellation_ = std::move(cancellation);
  return client;
}

Client Client::WithImpersonation(Impersonation impersonation) const {
  Client client = *this;
  client.impersonation_ = std::move(impersonation);
  return client;
}

Client Client::WithFieldManager(std::string field_manager) const {
  Client client = *this;
  client.field_manager_ = std::move(field_manager);
  return client;
}

Client Client::WithGate(WriteGate gate) const {
  Client client = *this;
  client.gates_.push_back(std::move(gate));
  return client;
}

Client Client::WithObserver(WriteObserver observer) const {
  Client client = *this;
  client.observers_.push_back(std::move(observer));
  return client;
}

Client Client::WithReadObserver(ReadObserver observer) const {
  Client client = *this;
  client.read_observer_ = std::move(observer);
  return client;
}

Client Client::WithTracer(std::shared_ptr<Tracer> tracer, SpanContext parent) const {
  Client client = *this;
  client.tracer_ = std::move(tracer);
  client.parent_span_ = parent;
  return client;
}

void Client::ReportRead(const Resource& resource, std::string_view bytes, Encoding encoding) const {
  if (read_observer_) return read_observer_(resource, bytes, encoding);
  internal::ScopedReadObserver::Report(resource, bytes, encoding);
}

const Config& Client::config() const { return shared_state_->config; }
Transport& Client::transport() const { return *shared_state_->transport; }

absl::StatusOr<RawObject> Client::Get(std::string target, std::string_view accept) const {
  HttpRequest request{.target = std::move(target), .headers = {StrCat("Accept: ", accept)}};
  TRIMTAB_ASSIGN_OR_RETURN(Response response,
                           SendWithRetries(request, /*write=*/nullptr, /*consume=*/nullptr));
  return std::move(response.object);
}

absl::Status Client::Stream(std::string target, Consumer consume) const {
  HttpRequest request{.target = std::move(target)};
  return SendWithRetries(request, /*write=*/nullptr, &consume).status();
}

absl::StatusOr<Response> Client::Send(const Write& write, HttpRequest request) const {
  absl::StatusOr<Response> response = SendWithRetries(request, &write, /*consume=*/nullptr);
  Write sent_write = write;
  sent_write.body = request.body;
  for (const WriteObserver& observer : observers_) observer(sent_write, response);
  return response;
}

absl::Status Client::Prepare(HttpRequest& request) const {
  const auto& [user, uid, groups, extra] = impersonation_;
  if (user.empty()) {
    return uid.empty() && groups.empty() && extra.empty()
               ? absl::OkStatus()
               : absl::InvalidArgumentError(
                     "Impersonation.user must be set if uid, groups or extra is set");
  }
  request.headers.push_back(StrCat("Impersonate-User: ", user));
  if (!uid.empty()) request.headers.push_back(StrCat("Impersonate-Uid: ", uid));
  for (const std::string& group : groups)
    request.headers.push_back(StrCat("Impersonate-Group: ", group));
  for (const auto& [key, values] : extra) {
    for (const std::string& value : values) {
      request.headers.push_back(
          StrCat("Impersonate-Extra-", client_internal::PercentEncode(key), ": ", value));
    }
  }
  return absl::OkStatus();
}

void Client::ReportWarnings(const HttpResponseHeaders& headers) const {
  constexpr size_t kMaxLoggedWarnings = 1000;
  for (const std::string& warning : headers.warnings) {
    if (config().on_warning) {
      config().on_warning(warning);
      continue;
    }
    const absl::MutexLock lock(&shared_state_->mutex);
    if (shared_state_->logged_warnings.size() == kMaxLoggedWarnings)
      shared_state_->logged_warnings.clear();
    if (shared_state_->logged_warnings.insert(warning).second)
      LogWarning(StrCat("API server warning: ", warning));
  }
}

absl::Status Client::WaitUntilSendAllowed(const HttpRequest& request,
                                          const Cancellation& cancellation) const {
  if (shared_state_->rate_limiter) {
    TRIMTAB_RETURN_IF_ERROR(
        Annotate(cancellation.Sleep(shared_state_->rate_limiter->Reserve(Clock::Real().Now())),
                 "waiting for the client's rate limit"));
  }
  return request.pre_send_check ? request.pre_send_check() : absl::OkStatus();
}

absl::StatusOr<Response> Client::SendWithRetries(HttpRequest& request, const Write* write,
                                                 const Consumer* consume) const {
  TRIMTAB_RETURN_IF_ERROR(Prepare(request));
  if (write != nullptr && !gates_.empty()) {
    request.pre_send_check = [this, write] {
      for (const WriteGate& gate : gates_) TRIMTAB_RETURN_IF_ERROR(gate(*write));
      return absl::OkStatus();
    };
  }
  absl::Duration timeout = consume != nullptr ? absl::InfiniteDuration() : config().timeout;
  for (int retry_count = 0;; ++retry_count) {
    TRIMTAB_RETURN_IF_ERROR(transport().WaitForCredentials(cancellation_));
    const Cancellation cancellation = cancellation_.WithTimeout(timeout);
    TRIMTAB_RETURN_IF_ERROR(WaitUntilSendAllowed(request, cancellation));
    ResponseCollector sink(consume);
    Span span = client_internal::StartRequestSpan(
        *this, write != nullptr ? &write->resource : nullptr, request);
    absl::Status error = transport().Send(request, cancellation, sink);
    client_internal::RecordResponse(sink.headers(), error, span);
    ReportWarnings(sink.headers());
    if (error.ok()) {
      absl::StatusOr<Response> response = sink.TakeResponse(write != nullptr);
      if (response.ok() && write != nullptr)
        client_internal::RecordChange(*write, request.body, *response, span);
      if (response.ok()) return response;
      error = response.status();
      if (write != nullptr && (sink.headers().ok() || sink.headers().status >= 500)) {
        error = MarkOutcomeUnknown(error);
      }
    }
    // End the span now, so that it excludes the backoff delay.
    span = {};
    const std::optional<absl::Duration> delay = GetRetryDelay(write, sink, error, retry_count);
    if (!delay || *delay >= cancellation.remaining()) return error;
    TRIMTAB_RETURN_IF_ERROR(cancellation.Sleep(*delay));
    timeout = cancellation.remaining();
  }
}

}  // namespace trimtab
