// The only file that includes cpprestsdk.
//
// cpprestsdk's client buffers the response headers, or one chunk of the body, without a limit or a
// progress callback. The sender therefore polls the kernel for the bytes read from the socket, and
// shuts it down above kMaxResponseBytes. The client exposes only the first socket that it tries, so
// it gets one address at a time, and this file resolves names and verifies certificates.

#include "http_sender.h"

#include <cpprest/http_client.h>
#include <cpprest/rawptrstream.h>
#include <pplx/threadpool.h>

#include <algorithm>
#include <atomic>
#include <optional>

#include "absl/synchronization/mutex.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/base/url.h"
#include "unowned_socket.h"

namespace trimtab {
namespace {

namespace asio = boost::asio;
namespace http = web::http;
using asio::ip::tcp;
using Error = boost::system::error_code;
using SteadyClock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr uint64_t kMaxResponseBytes = 64 << 10;
// How often the response size and the deadline are checked.
constexpr auto kLimitCheckInterval = 4ms;
constexpr auto kBodyReadTimeout = 1s;  // The body is read only to reuse the connection.
constexpr auto kDnsCacheTtl = 30s;

std::string FormatResponseTooLargeMessage() {
  return StrCat("the response exceeds the limit of ", kMaxResponseBytes, " bytes");
}

// The parsed URL and the connection settings of a sink.
struct SinkConfig {
  bool use_tls = false;
  bool skip_tls_verify = false;
  std::string host;  // An IPv6 address has no brackets here.
  std::string port;
  std::string authority;                 // The value of the Host header.
  web::uri resource;                     // The path and the query.
  std::shared_ptr<X509_STORE> ca_store;  // If null, the system CA certificates are used.
  SteadyClock::duration timeout{};
};

absl::StatusOr<std::shared_ptr<X509_STORE>> ParseCaBundle(const std::string& bundle) {
  asio::ssl::context context(asio::ssl::context::tls_client);
  Error error;
  context.add_certificate_authority(asio::buffer(bundle), error);
  if (error) return absl::InvalidArgumentError("the CA bundle contains no PEM certificate");
  X509_STORE* store = SSL_CTX_get_cert_store(context.native_handle());
  X509_STORE_up_ref(store);
  return std::shared_ptr<X509_STORE>(store, X509_STORE_free);
}

// Error messages omit the URL, which may contain a secret.
absl::StatusOr<SinkConfig> ParseSinkConfig(const DispatcherOptions& options) {
  const web::uri url = web::uri::validate(options.url) ? web::uri(options.url) : web::uri();
  SinkConfig sink;
  sink.use_tls = url.scheme() == "https";
  sink.skip_tls_verify = options.insecure_skip_tls_verify;
  sink.host = internal::ParseUrlHost(url.host());
  if ((!sink.use_tls && url.scheme() != "http") || sink.host.empty() || url.port() > UINT16_MAX) {
    return absl::InvalidArgumentError(
        "the sink URL must have the form http[s]://HOST[:PORT][/PATH]");
  }
  if (!url.user_info().empty()) {
    return absl::InvalidArgumentError("the sink URL must not contain a username or password");
  }
  sink.port = StrCat(url.port() > 0 ? url.port() : (sink.use_tls ? 443 : 80));
  sink.authority = url.port() > 0 ? StrCat(url.host(), ":", sink.port) : url.host();
  sink.resource = web::uri_builder(url.resource()).set_fragment("").to_uri();
  sink.timeout = absl::ToChronoNanoseconds(std::min(options.timeout, absl::Hours(24)));
  if (!options.ca_bundle.empty()) {
    TRIMTAB_ASSIGN_OR_RETURN(sink.ca_store, ParseCaBundle(options.ca_bundle));
  }
  return sink;
}

// Call before the thread pool starts, so that at exit OpenSSL is cleaned up after the pool's
// threads have stopped.
void InitializeOpenSsl() { OPENSSL_init_ssl(0, nullptr); }

// State shared with the client's callbacks, which run on any pool thread.
struct ConnectionState {
  std::atomic<int> certificate_error = X509_V_OK;
  absl::Mutex mutex;
  tcp::socket* socket ABSL_GUARDED_BY(mutex) = nullptr;  // The pointer is valid only in a callback.
  // Set once the client has started to write the request.
  std::optional<UnownedSocket> request_socket ABSL_GUARDED_BY(mutex);
  bool is_interrupted ABSL_GUARDED_BY(mutex) = false;
};

// Sets TCP_CORK on `socket`. A corked socket sends only full packets, until it is uncorked or 200
// ms have passed.
void SetTcpCork(tcp::socket& socket, int is_corked) {
  setsockopt(socket.native_handle(), IPPROTO_TCP, TCP_CORK, &is_corked, sizeof is_corked);
}

int VerifyCertificate(X509_STORE_CTX* chain, void* connection) {
  // Replace the client's verify callback, which compares the certificate with the Host header
  // including the port.
  X509_STORE_CTX_set_verify_cb(chain,
                               [](int preverify_ok, X509_STORE_CTX*) { return preverify_ok; });
  if (X509_verify_cert(chain) == 1) return 1;
  static_cast<ConnectionState*>(connection)->certificate_error = X509_STORE_CTX_get_error(chain);
  return 0;
}

int AcceptAnyCertificate(X509_STORE_CTX* /*chain*/, void* /*connection*/) { return 1; }

http::client::http_client_config MakeClientConfig(
    const SinkConfig& sink, const std::shared_ptr<ConnectionState>& connection) {
  Error parse_error;
  asio::ip::make_address(sink.host, parse_error);
  const bool is_dns_name = parse_error.failed();
  http::client::http_client_config config;
  config.set_timeout(std::chrono::duration_cast<std::chrono::microseconds>(sink.timeout * 2));
  config.set_max_redirects(0);
  config.set_tlsext_sni_enabled(false);
  config.set_ssl_context_callback([sink, is_dns_name, connection](asio::ssl::context& context) {
    SSL_CTX* tls = context.native_handle();
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    if (sink.ca_store) SSL_CTX_set1_cert_store(tls, sink.ca_store.get());
    X509_VERIFY_PARAM* verify_parameters = SSL_CTX_get0_param(tls);
    if ((is_dns_name
             ? X509_VERIFY_PARAM_set1_host(verify_parameters, sink.host.data(), sink.host.size())
             : X509_VERIFY_PARAM_set1_ip_asc(verify_parameters, sink.host.c_str())) != 1) {
      throw std::invalid_argument("the sink host is not a valid name for certificate verification");
    }
    SSL_CTX_set_cert_verify_callback(
        tls, sink.skip_tls_verify ? AcceptAnyCertificate : VerifyCertificate, connection.get());
  });
  config.set_nativehandle_options(
      [use_tls = sink.use_tls, host = sink.host, is_dns_name, connection](void* handle) {
        const absl::MutexLock lock(&connection->mutex);
        // Throw to abort an interrupted request. Otherwise, cpprestsdk treats the local shutdown as
        // a close by the sink and resends the request.
        if (connection->is_interrupted) throw std::runtime_error("interrupted");
        connection->request_socket.reset();
        auto* stream = static_cast<asio::ssl::stream<tcp::socket&>*>(use_tls ? handle : nullptr);
        connection->socket = use_tls ? &stream->next_layer() : static_cast<tcp::socket*>(handle);
        // cpprestsdk writes the headers and the body separately. Cork the socket to send them in
        // one packet, which costs less CPU on both sides.
        if (!use_tls || SSL_is_init_finished(stream->native_handle()) != 0)
          SetTcpCork(*connection->socket, /*is_corked=*/true);
        if (use_tls && is_dns_name) SSL_set_tlsext_host_name(stream->native_handle(), host.c_str());
      });
  return config;
}

// Runs a continuation on the thread that completes its task, bypassing the pool's queue.
struct InlineScheduler final : pplx::scheduler_interface {
  void schedule(pplx::TaskProc_t task, void* argument) override { task(argument); }
};

// Implements HttpSender with cpprestsdk's HTTP client.
class CpprestSender final : public HttpSender, public std::enable_shared_from_this<CpprestSender> {
 public:
  explicit CpprestSender(SinkConfig sink) : sink_(std::move(sink)) {}

