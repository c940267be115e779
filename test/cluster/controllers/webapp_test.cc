// Tests the WebApp plugin, both in this process and under `trimtab run`.

#include "webapp.h"

#include <csignal>

#include "absl/strings/str_split.h"
#include "absl/synchronization/notification.h"
#include "cluster_test.h"
#include "trimtab/api/apps_v1.h"

namespace trimtab::testing {
namespace {

using apps::v1::Deployment;
using core::v1::Service;

class WebAppTest : public ClusterTest {
 protected:
  void StartPlugin() {
    Must(LoadPlugin(GetBuildPath("lib/trimtab/webapp.so"), processors_));
    StartProcessors();
  }

  void CreateWebApp() const {
    Must(MakeDirectApi<WebApp>().Create(
        {.metadata = {.name = "a"},
         .spec = {.args = {"--fast"},
                  .config = {{"value", "1"}, {"extra", "x"}},
                  .env = {{.name = "MODE", .value = "on"}},
                  .image = "web:1",
                  .port = 8080,
                  .replicas = 2,
                  .resources = {{.requests = {{"cpu", "1000m"}, {"memory", "2048Mi"}}}}}}));
  }

  ::testing::AssertionResult WaitUntilReady(int replicas) const {
    return Eventually(
        [&] { return MakeDirectApi<WebApp>().Get(MakeKey("a")); },
        AllOf(IsOkAnd(HasCondition("Ready")), IsOkAndSatisfies([=](const WebApp& app) {
                return app.status.ready_replicas == replicas;
              })));
  }

  core::v1::Container GetContainer() const {
    return Must(MakeDirectApi<Deployment>().Get(MakeKey("a"))).spec.template_.spec.containers.at(0);
  }

  // After overlapping rollouts a Deployment can become ready and then change again, which correctly
  // updates the WebApp's status. The check therefore uses only an iteration in which the Deployment
  // did not change.
  void ExpectNoWritesInSteadyState() {
    const auto get_resource_version = [&] {
      return Must(MakeDirectApi<Deployment>().Get(MakeKey("a"))).metadata.resource_version;
    };
    int write_count = 0;
    ASSERT_TRUE(Eventually([&] {
      const std::string earlier_version = get_resource_version();
      WaitUntilIdle();
      const int earlier_write_count = CountWrites();
      const uint64_t earlier_sync_count = GetProcessorStats().syncs;
      PatchObject<WebApp>("a",
                          StrCat("metadata: {annotations: {resync: '", ++resync_count_, "'}}"));
      WaitUntilIdle();
      EXPECT_GT(GetProcessorStats().syncs, earlier_sync_count);
      write_count = CountWrites() - earlier_write_count;
      return get_resource_version() == earlier_version;
    }));
    EXPECT_EQ(write_count, 0);
  }

  std::vector<std::string> MakeRunArguments(const Config& config) const {
    return {"run",
            "--processors",
            "webapp",
            "-n",
            namespace_,
            "--kubeconfig",
            dir_.Write("kubeconfig", BuildKubeconfig(config))};
  }

  void ExpectSingleErrorLine(const Config& config, const std::string& cause,
                             const std::string& remedy) const {
    const CommandResult result = RunTrimtabCommand(MakeRunArguments(config));
    EXPECT_EQ(result.exit_status, 1);
    EXPECT_THAT(result.err, AllOf(HasSubstr(cause), HasSubstr(remedy)));
    EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result.err;
  }

  TempDir dir_;
  int resync_count_ = 0;
};

TEST_F(WebAppTest, CreateUpdateAndDeletePropagateToOwnedObjects) {
  StartPlugin();
  CreateWebApp();
  ASSERT_TRUE(WaitUntilReady(2));
  EXPECT_EQ(GetConfigMapValue("a"), "1");
  EXPECT_EQ(Must(MakeDirectApi<Service>().Get(MakeKey("a"))).spec.ports.at(0).port, 8080);
  EXPECT_THAT(GetContainer().args, ElementsAre("--fast"));
  EXPECT_EQ(GetContainer().env.at(0).value, "on");
  EXPECT_EQ(GetContainer().resources.requests.at("memory").text(), "2Gi");
  ExpectNoWritesInSteadyState();

  PatchObject<WebApp>(
      "a", "spec: {image: 'web:2', replicas: 0, port: 81, args: null, config: {extra: null}}");
  ASSERT_TRUE(WaitUntilReady(0));
  EXPECT_EQ(Must(MakeDirectApi<WebApp>().Get(MakeKey("a"))).status.observed_generation, 2);
  EXPECT_EQ(GetContainer().image, "web:2");
  EXPECT_THAT(GetContainer().args, IsEmpty());
  EXPECT_THAT(Must(MakeDirectApi<Service>().Get(MakeKey("a"))).spec.ports, SizeIs(1));
  EXPECT_THAT(Must(MakeDirectApi<ConfigMap>().Get(MakeKey("a"))).data, SizeIs(1));
  ExpectNoWritesInSteadyState();

  Must(MakeDirectApi<WebApp>().Delete(MakeKey("a"), {.propagation = Propagation::kForeground}));
  EXPECT_TRUE(Eventually([&] { return MakeDirectApi<WebApp>().Get(MakeKey("a")); }, IsNotFound()));
  EXPECT_TRUE(
      Eventually([&] { return MakeDirectApi<Deployment>().Get(MakeKey("a")); }, IsNotFound()));
  EXPECT_TRUE(Eventually([&] { return MakeDirectApi<Service>().Get(MakeKey("a")); }, IsNotFound()));
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, "(absent)"));
  EXPECT_THAT(log_.errors(), Not(Contains(HasSubstr("processor=webapp"))));
}

