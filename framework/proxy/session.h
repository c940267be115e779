// The state machine for one client connection. It is header-only because Asio is slow to compile.

#ifndef TRIMTAB_PROXY_SESSION_H_
#define TRIMTAB_PROXY_SESSION_H_

#include <algorithm>

#include "connection.h"
#include "framework/server/client_connection.h"
#include "http_transaction.h"
#include "proxy_context.h"
#include "trimtab/base/clock.h"
#include "trimtab/base/log.h"

namespace trimtab::proxy_internal {

// How long a client has to finish sending and to read the last response.
inline constexpr absl::Duration kLingerTimeout = absl::Seconds(5);

// A request is not retried after more than this many of its bytes were sent to a backend.
inline constexpr size_t kMaxReplayBytes = size_t{64} << 10;
inline constexpr int kMaxAttemptCount = 5;
// The status that is recorded if the client disconnects before the response, as in nginx.
inline constexpr int kClientClosedRequestStatus = 499;

// One client connection. After each I/O event it runs steps until none makes progress. For
// backpressure, each direction reads only after its previous write has completed.
class Session final : public internal::ClientConnection {
 public:
  Session(ProxyContext& context, tcp::socket socket)
      : internal::ClientConnection(context.io), context_(context) {
    Error ignored;
    asio::ip::address host = socket.remote_endpoint(ignored).address();
    if (host.is_v6() && host.to_v6().is_v4_mapped()) host = host.to_v6().to_v4();
    client_host_ = host.to_string();
    client_.Attach(std::move(socket));
  }

  void ServeRequests() override {
    WaitForRequest(context_.limits.request_header_timeout);
    RunStateMachine();
  }

  void RejectConnection(const std::string& reason) override {
    RejectRequest(503, reason);
    RunStateMachine();
  }

  // Returns when the session became idle. It is idle only between two requests, not before the
  // first.
  SteadyClock::time_point GetIdleSince() override {
    return HasRequestInFlight() ? SteadyClock::time_point::max() : last_response_end_;
  }

 private:
  using Kind = MessageReader::Kind;
  // In kDone, the connection is closed or in its lingering close.
  enum class Stage : uint8_t { kRequestHead, kReadinessCheck, kTransaction, kLastResponse, kDone };

  tcp::socket& socket() override { return client_.socket(); }

  bool HasRequestInFlight() override {
    return stage_ != Stage::kRequestHead || client_.reader().has_started();
  }

  void OnDeadline() override {
    HandleTimeout();
    RunStateMachine();
  }

  void OnClose() override {
    EndTransaction();
    stage_ = Stage::kDone;
    client_.Close();
    backend_.Close();
  }

  auto MakeResumeCallback() {
    return [self = GetSharedPointer()] { self->RunStateMachine(); };
  }

  void RunStateMachine() {
    while (RunStep()) continue;
    if (stage_ == Stage::kTransaction && !transaction_->is_response_complete &&
        !backend_.is_connecting()) {
      SetDeadline(context_.limits.stream_idle_timeout);
    }
  }

  // Returns whether the state changed, as do the other private methods that return bool.
  bool RunStep() {
    switch (stage_) {
      case Stage::kRequestHead:
        return ReadRequestHead();
      case Stage::kTransaction:
        return ForwardRequest() || ForwardResponse();
      case Stage::kLastResponse:
        return FinishLastResponse();
      case Stage::kReadinessCheck:
      case Stage::kDone:
        break;
    }
    return false;
  }

  void WaitForRequest(absl::Duration timeout) {
    stage_ = Stage::kRequestHead;
    has_head_started_ = false;
    client_.reader().Begin(Kind::kRequest);
    SetDeadline(timeout);
  }

