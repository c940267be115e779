// Tests the logging proxy between scripted clients, backends and sinks.

#include "proxy_fixture.h"

namespace trimtab::testing::proxy_tests {
namespace {

TEST_F(ProxyTest, RequestAndResponseEventsMatchKServeFormat) {
  options_.log = {.inference_service = "iris",
                  .namespace_ = "models",
                  .component = "predictor",
                  .endpoint = "default",
                  .metadata_headers = {"X-Tenant", "X-Absent"}};
  StartProxy(ScriptedServer::RespondWith([&](const std::string& request) {
    backend_requests_.Add(request);
    return FormatHttpResponse(
        422, "no", "Content-Type: text/plain\r\nSet-Cookie: secret\r\nKeep-Alive: 5\r\n");
  }));
  const std::string response = SendToProxy(FormatPostRequest(
      "{}",
      "Content-Type: application/json\r\nCe-Id: a%20b%\r\nAuthorization: secret\r\nx-tenant: "
      "é 5%\r\n"
      "X-Tenant: \"b\"\r\nConnection: X-Hop\r\nX-Hop: 1\r\nX-Forwarded-For: 192.0.2.1\r\n"));
  EXPECT_THAT(response, AllOf(StartsWith("HTTP/1.1 422 Reason"), HasSubstr("Set-Cookie: secret"),
                              Not(HasSubstr("Keep-Alive: 5")), EndsWith("\r\nno")));
  EXPECT_THAT(backend_requests_.Get(),
              ElementsAre(AllOf(StartsWith("POST /predict?v=1 HTTP/1.1\r\nHost: h\r\n"),
                                HasSubstr("Authorization: secret"), Not(HasSubstr("X-Hop")),
                                HasSubstr("X-Forwarded-For: 192.0.2.1, 127.0.0.1\r\n"))));
  ASSERT_THAT(StopAndSummarizeEvents(), ElementsAre("request {}", "422 no"));
  const std::vector<std::string> events = StopAndGetEvents();
  EXPECT_EQ(GetHttpHeader(events[0], "ce-type"), "org.kubeflow.serving.inference.request");
  EXPECT_EQ(GetHttpHeader(events[1], "ce-type"), "org.kubeflow.serving.inference.response");
  EXPECT_EQ(GetHttpHeader(events[0], "content-type"), "application/json");
  EXPECT_EQ(GetHttpHeader(events[1], "content-type"), "text/plain");
  for (const std::string& event : events) {
    std::string attributes;
    for (const char* name :
         {"id", "inferenceservicename", "namespace", "component", "endpoint", "metadata"}) {
      attributes += GetHttpHeader(event, StrCat("ce-", name)) + " ";
    }
    EXPECT_EQ(attributes,
              R"(a%20b%25 iris models predictor default {"X-Tenant":["\u00e9 5\u0025","\"b\""]} )");
    EXPECT_EQ(GetHttpHeader(event, "ce-source"), StrCat("http://localhost:", proxy_->port(), "/"));
    EXPECT_THAT(event, Not(HasSubstr("secret")));
  }
  EXPECT_THAT(options_.metrics.Scrape(),
              HasSubstr("trimtab_proxy_requests_total{code=\"422\"} 1\n"));
}

TEST_F(ProxyTest, ConnectionsAreReusedAndProbesAreNotLogged) {
  StartProxy(MakeEchoScript());
  {
    const Socket client(proxy_->port());
    client.Send(FormatPostRequest("a") + FormatPostRequest("b", "User-Agent: kube-probe/1.34\r\n") +
                "GET / HTTP/1.1\r\nHost: h\r\nUser-Agent: kube-probe/1.34\r\n\r\n");
    for (const char* body : {"a", "b", ""}) EXPECT_EQ(GetHttpBody(client.ReadMessage()), body);
  }
  EXPECT_THAT(SendToProxy("GET / HTTP/1.1\r\nHost: h\r\nK-Kubelet-Probe: 1\r\n\r\n"),
              HasSubstr(" 200 "));
  EXPECT_EQ(backend_->connections(), 1);
  ASSERT_THAT(StopAndSummarizeEvents(), ElementsAre("request a", "200 a", "request b", "200 b"));
  EXPECT_EQ(GetHttpHeader(StopAndGetEvents()[0], "ce-id"),
            GetHttpHeader(StopAndGetEvents()[1], "ce-id"));
  EXPECT_NE(GetHttpHeader(StopAndGetEvents()[0], "ce-id"),
            GetHttpHeader(StopAndGetEvents()[2], "ce-id"));
}

