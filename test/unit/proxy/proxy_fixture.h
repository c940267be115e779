// The fixture of the proxy tests: a proxy, a scripted backend, and a sink that records events.

#ifndef TRIMTAB_TEST_UNIT_PROXY_PROXY_FIXTURE_H_
#define TRIMTAB_TEST_UNIT_PROXY_PROXY_FIXTURE_H_

#include "absl/synchronization/notification.h"
#include "sockets.h"
#include "support.h"
#include "trimtab/proxy/proxy.h"

namespace trimtab::testing::proxy_tests {

using ::testing::EndsWith;
using ::testing::StartsWith;
using Script = ScriptedServer::Script;

inline constexpr char kGetRequest[] = "GET / HTTP/1.1\r\nHost: h\r\n\r\n";
inline constexpr char kReadinessRequest[] =
    "GET / HTTP/1.1\r\nHost: h\r\nK-Network-Probe: queue\r\n\r\n";
inline constexpr char kChunkedHeaderEnd[] = "Transfer-Encoding: chunked\r\n\r\n";

inline std::string FormatPostRequest(std::string_view body, std::string_view headers = "") {
  return StrCat("POST /predict?v=1 HTTP/1.1\r\nHost: h\r\n", headers,
                "Content-Length: ", body.size(), "\r\n\r\n", body);
}

inline std::string SendAndReadResponse(const Socket& socket, std::string_view request) {
  socket.Send(request);
  return socket.ReadMessage();
}

inline Script MakeEchoScript() {
  return ScriptedServer::RespondWith(
      [](const std::string& request) { return FormatHttpResponse(200, GetHttpBody(request)); });
}

class ProxyTest : public ::testing::Test {
 protected:
  void StartProxy(const Script& script) { StartProxy({backend_.emplace(script).port()}); }

  void StartProxy(const std::vector<int>& ports) {
    std::vector<Address> addresses;
    for (const int port : ports) addresses.push_back({"127.0.0.1", port});
    Must(backend_resolver_.emplace(StaticDiscoverer(addresses)).AwaitKnown({}));
    proxy_ = Must(Proxy::Start(*backend_resolver_, dispatcher_.get(), options_));
  }

  std::string SendToProxy(std::string_view request) const {
    return SendAndReadResponse(Socket(proxy_->port()), request);
  }

  // Stops the proxy and returns all events in order.
  std::vector<std::string> StopAndGetEvents() {
    if (proxy_ != nullptr) proxy_->Shutdown(kDefaultWaitTimeout);
    dispatcher_->Shutdown(kDefaultWaitTimeout);
    return events_.Get();
  }

  // Stops the proxy, and returns a summary of each event: "request" or the response's status code,
  // then the body, then "..." if the body is truncated.
  std::vector<std::string> StopAndSummarizeEvents() {
    std::vector<std::string> summaries;
    for (const std::string& event : StopAndGetEvents()) {
      const bool is_request = GetHttpHeader(event, "ce-type").ends_with("request");
      summaries.push_back(StrCat(is_request ? "request" : GetHttpHeader(event, "ce-statuscode"),
                                 " ", GetHttpBody(event),
                                 GetHttpHeader(event, "ce-truncated") == "true" ? "..." : ""));
    }
    return summaries;
  }

  static std::unique_ptr<Dispatcher> MakeSingleWorkerDispatcher(const std::string& url) {
    DispatcherOptions options = PayloadSinkOptions(url);
    options.workers = 1;
    options.timeout = kDefaultWaitTimeout;
    return Must(Dispatcher::Create(options));
  }

  CallLog events_;  // The HTTP requests that the sink received.
  CallLog backend_requests_;
  // Synchronizes a test with its backend script. It is a member so that it outlives `backend_`.
  absl::Notification notification_;
  const ScriptedServer sink_{ScriptedServer::RespondWith([this](const std::string& event) {
    events_.Add(event);
    return FormatHttpResponse(202);
  })};
  const std::unique_ptr<Dispatcher> dispatcher_ = MakeSingleWorkerDispatcher(sink_.url());
  ProxyOptions options_{.limits = {.request_header_timeout = kDefaultWaitTimeout,
                                   .connect_timeout = kDefaultWaitTimeout}};
  std::optional<ScriptedServer> backend_;
  std::optional<Resolver> backend_resolver_;
  std::unique_ptr<Proxy> proxy_;
};

}  // namespace trimtab::testing::proxy_tests

#endif  // TRIMTAB_TEST_UNIT_PROXY_PROXY_FIXTURE_H_
