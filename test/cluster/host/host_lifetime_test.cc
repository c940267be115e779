// Tests the state of clients and processors after RunHost returns.

#include "host_test.h"

namespace trimtab::testing {
namespace {

using HostLifetimeTest = HostTest;

TEST_F(HostLifetimeTest, ClientRetainedByHandlerRejectsWritesAfterLeaderStops) {
  Guarded<std::vector<Client>> clients;
  processors_.For<Widget>("keeper").Sync([&](Context& ctx, const Widget&) {
    clients.Add(ctx.client());
    return Done();
  });
  options_.leader_elect = true;
  CreateWidget("a");
  {
    const std::jthread host = StartReadyHost();
    ASSERT_TRUE(Eventually([&] { return !clients.Get().empty(); }));
  }
  const Api<ConfigMap> config_maps(clients.Get()[0].WithCancellation(test_deadline_));
  EXPECT_THAT(config_maps.Create({.metadata = {.name = "late", .namespace_ = namespace_}}),
              Fails(Code::kAborted, "not the leader"));
}

TEST_F(HostLifetimeTest, ProcessorSyncsEveryKeyAfterAShardedHostStops) {
  DeclareMirror();
  options_.installation.shard = true;
  // The returned thread is destroyed immediately, which stops the host.
  StartReadyHost();
  ASSERT_EQ(Must(processors_.Find("mirror"))->spec().share, nullptr);
  StartProcessors();
  CreateWidget("a", 2);
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, "2"));
}

}  // namespace
}  // namespace trimtab::testing
