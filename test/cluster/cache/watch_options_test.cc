#include "cluster_test.h"

namespace trimtab::testing {
namespace {

using WatchOptionsTest = ClusterTest;

TEST_F(WatchOptionsTest, AnnotationFilterSelectsCustomResources) {
  for (const char* name : {"annotated", "plain"}) CreateWidget(name);
  PatchObject<Widget>("annotated", "metadata: {annotations: {example.com/tier: gold}}");
  Cluster cluster(direct_client_, {.namespaces = {namespace_}});
  const auto cache = cluster.Watch<Widget>({.filter = [](const Record& record) {
    return record.annotation("example.com/tier") == "gold";
  }});
  Must(cache.WaitForSync(test_deadline_));
  EXPECT_THAT(GetObjectNames(cache.List()), ElementsAre("annotated"));
}

TEST_F(WatchOptionsTest, NonPositiveResyncPeriodDisablesResync) {
  CreateWidget("a");
  Cluster cluster(direct_client_, {.namespaces = {namespace_}});
  const auto cache = cluster.Watch<Widget>();
  Must(cache.WaitForSync(test_deadline_));
  const auto subscribe = [&](std::atomic<int>& resync_count, absl::Duration period) {
    return cache.informer().Subscribe(
        [&resync_count](const Change& change) {
          resync_count += change.kind == Change::Kind::kResync ? 1 : 0;
        },
        period);
  };
  std::atomic<int> disabled_count = 0;
  std::atomic<int> enabled_count = 0;
  const std::array subscriptions = {subscribe(disabled_count, absl::ZeroDuration()),
                                    subscribe(disabled_count, absl::Seconds(-1)),
                                    subscribe(disabled_count, -absl::InfiniteDuration()),
                                    subscribe(enabled_count, absl::Milliseconds(1))};
  ASSERT_TRUE(Eventually([&] { return enabled_count.load(); }, Ge(3)));
  EXPECT_EQ(disabled_count, 0);
}

TEST_F(WatchOptionsTest, NonPositiveTuningDurationsTakeTheirDefaults) {
  for (const absl::Duration duration : {absl::ZeroDuration(), absl::Seconds(-1)}) {
    const WatchTuning tuning = WatchTuning{duration, duration, duration}.Normalize();
    EXPECT_EQ(tuning.watch_timeout, WatchTuning().watch_timeout);
    EXPECT_EQ(tuning.first_backoff, WatchTuning().first_backoff);
    EXPECT_EQ(tuning.max_backoff, WatchTuning().max_backoff);
  }
}

TEST_F(WatchOptionsTest, WatchWithOutOfRangeTimeoutDeliversEvents) {
  for (const absl::Duration timeout : {absl::ZeroDuration(), absl::InfiniteDuration()}) {
    Cluster cluster(direct_client_,
                    {.namespaces = {namespace_}, .tuning = {.watch_timeout = timeout}});
    const auto cache = cluster.Watch<Widget>();
    Must(cache.WaitForSync(test_deadline_));
    const std::string name = StrCat("a", absl::FormatDuration(timeout));
    CreateWidget(name);
    EXPECT_TRUE(Eventually([&] { return cache.Get(MakeKey(name)); }, IsOk()));
  }
}

}  // namespace
}  // namespace trimtab::testing
