// Tests how `trimtab run` reports a hung sync, and when it releases its Lease at shutdown.

#include "absl/synchronization/notification.h"
#include "faulty_operator_test.h"

namespace trimtab::testing {
namespace {

class ShutdownTest : public FaultyOperatorTest {
 protected:
  std::string GetLeaseHolder() const {
    return Must(MakeDirectApi<coordination::v1::Lease>().Get(MakeKey(namespace_)))
        .spec.holder_identity.value_or("");
  }

  // Matches the stack of the hung handler. Under a sanitizer it matches any text, because TSan
  // defers signals, so a blocked thread may not deliver its stack.
  static ::testing::Matcher<std::string> HasHungFrame() {
    return HasSubstr(kSanitized ? "" : "BlockForever");
  }
};

TEST_F(ShutdownTest, HungSyncIsReportedInLogHealthAndStatusPage) {
  ApplyWidget("bad", "hang");
  StartOperator(MakeRunCommand({}, "tuning: {faulty: {timeout: 100ms}}"));
  const std::string key = MakeKey("bad").ToString();
  EXPECT_TRUE(WaitForLog(AllOf(
      HasSubstr("sync is stuck past its timeout processor=faulty key=" + key), HasHungFrame())));
  EXPECT_THAT(RunWhyCommand("widget", "bad"), HasSubstr("past its timeout"));
  EXPECT_THAT(Fetch(health_port_, "/healthz"), AllOf(HasSubstr("503 "), HasSubstr(key)));
  EXPECT_THAT(Fetch(metrics_port_, "/status"),
              AllOf(HasSubstr(key), HasSubstr("stuck for"), HasHungFrame()));
}

TEST_F(ShutdownTest, SigtermDuringHungSyncExitsWithoutReleasingLease) {
  ApplyWidget("bad", "hang");
  StartOperator(MakeRunCommand({"--leader-elect"}, "shutdownGrace: 100ms"));
  ASSERT_TRUE(WaitForLog(HasSubstr("syncing fault=hang")));
  operator_->Signal(SIGTERM);
  EXPECT_EQ(WaitForExit(), 1);
  EXPECT_THAT(operator_->err(),
              AllOf(HasSubstr("grace period processor=faulty key=" + MakeKey("bad").ToString()),
                    HasHungFrame()));
  EXPECT_NE(GetLeaseHolder(), "");
}

TEST_F(ShutdownTest, SigtermDuringHungSyncExitsShardedReplicaWithError) {
  ApplyWidget("bad", "hang");
  StartOperator(MakeRunCommand({"--shard"}, "shutdownGrace: 100ms"));
  ASSERT_TRUE(WaitForLog(HasSubstr("syncing fault=hang")));
  operator_->Signal(SIGTERM);
  EXPECT_EQ(WaitForExit(), 1);
}

TEST_F(ShutdownTest, CancelledSyncReleasesTheLease) {
  ApplyWidget("slow", "spin");
  StartOperator(MakeRunCommand({"--leader-elect"}, "shutdownGrace: 100ms"));
  ASSERT_TRUE(WaitForLog(HasSubstr("syncing fault=spin")));
  operator_->Signal(SIGTERM);
  EXPECT_EQ(WaitForExit(), 0);
  EXPECT_EQ(GetLeaseHolder(), "");
}

TEST_F(ShutdownTest, LeaseNamedWithDotsIsAcquiredAndReleased) {
  Command command = MakeRunCommand({"--leader-elect"});
  const auto name_flag = std::ranges::find(command.argv, "--name");
  name_flag[0] = "--leader-election-id";
  name_flag[1] = "1f2e.example.com";
  ApplyWidget("a", "");
  StartOperator(command);
  ASSERT_TRUE(WaitUntilSynced("a"));
  operator_->Signal(SIGTERM);
  EXPECT_EQ(WaitForExit(), 0);
  EXPECT_EQ(Must(MakeDirectApi<coordination::v1::Lease>().Get(MakeKey("1f2e.example.com")))
                .spec.holder_identity.value_or(""),
            "");
}

TEST_F(ShutdownTest, CancelledWriteLeavesTheLeaseToExpire) {
  const auto write_received = std::make_shared<absl::Notification>();
  const auto test_finished = std::make_shared<absl::Notification>();
  proxy_->SetRule([=](const ProxiedRequest& request) {
    if (request.Has("/widgets/a/status")) {
      write_received->Notify();
      test_finished->WaitForNotificationWithTimeout(kDefaultWaitTimeout);
    }
    return Fault();
  });
  ApplyWidget("a", "");
  StartOperator(MakeRunCommand({"--leader-elect"}, "shutdownGrace: 100ms"));
  ASSERT_TRUE(write_received->WaitForNotificationWithTimeout(kDefaultWaitTimeout));
  operator_->Signal(SIGTERM);
  EXPECT_EQ(WaitForExit(), 0);
  EXPECT_NE(GetLeaseHolder(), "");
  test_finished->Notify();
}

}  // namespace
}  // namespace trimtab::testing
