// Tests `trimtab proxy` as KServe's agent sidecar: its arguments and its events.

#include <csignal>

#include "proxy_fixture.h"
#include "trimtab/server/http_server.h"

namespace trimtab::testing::proxy_tests {
namespace {

class KServeAgentTest : public ProxyTest {
 protected:
  // Starts `trimtab proxy` with `args` and `env`. Its backend responds to a POST with the status
  // code that the request body contains.
  void StartCommand(std::vector<std::string> args, std::map<std::string, std::string> env = {}) {
    backend_.emplace(ScriptedServer::RespondWith([](const std::string& request) {
      return FormatHttpResponse(request.starts_with("POST") ? std::stoi(GetHttpBody(request))
                                                            : 404);
    }));
    port_ = FindFreePort();
    args.insert(args.begin(),
                {"proxy", "--bind-address=127.0.0.1", StrCat("--port=", port_), "--workers=1"});
    args.insert(args.end(), {"--component-port", StrCat(backend_->port())});
    Command command = MakeTrimtabCommand(args);
    command.env.merge(env);
    process_ = Must(Subprocess::Start(command));
    EXPECT_TRUE(
        Eventually([&] { return process_->Poll() || process_->err().contains("proxying"); }));
  }

  std::string SendToCommand(std::string_view request) const {
    return SendAndReadResponse(Socket(port_), request);
  }

  void WaitForEvents(size_t event_count) const {
    EXPECT_TRUE(Eventually([&] { return events_.Get(); }, SizeIs(Ge(event_count))));
  }

  // Stops the command with SIGTERM, and returns its log.
  std::string StopCommand() {
    process_->Signal(SIGTERM);
    EXPECT_THAT(process_->Wait(Cancellation().WithTimeout(kDefaultWaitTimeout)), IsOkAnd(0));
    return process_->err();
  }

  // Starts the command with `args` and an HTTPS sink that serves `certificate_`, and sends one
  // request. Returns "delivered" if the sink received the event, or the command's log if the
  // command rejected the certificate.
  std::string LogToHttpsSink(std::vector<std::string> args) {
    std::atomic<bool> is_event_received = false;
    const auto sink = Must(HttpServer::Start({.certificate = [this] { return certificate_; }},
                                             [&](const ServerRequest&) {
                                               is_event_received = true;
                                               return ServerResponse();
                                             }));
    args.insert(args.end(), {"--log-mode", "request", "--log-url", "https://" + sink->address()});
    StartCommand(args);
    SendToCommand(FormatPostRequest("200"));
    EXPECT_TRUE(Eventually([&] {
      return is_event_received || process_->err().contains("certificate verification failed");
    }));
    return is_event_received ? "delivered" : StopCommand();
  }

