// Tests that a hot loop (syncs that keep triggering themselves) is reported and throttled, and that
// other frequent syncs are not.

#include "host_test.h"
#include "trimtab/testing/manual_clock.h"

namespace trimtab::testing {
namespace {

using ::testing::ContainsRegex;

class HotLoopTest : public HostTest {
 protected:
  std::vector<absl::Time> GetWriteTimes(const char* target) const {
    std::vector<absl::Time> write_times;
    for (const ProxiedRequest& request : proxy_->requests()) {
      if (request.is_write() && request.Has(target)) write_times.push_back(request.time);
    }
    return write_times;
  }

  // Expects `description` in the Event, the log and `trimtab why`, and expects the interval between
  // writes to `target` to grow to more than 20 times its initial value.
  void ExpectReportedAndThrottled(const char* target, const std::string& description) {
    ASSERT_TRUE(Eventually([&] { return GetEventMessages("HotLoop"); },
                           ElementsAre(HasSubstr(description))));
    EXPECT_THAT(log_.lines(Severity::kWarning), Contains(HasSubstr(description)));
    EXPECT_TRUE(WaitForHttpResponse(metrics_port_, "/metrics",
                                    ContainsRegex("trimtab_hot_loops_total[^ ]* 1\n")));
    EXPECT_THAT(RunWhyCommand("widget", "a"),
                AllOf(HasSubstr("State: slowed"), HasSubstr(description)));

    const size_t write_count = GetWriteTimes(target).size();
    EXPECT_LT(write_count, 60);
    ASSERT_TRUE(Eventually([&] { return GetWriteTimes(target).size() >= write_count + 2; }, true,
                           absl::Minutes(3)));
    const std::vector<absl::Time> write_times = GetWriteTimes(target);
    constexpr int kEarlyWriteCount = 6;
    std::vector<absl::Duration> early_intervals;
    for (int i = 0; i < kEarlyWriteCount; ++i)
      early_intervals.push_back(write_times[i + 1] - write_times[i]);
    EXPECT_GT(write_times[write_count + 1] - write_times[write_count],
              20 * std::ranges::min(early_intervals));
  }
};

TEST_F(HotLoopTest, StatusChangedByEverySyncIsReportedAndThrottled) {
  std::atomic<int>& sync_count = shared_counter_;
  processors_.For<Widget>("stamper").Sync([&](Context& ctx, const Widget& widget) {
    ctx.SetCondition("Ready", true, "Checked", StrCat("check ", ++sync_count));
    return ctx.SetStatus(widget, {.size = widget.spec.size});
  });
  CreateWidget("a");
  const std::jthread host = StartReadyHost();
  ExpectReportedAndThrottled("/widgets/a/status", "each sync changes status.conditions[0].message");
  EXPECT_THAT(Fetch(metrics_port_, "/metrics"),
              HasSubstr("field=\"status.conditions[0].message\""));
}

TEST_F(HotLoopTest, FieldConflictNamesTheOtherManager) {
  DeclareMirror();
  CreateWidget("a", 4);
  const std::jthread host = StartReadyHost();
  ASSERT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, "4"));

  Cluster cluster(direct_client_, {{namespace_}});
  ProcessorMap autoscaler;
  autoscaler.For<ConfigMap>("autoscaler").Sync([&](Context&, const ConfigMap& config_map) {
    if (config_map.metadata.name != "a" || config_map.data.at("value") == "mine")
      return absl::OkStatus();
    return Api<ConfigMap>(direct_client_.WithFieldManager("autoscaler"))
        .Patch(MakeKey("a"), Patch::Merge(MustParseYaml("data: {value: mine}")))
        .status();
  });
  Must(autoscaler.StartAll(cluster));
  ExpectReportedAndThrottled("/configmaps/a", "field conflict on data.value of ConfigMap " +
                                                  MakeKey("a").ToString() +
                                                  " with field manager autoscaler");
  EXPECT_THAT(Fetch(metrics_port_, "/metrics"), HasSubstr("manager=\"autoscaler\""));

  autoscaler.StopAll();
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, "4"));
  ResizeWidget("a", 5);
  EXPECT_TRUE(WaitForWhyOutput("a", HasSubstr("State: idle")));
  EXPECT_EQ(GetConfigMapValue("a"), "5");
}