  bool ReadRequestHead() {
    const absl::StatusOr<bool> is_head_complete = client_.reader().ReadHead();
    if (!is_head_complete.ok()) return RejectRequest(is_head_complete.status());
    if (!*is_head_complete) {
      if (client_.is_read_closed()) return AbortSession();
      if (client_.reader().has_started() && !std::exchange(has_head_started_, true)) {
        SetDeadline(context_.limits.request_header_timeout);
      }
      client_.Read(MakeResumeCallback());
      return false;
    }
    const MessageHead& request = client_.reader().head();
    if (const absl::Status status = CheckForwardable(request); !status.ok())
      return RejectRequest(status);
    if (IsFinalRecipient(request)) {
      // Echoing a TRACE would disclose headers that earlier proxies added, such as credentials.
      return request.method == "TRACE"
                 ? RejectRequest(501, "the proxy does not answer TRACE itself")
                 : RespondLocally(200, "");
    }
    if (!request.has_body && (request.method == "GET" || request.method == "HEAD")) {
      const std::string_view probe = request.GetField("k-network-probe");
      if (!probe.empty()) return HandleKnativeProbe(probe, request.GetField("k-network-hash"));
    }
    stage_ = Stage::kTransaction;
    transaction_.emplace(*context_.log, request).unsent_bytes =
        FormatForwardedRequestHead(request, client_host_);
    return ConnectToBackend("");
  }

  // `probe` and `hash` are the values of the K-Network-Probe and K-Network-Hash headers.
  bool HandleKnativeProbe(std::string_view probe, std::string_view hash) {
    if (is_draining()) return RejectRequest(503, "the proxy is shutting down");
    if (probe == "probe" && !hash.empty()) {
      return RespondLocally(200, "", {{"K-Network-Hash", std::string(hash)}});
    }
    if (probe != "queue") {
      return RejectRequest(400,
                           R"(K-Network-Probe must be "queue", or "probe" with a K-Network-Hash)");
    }
    stage_ = Stage::kReadinessCheck;
    SetDeadline(context_.limits.stream_idle_timeout);
    context_.readiness.CheckAsync([self = GetSharedPointer()](const absl::Status& status) {
      self->OnReadinessResult(status);
    });
    return true;
  }

  void OnReadinessResult(const absl::Status& status) {
    if (stage_ != Stage::kReadinessCheck) return;
    if (!status.ok() && context_.log_limiter.TryTake(Clock::Real().Now())) {
      LogWarning(StrCat("the readiness probe failed: ", status.message()));
    }
    // Knative's activator compares the body with the header's value.
    status.ok() ? RespondLocally(200, "queue") : RejectRequest(503, "the backend is not ready");
    RunStateMachine();
  }

  // Returns the next backend in round-robin order that has not failed for this request.
  absl::StatusOr<tcp::endpoint> PickBackend() {
    const ResolutionPtr resolution = context_.backends.Latest();
    for (size_t pick_count = 0; pick_count <= transaction_->failed_backends.size(); ++pick_count) {
      TRIMTAB_ASSIGN_OR_RETURN(const AddressPtr address, context_.round_robin.Pick(resolution));
      Error error;
      const tcp::endpoint backend(asio::ip::make_address(address->host, error), address->port);
      if (error) return absl::UnavailableError(StrCat(address->host, " is not an IP address"));
      if (!std::ranges::contains(transaction_->failed_backends, backend)) return backend;
    }
    return absl::UnavailableError("all backends failed");
  }

  // Starts the next attempt. `last_failure` is the response body if no further attempt is possible.
  bool ConnectToBackend(std::string_view last_failure) {
    HttpTransaction& transaction = *transaction_;
    const absl::StatusOr<tcp::endpoint> backend = PickBackend();
    if (!backend.ok() && transaction.attempt_count == 0)
      return SendErrorResponse(503, ToStdStringView(backend.status().message()));
    if (!backend.ok() || transaction.attempt_count == kMaxAttemptCount)
      return SendErrorResponse(502, last_failure);
    if (transaction.attempt_count++ > 0) context_.metrics.CountRetry();
    transaction.backend = *backend;
    transaction.unsent_bytes.insert(0, *std::exchange(transaction.replay_buffer, ""));
    std::optional<tcp::socket> pooled_socket = context_.connection_pool.Acquire(*backend);
    transaction.is_connection_reused = pooled_socket.has_value();
    if (pooled_socket) {
      backend_.Attach(*std::move(pooled_socket));
    } else {
      backend_.Connect(*backend, MakeResumeCallback());
      SetDeadline(context_.limits.connect_timeout);
    }
    BeginReadingResponse();
    return true;
  }

