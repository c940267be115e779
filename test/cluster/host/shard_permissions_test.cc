// Tests starting a shard under generated RBAC.

#include "host_test.h"
#include "trimtab/host/manifests.h"

namespace trimtab::testing {
namespace {

class ShardPermissionsTest : public HostTest {
 protected:
  ShardPermissionsTest() {
    // The processor is named after this test's namespace, because a cluster-wide conflict check
    // also finds the Leases of other tests.
    processors_.For<Widget>(namespace_).Sync([this](Context& ctx, const Widget&) {
      call_log_.Add(ctx.key().ToString());
      return Done();
    });
    options_.election.retry = absl::Milliseconds(200);
  }

  void UseRbacOfCurrentOptions() {
    UseGeneratedServiceAccount(Must(RbacManifests(processors_, options_.installation)));
  }

  absl::Status RunHostUntilTimeout() {
    return RunHost(config_, processors_, options_, Cancellation().WithTimeout(kDefaultWaitTimeout));
  }
};

TEST_F(ShardPermissionsTest, LeaderElectionRbacFailsStartupAndLeavesNoLease) {
  UseRbacOfCurrentOptions();
  options_.installation.shard = true;
  EXPECT_THAT(RunHostUntilTimeout(), Fails(Code::kPermissionDenied, "the same --shard flags"));
  EXPECT_THAT(Must(MakeDirectApi<coordination::v1::Lease>().List({namespace_})).items, IsEmpty());
}

TEST_F(ShardPermissionsTest, ShardingByNamespaceWithoutNamespaceListFailsStartup) {
  options_.installation.namespaces.clear();
  options_.installation.shard = true;
  UseRbacOfCurrentOptions();
  options_.installation.shard_by = ShardBy::kNamespace;
  EXPECT_THAT(RunHostUntilTimeout(), Fails(Code::kPermissionDenied, "list of namespaces"));
}

TEST_F(ShardPermissionsTest, GeneratedRbacSufficesForShardingByNamespace) {
  CreateWidget("a");
  options_.installation.namespaces.clear();
  options_.installation.shard = true;
  options_.installation.shard_by = ShardBy::kNamespace;
  UseRbacOfCurrentOptions();
  const std::jthread host = StartReadyHost();
  EXPECT_TRUE(Eventually([&] { return call_log_.Get(); }, Contains(namespace_ + "/a")));
  EXPECT_TRUE(WaitForHttpResponse(metrics_port_, "/metrics",
                                  ::testing::ContainsRegex("trimtab_shard_namespaces[^ ]* [1-9]")));
}

}  // namespace
}  // namespace trimtab::testing