  const Certificate certificate_ = Must(SelfSignedCertificate({"127.0.0.1"}, absl::Hours(1)));
  int port_ = 0;
  std::unique_ptr<Subprocess> process_;
};

TEST_F(KServeAgentTest, InjectedArgumentsSetEventAttributes) {
  StartCommand({"--log-url",
                sink_.url(),
                "--source-uri",
                "",
                "--log-mode",
                "all",
                "--inference-service",
                "iris",
                "--namespace",
                "models",
                "--endpoint",
                "",
                "--component",
                "predictor",
                "--metadata-headers",
                "X-A,X-B",
                "--metadata-annotations",
                "team=risk and fraud,example.com/rule=a=b",
                "--log-all-responses=true",
                "--logger-ca-cert-file",
                "service-ca.crt",
                "--logger-tls-skip-verify",
                "false"});
  SendToCommand(FormatPostRequest("500", "X-B: 1\r\n"));
  WaitForEvents(2);
  ASSERT_THAT(events_.Get(), SizeIs(2));
  for (const std::string& event : events_.Get()) {
    EXPECT_EQ(GetHttpHeader(event, "ce-annotations"),
              R"({"example.com/rule":"a=b","team":"risk and fraud"})");
    EXPECT_EQ(GetHttpHeader(event, "ce-metadata"), R"({"X-B":["1"]})");
    EXPECT_EQ(GetHttpHeader(event, "ce-endpoint"), "");
    EXPECT_EQ(GetHttpHeader(event, "ce-component"), "predictor");
    EXPECT_EQ(GetHttpHeader(event, "ce-source"), StrCat("http://localhost:", port_, "/"));
  }
}

TEST_F(KServeAgentTest, EmptyAnnotationsOmitExtension) {
  StartCommand({"--log-url", sink_.url(), "--metadata-annotations", "", "--metadata-headers", ""});
  SendToCommand(FormatPostRequest("200"));
  WaitForEvents(2);
  EXPECT_THAT(events_.Get(), AllOf(SizeIs(2), Each(Not(HasSubstr("annotations")))));
}

TEST_F(KServeAgentTest, EmptyLogUrlProxiesWithoutLogging) {
  StartCommand({"--log-url", ""});
  EXPECT_THAT(SendToCommand(FormatPostRequest("200")), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(StopCommand(), HasSubstr("payload logging is disabled"));
}

TEST_F(KServeAgentTest, LogAllResponsesFalseLogsOnlyStatus200) {
  StartCommand({"--log-url", sink_.url(), "--log-all-responses=false"});
  for (const char* status : {"500", "201", "200"}) SendToCommand(FormatPostRequest(status));
  WaitForEvents(4);
  EXPECT_THAT(StopAndSummarizeEvents(),
              ElementsAre("request 500", "request 201", "request 200", "200 "));
}

TEST_F(KServeAgentTest, WorkQueueSizeLimitsPendingEvents) {
  const ScriptedServer stalled_sink(&Socket::Stall);
  StartCommand({"--log-url", stalled_sink.url(), "--log-work-queue-size", "1"});
  SendToCommand(FormatPostRequest("200"));
  EXPECT_TRUE(Eventually([&] { return process_->err(); }, HasSubstr("limit of 1 events")));
}

TEST_F(KServeAgentTest, TlsSkipVerifyDisablesVerificationOnlyIfTrue) {
  EXPECT_THAT(LogToHttpsSink({"--logger-tls-skip-verify", "false"}), HasSubstr("self-signed"));
  EXPECT_THAT(LogToHttpsSink({"--logger-tls-skip-verify", "true"}), "delivered");
  EXPECT_THAT(LogToHttpsSink({"--logger-tls-skip-verify"}), "delivered");
}

TEST_F(KServeAgentTest, CaCertFileIsRelativeToMountDirectory) {
  const TempDir directory;
  directory.Write("ca.crt", certificate_.chain);
  EXPECT_THAT(
      LogToHttpsSink({"--logger-ca-cert-file", StrCat("../../..", directory.path(), "/ca.crt")}),
      "delivered");
}

TEST_F(KServeAgentTest, MissingCaCertFileWarnsAndStillVerifies) {
  EXPECT_THAT(LogToHttpsSink({"--logger-ca-cert-file", "missing.crt"}),
              AllOf(HasSubstr("/etc/tls/logger/missing.crt"), HasSubstr("self-signed")));
}

TEST_F(KServeAgentTest, UnsupportedOrInvalidFlagErrorIncludesFlagName) {
  const std::vector<std::pair<std::vector<std::string>, const char*>> cases = {
      {{"--log-url", "s3://bucket"}, "blob store"},
      {{"--log-store-path", "logs"}, "blob store"},
      {{"--log-store-format", "csv"}, "blob store"},
      {{"--log-marshaller-url", "http://localhost/"}, "blob store"},
      {{"--log-marshaller-port", "9083"}, "blob store"},
      {{"--log-batch-size", "2"}, "blob store"},
      {{"--log-batch-interval", "1s"}, "blob store"},
      {{"--enable-puller"}, "model puller"},
      {{"--config-dir", "/mnt/configs"}, "model puller"},
      {{"--model-dir", "/mnt/models"}, "model puller"},
      {{"--enable-batcher"}, "batcher"},
      {{"--max-batchsize", "32"}, "batcher"},
      {{"--max-latency", "5000"}, "batcher"},
      {{"--logger-tls-skip-verify", "maybe"}, "true or false"},
      {{"--metadata-annotations", "a=b,c"}, "KEY=VALUE"}};
  for (const auto& [args, expected_message] : cases) {
    StartCommand(args);
    EXPECT_EQ(process_->Poll(), 2) << args[0];
    EXPECT_THAT(process_->err(), AllOf(HasSubstr(args[0]), HasSubstr(expected_message)));
  }
}

TEST_F(KServeAgentTest, ReadinessProbeIsReadFromEnvironment) {
  StartCommand({},
               {{"SERVING_READINESS_PROBE", R"({"httpGet":{"port":"http"},"timeoutSeconds":90})"}});
  EXPECT_THAT(SendToCommand(kReadinessRequest), StartsWith("HTTP/1.1 503"));
  EXPECT_THAT(StopCommand(), HasSubstr("status 404"));
}

TEST_F(KServeAgentTest, InvalidReadinessProbeFailsStartup) {
  StartCommand({}, {{"SERVING_READINESS_PROBE", "{"}});
  EXPECT_EQ(process_->Poll(), 1);
  EXPECT_THAT(process_->err(), HasSubstr("SERVING_READINESS_PROBE"));
}

TEST_F(ProxyTest, RecordedTimeIsNotBeforeEventTime) {
  StartProxy(MakeEchoScript());
  SendToProxy(FormatPostRequest("x"));
  ASSERT_THAT(StopAndGetEvents(), SizeIs(2));
  for (const std::string& event : StopAndGetEvents()) {
    const auto parse_time = [&](const char* name) {
      absl::Time time;
      EXPECT_TRUE(absl::ParseTime(absl::RFC3339_full, GetHttpHeader(event, name), &time, nullptr))
          << name;
      return time;
    };
    EXPECT_GE(parse_time("ce-recordedtime"), parse_time("ce-time"));
  }
}

}  // namespace
}  // namespace trimtab::testing::proxy_tests