  void BeginReadingResponse() {
    backend_.reader().Begin(transaction_->is_head_request ? Kind::kResponseToHead
                                                          : Kind::kResponse);
  }

  // Handles a backend failure before the response head. Retries only if the request is idempotent
  // or was not delivered.
  bool OnBackendFailure(const std::string& reason) {
    HttpTransaction& transaction = *transaction_;
    if (!transaction.is_connection_reused)
      transaction.failed_backends.push_back(transaction.backend);
    if (transaction.replay_buffer && (transaction.is_idempotent || backend_.IsRequestUndelivered()))
      return ConnectToBackend(reason);
    return SendErrorResponse(502, reason);
  }

  // Moves the next part of the request from the client to the backend.
  bool ForwardRequest() {
    HttpTransaction& transaction = *transaction_;
    if (backend_.is_connecting() || backend_.is_writing()) return false;
    // Do not read from the client while the request may be retried on another backend.
    if (backend_.has_write_failed() && transaction.replay_buffer) return false;
    MessageReader& reader = client_.reader();
    OutputChunk chunk;
    if (!transaction.is_request_complete) {
      const absl::StatusOr<std::string_view> body = reader.ReadBody(client_.is_read_closed());
      if (!body.ok())
        return client_.is_read_closed() ? AbortSession() : RejectRequest(body.status());
      transaction.is_request_complete = reader.is_complete();
      if (!transaction.is_tunnel) transaction.log.AddToRequest(*body, reader.is_complete());
      chunk = FrameBodyChunk(std::exchange(transaction.unsent_bytes, ""), *body, reader,
                             transaction.is_request_chunked);
    } else {
      chunk.prefix = std::exchange(transaction.unsent_bytes, "");
    }
    if (chunk.size() > 0) return SendToBackend(std::move(chunk));
    if (transaction.is_request_complete && client_.is_read_closed()) {
      if (transaction.is_tunnel) backend_.ShutdownWrite();
      // A half-close by the client is indistinguishable from a disconnect.
      return !transaction.is_tunnel && !transaction.is_response_complete && AbortSession();
    }
    client_.Read(MakeResumeCallback());
    return false;
  }

  bool SendToBackend(OutputChunk chunk) {
    std::optional<std::string>& replay_buffer = transaction_->replay_buffer;
    if (replay_buffer && replay_buffer->size() + chunk.size() > kMaxReplayBytes)
      replay_buffer.reset();
    if (replay_buffer)
      absl::StrAppend(&*replay_buffer, chunk.prefix, ToAbslStringView(chunk.body), chunk.suffix);
    if (backend_.is_open()) backend_.Write(std::move(chunk), MakeResumeCallback());
    return true;
  }

  // Moves the next part of the response from the backend to the client.
  bool ForwardResponse() {
    HttpTransaction& transaction = *transaction_;
    if (client_.has_write_failed()) return AbortSession();
    if (client_.is_writing() || backend_.is_connecting()) return false;
    if (transaction.is_response_complete) return FinishResponse();
    MessageReader& reader = backend_.reader();
    const bool needs_head = transaction.status == 0;
    if (needs_head) {
      if (reader.has_started()) transaction.replay_buffer.reset();
      const absl::StatusOr<bool> is_head_complete = reader.ReadHead();
      if (!is_head_complete.ok())
        return SendErrorResponse(
            502, StrCat("invalid backend response: ", is_head_complete.status().message()));
      if (!*is_head_complete && backend_.is_read_closed()) {
        return OnBackendFailure(
            StrCat("no response from the backend: ", backend_.error().message()));
      }
      if (!*is_head_complete) return ReadFromBackend();
      if (reader.head().status < 200) return ForwardInterimResponse(reader.head());
    }
    // Only EOF, not an error, terminates a body without a length.
    const absl::StatusOr<std::string_view> body =
        reader.ReadBody(backend_.error() == asio::error::eof);
    const bool has_body_failed =
        !body.ok() || (body->empty() && !reader.is_complete() && backend_.is_read_closed());
    if (has_body_failed)
      return needs_head
                 ? SendErrorResponse(502, "the backend response body is malformed or truncated")
                 : AbortSession();
    std::string head = needs_head ? BeginResponse(reader.head()) : "";
    if (!transaction.is_tunnel) transaction.log.AddToResponse(*body, reader.is_complete());
    transaction.is_response_complete = reader.is_complete();
    OutputChunk chunk =
        FrameBodyChunk(std::move(head), *body, reader, transaction.is_response_chunked);
    if (chunk.size() == 0 && !reader.is_complete()) return ReadFromBackend();
    client_.Write(std::move(chunk), MakeResumeCallback());
    if (reader.is_complete()) SetDeadline(context_.limits.stream_idle_timeout);
    return true;
  }

