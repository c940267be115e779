// Tests leader election between `trimtab run` processes.

#include <csignal>

#include "absl/synchronization/notification.h"
#include "cluster_test.h"
#include "webapp.h"

namespace trimtab::testing {
namespace {

class ReplicaTest : public ClusterTest {
 protected:
  using Process = std::unique_ptr<Subprocess>;

  std::vector<std::string> BuildRunArguments(const Config& config, std::vector<std::string> flags) {
    flags.insert(flags.begin(),
                 {"run", "--processors=webapp", "-n", namespace_, "--kubeconfig",
                  dir_.Write(StrCat("kubeconfig", ++kubeconfig_count_), BuildKubeconfig(config))});
    return flags;
  }

  Process StartReplica(const Config& config, std::vector<std::string> flags,
                       const char* expected_log) {
    Process process =
        Must(Subprocess::Start(MakeTrimtabCommand(BuildRunArguments(config, std::move(flags)))));
    EXPECT_TRUE(WaitForLog(process, expected_log));
    return process;
  }

  static ::testing::AssertionResult WaitForLog(const Process& process, const char* text) {
    return Eventually([&] { return process->err(); }, HasSubstr(text));
  }

  void ApplyWebApp(const std::string& value) const {
    Must(MakeDirectApi<WebApp>().Apply(
        {.metadata = {.name = "a"}, .spec = {.config = {{"value", value}}, .image = "web:1"}}));
  }

  ::testing::AssertionResult ApplyAndWaitForConfigMap(const std::string& value) const {
    ApplyWebApp(value);
    return Eventually([&] { return GetConfigMapValue("a"); }, value);
  }

  int CountNonLeaseWrites() const {
    return proxy_->Count([](const ProxiedRequest& request) {
      return request.is_write() && !request.Has("dryRun") && !request.Has("/leases");
    });
  }

  // The Lease cannot expire during a test, so a takeover proves that the leader released it.
  const std::vector<std::string> long_lease_flags_ = {
      "--leader-elect", "--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=30m",
      "--leader-elect-retry-period=10m"};
  TempDir dir_;
  int kubeconfig_count_ = 0;
};

TEST_F(ReplicaTest, StandbyWatchesAndNeverWrites) {
  const Process leader = StartReplica(plane().config(), long_lease_flags_, "running");
  const Process standby = StartReplica(config_, long_lease_flags_, "standing by");
  ASSERT_TRUE(ApplyAndWaitForConfigMap("1"));
  EXPECT_GT(proxy_->Count(
                [](const auto& request) { return request.is_watch() && request.Has("/webapps"); }),
            0);
  standby->Signal(SIGTERM);
  EXPECT_THAT(standby->Wait(test_deadline_), IsOkAnd(0));
  EXPECT_EQ(proxy_->Count(
                [](const auto& request) { return request.is_write() && !request.Has("dryRun"); }),
            0);
}

TEST_F(ReplicaTest, SigtermFinishesActiveSyncBeforeReleasingLease) {
  const auto unblock_write = std::make_shared<absl::Notification>();
  std::atomic<bool>& has_blocked_write = shared_flag_;
  proxy_->SetRule([&has_blocked_write, unblock_write](const ProxiedRequest& request) {
    if (request.is_write() && request.Has("/configmaps") && !has_blocked_write.exchange(true)) {
      unblock_write->WaitForNotificationWithTimeout(kDefaultWaitTimeout);
    }
    return Fault();
  });
  const Process leader = StartReplica(config_, long_lease_flags_, "running");
  const Process standby = StartReplica(plane().config(), long_lease_flags_, "standing by");
  ApplyWebApp("1");
  ASSERT_TRUE(Eventually([&] { return has_blocked_write.load(); }));
  leader->Signal(SIGTERM);
  EXPECT_TRUE(WaitForLog(leader, "stopping"));
  unblock_write->Notify();
  EXPECT_THAT(leader->Wait(test_deadline_), IsOkAnd(0));
  std::vector<ProxiedRequest> writes = proxy_->requests();
  std::erase_if(writes, [](const ProxiedRequest& request) { return !request.is_write(); });
  ASSERT_THAT(writes, SizeIs(Ge(2)));
  EXPECT_THAT(writes.end()[-2].target, HasSubstr("/webapps/a/status"));
  EXPECT_THAT(writes.back().target, HasSubstr("/leases/"));
  EXPECT_TRUE(ApplyAndWaitForConfigMap("2"));
}

TEST_F(ReplicaTest, LeaderResumedAfterRenewDeadlineWritesNothing) {
  const std::vector<std::string> short_lease_flags = {
      "--leader-elect", "--leader-elect-lease-duration=5s", "--leader-elect-renew-deadline=4s",
      "--leader-elect-retry-period=200ms"};
  const Process suspended_leader = StartReplica(config_, short_lease_flags, "running");
  const Process successor = StartReplica(plane().config(), long_lease_flags_, "standing by");
  std::atomic<bool>& has_suspended_leader = shared_flag_;
  // Suspend the leader during a sync, before the response to the first of its three writes.
  proxy_->SetRule([&has_suspended_leader,
                   pid = suspended_leader->pid()](const ProxiedRequest& request) {
    if (request.is_write() && request.Has("/configmaps") && !has_suspended_leader.exchange(true))
      kill(pid, SIGSTOP);
    return Fault();
  });
  ApplyWebApp("1");
  ASSERT_TRUE(WaitForLog(successor, "running"));
  const int write_count = CountNonLeaseWrites();
  suspended_leader->Signal(SIGCONT);
  EXPECT_TRUE(WaitForLog(suspended_leader, "no longer leading"));
  EXPECT_TRUE(WaitForLog(suspended_leader, "sync failed"));
  EXPECT_TRUE(ApplyAndWaitForConfigMap("2"));
  EXPECT_EQ(CountNonLeaseWrites(), write_count);
  successor->Signal(SIGTERM);
  EXPECT_THAT(successor->Wait(test_deadline_), IsOkAnd(0));
  EXPECT_TRUE(ApplyAndWaitForConfigMap("3"));
}

TEST_F(ReplicaTest, RunWithoutElectionFailsWhileLeaderIsLiveUnlessForced) {
  const Process leader = StartReplica(config_, long_lease_flags_, "running");
  const CommandResult rejected_result = RunTrimtabCommand(BuildRunArguments(config_, {}));
  EXPECT_EQ(rejected_result.exit_status, 1);
  EXPECT_THAT(rejected_result.err,
              AllOf(HasSubstr("is already running webapp"), HasSubstr("--force")));
  const Process forced_replica = StartReplica(config_, {"--force"}, "serving metrics");
  EXPECT_THAT(forced_replica->err(), AllOf(HasSubstr("serving probes address=127.0.0.1:"),
                                           HasSubstr("serving metrics address=127.0.0.1:")));
  leader->Signal(SIGTERM);
  EXPECT_THAT(leader->Wait(test_deadline_), IsOkAnd(0));
  const Process later_replica = StartReplica(
      config_, {"--health-probe-bind-address=0", "--metrics-bind-address=0"}, "running");
  EXPECT_THAT(later_replica->err(), Not(HasSubstr("serving")));
}

}  // namespace
}  // namespace trimtab::testing