TEST_F(WebAppTest, DriftIsRepairedAndForeignFieldsArePreserved) {
  StartPlugin();
  CreateWebApp();
  ASSERT_TRUE(WaitUntilReady(2));
  PatchObject<Deployment>(
      "a",
      "{metadata: {labels: {theirs: x}}, spec: {minReadySeconds: 0, revisionHistoryLimit: 3}}");
  const core::v1::Container expected = GetContainer();
  for (const char* drift :
       {"image: other", "args: [--fast, --extra]", "args: null",
        "env: [{name: MODE, value: 'off'}]", "env: [{name: MODE, $patch: delete}]",
        "resources: {requests: {cpu: 2}}"}) {
    Must(MakeDirectApi<Deployment>().Patch(
        MakeKey("a"), Patch::StrategicMerge(MustParseYaml(StrCat(
                          "spec: {template: {spec: {containers: [{name: web, ", drift, "}]}}}")))));
    EXPECT_TRUE(Eventually([&] { return GetContainer(); }, expected)) << drift;
  }
  PatchObject<Deployment>("a", "spec: {replicas: 5}", "scale");
  PatchObject<ConfigMap>("a", "{data: null, metadata: {managedFields: [{}]}}");
  Must(MakeDirectApi<Service>().Delete(MakeKey("a")));
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, "1"));
  EXPECT_TRUE(Eventually([&] { return MakeDirectApi<Service>().Get(MakeKey("a")); }, IsOk()));
  EXPECT_TRUE(Eventually([&] { return MakeDirectApi<Deployment>().Get(MakeKey("a")); },
                         IsOkAndSatisfies([](const Deployment& deployment) {
                           return deployment.spec.replicas == 2 && ReadinessOf(deployment).ready();
                         })));
  ASSERT_TRUE(WaitUntilReady(2));
  const Deployment deployment = Must(MakeDirectApi<Deployment>().Get(MakeKey("a")));
  EXPECT_EQ(deployment.spec.revision_history_limit, 3);
  EXPECT_EQ(deployment.metadata.labels.at("theirs"), "x");
  ExpectNoWritesInSteadyState();
}

TEST_F(WebAppTest, OmittedReplicasAreLeftToAnAutoscaler) {
  StartPlugin();
  Must(MakeDirectApi<WebApp>().Create({.metadata = {.name = "a"}, .spec = {.image = "web:1"}}));
  ASSERT_TRUE(WaitUntilReady(1));
  PatchObject<Deployment>("a", "spec: {replicas: 3}", "scale");
  PatchObject<WebApp>("a", "spec: {image: 'web:2'}");
  ASSERT_TRUE(Eventually([&] { return GetContainer().image; }, "web:2"));
  EXPECT_TRUE(WaitUntilReady(3));
  EXPECT_EQ(Must(MakeDirectApi<Deployment>().Get(MakeKey("a"))).spec.replicas, 3);
}

TEST_F(WebAppTest, RemovingReplicasFieldTransfersItToAutoscaler) {
  StartPlugin();
  CreateWebApp();
  ASSERT_TRUE(WaitUntilReady(2));
  PatchObject<WebApp>("a", "spec: {replicas: null}");
  ASSERT_TRUE(WaitUntilReady(1));
  PatchObject<Deployment>("a", "spec: {replicas: 3}", "scale");
  EXPECT_TRUE(WaitUntilReady(3));
  ExpectNoWritesInSteadyState();
  EXPECT_EQ(Must(MakeDirectApi<Deployment>().Get(MakeKey("a"))).spec.replicas, 3);
}

TEST_F(WebAppTest, RestartWritesOnlyObjectsThatChangedWhileStopped) {
  StartPlugin();
  CreateWebApp();
  ASSERT_TRUE(WaitUntilReady(2));
  WaitUntilIdle();
  const int write_count = CountWrites();
  StartProcessors();
  ExpectNoWritesInSteadyState();
  EXPECT_EQ(CountWrites(), write_count);

  StopProcessors();
  PatchObject<ConfigMap>("a", "data: {value: drifted}");
  PatchObject<WebApp>("a", "spec: {replicas: 1}");
  StartProcessors();
  EXPECT_TRUE(WaitUntilReady(1));
  EXPECT_EQ(GetConfigMapValue("a"), "1");
}