  void Schedule(std::function<void()> callback) override { strand_.post(std::move(callback)); }

  void Abort() override {
    Schedule([self = shared_from_this()] {
      self->is_aborted_ = true;
      self->delay_timer_.cancel();
      self->InterruptRequest("delivery was stopped");
    });
  }

  void ScheduleAfter(absl::Duration delay, std::function<void()> callback) override {
    delay_timer_.expires_after(is_aborted_ ? 0ns : absl::ToChronoNanoseconds(delay));
    delay_timer_.async_wait(strand_.wrap(
        [self = shared_from_this(), callback = std::move(callback)](const Error&) { callback(); }));
  }

  void Post(std::shared_ptr<const EventMessage> message, DoneCallback done) override {
    const SteadyClock::time_point now = SteadyClock::now();
    pending_request_ = PendingRequest();
    pending_request_->message = std::move(message);
    pending_request_->done = std::move(done);
    pending_request_->deadline = now + sink_.timeout;
    if (is_aborted_) return InterruptRequest("delivery was stopped");
    if (!std::exchange(is_check_scheduled_, true)) ScheduleLimitCheck(now);
    now < dns_cache_expiry_ ? SendRequest() : ResolveHost();
  }

 private:
  struct PendingRequest {
    std::shared_ptr<const EventMessage> message;
    DoneCallback done;
    SteadyClock::time_point deadline;
    size_t tried_address_count = 0;
    std::optional<pplx::cancellation_token_source> cancellation_source;
    std::string interrupt_reason;
    std::optional<SinkResponse> response;
  };

