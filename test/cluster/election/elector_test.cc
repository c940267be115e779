// Tests Elector without a manager, against a real API server.

#include "trimtab/election/elector.h"

#include <csignal>

#include "absl/synchronization/notification.h"
#include "cluster_test.h"
#include "trimtab/api/coordination_v1.h"
#include "trimtab/testing/manual_clock.h"

namespace trimtab::testing {
namespace {

using coordination::v1::Lease;

// These durations exceed any test's run time, so only a watch event or the ManualClock causes a
// transition.
constexpr ElectionTiming kLongElectionTiming{absl::Hours(3), absl::Hours(2), absl::Hours(1)};

class LeaderElectorTest : public ClusterTest {
 protected:
  ElectorOptions MakeElectorOptions(const std::string& identity) {
    return {.lease = MakeKey("lock"),
            .identity = identity,
            .timing = kLongElectionTiming,
            .on_started =
                [=, this](const Term& term) {
                  call_log_.Add(StrCat(identity, " started ", term.number));
                },
            .on_stopped = [=, this] { call_log_.Add(identity + " stopped"); },
            .clock = &clock_};
  }

  std::unique_ptr<Elector> StartLeader(const Client& client, ElectorOptions options) {
    auto elector = Must(Elector::Start(client, std::move(options)));
    EXPECT_TRUE(Eventually([&] { return elector->IsLeader(); }));
    return elector;
  }

  std::unique_ptr<Elector> StartStandby(const Client& client, ElectorOptions options) {
    auto elector = Must(Elector::Start(client, std::move(options)));
    EXPECT_TRUE(Eventually([&] { return elector->leader(); }, Not(IsEmpty())));
    EXPECT_FALSE(elector->IsLeader());
    return elector;
  }

  template <class... Lines>
  ::testing::AssertionResult WaitForCallbacks(Lines... lines) {
    return Eventually([&] { return call_log_.Get(); }, ElementsAre(lines...));
  }

  coordination::v1::LeaseSpec GetLeaseSpec() const {
    return Must(MakeDirectApi<Lease>().Get(MakeKey("lock"))).spec;
  }

