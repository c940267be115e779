// A connection to one cluster. Api<T> provides the typed requests.
//
//   TRIMTAB_ASSIGN_OR_RETURN(Client client, Client::Connect());
//   Api<core::v1::Pod> pods(client.WithCancellation(stop.get_token()));
//
// A client is a thread-safe handle. Copies, and the With… variants, share its connections. Each
// call runs on the caller's thread and returns within Config::timeout, plus an exec plugin's run
// time. A read is retried after a connection failure or as Retry-After specifies. A write is
// retried only if the server rejected it without processing it (401, 429).

#ifndef TRIMTAB_CLIENT_CLIENT_H_
#define TRIMTAB_CLIENT_CLIENT_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trimtab/api/registry.h"
#include "trimtab/api/resource.h"
#include "trimtab/base/trace.h"
#include "trimtab/client/transport.h"

namespace trimtab {

// Describes a create, update, patch or delete request to write gates and observers.
struct Write {
  enum class Verb : uint8_t { kCreate, kUpdate, kPatch, kDelete };

  Verb verb{};
  const Resource& resource;
  ObjectKey key{};
  std::string subresource{};
  std::string uid{};  // The UID precondition of a delete, if any.
  bool dry_run = false;
  // The request body. It is set only for observers, and is valid during their call.
  std::string_view body{};
};

// The body of a successful response.
struct Response {
  RawObject object{};
  bool is_status = false;  // Whether the body is a Status instead of the object.
};

// A check that runs before each attempt at a write, and again once that attempt has a connection.
// An error aborts the write and becomes its result.
using WriteGate = std::function<absl::Status(const Write&)>;

// Receives the result of each write, before the write returns to its caller.
using WriteObserver = std::function<void(const Write&, const absl::StatusOr<Response>&)>;

// Receives each object that a get or a list returns, on the reading thread.
using ReadObserver = std::function<void(const Resource&, std::string_view bytes, Encoding)>;

class Client {
 public:
  // Creates a client from LoadConfig(`options`). It doesn't contact the server.
  static absl::StatusOr<Client> Connect(const ConfigOptions& options = {});
  // Creates a client from `config`. It doesn't contact the server.
  static absl::StatusOr<Client> Create(Config config);

  Client(Config config, std::shared_ptr<Transport> transport);

  [[nodiscard]] Client WithCancellation(Cancellation cancellation) const;
  [[nodiscard]] Client WithImpersonation(Impersonation impersonation) const;
  // Returns a copy whose writes the server attributes to `field_manager` in managedFields. The
  // default is "trimtab".
  [[nodiscard]] Client WithFieldManager(std::string field_manager) const;
  // Returns a copy that checks `gate` after its existing write gates.
  [[nodiscard]] Client WithGate(WriteGate gate) const;
  // Returns a copy that calls `observer` after its existing write observers.
  [[nodiscard]] Client WithObserver(WriteObserver observer) const;
  // Returns a copy whose only read observer is `observer`.
  [[nodiscard]] Client WithReadObserver(ReadObserver observer) const;

  // Returns a copy that creates a span for each request, and sends the span's `traceparent` header.
  // The spans are children of `parent`, if `parent` is valid.
  [[nodiscard]] Client WithTracer(std::shared_ptr<Tracer> tracer, SpanContext parent = {}) const;

  // Starts a span with the same parent as this client's requests.
  Span StartSpan(std::string_view name, SpanData::Kind kind = SpanData::Kind::kInternal) const {
    return {tracer_, parent_span_, name, kind};
  }

  const std::shared_ptr<Tracer>& tracer() const { return tracer_; }
  const Config& config() const;
  Transport& transport() const;
  const Cancellation& cancellation() const { return cancellation_; }
  const std::string& field_manager() const { return field_manager_; }

  // Sends a GET request for any path, such as "/version".
  absl::StatusOr<RawObject> Get(std::string target,
                                std::string_view accept = "application/json") const;

  // Passes the response body to `consume` as it arrives. Config::timeout doesn't apply; only the
  // client's cancellation does.
  absl::Status Stream(std::string target,
                      absl::FunctionRef<absl::Status(std::string_view)> consume) const;

  // Sends `request`, which `write` describes. Checks the write gates, and passes the result to the
  // write observers.
  absl::StatusOr<Response> Send(const Write& write, HttpRequest request) const;

  // Adds this client's impersonation headers to a `request` that the caller sends through the
  // transport directly.
  absl::Status Prepare(HttpRequest& request) const;
  // Passes the server's warnings in `headers` to Config::on_warning, or logs them.
  void ReportWarnings(const HttpResponseHeaders& headers) const;
  // Passes the encoded object `bytes` to the read observer.
  void ReportRead(const Resource& resource, std::string_view bytes, Encoding encoding) const;

 private:
  friend class Watcher;
  struct SharedState;  // The state that all copies of a client share.
  using Consumer = absl::FunctionRef<absl::Status(std::string_view)>;

  // `write` is null for a read. If `consume` is not null, it receives the body of a successful
  // response, which is then not buffered.
  absl::StatusOr<Response> SendWithRetries(HttpRequest& request, const Write* write,
                                           const Consumer* consume) const;
  // Waits for the client's rate limiter, and then runs the request's `pre_send_check`.
  absl::Status WaitUntilSendAllowed(const HttpRequest& request,
                                    const Cancellation& cancellation) const;
  // The number of etcd restores that this server's watchers have detected. Access it only on the
  // I/O thread.
  int& restore_count() const;

  std::shared_ptr<SharedState> shared_state_;
  Cancellation cancellation_;
  Impersonation impersonation_;
  std::string field_manager_ = "trimtab";
  std::vector<WriteGate> gates_;
  std::vector<WriteObserver> observers_;
  ReadObserver read_observer_;
  std::shared_ptr<Tracer> tracer_;
  SpanContext parent_span_;
};

}  // namespace trimtab

#endif  // TRIMTAB_CLIENT_CLIENT_H_
