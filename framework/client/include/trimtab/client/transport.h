// The HTTP interface below Client. A transport sends authenticated requests to one server.

#ifndef TRIMTAB_CLIENT_TRANSPORT_H_
#define TRIMTAB_CLIENT_TRANSPORT_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "trimtab/base/cancellation.h"
#include "trimtab/client/config.h"

namespace trimtab {

struct HttpRequest {
  bool is_write() const { return method != "GET"; }

  std::string method = "GET";
  std::string target{};                // The path and query, escaped.
  std::vector<std::string> headers{};  // Each as "Name: value".
  std::string body{};
  // This check runs just before the first byte is sent, since obtaining credentials and connecting
  // can be slow. An error aborts the request and becomes its result.
  std::function<absl::Status()> pre_send_check{};
};

struct HttpResponseHeaders {
  bool ok() const { return status >= 200 && status < 300; }

  int status = 0;  // The HTTP status code, or zero before the headers arrive.
  std::string content_type{};
  int retry_after_seconds = 0;
  std::vector<std::string> warnings{};
};

// Receives a decompressed response as it arrives. An error from OnData aborts the request with that
// error.
class ResponseSink {
 public:
  virtual ~ResponseSink() = default;
  virtual void OnHeaders(const HttpResponseHeaders& headers) = 0;
  virtual absl::Status OnData(std::string_view data) = 0;
};

// The I/O thread that runs a transport's long-lived streams. Every method except RunAndWait must be
// called on that thread, and all callbacks run on it.
class EventLoop {
 public:
  using Id = uint64_t;

  virtual ~EventLoop() = default;

  // Runs `task` on the loop's thread, and waits for it.
  virtual void RunAndWait(absl::FunctionRef<void()> task) = 0;

  // Sends `request`, passes the response to `sink`, and calls `done` at its end. The stream fails
  // with DeadlineExceeded if no data arrives for `idle_timeout`. No callback runs before OpenStream
  // returns.
  virtual Id OpenStream(HttpRequest request, absl::Duration idle_timeout, ResponseSink& sink,
                        std::function<void(absl::Status)> done) = 0;

  // Runs `task` once, after `delay`.
  virtual Id StartTimer(absl::Duration delay, std::function<void()> task) = 0;

  // Cancels a stream or timer; none of its callbacks runs afterwards. Does nothing if `id` is zero
  // or has already completed.
  virtual void Cancel(Id id) = 0;
};

// Sends HTTP requests to one API server, with its credentials. Thread-safe.
class Transport {
 public:
  // Creates a libcurl transport that uses HTTP/1.1 with keep-alive and follows no redirect.
  static absl::StatusOr<std::shared_ptr<Transport>> Create(const Config& config);

  virtual ~Transport() = default;

  // Sends `request` on the caller's thread, and passes the response to `sink`. A write is never
  // resent. Returns OK for any HTTP status. If a failed write may have reached the server,
  // IsOutcomeUnknown is true for the error.
  virtual absl::Status Send(const HttpRequest& request, const Cancellation& cancellation,
                            ResponseSink& sink) = 0;

  // Runs the exec plugin if the next request would have to, so that a caller can exclude a login
  // from that request's timeout. A transport that wraps another must forward this call.
  virtual absl::Status WaitForCredentials(const Cancellation& /*cancellation*/) {
    return absl::OkStatus();
  }

  // Returns the event loop, whose thread starts on the first call.
  virtual EventLoop& loop() = 0;
};

}  // namespace trimtab

#endif  // TRIMTAB_CLIENT_TRANSPORT_H_