  ManualClock clock_;
};

TEST_F(LeaderElectorTest, ResignReleasesAfterOnStoppedAndRejoinReacquires) {
  ElectorOptions options = MakeElectorOptions("a");
  options.on_stopped = [this] {
    call_log_.Add("a stopped, holder " + GetLeaseSpec().holder_identity.value_or(""));
  };
  CallLog leaders;
  options.on_new_leader = [&](const std::string& identity) { leaders.Add(identity); };
  const auto elector_a = StartLeader(direct_client_, options);
  auto elector_b = StartStandby(direct_client_, MakeElectorOptions("b"));
  elector_a->Resign();
  EXPECT_FALSE(elector_a->IsLeader());
  ASSERT_TRUE(WaitForCallbacks("a started 1", "a stopped, holder a", "b started 2"));
  EXPECT_EQ(elector_b->term(), 2);
  EXPECT_TRUE(Eventually([&] { return elector_a->leader(); }, "b"));

  elector_b.reset();
  EXPECT_TRUE(Eventually([&] { return elector_a->leader(); }, ""));
  EXPECT_EQ(GetLeaseSpec().lease_duration_seconds, 1);
  elector_a->Rejoin();
  EXPECT_TRUE(Eventually([&] { return elector_a->term(); }, 3));
  EXPECT_TRUE(Eventually([&] { return leaders.Get(); }, ElementsAre("a", "b", "a")));
}

TEST_F(LeaderElectorTest, CallbackMayBlockOrResign) {
  std::unique_ptr<Elector> elector;
  absl::Notification lease_renewed;
  ElectorOptions options = MakeElectorOptions("a");
  options.on_started = [&](const Term& term) {
    lease_renewed.WaitForNotification();
    elector->Resign();
    term.cancellation.Sleep(absl::InfiniteDuration()).IgnoreError();
  };
  elector = StartLeader(direct_client_, options);
  const auto acquired_spec = GetLeaseSpec();
  clock_.Advance(kLongElectionTiming.retry);
  EXPECT_TRUE(Eventually([&] { return GetLeaseSpec().renew_time > acquired_spec.renew_time; }));
  EXPECT_EQ(GetLeaseSpec().acquire_time, acquired_spec.acquire_time);
  lease_renewed.Notify();
  EXPECT_TRUE(Eventually([&] { return GetLeaseSpec().holder_identity; }, ""));
  EXPECT_TRUE(WaitForCallbacks("a stopped"));
  elector.reset();
}

TEST_F(LeaderElectorTest, PartitionedLeaderStopsWritingBeforeFailover) {
  const auto elector_a = StartLeader(MakeProxiedClient(), MakeElectorOptions("a"));
  const Api<ConfigMap> gated_config_maps(direct_client_.WithGate(elector_a->Gate()));
  TRIMTAB_EXPECT_OK(gated_config_maps.Create({.metadata = {.name = "early"}}));
  proxy_->Cut();
  const auto elector_b = StartStandby(direct_client_, MakeElectorOptions("b"));
  clock_.Advance(kLongElectionTiming.renew_deadline);
  EXPECT_THAT(gated_config_maps.Create({.metadata = {.name = "late"}}),
              Fails(Code::kAborted, "not the leader"));
  ASSERT_TRUE(WaitForCallbacks("a started 1", "a stopped"));
  EXPECT_FALSE(elector_b->IsLeader());
  clock_.Advance(kLongElectionTiming.lease - kLongElectionTiming.renew_deadline);
  EXPECT_TRUE(WaitForCallbacks("a started 1", "a stopped", "b started 2"));
}

TEST_F(LeaderElectorTest, ExpiredLeaderReacquiresWithNewTerm) {
  const auto elector_a = StartLeader(direct_client_, MakeElectorOptions("a"));
  clock_.Advance(kLongElectionTiming.renew_deadline);
  EXPECT_TRUE(WaitForCallbacks("a started 1", "a stopped", "a started 2"));
}

TEST_F(LeaderElectorTest, ExpiryUsesStoredDurationAndLocalClock) {
  Must(MakeDirectApi<Lease>().Create({.metadata = {.name = "lock"},
                                      .spec = {.holder_identity = "other",
                                               .lease_duration_seconds = 40,
                                               .renew_time = absl::UnixEpoch()}}));
  const auto elector_a = StartStandby(direct_client_, MakeElectorOptions("a"));
  clock_.Advance(absl::Seconds(40));
  EXPECT_TRUE(WaitForCallbacks("a started 1"));
}

TEST_F(LeaderElectorTest, DeletedLeaseIsRecreatedAndChangedHolderEndsTerm) {
  const auto elector_a = StartLeader(direct_client_, MakeElectorOptions("a"));
  const auto elector_b = StartStandby(direct_client_, MakeElectorOptions("b"));
  Must(MakeDirectApi<Lease>().Delete(MakeKey("lock")));
  ASSERT_TRUE(Eventually([&] { return MakeDirectApi<Lease>().Get(MakeKey("lock")); }, IsOk()));
  EXPECT_EQ(GetLeaseSpec().holder_identity, "a");
  PatchObject<Lease>("lock", "spec: {holderIdentity: other}");
  EXPECT_TRUE(WaitForCallbacks("a started 1", "a stopped"));
  EXPECT_FALSE(elector_a->IsLeader());
}

TEST_F(LeaderElectorTest, StartFailsOnPermanentError) {
  ElectorOptions options = MakeElectorOptions("a");
  options.timing.renew_deadline = options.timing.lease;
  EXPECT_THAT(Elector::Start(direct_client_, options),
              Fails(Code::kInvalidArgument, "renew deadline"));
  EXPECT_THAT(Elector::Start(direct_client_, {.lease = {"nonexistent", "lock"}}),
              Fails(Code::kNotFound, "nonexistent"));
  config_.token.data = Must(plane().TokenFor(MakeKey("unprivileged")));
  EXPECT_THAT(Elector::Start(Must(Client::Create(config_)), MakeElectorOptions("a")),
              Fails(Code::kPermissionDenied, "leases"));
}

// kube-controller-manager uses client-go's leader election.
TEST_F(LeaderElectorTest, LeaseIsCompatibleWithClientGo) {
  const auto elector_under_test = StartLeader(direct_client_, MakeElectorOptions("ours"));
  const auto controller_manager = Must(Subprocess::Start(WithParentDeathSignal(
      {.argv = {"kube-controller-manager", "--kubeconfig=" + plane().kubeconfig(),
                "--secure-port=0", "--controllers=ttl", "--v=4",
                "--leader-elect-resource-name=lock",
                "--leader-elect-resource-namespace=" + namespace_,
                "--leader-elect-lease-duration=60s", "--leader-elect-renew-deadline=50s",
                "--leader-elect-retry-period=200ms"},
       .env = plane().environment()})));
  // Newer versions of client-go log the holder as a structured attribute.
  ASSERT_TRUE(Eventually(
      [&] { return controller_manager->err(); },
      ::testing::AnyOf(HasSubstr("lock is held by ours"), HasSubstr(R"(holder="ours")"))));
  elector_under_test->Resign();
  ASSERT_TRUE(Eventually([&] { return GetLeaseSpec().lease_transitions; }, 2));

  elector_under_test->Rejoin();
  const auto acquired_spec = GetLeaseSpec();
  ASSERT_TRUE(Eventually([&] { return GetLeaseSpec().renew_time > acquired_spec.renew_time; }));
  EXPECT_TRUE(
      Eventually([&] { return elector_under_test->leader(); }, *acquired_spec.holder_identity));
  EXPECT_FALSE(elector_under_test->IsLeader());
  controller_manager->Signal(SIGKILL);
  EXPECT_TRUE(Eventually(
      [&] {
        clock_.Advance(absl::Seconds(10));
        return elector_under_test->term();
      },
      3));
}

}  // namespace
}  // namespace trimtab::testing