TEST_F(HotLoopTest, RecreatedChildIsReportedAndThrottled) {
  DeclareMirror();
  CreateWidget("a", 4);
  const std::jthread host = StartReadyHost();
  Cluster cluster(direct_client_, {{namespace_}});
  ProcessorMap deleter;
  deleter.For<ConfigMap>("deleter").Sync([&](Context&, const ConfigMap& config_map) {
    return config_map.metadata.name == "a"
               ? IgnoreNotFound(MakeDirectApi<ConfigMap>().Delete(MakeKey("a")))
               : absl::OkStatus();
  });
  Must(deleter.StartAll(cluster));
  ExpectReportedAndThrottled("/configmaps/a",
                             StrCat("ConfigMap ", namespace_, "/a is deleted each time"));

  deleter.StopAll();
  ResizeWidget("a", 5);
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, "5"));
  EXPECT_TRUE(WaitForWhyOutput("a", HasSubstr("State: idle")));
}

TEST_F(HotLoopTest, ChildReplacedUnderNewNameIsReportedAndThrottled) {
  processors_.For<Widget>("replacer").Owns<ConfigMap>().Sync([](Context& ctx, const Widget&) {
    TRIMTAB_RETURN_IF_ERROR(
        ctx.CreateOwned(ConfigMap{.metadata = {.generate_name = "a-"}}).status());
    return ctx.Prune<ConfigMap>();
  });
  CreateWidget("a");
  StartProcessors();
  ASSERT_TRUE(Eventually([&] { return GetProcessorStats().hot_loops; },
                         ElementsAre(::testing::Field(&HotLoop::type, HotLoop::Type::kRecreate))));
  WaitUntilIdle();
}

TEST_F(HotLoopTest, UnboundedChildCreationIsReportedAndThrottled) {
  processors_.For<Widget>("creator").Owns<ConfigMap>().Sync([](Context& ctx, const Widget&) {
    return ctx.CreateOwned(ConfigMap{.metadata = {.generate_name = "a-"}}).status();
  });
  CreateWidget("a");
  StartProcessors();
  ASSERT_TRUE(Eventually([&] { return GetEventMessages("HotLoop"); },
                         ElementsAre(HasSubstr("each sync changes ConfigMap")), absl::Minutes(3)));
  EXPECT_TRUE(Eventually([&] { return GetProcessorStats().queue.delayed; }, 1));
}

TEST_F(HotLoopTest, WritesWithImmediateRequeueAreReportedAndThrottled) {
  std::atomic<int>& sync_count = shared_counter_;
  processors_.For<Widget>("stamper").Sync([&](Context& ctx, const Widget&) {
    ctx.SetCondition("Ready", true, "Checked", StrCat("check ", ++sync_count));
    return AgainAfter(absl::ZeroDuration());
  });
  CreateWidget("a");
  StartProcessors();
  ASSERT_TRUE(Eventually([&] { return GetEventMessages("HotLoop"); }, SizeIs(1), absl::Minutes(3)));
  EXPECT_GE(sync_count, 500);
  EXPECT_TRUE(Eventually([&] { return GetProcessorStats().queue.delayed; }, 1));
}

TEST_F(HotLoopTest, KeysThatTriggerEachOtherAreReportedAndThrottled) {
  processors_.For<Widget>("incrementer").Sync([&](Context& ctx, const Widget& widget) {
    return Api<Widget>(ctx.client())
        .Patch(MakeKey(widget.metadata.name == "a" ? "b" : "a"),
               Patch::Merge(MustParseYaml(StrCat("spec: {size: ", widget.spec.size + 1, "}"))))
        .status();
  });
  CreateWidget("a");
  CreateWidget("b");
  StartProcessors();
  ASSERT_TRUE(Eventually(
      [&] { return GetEventMessages("HotLoop"); },
      Contains(ContainsRegex(
          "those of incrementer .*/[ab] trigger each other through spec.size of Widget"))));
  WaitUntilIdle();
}

TEST_F(HotLoopTest, ProcessorsThatTriggerEachOtherAreReportedAndThrottled) {
  DeclareMirror();
  processors_.For<ConfigMap>("incrementer").Sync([&](Context& ctx, const ConfigMap& config_map) {
    if (config_map.metadata.name != "a") return absl::OkStatus();
    const int size = std::stoi(config_map.data.at("value")) + 1;
    return Api<Widget>(ctx.client())
        .Patch(MakeKey("a"), Patch::Merge(MustParseYaml(StrCat("spec: {size: ", size, "}"))))
        .status();
  });
  CreateWidget("a");
  const std::jthread host = StartReadyHost();
  ASSERT_TRUE(Eventually([&] { return GetEventMessages("HotLoop"); },
                         Contains(HasSubstr("trigger each other"))));
  const size_t write_count = GetWriteTimes("/configmaps/a").size();
  ASSERT_TRUE(Eventually([&] { return GetWriteTimes("/configmaps/a").size() >= write_count + 3; },
                         true, absl::Minutes(3)));
  const std::vector<absl::Time> write_times = GetWriteTimes("/configmaps/a");
  EXPECT_GE(write_times[write_count + 2] - write_times[write_count], absl::Seconds(1));
}