  void ResolveHost() {
    const auto on_resolved = [self = shared_from_this()](
                                 const Error& error, const tcp::resolver::results_type& results) {
      // A DNS lookup cannot be cancelled, so this result may belong to an earlier request.
      self->is_resolving_ = false;
      if (!self->pending_request_) return;
      if (error || results.empty())
        return self->FailRequest(StrCat("DNS lookup failed: ", error.message()));
      self->addresses_.clear();
      for (const auto& result : results) {
        self->addresses_.push_back(result.endpoint().address().to_string());
      }
      self->dns_cache_expiry_ = SteadyClock::now() + kDnsCacheTtl;
      if (std::ranges::count(self->addresses_, self->address_) == 0) self->client_.reset();
      self->SendRequest();
    };
    if (std::exchange(is_resolving_, true)) return;
    resolver_.async_resolve(sink_.host, sink_.port, tcp::resolver::numeric_service,
                            strand_.wrap(on_resolved));
  }

  void SendRequest() try {
    if (!client_) {
      address_ = addresses_[failure_count_ % addresses_.size()];
      connection_ = std::make_shared<ConnectionState>();
      has_received_response_ = false;
      // An IPv6 address gets no brackets, since the client would pass them on to the resolver.
      client_.emplace(StrCat(sink_.use_tls ? "https://" : "http://", address_, ":", sink_.port),
                      MakeClientConfig(sink_, connection_));
    }
    {
      const absl::MutexLock lock(&connection_->mutex);
      connection_->request_socket.reset();
    }
    client_->request(BuildRequest(), pending_request_->cancellation_source.emplace().get_token())
        .then(BindToStrand(&CpprestSender::OnHeaders), inline_options_);
  } catch (const std::exception& error) {
    FailRequest(error.what());
  }