  bool ReadFromBackend() {
    backend_.Read(MakeResumeCallback());
    return false;
  }

  // Forwards a 1xx response. Status 101 turns the connection into a tunnel.
  bool ForwardInterimResponse(const MessageHead& response) {
    HttpTransaction& transaction = *transaction_;
    const bool is_switching_protocols = response.status == 101;
    if (response.status < 100 || (is_switching_protocols && !transaction.is_upgrade_allowed)) {
      return SendErrorResponse(502,
                               StrCat("unexpected status ", response.status, " from the backend"));
    }
    if (!transaction.is_http_1_0_client)
      client_.Write(
          {FormatForwardedResponseHead(response, /*is_chunked=*/false, /*keep_alive=*/false)},
          MakeResumeCallback());
    if (!is_switching_protocols) {
      BeginReadingResponse();
      return true;
    }
    transaction.status = response.status;
    transaction.log.BeginResponse(response);
    transaction.log.AddToResponse("", /*is_last=*/true);
    transaction.is_tunnel = true;
    transaction.keep_alive = transaction.is_request_complete = false;
    client_.reader().Begin(Kind::kTunnel);
    backend_.reader().Begin(Kind::kTunnel);
    return true;
  }

  // Records the final `response` in the transaction, and returns the head to send to the client.
  std::string BeginResponse(const MessageHead& response) {
    HttpTransaction& transaction = *transaction_;
    transaction.status = response.status;
    transaction.is_response_chunked = HasUnknownLength(response) && !transaction.is_http_1_0_client;
    // After an early response the client may not send the rest of the request, so the connection is
    // not reused.
    transaction.keep_alive &= transaction.is_request_complete && !is_draining() &&
                              !(HasUnknownLength(response) && transaction.is_http_1_0_client);
    transaction.log.BeginResponse(response);
    return FormatForwardedResponseHead(response, transaction.is_response_chunked,
                                       transaction.keep_alive);
  }

  // Called when the whole response has been written to the client.
  bool FinishResponse() {
    HttpTransaction& transaction = *transaction_;
    if (backend_.is_open()) {
      MessageReader& reader = backend_.reader();
      if (transaction.is_request_complete && reader.head().keep_alive && reader.is_buffer_empty() &&
          !backend_.is_writing() && !backend_.error()) {
        context_.connection_pool.Release(transaction.backend, backend_.Detach());
      }
      backend_.Close();
      return true;
    }
    if (!transaction.is_request_complete && !transaction.is_tunnel) {
      // Keep reading the request after the response has ended, so that its whole body is logged.
      if (!std::exchange(is_awaiting_request_end_, true)) SetDeadline(kLingerTimeout);
      return false;
    }
    const bool keep_alive = transaction.keep_alive && !is_draining();
    EndTransaction();
    last_response_end_ = SteadyClock::now();
    keep_alive ? WaitForRequest(context_.limits.idle_timeout) : CloseAfterResponse();
    return true;
  }