TEST_F(HotLoopTest, ImmediateRequeueWithoutWritesIsReportedAndThrottled) {
  std::atomic<bool> is_finished = false;
  processors_.For<Widget>("poller").Sync([&](Context&, const Widget&) {
    return is_finished ? Done() : AgainAfter(absl::ZeroDuration());
  });
  CreateWidget("a");
  StartProcessors();
  EXPECT_TRUE(Eventually([&] { return GetEventMessages("HotLoop"); },
                         ElementsAre(HasSubstr("AgainAfter"))));
  EXPECT_TRUE(Eventually([&] { return GetProcessorStats().queue.delayed; }, 1));
  is_finished = true;
  EXPECT_TRUE(Eventually([&] { return GetProcessorStats().hot_loops; }, IsEmpty()));
  StopProcessors();
}

TEST_F(HotLoopTest, EditsPropagatedThroughTwoProcessorsAreNotReported) {
  DeclareMirror();
  processors_.For<ConfigMap>("reporter").Sync([&](Context& ctx, const ConfigMap& config_map) {
    if (config_map.metadata.name != "a") return absl::OkStatus();
    const Json annotations = Json::Map{{"seen", config_map.data.at("value")}};
    return Api<Widget>(ctx.client())
        .Patch(MakeKey("a"),
               Patch::Merge(Json::Map{{"metadata", Json::Map{{"annotations", annotations}}}}))
        .status();
  });
  CreateWidget("a");
  StartProcessors();
  for (int size = 2; size <= 100; ++size) {
    ResizeWidget("a", size);
    ASSERT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, StrCat(size)));
  }
  EXPECT_THAT(log_.lines(Severity::kWarning), Not(Contains(HasSubstr("hot loop"))));
}

TEST_F(HotLoopTest, ChildrenCreatedOnePerSyncAreNotReported) {
  constexpr size_t kChildCount = 40;
  processors_.For<Widget>("scaler").Owns<ConfigMap>().Sync(
      [](Context& ctx, const Widget&) -> Result {
        TRIMTAB_ASSIGN_OR_RETURN(const auto children, ctx.ListOwned<ConfigMap>());
        if (children.size() == kChildCount) return Done();
        return ctx.CreateOwned(ConfigMap{.metadata = {.generate_name = "a-"}}).status();
      });
  CreateWidget("a");
  StartProcessors();
  ASSERT_TRUE(Eventually([&] { return GetWriteTimes("/configmaps"); }, SizeIs(kChildCount)));
  WaitUntilIdle();
  EXPECT_EQ(GetProcessorStats().hot_loops_found, 0);
}

// The queue's clock does not advance, so a throttled key is synced only if the user's edit bypasses
// the throttling delay.
TEST_F(HotLoopTest, UserEditBypassesThrottling) {
  ManualClock clock;
  std::atomic<int>& sync_count = shared_counter_;
  processors_.For<Widget>("stamper").Sync([&](Context& ctx, const Widget& widget) {
    ctx.SetCondition("Ready", true, "Checked", StrCat("check ", ++sync_count));
    return ctx.SetStatus(widget, {.size = widget.spec.size});
  });
  Must(processors_.Find("stamper"))->spec().settings.queue.clock = &clock;
  CreateWidget("a");
  StartProcessors();
  ASSERT_TRUE(Eventually([&] { return GetProcessorStats().hot_loops; }, SizeIs(1)));
  for (const int size : {2, 3}) {
    ResizeWidget("a", size);
    EXPECT_TRUE(Eventually(
        [&] { return Must(MakeDirectApi<Widget>().Get(MakeKey("a"))).status.size; }, size));
  }
  WaitUntilIdle();
  const int sync_count_while_throttled = sync_count;
  EXPECT_THAT(GetProcessorStats().hot_loops, SizeIs(1));
  clock.Advance(absl::Minutes(1));
  EXPECT_TRUE(Eventually([&] { return sync_count > sync_count_while_throttled; }))
      << "the loop's own event was dropped";
  StopProcessors();
}

TEST_F(HotLoopTest, FrequentlyEditedObjectIsNotReported) {
  DeclareMirror();
  CreateWidget("a");
  StartProcessors();
  for (int size = 2; size <= 100; ++size) {
    ResizeWidget("a", size);
    if (size % 2 == 0 || size < 40) {
      ASSERT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, StrCat(size)));
    }
  }
  WaitUntilIdle();
  EXPECT_EQ(GetProcessorStats().hot_loops_found, 0);
}

}  // namespace
}  // namespace trimtab::testing