  http::http_request BuildRequest() const {
    const EventMessage& message = *pending_request_->message;
    http::http_request request(http::methods::POST);
    request.set_request_uri(sink_.resource);
    http::http_headers& headers = request.headers();
    for (const auto& [name, value] : message.headers) headers[name] = value;
    headers["Host"] = sink_.authority;
    headers["User-Agent"] = "trimtab";
    headers["Content-Length"] = StrCat(message.body.size());
    if (!message.body.empty()) {
      // Unlike set_body, this neither copies the body nor adds a default Content-Type.
      request._get_impl()->set_instream(concurrency::streams::rawptr_stream<uint8_t>::open_istream(
          reinterpret_cast<const uint8_t*>(message.body.data()), message.body.size()));
    }
    request.set_progress_handler(
        [connection = connection_, size = message.body.size(), previous_bytes = uint64_t{0}](
            http::message_direction::direction transfer_direction, uint64_t bytes) mutable {
          // This also rejects a negative chunk size, which the client would otherwise copy.
          if (transfer_direction == http::message_direction::download &&
              (bytes > kMaxResponseBytes || bytes < std::exchange(previous_bytes, bytes))) {
            throw std::runtime_error(FormatResponseTooLargeMessage());
          }
          const absl::MutexLock lock(&connection->mutex);
          if (!connection->request_socket)
            connection->request_socket.emplace(connection->socket->native_handle());
          if (transfer_direction == http::message_direction::upload && bytes == size)
            SetTcpCork(*connection->socket, /*is_corked=*/false);
        });
    return request;
  }

  using ResponseResult = absl::StatusOr<http::http_response>;

  // Returns a continuation that calls `handler` on the strand. It reads the task's result
  // immediately, because an unobserved exception terminates the process.
  std::function<void(pplx::task<http::http_response>)> BindToStrand(
      void (CpprestSender::*handler)(const ResponseResult&)) {
    return [self = shared_from_this(), handler](const pplx::task<http::http_response>& task) {
      ResponseResult result;
      try {
        result = task.get();
      } catch (const std::exception& error) {
        result = absl::UnavailableError(error.what());
      }
      self->strand_.post(
          [self, handler, result = std::move(result)] { ((*self).*handler)(result); });
    };
  }

  void OnHeaders(const ResponseResult& response) {
    if (!response.ok()) return OnRequestError(ToStdStringView(response.status().message()));
    pending_request_->response.emplace().status = response->status_code();
    response->headers().match("Retry-After", pending_request_->response->retry_after);
    // The client treats a 1xx response as final, and would return the real response for the next
    // request.
    if (response->status_code() < 200) {
      client_.reset();
      return FailRequest(
          StrCat("unsupported interim response with status ", response->status_code()));
    }
    has_received_response_ = true;
    pending_request_->deadline =
        std::min(pending_request_->deadline, SteadyClock::now() + kBodyReadTimeout);
    if (response->_get_impl()->_get_data_available()._IsTriggered()) return OnBody(response);
    response->content_ready().then(BindToStrand(&CpprestSender::OnBody), inline_options_);
  }

  // The status code determines the result, even if reading the body failed.
  void OnBody(const ResponseResult& /*response*/) {
    if (!pending_request_->interrupt_reason.empty()) client_.reset();
    CompleteRequest(*pending_request_->response);
  }

  void OnRequestError(std::string_view reason) {
    client_.reset();
    // Sinks close idle connections, so a failure on a reused connection is retried immediately.
    if (has_received_response_ && pending_request_->interrupt_reason.empty()) return SendRequest();
    ++failure_count_;
    if (const int error = connection_->certificate_error; error != X509_V_OK) {
      return CompleteRequest(absl::PermissionDeniedError(
          StrCat("certificate verification failed for ", sink_.authority, ": ",
                 X509_verify_cert_error_string(error))));
    }
    if (!pending_request_->interrupt_reason.empty())
      return FailRequest(pending_request_->interrupt_reason);
    if (!GetRequestSocket() && ++pending_request_->tried_address_count < addresses_.size())
      return SendRequest();
    FailRequest(reason);
  }

  void FailRequest(std::string_view reason) {
    dns_cache_expiry_ = {};
    CompleteRequest(
        absl::UnavailableError(StrCat("cannot post to ", sink_.authority, ": ", reason)));
  }