  // Records the metrics of the current transaction, and publishes its remaining events.
  void EndTransaction() {
    if (!transaction_) return;
    if (transaction_->status == 0) {
      transaction_->status = kClientClosedRequestStatus;
      transaction_->log.BeginLocalResponse(kClientClosedRequestStatus, "");
    }
    context_.metrics.CountRequest(transaction_->status,
                                  SteadyClock::now() - transaction_->start_time);
    transaction_.reset();
  }

  // Sends an error response instead of the backend's. Requires that no part of the final response
  // was sent.
  bool SendErrorResponse(int status, std::string_view reason) {
    if (client_.is_writing()) return AbortSession();
    HttpTransaction& transaction = *transaction_;
    if (status >= 500 && context_.log_limiter.TryTake(Clock::Real().Now())) {
      LogWarning(StrCat("responded with status ", status, ": ", reason));
    }
    // The reason for a 503 may disclose cluster details, so it is only logged.
    const std::string body = StrCat(status == 503 ? "no backend is available" : reason, "\n");
    backend_.Close();
    transaction.replay_buffer.reset();
    transaction.status = status;
    transaction.keep_alive = false;
    transaction.is_response_complete = true;
    transaction.log.BeginLocalResponse(status, kErrorContentType);
    transaction.log.AddToResponse(body, /*is_last=*/true);
    client_.Write({FormatLocalResponse(status, body, transaction.is_head_request)},
                  MakeResumeCallback());
    SetDeadline(kLingerTimeout);
    return true;
  }

  bool RejectRequest(const absl::Status& reason) {
    const int status = absl::IsOutOfRange(reason) ? 431 : absl::IsUnimplemented(reason) ? 501 : 400;
    return RejectRequest(status, ToStdStringView(reason.message()));
  }

  // Rejects a request without reading it to its end, and closes the connection.
  bool RejectRequest(int status, std::string_view reason) {
    if (!transaction_) return RespondLocally(status, StrCat(reason, "\n"));
    if (transaction_->status != 0 || client_.is_writing()) return AbortSession();
    SendErrorResponse(status, reason);
    EndTransaction();
    CloseAfterResponse();
    return true;
  }

  // Answers a request that is neither forwarded nor logged, and ends the connection.
  bool RespondLocally(int status, std::string_view body,
                      const std::vector<HeaderField>& fields = {}) {
    context_.metrics.CountRequest(status, {});
    const bool is_head_request = client_.reader().head().method == "HEAD";
    client_.Write({FormatLocalResponse(status, body, is_head_request, fields)},
                  MakeResumeCallback());
    CloseAfterResponse();
    return true;
  }

  bool AbortSession() {
    Close();
    return true;
  }

  void CloseAfterResponse() {
    stage_ = Stage::kLastResponse;
    SetDeadline(kLingerTimeout);
  }

  bool FinishLastResponse() {
    if (client_.is_writing()) return false;
    if (client_.is_read_closed()) return AbortSession();
    stage_ = Stage::kDone;
    StartLingeringClose();
    return true;
  }

  bool HandleTimeout() {
    if (stage_ == Stage::kRequestHead && has_head_started_) {
      return RejectRequest(408,
                           StrCat("the request headers were not received within ",
                                  absl::FormatDuration(context_.limits.request_header_timeout)));
    }
    if (stage_ != Stage::kTransaction || transaction_->status != 0) return AbortSession();
    if (backend_.is_connecting()) {
      return OnBackendFailure(StrCat("cannot connect to the backend within ",
                                     absl::FormatDuration(context_.limits.connect_timeout)));
    }
    return SendErrorResponse(504,
                             StrCat("stream idle timeout: no data sent or received for ",
                                    absl::FormatDuration(context_.limits.stream_idle_timeout)));
  }

  ProxyContext& context_;
  std::string client_host_;
  Connection client_{context_.io};
  Connection backend_{context_.io};
  Stage stage_ = Stage::kRequestHead;
  std::optional<HttpTransaction> transaction_;
  SteadyClock::time_point last_response_end_ = SteadyClock::time_point::max();
  bool has_head_started_ = false;
  bool is_awaiting_request_end_ = false;
};

}  // namespace trimtab::proxy_internal

#endif  // TRIMTAB_PROXY_SESSION_H_