TEST_F(ProxyTest, BodyOverLimitIsForwardedAndEventIsTruncated) {
  options_.log = {.requests = false, .max_body_bytes = 100'000, .max_in_flight_bytes = 100'000};
  StartProxy(MakeEchoScript());
  std::string body;
  for (int i = 0; body.size() < 20'000'000; ++i) body += StrCat(i, " ");
  EXPECT_TRUE(GetHttpBody(SendToProxy(FormatPostRequest(body))) == body);
  body.resize(100'000);
  SendToProxy(FormatPostRequest(body));
  EXPECT_TRUE(StopAndSummarizeEvents() == std::vector({"200 " + body + "...", "200 " + body}));
}

TEST_F(ProxyTest, InFlightLimitDoesNotTruncateSmallBody) {
  // Each body may buffer this many bytes without counting against max_in_flight_bytes.
  constexpr size_t kUnchargedBytes = size_t{16} << 10;
  options_.log = {.responses = false, .max_in_flight_bytes = 0};
  StartProxy(MakeEchoScript());
  SendToProxy(FormatPostRequest(std::string(100'000, 'x')));
  SendToProxy(FormatPostRequest("small"));
  EXPECT_THAT(StopAndSummarizeEvents(),
              ElementsAre(AllOf(SizeIs(kUnchargedBytes + std::string_view("request ...").size()),
                                EndsWith("...")),
                          "request small"));
}

class ProxyBufferTest : public ProxyTest {
 protected:
  // Starts 40 uploads that each declare a Content-Length of 2 MB and stall after `sent_bytes`. Then
  // sends a complete request of 200 KB, and returns the event for that request. The backend reads
  // each request up to the first "$".
  std::string CaptureEventDuringStalledUploads(size_t sent_bytes) {
    constexpr size_t kUploadCount = 40;
    options_.log.responses = false;
    StartProxy([this](const Socket& socket) {
      const std::string request = socket.SendAndReceive("", "$");
      backend_requests_.Add(request.substr(0, 4));
      if (request.starts_with("POST")) socket.Send(FormatHttpResponse(200));
      socket.Stall();
    });
    std::list<Socket> uploads;
    for (size_t i = 0; i < kUploadCount; ++i) {
      uploads.emplace_back(proxy_->port())
          .Send(StrCat("PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 2000000\r\n\r\n",
                       std::string(sent_bytes - 1, 'x'), "$"));
    }
    EXPECT_TRUE(Eventually([&] { return backend_requests_.Get(); }, SizeIs(kUploadCount)));
    SendToProxy(FormatPostRequest(std::string(199'999, 'x') + "$"));
    EXPECT_TRUE(Eventually([&] { return events_.Get().size(); }, ::testing::Eq(1)));
    return events_.Get().at(0);
  }
};

TEST_F(ProxyBufferTest, LargeContentLengthOfStalledUploadsDoesNotTruncateAnotherEvent) {
  EXPECT_EQ(GetHttpBody(CaptureEventDuringStalledUploads(2)).size(), 200'000);
}

TEST_F(ProxyBufferTest, LargeStalledUploadsDoNotTruncateSmallerEvent) {
  options_.log.max_in_flight_bytes = size_t{4} << 20;
  EXPECT_EQ(GetHttpBody(CaptureEventDuringStalledUploads(1'100'000)).size(), 200'000);
}

TEST_F(ProxyTest, BodiesAreStreamedInBothDirections) {
  StartProxy([&](const Socket& socket) {
    backend_requests_.Add(socket.SendAndReceive("", "\r\n\r\n"));
    backend_requests_.Add(socket.SendAndReceive("HTTP/1.1 100 Continue\r\n\r\n", "up\r\n"));
    backend_requests_.Add(socket.SendAndReceive(
        StrCat("HTTP/1.1 200 OK\r\n", kChunkedHeaderEnd, "1\r\no\r\n2;x=y\r\nne\r\n"),
        "0\r\n\r\n"));
    socket.Send("3\r\ntwo\r\n0\r\nSum: 1\r\n\r\n");
  });
  {
    const Socket client(proxy_->port());
    EXPECT_THAT(
        client.SendAndReceive(
            StrCat("POST / HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\n", kChunkedHeaderEnd),
            "\r\n\r\n"),
        StartsWith("HTTP/1.1 100"));
    EXPECT_THAT(client.SendAndReceive("2\r\nup\r\n", "one\r\n"),
                EndsWith(StrCat(kChunkedHeaderEnd, "3\r\none\r\n")));
    EXPECT_EQ(client.SendAndReceive("0\r\n\r\n"), "3\r\ntwo\r\n0\r\nSum: 1\r\n\r\n(closed)");
  }
  EXPECT_THAT(backend_requests_.Get(),
              ElementsAre(EndsWith(kChunkedHeaderEnd), "2\r\nup\r\n", "0\r\n\r\n"));
  EXPECT_THAT(StopAndSummarizeEvents(), ElementsAre("request up", "200 onetwo"));
}

TEST_F(ProxyTest, ResponseIsReframedForClientVersion) {
  StartProxy([](const Socket& socket) {
    const std::string request = socket.ReadMessage();
    socket.Send(request.starts_with("HEAD")
                    ? "HTTP/1.1 200 OK\r\nContent-Length: 9\r\nConnection: close\r\n\r\n"
                : request.starts_with("DELETE") ? "HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\nhalf"
                                                : "HTTP/1.0 200 OK\r\n\r\nall");
  });
  {
    const Socket client(proxy_->port());
    EXPECT_THAT(client.SendAndReceive("HEAD / HTTP/1.1\r\nHost: h\r\n\r\n", "\r\n\r\n"),
                HasSubstr("Content-Length: 9"));
    EXPECT_THAT(client.SendAndReceive(kGetRequest, "0\r\n\r\n"),
                EndsWith(StrCat(kChunkedHeaderEnd, "3\r\nall\r\n0\r\n\r\n")));
    EXPECT_THAT(client.SendAndReceive("DELETE / HTTP/1.1\r\nHost: h\r\n\r\n"),
                EndsWith("half(closed)"));
  }
  EXPECT_THAT(Socket(proxy_->port()).SendAndReceive("GET / HTTP/1.0\r\n\r\n"),
              EndsWith("\r\n\r\nall(closed)"));
  EXPECT_THAT(StopAndSummarizeEvents(),
              ElementsAre("request ", "200 ", "request ", "200 all", "request ", "200 half...",
                          "request ", "200 all"));
}

TEST_F(ProxyTest, UpgradedConnectionIsTunneled) {
  StartProxy([&](const Socket& socket) {
    backend_requests_.Add(GetHttpHeader(socket.ReadMessage(), "upgrade"));
    backend_requests_.Add(socket.SendAndReceive(
        "HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\nhi", "ping"));
    socket.Send("pong");
  });
  const std::string upgrade_prefix =
      "GET / HTTP/1.1\r\nHost: h\r\nConnection: Upgrade\r\nUpgrade: ";
  {
    const Socket client(proxy_->port());
    EXPECT_THAT(client.SendAndReceive(upgrade_prefix + "websocket\r\n\r\n", "hi"),
                HasSubstr("Upgrade: websocket"));
    EXPECT_EQ(client.SendAndReceive("ping"), "pong(closed)");
  }
  EXPECT_THAT(SendToProxy(upgrade_prefix + "h2c\r\n\r\n"), StartsWith("HTTP/1.1 502"));
  EXPECT_TRUE(Eventually([&] { return backend_requests_.Get(); },
                         ElementsAre("websocket", "ping", "(absent)", "(closed)")));
}

TEST_F(ProxyTest, RoundRobinSkipsUnreachableBackend) {
  const auto make_named_backend = [](const char* name) {
    return ScriptedServer::RespondWith(
        [name](const std::string&) { return FormatHttpResponse(200, name); });
  };
  const ScriptedServer backend_a(make_named_backend("a"));
  const ScriptedServer backend_b(make_named_backend("b"));
  StartProxy({backend_a.port(), FindFreePort(), backend_b.port()});
  std::map<std::string, int> response_counts;
  for (int i = 0; i < 20; ++i) ++response_counts[GetHttpBody(SendToProxy(FormatPostRequest("x")))];
  EXPECT_EQ(response_counts, (std::map<std::string, int>{{"a", 10}, {"b", 10}}));
}

TEST_F(ProxyTest, OnlyIdempotentRequestIsRetried) {
  StartProxy([&](const Socket& socket) {
    socket.ReadMessage();
    socket.Send(FormatHttpResponse(200));
    const std::string second_request = socket.ReadMessage();
    backend_requests_.Add(second_request.substr(0, second_request.find(' ')));
  });
  EXPECT_THAT(SendToProxy(kGetRequest), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(SendToProxy(kGetRequest), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(SendToProxy(FormatPostRequest("pay")), StartsWith("HTTP/1.1 502"));
  EXPECT_THAT(backend_requests_.Get(), ElementsAre("GET", "POST"));
  EXPECT_EQ(backend_->connections(), 2);
}

TEST_F(ProxyTest, ConnectFailureIsLoggedWithCompleteRequest) {
  StartProxy({FindFreePort()});
  const std::string body(300'000, 'x');
  EXPECT_THAT(SendToProxy(FormatPostRequest(body)),
              AllOf(StartsWith("HTTP/1.1 502"), HasSubstr("refused")));
  EXPECT_THAT(
      StopAndSummarizeEvents(),
      ElementsAre(SizeIs(std::string_view("request ").size() + body.size()), StartsWith("502 ")));
}

TEST_F(ProxyTest, EmptyBackendListGets503) {
  StartProxy(std::vector<int>());
  EXPECT_THAT(SendToProxy(FormatPostRequest("x")), StartsWith("HTTP/1.1 503"));
  EXPECT_THAT(StopAndSummarizeEvents(), ElementsAre("request x", "503 no backend is available\n"));
}

TEST_F(ProxyTest, StalledBackendOrClientTimesOut) {
  options_.limits.request_header_timeout = options_.limits.stream_idle_timeout =
      absl::Milliseconds(300);
  StartProxy(&Socket::Stall);
  // On a slow machine the timeout may expire before the client's first byte, which closes the
  // connection without a response.
  EXPECT_TRUE(Eventually([&] { return SendToProxy(kGetRequest); }, StartsWith("HTTP/1.1 504")));
  EXPECT_TRUE(Eventually([&] { return SendToProxy("GET / HT"); }, StartsWith("HTTP/1.1 408")));
  EXPECT_EQ(SendToProxy(""), "");
}

TEST_F(ProxyTest, ClientDisconnectClosesBackendConnection) {
  StartProxy([&](const Socket& socket) {
    backend_requests_.Add(socket.ReadMessage());
    socket.Stall();
    notification_.Notify();
  });
  {
    const Socket client(proxy_->port());
    client.Send(FormatPostRequest("x"));
    ASSERT_TRUE(Eventually([&] { return backend_requests_.Get(); }, SizeIs(1)));
  }
  EXPECT_TRUE(notification_.WaitForNotificationWithTimeout(kDefaultWaitTimeout));
  EXPECT_THAT(StopAndSummarizeEvents(), ElementsAre("request x", "499 ..."));
}

TEST_F(ProxyTest, MalformedRequestIsRejected) {
  StartProxy(MakeEchoScript());
  const std::string post_head_prefix = "POST / HTTP/1.1\r\nHost: h\r\n";
  const std::vector<std::pair<std::string, const char*>> cases = {
      {"\x16\x03\x01 hello\r\n\r\n", "400"},
      {post_head_prefix + "Content-Length: 1\r\n" + kChunkedHeaderEnd, "400"},
      {post_head_prefix + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", "400"},
      {post_head_prefix + "Transfer-Encoding: gzip\r\n\r\n", "400"},
      {post_head_prefix + "Host: a\r\nHost: b\r\n\r\n", "400"},
      {post_head_prefix + kChunkedHeaderEnd + "zz\r\n", "400"},
      {post_head_prefix + "Long: " + std::string(40'000, 'x'), "431"},
      {post_head_prefix + kChunkedHeaderEnd + "1;" + std::string(40'000, 'x'), "431"},
      {"CONNECT a:1 HTTP/1.1\r\n\r\n", "501"}};
  for (const auto& [request, status] : cases) {
    EXPECT_THAT(Socket(proxy_->port()).SendAndReceive(request),
                AllOf(StartsWith(StrCat("HTTP/1.1 ", status)), EndsWith("(closed)")));
  }
}

TEST_F(ProxyTest, RequestSentByteByByteIsForwarded) {
  StartProxy(MakeEchoScript());
  const Socket slow_client(proxy_->port());
  for (const char c : FormatPostRequest("byte by byte")) slow_client.Send({&c, 1});
  EXPECT_EQ(GetHttpBody(slow_client.ReadMessage()), "byte by byte");
}

TEST_F(ProxyTest, ConnectionOverLimitClosesOldestIdleConnection) {
  options_.limits.max_connections = 2;
  options_.limits.idle_timeout = absl::Hours(1);
  StartProxy(MakeEchoScript());
  const Socket newer_client(proxy_->port());
  const Socket older_client(proxy_->port());
  for (const Socket* client : {&older_client, &newer_client})
    ASSERT_EQ(GetHttpBody(SendAndReadResponse(*client, FormatPostRequest("a"))), "a");
  EXPECT_EQ(GetHttpBody(SendToProxy(FormatPostRequest("b"))), "b");
  EXPECT_EQ(older_client.SendAndReceive(""), "(closed)");
  EXPECT_EQ(GetHttpBody(SendAndReadResponse(newer_client, FormatPostRequest("c"))), "c");
}

TEST_F(ProxyTest, ClientThatKeepsSendingAfterRejectionReceivesResponse) {
  options_.limits.max_connections = 1;
  options_.limits.request_header_timeout = absl::Hours(1);
  StartProxy(MakeEchoScript());
  const std::string request = FormatPostRequest(std::string(8'000'000, 'x'));
  const Socket admitted_client(proxy_->port());
  const Socket rejected_client(proxy_->port());
  ASSERT_TRUE(rejected_client.Send(request));
  EXPECT_THAT(rejected_client.SendAndReceive(""), EndsWith("more than 1 connections\n(closed)"));
}

TEST_F(ProxyTest, ShutdownCompletesInFlightRequest) {
  options_.limits.max_connections = 2;
  StartProxy(ScriptedServer::RespondWith([&](const std::string& request) {
    backend_requests_.Add(request);
    notification_.WaitForNotification();
    return FormatHttpResponse(200, "late");
  }));
  std::jthread shutdown_thread;
  const Socket idle_client(proxy_->port());
  const Socket busy_client(proxy_->port());
  busy_client.Send(kGetRequest);
  EXPECT_TRUE(Eventually([&] { return backend_requests_.Get(); }, SizeIs(1)));
  EXPECT_THAT(SendToProxy(kGetRequest), HasSubstr("more than 2 connections"));
  shutdown_thread = std::jthread([&] { proxy_->Shutdown(kDefaultWaitTimeout); });
  EXPECT_EQ(idle_client.SendAndReceive(""), "(closed)");
  notification_.Notify();
  EXPECT_THAT(busy_client.SendAndReceive(""),
              AllOf(HasSubstr("Connection: close"), EndsWith("late(closed)")));
}

}  // namespace
}  // namespace trimtab::testing::proxy_tests
