// Tests the probes, metrics, logs and event sink of RunHost.

#include "host_test.h"

#include <thread>

#include "absl/strings/escaping.h"
#include "absl/synchronization/notification.h"
#include "sockets.h"
#include "trimtab/host/manifests.h"
#include "trimtab/testing/manual_clock.h"

namespace trimtab::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::StartsWith;

TEST_F(HostTest, ReadyAfterCacheSyncAndHealthyDuringOutage) {
  DeclareMirror();
  proxy_->SetRule(
      [](const ProxiedRequest& request) { return Fault{.drop = request.Has("/widgets")}; });
  const std::jthread host = StartHost(processors_, options_);
  EXPECT_TRUE(
      WaitForHttpResponse(health_port_, "/readyz", AllOf(StartsWith("503"), HasSubstr("widgets"))));
  EXPECT_EQ(Fetch(health_port_, "/healthz"), "200 ok\n");
  proxy_->SetRule(nullptr);
  EXPECT_TRUE(WaitForHttpResponse(health_port_, "/readyz", "200 ok\n"));

  proxy_->Cut();
  EXPECT_TRUE(Eventually([&] { return log_.lines(Severity::kWarning); },
                         Contains(HasSubstr("cannot watch configmaps"))));
  EXPECT_EQ(Fetch(health_port_, "/healthz"), "200 ok\n");
  EXPECT_TRUE(WaitForHttpResponse(metrics_port_, "/metrics", HasSubstr("code=\"<error>\"")));
}

TEST_F(HostTest, UnhealthyWhileWorkersAreStuckOrMissing) {
  ManualClock clock;
  absl::Notification unblock_handler;
  std::atomic<bool>& has_handler_started = shared_flag_;
  processors_.For<Widget>("blocking").Workers(2).Sync([&](Context&, const Widget&) {
    has_handler_started = true;
    unblock_handler.WaitForNotificationWithTimeout(kDefaultWaitTimeout);
    return Done();
  });
  Processor& processor = *Must(processors_.Find("blocking"));
  processor.spec().settings.queue.clock = &clock;
  const std::jthread host = StartReadyHost();
  CreateWidget("a");
  ASSERT_TRUE(Eventually([&] { return has_handler_started.load(); }));
  clock.Advance(absl::Minutes(5));
  EXPECT_EQ(Fetch(health_port_, "/healthz"), "200 ok\n");
  clock.Advance(absl::Minutes(1));
  EXPECT_THAT(Fetch(health_port_, "/healthz"),
              StartsWith("503 processor blocking has 1 of 2 workers stuck"));
  unblock_handler.Notify();
  EXPECT_TRUE(WaitForHttpResponse(health_port_, "/healthz", "200 ok\n"));
  processor.Stop();
  EXPECT_EQ(Fetch(health_port_, "/healthz"), "503 processor blocking has 0 of its 2 workers\n");
}

TEST_F(HostTest, NamespacedRbacSufficesAndMetricsPassPromtool) {
  DeclareMirror();
  processors_.metrics().CounterOf("mirror_custom_total", "A counter that a plugin defines.").Add(3);
  const std::vector<Json> rbac = Must(RbacManifests(processors_, options_.installation));
  for (const Json& object : rbac) EXPECT_EQ(object["metadata"]["namespace"], namespace_) << object;
  UseGeneratedServiceAccount(rbac);
  options_.leader_elect = true;
  const std::jthread host = StartReadyHost();
  CreateWidget("a", 4);
  EXPECT_TRUE(
      Eventually([&] { return Must(MakeDirectApi<Widget>().Get(MakeKey("a"))).status.size; }, 4));
  for (const char* series :
       {R"(controller_runtime_reconcile_total\{controller="mirror",result="success"\} [1-9])",
        R"(controller_runtime_reconcile_errors_total\{controller="mirror"\} 0)",
        R"(controller_runtime_reconcile_time_seconds_count\{controller="mirror"\} [1-9])",
        R"(controller_runtime_max_concurrent_reconciles\{controller="mirror"\} 5)",
        R"(workqueue_adds_total\{controller="mirror",name="mirror"\} [1-9])",
        R"(workqueue_depth\{controller="mirror",name="mirror",priority="0"\} 0)",
        R"(rest_client_requests_total\{code="200",host="127.0.0.1:[0-9]+",method="PATCH"\} [1-9])",
        R"(leader_election_master_status\{name="test-[a-z0-9]+"\} 1)",
        R"(process_resident_memory_bytes [1-9])", R"(process_start_time_seconds 1)",
        R"(trimtab_cache_objects\{group="test.trimtab.dev",kind="Widget",version="v1"\} 1)",
        R"(trimtab_cache_staleness_seconds\{group="",kind="ConfigMap",version="v1"\} [0-9])",
        R"(trimtab_skipped_writes_total\{controller="mirror"\} [1-9])", "mirror_custom_total 3"}) {
    ASSERT_TRUE(WaitForHttpResponse(metrics_port_, "/metrics", ContainsRegex(series))) << series;
  }
  const std::string metrics_path =
      dir_.Write("metrics", Fetch(metrics_port_, "/metrics").substr(4));
  const CommandResult promtool_result =
      Must(RunCommand({.argv = {"sh", "-c", R"(promtool check metrics <"$0")", metrics_path}}));
  EXPECT_EQ(promtool_result.exit_status, 0) << promtool_result.out << promtool_result.err;
  EXPECT_THAT(log_.errors(), IsEmpty());
}

