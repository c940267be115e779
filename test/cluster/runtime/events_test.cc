#include "trimtab/runtime/events.h"

#include "cluster_test.h"
#include "trimtab/testing/manual_clock.h"

namespace trimtab::testing {
namespace {

class EventRecorderTest : public ClusterTest {
 protected:
  void RecordEvent(std::string_view object_name, std::string_view reason,
                   std::string_view message) {
    recorder_.Add(GetApiResource<Widget>(),
                  *ParseRecord(StrCat("metadata: {name: ", object_name, ", uid: ", object_name,
                                      ", namespace: ", namespace_, "}")),
                  EventRecorder::Type::kNormal, reason, message);
  }

  // Returns the `count` field of each Event in this test's namespace.
  std::vector<int> ListEventCounts() const {
    std::vector<int> counts;
    for (const auto& event : Must(MakeDirectApi<core::v1::Event>().List({namespace_})).items)
      counts.push_back(event.count);
    return counts;
  }

  ManualClock clock_;
  EventRecorder recorder_{MakeProxiedClient(), "test", clock_};
};

TEST_F(EventRecorderTest, HandlerEventReferencesSyncedObject) {
  const Widget widget = CreateWidget("a");
  processors_.For<Widget>("emitter").Sync([](Context& ctx, const Widget&) {
    ctx.Warn("Low", "running out");
    return Done();
  });
  StartProcessors();
  ASSERT_TRUE(Eventually([&] { return GetEventMessages("Low"); }, ElementsAre("running out")));
  const core::v1::Event event =
      Must(MakeDirectApi<core::v1::Event>().List({namespace_})).items.at(0);
  EXPECT_EQ(event.involved_object.uid, widget.metadata.uid);
  EXPECT_EQ(event.type, "Warning");
  EXPECT_EQ(event.source.component, "trimtab/emitter");
}

TEST_F(EventRecorderTest, RepeatedEventIncrementsCountEvenAfterExpiry) {
  for (int i = 0; i < 3; ++i) RecordEvent("a", "Same", "again");
  ASSERT_TRUE(Eventually([&] { return ListEventCounts(); }, ElementsAre(3)));
  Must(MakeDirectApi<core::v1::Event>().Delete(
      KeyOf(Must(MakeDirectApi<core::v1::Event>().List({namespace_})).items.at(0))));
  RecordEvent("a", "Same", "again");
  EXPECT_TRUE(Eventually([&] { return ListEventCounts(); }, ElementsAre(4)));
}

TEST_F(EventRecorderTest, SimilarEventsAreAggregatedAndRateLimited) {
  for (int i = 0; i < 40; ++i) RecordEvent("a", "Varied", StrCat("attempt ", i));
  EXPECT_EQ(recorder_.dropped(), 15);
  clock_.Advance(absl::Minutes(5));
  RecordEvent("a", "Varied", "the last");
  ASSERT_TRUE(Eventually([&] { return GetEventMessages("Varied"); },
                         Contains("(combined from similar events): the last")));
  EXPECT_THAT(ListEventCounts(), AllOf(SizeIs(10), Contains(32)));
}

TEST_F(EventRecorderTest, InvalidNameAndMessageAreSanitized) {
  RecordEvent("'System:Node_'", "Odd", "\xff" + std::string(5000, 'x'));
  RecordEvent(std::string(253, 'n'), "Odd", "");
  EXPECT_TRUE(Eventually([&] { return GetEventMessages("Odd"); },
                         UnorderedElementsAre("", "?" + std::string(989, 'x'))));
}

TEST_F(EventRecorderTest, EventForClusterScopedObjectIsInDefaultNamespace) {
  recorder_.Add(GetApiResource<core::v1::Node>(),
                *ParseRecord(StrCat("metadata: {name: ", namespace_, "}")),
                EventRecorder::Type::kWarning, "", "");
  const ListOptions node_events{"default", {}, {{"involvedObject.name", namespace_}}};
  EXPECT_TRUE(Eventually(
      [&] { return Must(MakeDirectApi<core::v1::Event>().List(node_events)).items; }, SizeIs(1)));
}

TEST_F(EventRecorderTest, StalledServerDropsEventsAndDoesNotBlockSyncs) {
  proxy_->SetRule([](const ProxiedRequest& request) {
    return Fault{.delay = request.Has("/events") ? absl::Hours(1) : absl::Duration()};
  });
  for (int i = 0; i < 1500; ++i) RecordEvent(StrCat("o", i), "Many", "m");
  EXPECT_EQ(recorder_.dropped(), 500);
  processors_.For<Widget>("emitter").Sync([](Context& ctx, const Widget& widget) {
    ctx.Event("Synced", "m");
    return ctx.SetStatus(widget, {.size = 1});
  });
  StartProcessors();
  CreateWidget("a");
  EXPECT_TRUE(
      Eventually([&] { return Must(MakeDirectApi<Widget>().Get(MakeKey("a"))).status.size; },
                 std::optional<int64_t>(1)));
}

}  // namespace
}  // namespace trimtab::testing
