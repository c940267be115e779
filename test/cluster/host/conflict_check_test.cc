// Tests starting a leader, under generated RBAC, while other processes run the same processors.

#include "host_test.h"
#include "trimtab/host/manifests.h"

namespace trimtab::testing {
namespace {

class ConflictCheckTest : public HostTest {
 protected:
  using Lease = coordination::v1::Lease;

  ConflictCheckTest() {
    // The processor is named after this test's namespace, because a cluster-wide conflict check
    // also finds the Leases of other tests.
    for (ProcessorMap* processors : {&processors_, &other_processors_}) {
      processors->For<Widget>(namespace_).Sync([](Context&, const Widget&) { return Done(); });
    }
    options_.leader_elect = true;
  }

  // Runs a shard as the administrator, and waits for its Lease.
  std::jthread StartShard(const std::string& own_namespace) {
    HostOptions options{
        .installation = options_.installation, .health_address = "0", .metrics_address = "0"};
    options.installation.own_namespace = own_namespace;
    options.installation.shard = true;
    std::jthread shard = StartHost(other_processors_, options);
    EXPECT_TRUE(Eventually(
        [&] { return Must(MakeDirectApi<Lease>().List({.namespace_ = own_namespace})).items; },
        SizeIs(1)));
    return shard;
  }

  void UseGeneratedRbac() {
    UseGeneratedServiceAccount(Must(RbacManifests(processors_, options_.installation)));
  }

  // Runs a host with leader election, and returns its startup error. If the host starts, it runs
  // until kDefaultWaitTimeout expires, and the result is OK.
  absl::Status RunLeader() {
    return RunHost(config_, processors_, options_, Cancellation().WithTimeout(kDefaultWaitTimeout));
  }

  ProcessorMap other_processors_;
};

TEST_F(ConflictCheckTest, LiveShardPreventsLeaderStart) {
  const std::jthread shard = StartShard(namespace_);
  UseGeneratedRbac();
  EXPECT_THAT(RunLeader(), Fails(Code::kFailedPrecondition, "join it with --shard"));
}

TEST_F(ConflictCheckTest, ShardInAnotherNamespacePreventsClusterWideLeaderStart) {
  const std::jthread shard = StartShard(CreateTestNamespace());
  options_.installation.namespaces.clear();
  UseGeneratedRbac();
  EXPECT_THAT(RunLeader(), Fails(Code::kFailedPrecondition, "join it with --shard"));
}

TEST_F(ConflictCheckTest, ForbiddenLeaseListPreventsLeaderStart) {
  config_.token.data = Must(plane().TokenFor(MakeKey("no-roles")));
  EXPECT_THAT(RunLeader(), Fails(Code::kPermissionDenied, "may not list Leases in namespace"));
}

TEST_F(ConflictCheckTest, ExpiredShardLeaseAllowsLeaderStart) {
  Must(MakeDirectApi<Lease>().Create(Must(
      FromYaml<Lease>(StrCat("{metadata: {name: killed, labels: {trimtab.dev/leader: 'true', "
                             "trimtab.dev/shard-group: ",
                             namespace_, "}, annotations: {trimtab.dev/processors: ", namespace_,
                             "}}, spec: {holderIdentity: killed, leaseDurationSeconds: 1, "
                             "renewTime: '2020-01-01T00:00:00.000000Z'}}")))));
  UseGeneratedRbac();
  const std::jthread leader = StartReadyHost();
}

}  // namespace
}  // namespace trimtab::testing