  void CompleteRequest(const absl::StatusOr<SinkResponse>& result) {
    const DoneCallback done = std::move(pending_request_->done);
    pending_request_.reset();
    done(result);
  }

  // Aligns the timer to multiples of kLimitCheckInterval, so that all senders wake the pool
  // together.
  void ScheduleLimitCheck(SteadyClock::time_point now) {
    check_timer_.expires_at(now - now.time_since_epoch() % kLimitCheckInterval +
                            kLimitCheckInterval);
    check_timer_.async_wait(
        strand_.wrap([self = shared_from_this()](const Error&) { self->CheckLimits(); }));
  }

  void CheckLimits() {
    is_check_scheduled_ = pending_request_.has_value();
    if (!is_check_scheduled_) return;
    const SteadyClock::time_point now = SteadyClock::now();
    ScheduleLimitCheck(now);
    if (now >= pending_request_->deadline)
      return InterruptRequest("timeout waiting for the response");
    const std::optional<UnownedSocket> socket =
        pending_request_->cancellation_source ? GetRequestSocket() : std::nullopt;
    if (socket && socket->GetBytesRead() > kMaxResponseBytes) {
      InterruptRequest(FormatResponseTooLargeMessage());
    }
  }

  // Makes the pending request, if there is one, fail with `reason`.
  void InterruptRequest(const std::string& reason) {
    if (!pending_request_) return;
    if (!pending_request_->cancellation_source) return FailRequest(reason);
    pending_request_->interrupt_reason = reason;
    const absl::MutexLock lock(&connection_->mutex);
    connection_->is_interrupted = true;
    // Cancelling closes the socket, which crashes cpprestsdk if another thread is reading it. So
    // cancel only while connecting, and otherwise shut the socket down.
    connection_->request_socket ? connection_->request_socket->Shutdown()
                                : pending_request_->cancellation_source->cancel();
  }

  std::optional<UnownedSocket> GetRequestSocket() const {
    const absl::MutexLock lock(&connection_->mutex);
    return connection_->request_socket;
  }

  const SinkConfig sink_;
  const pplx::task_options inline_options_{std::make_shared<InlineScheduler>()};
  asio::io_context& pool_ = crossplat::threadpool::shared_instance().service();

  // The remaining members are accessed only on the strand.
  asio::io_context::strand strand_{pool_};
  asio::steady_timer delay_timer_{pool_};
  asio::steady_timer check_timer_{pool_};
  tcp::resolver resolver_{pool_};
  std::vector<std::string> addresses_;
  SteadyClock::time_point dns_cache_expiry_;
  size_t failure_count_ = 0;  // Selects the next address.
  std::string address_;       // The address that `client_` connects to.
  std::optional<http::client::http_client> client_;
  std::shared_ptr<ConnectionState> connection_;
  std::optional<PendingRequest> pending_request_;
  bool has_received_response_ = false;  // `client_` has received a response.
  bool is_resolving_ = false;
  bool is_check_scheduled_ = false;
  bool is_aborted_ = false;
};

}  // namespace

absl::StatusOr<std::vector<std::shared_ptr<HttpSender>>> HttpSender::CreateSenders(
    const DispatcherOptions& options) {
  TRIMTAB_ASSIGN_OR_RETURN(const SinkConfig sink, ParseSinkConfig(options));
  InitializeOpenSsl();
  std::vector<std::shared_ptr<HttpSender>> senders(options.workers);
  for (auto& sender : senders) sender = std::make_shared<CpprestSender>(sink);
  return senders;
}

absl::Status CheckSinkUrl(std::string url) {
  return ParseSinkConfig({.url = std::move(url)}).status();
}

void StartDeliveryThreads(int thread_count) try {
  InitializeOpenSsl();
  crossplat::threadpool::initialize_with_threads(std::max(thread_count, 1));
} catch (const std::runtime_error&) {
  return;  // The pool is already running.
}

}  // namespace trimtab