TEST_F(HostTest, SecureMetricsRequireAuthorizedToken) {
  DeclareMirror();
  options_.metrics_secure = true;
  const std::jthread host = StartReadyHost();
  const auto scrape = [&](const std::string& token) {
    return Fetch({.server = "https://" + FormatLoopbackAddress(metrics_port_),
                  .insecure_skip_tls_verify = true,
                  .token = {token}},
                 {.target = "/metrics"});
  };
  EXPECT_THAT(Fetch(metrics_port_, "/metrics"), StartsWith("no response"));
  EXPECT_THAT(scrape(""), StartsWith("401"));
  EXPECT_THAT(scrape("wrong"), StartsWith("401"));
  EXPECT_THAT(scrape(Must(plane().TokenFor(MakeKey("no-roles")))), StartsWith("403"));
  EXPECT_THAT(scrape(config_.token.data), StartsWith("200 # HELP"));
  proxy_->Cut();
  EXPECT_THAT(scrape(config_.token.data), StartsWith("503"));
}

TEST_F(HostTest, LogsIdentifyTheSyncAndContainNoSecret) {
  const std::string password = RandomText(20);
  processors_.For<Widget>("leaky").Owns<Secret>().Sync([&](Context& ctx, const Widget&) {
    return Terminal(
        ctx.ApplyOwned(Secret{.metadata = {.name = "a"}, .data = {{"bad key", password}}})
            .status());
  });
  config_.server.insert(std::string_view("https://").size(), StrCat("user:", password, "@"));
  CreateWidget("a");
  const std::jthread host = StartReadyHost();
  EXPECT_TRUE(
      Eventually([&] { return log_.errors(); },
                 Contains(HasSubstr(StrCat("processor=leaky key=", namespace_, "/a sync=")))));
  std::vector<std::string> outputs = log_.lines(Severity::kDebug);
  outputs.push_back(Fetch(metrics_port_, "/metrics"));
  for (const std::string& secret : {password, absl::Base64Escape(password), config_.token.data}) {
    EXPECT_THAT(outputs, Each(Not(HasSubstr(secret))));
  }
}

TEST_F(HostTest, EventSinkReceivesPhaseChangesAndHandlerEvents) {
  const ScriptedServer sink(ScriptedServer::RespondWith([this](const std::string& event) {
    const Json data = MustParseYaml(GetHttpBody(event));
    call_log_.Add(StrCat(GetHttpHeader(event, "ce-type"), " ", GetHttpHeader(event, "ce-subject"),
                         " ", data["from"].AsString(), ">", data["phase"].AsString()));
    return FormatHttpResponse(202);
  }));
  processors_.For("phased", GetApiResource<Widget>()).Sync([](Context& ctx, const Object& widget) {
    const std::string& phase = widget.fields["status"]["phase"].AsString();
    if (phase == "Running") ctx.Publish("com.example.ran", Json::Map{{"phase", "own"}});
    return ctx.EditStatus(widget, [&](Json& status) {
      status.Mutable("phase") = phase.empty() ? "Starting" : "Running";
    });
  });
  options_.event_sink = {.url = sink.url(), .workers = 1};
  const std::jthread host = StartReadyHost();
  CreateWidget("a");
  ASSERT_TRUE(Eventually([&] { return call_log_.Get(); }, SizeIs(Ge(3))));
  std::vector<std::string> events = call_log_.Get();
  events.resize(3);
  const std::string phase_changed_prefix = StrCat("dev.trimtab.phase.changed ", namespace_, "/a ");
  EXPECT_THAT(events, ElementsAre(phase_changed_prefix + ">Starting",
                                  phase_changed_prefix + "Starting>Running",
                                  StrCat("com.example.ran ", namespace_, "/a >own")));
}

}  // namespace
}  // namespace trimtab::testing
