// Tests how the proxy answers requests with a K-Network-Probe header.

#include "proxy_fixture.h"
#include "trimtab/server/http_server.h"

namespace trimtab::testing::proxy_tests {
namespace {

class ProxyReadinessTest : public ProxyTest {
 protected:
  // Adds a readiness probe for `port`. `action` is "httpGet" or "tcpSocket", and `fields` are
  // additional JSON members of that action.
  void AddProbe(std::string_view action, int port, std::string_view fields = "") {
    const std::string json =
        StrCat(R"([{"timeoutSeconds":3600,")", action, R"(":{"port":)", port, fields, "}}]");
    options_.readiness_probes.push_back(Must(ParseReadinessProbes(json, 1)).at(0));
  }
};

TEST_F(ProxyReadinessTest, ListeningBackendIsReadyWithoutForwardingOrLogging) {
  StartProxy(ScriptedServer::RespondWith([&](const std::string& request) {
    backend_requests_.Add(request);
    return FormatHttpResponse(404);
  }));
  EXPECT_TRUE(Eventually([&] { return SendToProxy(kReadinessRequest); },
                         AllOf(StartsWith("HTTP/1.1 200"), EndsWith("\r\n\r\nqueue"))));
  EXPECT_THAT(StopAndGetEvents(), IsEmpty());
  EXPECT_THAT(backend_requests_.Get(), IsEmpty());
}

TEST_F(ProxyReadinessTest, ClosedBackendPortGets503) {
  StartProxy({FindFreePort()});
  EXPECT_THAT(SendToProxy(kReadinessRequest), StartsWith("HTTP/1.1 503"));
}

TEST_F(ProxyReadinessTest, HttpProbeFollowsBackendStatus) {
  std::atomic<int> status = 500;
  const ScriptedServer model_server(ScriptedServer::RespondWith([&](const std::string& request) {
    backend_requests_.Add(request);
    return FormatHttpResponse(status, "body");
  }));
  AddProbe("httpGet", model_server.port(),
           R"(,"path":"/ready?a=1","httpHeaders":[{"name":"X-A","value":"b"}])");
  StartProxy({model_server.port()});
  EXPECT_THAT(SendToProxy(kReadinessRequest), StartsWith("HTTP/1.1 503"));
  status = 302;
  EXPECT_THAT(SendToProxy(kReadinessRequest), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(
      backend_requests_.Get(),
      AllOf(SizeIs(2), Each(AllOf(StartsWith("GET /ready?a=1 "), HasSubstr("X-A: b\r\n")))));
}

TEST_F(ProxyReadinessTest, HttpsProbeAcceptsSelfSignedCertificate) {
  const Certificate certificate = Must(SelfSignedCertificate({"model"}, absl::Hours(1)));
  const auto model_server =
      Must(HttpServer::Start({.certificate = [&] { return certificate; }},
                             [](const ServerRequest&) { return ServerResponse(); }));
  AddProbe("httpGet", model_server->port(), R"(,"scheme":"HTTPS")");
  StartProxy(MakeEchoScript());
  EXPECT_THAT(SendToProxy(kReadinessRequest), StartsWith("HTTP/1.1 200"));
}

TEST_F(ProxyReadinessTest, OneFailingProbeOfSeveralGets503) {
  const ScriptedServer model_server(MakeEchoScript());
  AddProbe("tcpSocket", model_server.port());
  AddProbe("tcpSocket", FindFreePort());
  StartProxy({model_server.port()});
  EXPECT_THAT(SendToProxy(kReadinessRequest), StartsWith("HTTP/1.1 503"));
}

TEST_F(ProxyReadinessTest, ProbeTimeoutGets503) {
  const ScriptedServer model_server(&Socket::Stall);
  AddProbe("httpGet", model_server.port());
  options_.readiness_probes[0].timeout = absl::Milliseconds(50);
  StartProxy(MakeEchoScript());
  EXPECT_THAT(SendToProxy(kReadinessRequest), StartsWith("HTTP/1.1 503"));
}

TEST_F(ProxyReadinessTest, StalledProbeBlocksNeitherTrafficNorShutdown) {
  const ScriptedServer model_server(&Socket::Stall);
  AddProbe("httpGet", model_server.port());
  StartProxy(MakeEchoScript());
  const Socket kubelet(proxy_->port());
  kubelet.Send(kReadinessRequest);
  ASSERT_TRUE(Eventually([&] { return model_server.connections(); }, ::testing::Eq(1)));
  EXPECT_EQ(GetHttpBody(SendToProxy(FormatPostRequest("x"))), "x");
  proxy_->Shutdown(absl::ZeroDuration());
  EXPECT_EQ(kubelet.SendAndReceive(""), "(closed)");
}

TEST_F(ProxyReadinessTest, NetworkProbeEchoesHash) {
  StartProxy({FindFreePort()});
  const std::string head = "GET / HTTP/1.1\r\nHost: h\r\nK-Network-Probe: probe\r\n";
  EXPECT_THAT(SendToProxy(head + "K-Network-Hash: abc\r\n\r\n"),
              AllOf(StartsWith("HTTP/1.1 200"), HasSubstr("K-Network-Hash: abc\r\n")));
  EXPECT_THAT(SendToProxy(head + "\r\n"), StartsWith("HTTP/1.1 400"));
}

TEST_F(ProxyReadinessTest, RequestWithBodyIsForwardedAndLoggedDespiteProbeHeader) {
  StartProxy(MakeEchoScript());
  SendToProxy(FormatPostRequest("x", "K-Network-Probe: queue\r\n"));
  EXPECT_THAT(StopAndSummarizeEvents(), ElementsAre("request x", "200 x"));
}

TEST(ReadinessProbeTest, ParseRejectsInvalidProbe) {
  for (const auto& [json, expected_message] :
       {std::pair{R"({"grpc":{"port":1}})", "grpc"},
        {R"({"tcpSocket":{"port":70000}})", "70000"},
        {R"({"httpGet":{"port":1,"scheme":"FTP"}})", "scheme"}}) {
    EXPECT_THAT(ParseReadinessProbes(json, 1), Fails(Code::kInvalidArgument, expected_message));
  }
}

}  // namespace
}  // namespace trimtab::testing::proxy_tests