TEST_F(WebAppTest, ExpiredResourceVersionRelistsAndConverges) {
  StartPlugin();
  CreateWebApp();
  ASSERT_TRUE(WaitUntilReady(2));
  WaitUntilIdle();
  const auto count_lists = [&] {
    return proxy_->Count([](const auto& request) {
      return request.Has("webapps?") && request.Has("sendInitialEvents");
    });
  };
  const int earlier_list_count = count_lists();
  proxy_->Cut();
  PatchObject<WebApp>("a", "spec: {replicas: 3}");
  Must(MakeDirectApi<Service>().Delete(MakeKey("a")));
  Must(plane().RestartApiServer());
  proxy_->Reopen();
  EXPECT_TRUE(WaitUntilReady(3));
  EXPECT_TRUE(Eventually([&] { return MakeDirectApi<Service>().Get(MakeKey("a")); }, IsOk()));
  EXPECT_GT(count_lists(), earlier_list_count);
  ExpectNoWritesInSteadyState();
}

TEST_F(WebAppTest, RejectedApplyIsReportedInConditionAndNotRetried) {
  StartPlugin();
  Must(MakeDirectApi<WebApp>().Create(
      {.metadata = {.name = "a"}, .spec = {.config = {{"no/slash", ""}}, .image = "web"}}));
  WaitUntilIdle();
  EXPECT_THAT(Must(MakeDirectApi<WebApp>().Get(MakeKey("a"))).status.conditions.at(0).message,
              HasSubstr("no/slash"));
  EXPECT_EQ(GetProcessorStats().queue.delayed, 0);
}

TEST_F(WebAppTest, RunFinishesInFlightSyncOnSigterm) {
  const auto resume_write = std::make_shared<absl::Notification>();
  const auto has_write_started = std::make_shared<std::atomic<bool>>(false);
  proxy_->SetRule([has_write_started, resume_write](const ProxiedRequest& request) {
    if (request.is_write() && !has_write_started->exchange(true))
      resume_write->WaitForNotificationWithTimeout(kDefaultWaitTimeout);
    return Fault();
  });
  CreateWebApp();
  std::vector<std::string> arguments = MakeRunArguments(config_);
  arguments.insert(
      arguments.end(),
      {"--config", dir_.Write("settings.yaml", "{log: {format: json}, shutdownGrace: 5m}")});
  const auto process = Must(Subprocess::Start(MakeTrimtabCommand(arguments)));
  EXPECT_TRUE(Eventually([&] { return has_write_started->load(); })) << process->err();
  process->Signal(SIGTERM);
  EXPECT_TRUE(Eventually([&] { return process->err(); }, HasSubstr("stopping")));
  resume_write->Notify();
  EXPECT_THAT(process->Wait(test_deadline_), IsOkAnd(0));
  TRIMTAB_EXPECT_OK(MakeDirectApi<Service>().Get(MakeKey("a")));
  EXPECT_EQ(Must(MakeDirectApi<WebApp>().Get(MakeKey("a"))).status.observed_generation, 1);
  for (const absl::string_view line : absl::StrSplit(process->err(), '\n', absl::SkipEmpty())) {
    EXPECT_THAT(Json::Parse(ToStdStringView(line)),
                IsOkAndSatisfies([](const Json& json) { return json["msg"].is_string(); }))
        << line;
  }
}

TEST_F(WebAppTest, RunReportsEachStartupFailureInOneMessage) {
  Config unreachable_config = config_;
  unreachable_config.server = StrCat("https://127.0.0.1:", FindFreePort());
  ExpectSingleErrorLine(unreachable_config,
                        "cannot reach the API server at " + unreachable_config.server,
                        "check that the cluster is running");

  Config wrong_ca_config = config_;
  wrong_ca_config.certificate_authority.file =
      Must(CreateCertificateAuthority(dir_, "other")).certificate;
  ExpectSingleErrorLine(wrong_ca_config, "is not trusted", "certificate-authority");

  Config unauthorized_config = config_;
  unauthorized_config.token.data = "wrong";
  ExpectSingleErrorLine(unauthorized_config, "rejected the credentials", "log in again");

  unauthorized_config.token.data = Must(plane().TokenFor(MakeKey("unprivileged")));
  ExpectSingleErrorLine(unauthorized_config, "cannot list resource \"webapps\"",
                        "grant that in a Role");

  const CommandResult result = RunTrimtabCommand(
      {"run", "--processors", "webapp", "--kubeconfig", dir_.Write("broken", "a: [\n")});
  EXPECT_EQ(result.exit_status, 1);
  EXPECT_THAT(result.err, AllOf(HasSubstr("broken: line 2"), HasSubstr("correct the file")));
}

}  // namespace
}  // namespace trimtab::testing
