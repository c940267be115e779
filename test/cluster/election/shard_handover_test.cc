// Tests key handover between two replicas in this process. test/stress covers larger groups.

#include "absl/synchronization/notification.h"
#include "host_test.h"
#include "trimtab/testing/manual_clock.h"

namespace trimtab::testing {
namespace {

using coordination::v1::Lease;

class ShardHandoverTest : public HostTest {
 protected:
  static constexpr int kWidgetCount = 40;

  ShardHandoverTest() {
    options_.installation.shard = true;
    options_.election = {absl::Hours(1), absl::Minutes(30), absl::Milliseconds(200)};
    for (int i = 0; i < kWidgetCount; ++i) CreateWidget(StrCat("w", i));
  }

  // Starts the second replica, which bypasses the fault proxy.
  std::jthread StartSecondReplica() {
    HostOptions options = options_;
    options.health_address = "0";
    options.metrics_address = FormatLoopbackAddress(second_metrics_port_);
    const Config proxied_config = std::exchange(config_, plane().config());
    std::jthread host = StartHost(second_processors_, options);
    config_ = proxied_config;
    return host;
  }

  ::testing::AssertionResult WaitForAllConfigMaps(const std::string& value) const {
    const auto count_matching_config_maps = [&] {
      return std::ranges::count(
          Must(MakeDirectApi<ConfigMap>().List({.namespace_ = namespace_})).items,
          Map<std::string>{{"value", value}}, &ConfigMap::data);
    };
    return Eventually(count_matching_config_maps, kWidgetCount);
  }

  ProcessorMap second_processors_;
  const int second_metrics_port_ = FindFreePort();
};

TEST_F(ShardHandoverTest, NewOwnerWaitsForRunningSyncAndSeesItsWrite) {
  absl::Notification unblock_handlers;
  std::atomic<int>& started_sync_count = shared_counter_;
  processors_.For<Widget>("p").Workers(kWidgetCount).Sync([&](Context& ctx, const Widget& widget) {
    ++started_sync_count;
    unblock_handlers.WaitForNotificationWithTimeout(kDefaultWaitTimeout);
    return ctx.SetStatus(widget, {.size = 9});
  });
  second_processors_.For<Widget>("p").Sync([&](Context&, const Widget& widget) {
    call_log_.Add(StrCat("saw ", widget.status.size.value_or(0)));
    return Done();
  });
  std::jthread first_replica = StartReadyHost();
  ASSERT_TRUE(Eventually([&] { return started_sync_count.load(); }, kWidgetCount));

  // The second replica fills its caches while the first replica's handlers are blocked. Pausing its
  // watches then makes those caches stale.
  const auto lagging_proxy = Must(FaultProxy::Start(plane()));
  HostOptions options = options_;
  options.health_address = options.metrics_address = "0";
  config_ = lagging_proxy->config();
  const std::jthread second_replica = StartHost(second_processors_, options);
  ASSERT_TRUE(WaitForHttpResponse(metrics_port_, "/status",
                                  ::testing::ContainsRegex("Replicas(.*%</td>){2}")));
  lagging_proxy->HoldWatches(true);
  first_replica.request_stop();
  EXPECT_TRUE(
      Eventually([&] { return log_.lines(Severity::kInfo); }, Contains(HasSubstr("handing over"))));
  EXPECT_THAT(call_log_.Get(), IsEmpty());

  unblock_handlers.Notify();
  first_replica.join();
  EXPECT_THAT(Must(MakeDirectApi<Lease>().List({.namespace_ = namespace_})).items, SizeIs(1));
  lagging_proxy->HoldWatches(false);
  EXPECT_TRUE(Eventually([&] { return call_log_.Get(); }, SizeIs(Ge(kWidgetCount))));
  EXPECT_THAT(call_log_.Get(), Each("saw 9"));
}

TEST_F(ShardHandoverTest, ListOnShardedCacheFailsAndWhyReportsOwner) {
  for (ProcessorMap* processors : {&processors_, &second_processors_}) {
    processors->For<Widget>("partial").Owns<ConfigMap>().Sync(
        [](Context& ctx, const Widget&) -> Result {
          for (const char* other_name : {"w1", "w2", "w3", "w4"}) {
            TRIMTAB_RETURN_IF_ERROR(ctx.Get<Widget>(other_name).status());
          }
          return ctx.List<ConfigMap>().status();
        });
    processors->For<Widget>("whole").Unsharded().Sync([&](Context& ctx, const Widget&) {
      call_log_.Add(StrCat(Must(ctx.List<Widget>()).size()));
      return Done();
    });
  }
  const std::jthread first_replica = StartReadyHost();
  const std::jthread second_replica = StartSecondReplica();

  const auto has_partial_cache_error =
      HasSubstr("only some objects of ConfigMap; add .Unsharded(), after Owns<");
  const auto has_other_owner = HasSubstr("State: elsewhere; the key is assigned to replica ");
  for (const int port : {metrics_port_, second_metrics_port_}) {
    ASSERT_TRUE(WaitForHttpResponse(
        port, "/metrics", ::testing::ContainsRegex("(shard_slots[^ ]* [12][0-9]{3}\n.*){2}")));
  }
  EXPECT_TRUE(Eventually(
      [&] {
        return std::vector{RunWhyCommand("widget", "w0"),
                           RunWhyCommand("widget", "w0", second_metrics_port_)};
      },
      UnorderedElementsAre(AllOf(has_partial_cache_error, Not(has_other_owner)), has_other_owner)));
  EXPECT_TRUE(Eventually([&] { return call_log_.Get(); }, SizeIs(Ge(kWidgetCount))));
  EXPECT_THAT(call_log_.Get(), Each(StrCat(kWidgetCount)));
}

// A late write is one that reaches the server after the writer's Lease has expired. No watch
// reports it here, so only the delayed resync can repair the object.
TEST_F(ShardHandoverTest, WriteAfterLeaseExpiryIsRepairedByResync) {
  const auto copy_size_to_config_map = [](Context& ctx, const Widget& widget) {
    return Quiet(
        Api<ConfigMap>(ctx.client())
            .Apply({.metadata = {.name = ctx.key().name, .namespace_ = ctx.key().namespace_},
                    .data = {{"value", StrCat(widget.spec.size)}}})
            .status());
  };
  ManualClock clock;
  processors_.For<Widget>("p").Sync(copy_size_to_config_map);
  second_processors_.For<Widget>("p").Sync(copy_size_to_config_map);
  Must(second_processors_.Find("p"))->spec().settings.late_write_window = absl::Seconds(2);
  // The manual clock delays the resync until the test has made the late write.
  Must(second_processors_.Find("p"))->spec().settings.queue.clock = &clock;
  options_.election = {absl::Seconds(4), absl::Seconds(3), absl::Milliseconds(200)};
  const std::jthread first_replica = StartReadyHost();
  ASSERT_TRUE(WaitForAllConfigMaps("1"));

  proxy_->Cut();
  for (int i = 0; i < kWidgetCount; ++i) ResizeWidget(StrCat("w", i), 2);
  const std::jthread second_replica = StartSecondReplica();
  ASSERT_TRUE(WaitForAllConfigMaps("2"));
  PutConfigMap("w0", "1");
  clock.Advance(absl::Seconds(2));
  EXPECT_TRUE(WaitForAllConfigMaps("2"));
  EXPECT_TRUE(Eventually([&] { return RunWhyCommand("widget", "w0", second_metrics_port_); },
                         HasSubstr("trigger  resync")));
}

}  // namespace
}  // namespace trimtab::testing
