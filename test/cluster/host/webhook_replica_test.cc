// Tests the removal of the webhook configurations for a URL when replicas exit.

#include "host_test.h"
#include "sockets.h"

namespace trimtab::testing {
namespace {

class WebhookReplicaTest : public HostTest {
 protected:
  using Lease = coordination::v1::Lease;

  WebhookReplicaTest() {
    options_.webhook_address = FormatLoopbackAddress(webhook_port_);
    options_.webhook_url = "https://" + options_.webhook_address;
    for (ProcessorMap* processors : {&processors_, &second_processors_}) {
      processors->For<Widget>("widget")
          .Default([](Admission&, Widget&) { return absl::OkStatus(); })
          .Validate([](Admission&, const Widget&, const Widget*) { return absl::OkStatus(); })
          .Sync([](Context&, const Widget&) { return Done(); });
    }
  }

  // The second replica has the same webhook URL as the first, as if both were behind a load
  // balancer.
  std::jthread StartSecondReplica() {
    HostOptions options = options_;
    const int health_port = FindFreePort();
    options.health_address = FormatLoopbackAddress(health_port);
    options.metrics_address = "0";
    options.webhook_address = FormatLoopbackAddress(FindFreePort());
    std::jthread host = StartHost(second_processors_, options);
    EXPECT_TRUE(WaitForHttpResponse(health_port, "/readyz", "200 ok\n"));
    return host;
  }

  std::vector<std::string> GetConfigurationUids() const {
    std::vector<std::string> uids;
    for (const std::string type : {"mutating", "validating"}) {
      const auto response = direct_client_.Get(StrCat("/apis/admissionregistration.k8s.io/v1/",
                                                      type, "webhookconfigurations/", namespace_));
      Must(IgnoreNotFound(response.status()));
      if (response.ok())
        uids.push_back(MustParseYaml(response->bytes)["metadata"]["uid"].AsString());
    }
    return uids;
  }

  std::vector<Lease> ListLeases() const {
    return Must(MakeDirectApi<Lease>().List({.namespace_ = namespace_})).items;
  }

  const int webhook_port_ = FindFreePort();
  ProcessorMap second_processors_;
};

TEST_F(WebhookReplicaTest, ExitOfOnlyReplicaRemovesConfigurationsAndWritesSucceed) {
  std::jthread host = StartReadyHost();
  ASSERT_THAT(GetConfigurationUids(), SizeIs(2));
  host = {};
  EXPECT_THAT(GetConfigurationUids(), IsEmpty());
  EXPECT_THAT(ListLeases(), IsEmpty());
  EXPECT_TRUE(Eventually(
      [&] { return MakeDirectApi<Widget>().Create({.metadata = {.name = "a"}}); }, IsOk()));
}

TEST_F(WebhookReplicaTest, ConfigurationsStayUntilLastReplicaExits) {
  std::jthread first_host = StartReadyHost();
  std::jthread second_host = StartSecondReplica();
  const std::vector<std::string> uids = GetConfigurationUids();
  ASSERT_THAT(uids, SizeIs(2));
  second_host = {};
  EXPECT_EQ(GetConfigurationUids(), uids);
  first_host = {};
  EXPECT_THAT(GetConfigurationUids(), IsEmpty());
}

TEST_F(WebhookReplicaTest, SimultaneousExitsRemoveConfigurations) {
  std::array hosts = {StartReadyHost(), StartSecondReplica()};
  for (std::jthread& host : hosts) host.request_stop();
  for (std::jthread& host : hosts) host.join();
  EXPECT_THAT(GetConfigurationUids(), IsEmpty());
}

TEST_F(WebhookReplicaTest, ExpiredLeaseDoesNotKeepConfigurations) {
  std::jthread host = StartReadyHost();
  Lease expired_lease = ListLeases().at(0);
  expired_lease.metadata = {.name = "killed", .labels = expired_lease.metadata.labels};
  expired_lease.spec.renew_time = MicroTime(absl::Now() - absl::Minutes(1));
  Must(MakeDirectApi<Lease>().Create(expired_lease));
  host = {};
  EXPECT_THAT(GetConfigurationUids(), IsEmpty());
  EXPECT_THAT(ListLeases(), IsEmpty());
}

TEST_F(WebhookReplicaTest, FailedRemovalWarnsAndSuccessorCompletesIt) {
  std::jthread host = StartReadyHost();
  proxy_->Cut();
  host = {};
  EXPECT_THAT(log_.lines(Severity::kWarning), Contains(HasSubstr("kubectl delete")));
  ASSERT_THAT(GetConfigurationUids(), SizeIs(2));
  ASSERT_THAT(ListLeases(), SizeIs(1));
  proxy_->Reopen();
  StartReadyHost();  // The returned thread is destroyed immediately, which stops the host.
  EXPECT_THAT(GetConfigurationUids(), IsEmpty());
}

TEST_F(WebhookReplicaTest, FailureToListenLeavesNoConfiguration) {
  const ScriptedServer port_holder([](const Socket&) {}, webhook_port_);
  EXPECT_THAT(RunHost(config_, processors_, options_, test_deadline_),
              Fails(Code::kAlreadyExists, "webhooks"));
  EXPECT_THAT(GetConfigurationUids(), IsEmpty());
}

}  // namespace
}  // namespace trimtab::testing
