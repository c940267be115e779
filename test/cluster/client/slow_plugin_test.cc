// Tests an exec plugin that runs for longer than the request timeout, as a browser login does.

#include "cluster_test.h"
#include "trimtab/base/metrics.h"
#include "trimtab/diagnostics/sources.h"

namespace trimtab::testing {
namespace {

class SlowPluginTest : public ClusterTest {
 protected:
  SlowPluginTest() {
    SetPluginToken(plane().config().token.data);
    Json kubeconfig = MustParseYaml(BuildKubeconfig(plane().config()));
    kubeconfig.Mutable("users").MutableArray()[0].Mutable("user") = Json::Map{
        {"exec",
         Json::Map{{"apiVersion", "client.authentication.k8s.io/v1beta1"},
                   {"command", "sh"},
                   {"args", Json::Array{"-c", R"(sleep 5; cat "$0")", directory_ / "out"}}}}};
    config_ = Must(LoadConfig({.kubeconfig = directory_.Write("config", DumpYaml(kubeconfig))}));
    config_.timeout = absl::Seconds(4);
  }

  void SetPluginToken(const std::string& token) const {
    directory_.Write("out", Json(Json::Map{{"apiVersion", "client.authentication.k8s.io/v1beta1"},
                                           {"kind", "ExecCredential"},
                                           {"status", Json::Map{{"token", token}}}})
                                .Dump());
  }

  const ScopedEnvironmentVariable kuberc_{"KUBERC", "off"};
  const TempDir directory_;
};

TEST_F(SlowPluginTest, RequestSucceedsAsWithKubectl) {
  const auto kubectl = Must(Subprocess::Start(
      {.argv = {"env", "kubectl", "get", "--raw=/api", "--kubeconfig", directory_ / "config"},
       .env = plane().environment()}));
  const RawObject response = Must(Must(CreateMeteredClient(config_, Metrics())).Get("/api"));
  ASSERT_THAT(kubectl->Wait(test_deadline_), IsOkAnd(0)) << kubectl->err();
  EXPECT_EQ(MustParseYaml(response.bytes), MustParseYaml(kubectl->out()));
}

TEST_F(SlowPluginTest, RetryAfterUnauthorizedSucceeds) {
  SetPluginToken("revoked");
  const Client client = Must(Client::Create(config_));
  TRIMTAB_ASSERT_OK(client.transport().WaitForCredentials(test_deadline_));
  SetPluginToken(plane().config().token.data);
  TRIMTAB_EXPECT_OK(client.Get("/api"));
}

TEST_F(SlowPluginTest, WatchCompletesInitialList) {
  Cluster cluster(Must(Client::Create(config_)), {{namespace_}, watcher_options_});
  TRIMTAB_EXPECT_OK(
      cluster.Watch<ConfigMap>().WaitForSync(test_deadline_.WithTimeout(kDefaultWaitTimeout)));
}

TEST_F(SlowPluginTest, TimeoutErrorIncludesPluginTimeout) {
  config_.exec.value().timeout = absl::Milliseconds(100);
  EXPECT_THAT(Must(Client::Create(config_)).Get("/api"),
              Fails(Code::kDeadlineExceeded, "did not exit within its timeout of 100ms"));
}

TEST_F(SlowPluginTest, CallerDeadlineStopsPlugin) {
  const Client client = Must(Client::Create(config_));
  EXPECT_THAT(
      client.WithCancellation(test_deadline_.WithTimeout(absl::Milliseconds(100))).Get("/api"),
      Fails(Code::kDeadlineExceeded, "credential plugin sh: waiting for sh"));
}

}  // namespace
}  // namespace trimtab::testing
