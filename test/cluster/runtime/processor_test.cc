// Tests the lifecycle of a processor, its event sources, and the results of its handlers.

#include "cluster_test.h"
#include "gadget.h"
#include "trimtab/testing/manual_clock.h"

namespace trimtab::testing {
namespace {

class ProcessorTest : public ClusterTest {
 protected:
  // Returns a handler that records each sync as "name: cause", without the namespace.
  auto MakeRecordingHandler() {
    return [this](Context& ctx, const Widget& widget) {
      std::string cause = ctx.cause().ToString();
      if (const size_t position = cause.find(namespace_); position != std::string::npos)
        cause.erase(position, namespace_.size() + 1);
      call_log_.Add(StrCat(widget.metadata.name, ": ", cause));
      return Done();
    };
  }

  // Waits until the processors are idle, and returns the syncs recorded since the last call.
  std::vector<std::string> TakeRecordedSyncs() {
    WaitUntilIdle();
    std::vector<std::string> syncs;
    call_log_.Edit([&](auto& recorded_syncs) { syncs.swap(recorded_syncs); });
    return syncs;
  }

  Widget GetWidget(const std::string& name) const {
    return Must(MakeDirectApi<Widget>().Get(MakeKey(name)));
  }
};

TEST_F(ProcessorTest, StartsAndStopsIndependentlyOfOtherProcessors) {
  CreateWidget("a");
  DeclareMirror();
  processors_.For<Widget>("recording").Workers(2).Sync(MakeRecordingHandler());
  StartProcessors();
  Processor& recording_processor = *Must(processors_.Find("recording"));
  EXPECT_EQ(recording_processor.stats().running_workers, 2);
  EXPECT_EQ(GetProcessorStats().running_workers, 5);
  EXPECT_THAT(cluster_.value().informers(), SizeIs(2));

  Must(processors_.Stop({"mirror"}));
  EXPECT_THAT(cluster_.value().informers(), SizeIs(1));
  CreateWidget("b");
  EXPECT_TRUE(Eventually([&] { return call_log_.Get(); }, Contains("b: created")));
  EXPECT_EQ(GetConfigMapValue("b"), "(absent)");
  Must(processors_.Start(cluster_.value(), {"mirror"}));
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("b"); }, "1"));
  processors_.StopAll();
  EXPECT_FALSE(recording_processor.running());
  EXPECT_THAT(cluster_.value().informers(), IsEmpty());
}

TEST_F(ProcessorTest, StartAllStartsNothingIfHandlerIsMissing) {
  DeclareMirror();
  processors_.For<Widget>("idle");
  Cluster& cluster = cluster_.emplace(MakeProxiedClient());
  EXPECT_THAT(processors_.StartAll(cluster),
              Fails(Code::kInvalidArgument, "processor idle: no handler is set"));
  EXPECT_THAT(cluster.informers(), IsEmpty());
}

TEST_F(ProcessorTest, UndeclaredKindErrorNamesMissingDeclaration) {
  CreateWidget("a");
  processors_.For<Widget>("reader").Reads<Metadata<ConfigMap>>().Sync(
      [&](Context& ctx, const Widget&) {
        call_log_.Add(ctx.Get<Secret>("a").status().ToString());
        call_log_.Add(ctx.List<ConfigMap>().status().ToString());
        call_log_.Add(ctx.ApplyOwned(Secret{.metadata = {.name = "a"}}).status().ToString());
        return Done();
      });
  StartProcessors();
  EXPECT_THAT(TakeRecordedSyncs(),
              ElementsAre(HasSubstr("add .Reads<Secret>()"), HasSubstr("add .Reads<ConfigMap>()"),
                          HasSubstr("add .Owns<Secret>()")));
  EXPECT_EQ(proxy_->Count([](const ProxiedRequest& request) { return request.Has("secrets"); }), 0);
}

TEST_F(ProcessorTest, WatchMapperEnqueuesKeysForOldAndNewObject) {
  for (const char* name : {"a", "b"}) {
    CreateWidget(name);
    PatchObject<Widget>(name, StrCat("spec: {text: uses-", name, "}"));
  }
  processors_.For<Widget>("mapping")
      .Index("text",
             [](const Widget& widget) { return std::vector{widget.spec.text.value_or("")}; })
      .Watches<ConfigMap>([](const Reader& reader, const ConfigMap& config_map) {
        std::vector<ObjectKey> keys;
        if (!config_map.data.contains("value")) return keys;
        for (const auto& widget : Must(reader.Find<Widget>("text", config_map.data.at("value"))))
          keys.push_back(KeyOf(*widget));
        return keys;
      })
      .Watches<Secret>(
          [](const Secret&) -> std::vector<ObjectKey> { throw std::runtime_error("a bug"); })
      .Sync(MakeRecordingHandler());
  StartProcessors();
  EXPECT_THAT(TakeRecordedSyncs(), UnorderedElementsAre("a: start-up", "b: start-up"));
  Must(MakeDirectApi<Secret>().Create({.metadata = {.name = "s"}}));
  PutConfigMap("m", "uses-a");
  EXPECT_THAT(TakeRecordedSyncs(), ElementsAre("a: created ConfigMap m"));
  PutConfigMap("m", "uses-b");
  EXPECT_THAT(TakeRecordedSyncs(),
              UnorderedElementsAre("a: updated ConfigMap m", "b: updated ConfigMap m"));
  EXPECT_THAT(log_.errors(), Contains(AllOf(HasSubstr("threw for Secret"), HasSubstr("a bug"))));
}

TEST_F(ProcessorTest, PredicatesFilterEventsExceptPauseAndResume) {
  CreateWidget("a");
  const Trigger trigger;
  processors_.For<Widget>("filtered")
      .When(AnyOf({GenerationChanged(), LabelsChanged()}))
      .Watches<ConfigMap>([](const ConfigMap&) { return std::vector<ObjectKey>{{.name = "a"}}; })
      .When(Where<ConfigMap>(
          [](const ConfigMap& config_map) { return config_map.metadata.name == "m"; }))
      .When(Changed<ConfigMap>([](const ConfigMap& config_map) { return config_map.data; }))
      .On(trigger)
      .Sync(MakeRecordingHandler());
  StartProcessors();
  TakeRecordedSyncs();
  PatchObject<Widget>("a", "metadata: {annotations: {a: b}}");
  PutConfigMap("other");
  EXPECT_THAT(TakeRecordedSyncs(), IsEmpty());
  PatchObject<Widget>("a", "metadata: {labels: {a: b}}");
  EXPECT_THAT(TakeRecordedSyncs(), ElementsAre("a: updated"));
  PutConfigMap("m");
  EXPECT_THAT(TakeRecordedSyncs(), ElementsAre("a: created ConfigMap m"));
  PutConfigMap("m", "", {{"only", "labels"}});
  EXPECT_THAT(TakeRecordedSyncs(), IsEmpty());
  trigger.Fire(MakeKey("a"));
  EXPECT_THAT(TakeRecordedSyncs(), ElementsAre("a: external"));

  PatchObject<Widget>("a", "metadata: {annotations: {trimtab.dev/paused: 'true'}}");
  ResizeWidget("a", 2);
  trigger.Fire(MakeKey("a"));
  EXPECT_THAT(TakeRecordedSyncs(), IsEmpty());
  PatchObject<Widget>("a", "metadata: {annotations: {trimtab.dev/paused: null}}");
  EXPECT_THAT(TakeRecordedSyncs(), ElementsAre("a: updated"));
}

TEST_F(ProcessorTest, SyncKeyHandlerRunsAfterDeletion) {
  processors_.For<Widget>("keyed").SyncKey([&](Context& ctx, const ObjectKey& key) {
    call_log_.Add(StrCat(key.name, ctx.Get<Widget>(key).ok() ? " exists" : " is gone"));
    return Done();
  });
  StartProcessors();
  CreateWidget("a");
  EXPECT_THAT(TakeRecordedSyncs(), ElementsAre("a exists"));
  Must(MakeDirectApi<Widget>().Delete(MakeKey("a")));
  EXPECT_THAT(TakeRecordedSyncs(), ElementsAre("a is gone"));
}

TEST_F(ProcessorTest, AgainAfterAndResyncRequeueButTerminalErrorDoesNot) {
  for (const char* name : {"again", "terminal"}) CreateWidget(name);
  std::atomic<int>& again_sync_count = shared_counter_;
  processors_.For<Widget>("timed").Sync([&](Context& ctx, const Widget& widget) -> Result {
    call_log_.Add(StrCat(widget.metadata.name, ": ", ctx.cause().ToString()));
    if (widget.metadata.name == "terminal") return Terminal(absl::InvalidArgumentError("never"));
    return ++again_sync_count < 20 ? AgainAfter(absl::Milliseconds(5)) : Done();
  });
  StartProcessors();
  ASSERT_TRUE(Eventually([&] { return again_sync_count.load(); }, 20));
  EXPECT_THAT(TakeRecordedSyncs(),
              AllOf(Contains("again: timer").Times(19), Contains(HasSubstr("terminal")).Times(1)));
  Must(processors_.Find("timed"))->spec().settings.resync = absl::Milliseconds(20);
  StartProcessors();
  EXPECT_TRUE(Eventually([&] { return call_log_.Get(); }, Contains("again: resync")));
}

TEST_F(ProcessorTest, CleanupPreservesOtherFinalizers) {
  std::atomic<int>& cleanup_call_count = shared_counter_;
  processors_.For<Widget>("cleaning")
      .When(GenerationChanged())
      .Sync([&](Context&, const Widget& widget) {
        call_log_.Add(::testing::PrintToString(widget.metadata.finalizers));
        return Done();
      })
      .Cleanup("test.trimtab.dev/cleanup", [&](Context&, const Widget&) -> Result {
        const int call_number = ++cleanup_call_count;
        if (call_number == 1) return absl::UnavailableError("not yet");
        return call_number == 2 ? AgainAfter(absl::Milliseconds(1)) : Done();
      });
  // Another controller adds its finalizer just before this processor adds its own, and removes it
  // just before this processor removes its own.
  proxy_->SetRule([&, race_count =
                          std::make_shared<std::atomic<int>>()](const ProxiedRequest& request) {
    if (request.is_write() && *race_count == 0) {
      PatchObject<Widget>("a", "metadata: {finalizers: [example.com/foreign, example.com/slow]}");
      ++*race_count;
    } else if (request.is_write() && cleanup_call_count >= 3 && (*race_count)++ == 1) {
      PatchObject<Widget>("a",
                          "metadata: {finalizers: [example.com/slow, test.trimtab.dev/cleanup]}");
    }
    return Fault();
  });
  StartProcessors();
  CreateWidget("a");
  ASSERT_TRUE(Eventually([&] { return call_log_.Get(); }, Not(IsEmpty())));
  EXPECT_THAT(TakeRecordedSyncs(),
              Each(R"({ "example.com/foreign", "example.com/slow", "test.trimtab.dev/cleanup" })"));

  Must(MakeDirectApi<Widget>().Delete(MakeKey("a")));
  EXPECT_TRUE(Eventually([&] { return GetWidget("a").metadata.finalizers; },
                         ElementsAre("example.com/slow")));
  EXPECT_GE(cleanup_call_count, 4);
  EXPECT_THAT(TakeRecordedSyncs(), IsEmpty());
  EXPECT_THAT(log_.errors(), Contains(HasSubstr("processor=cleaning")).Times(1));
}

TEST_F(ProcessorTest, StatusEditsAreMergedIntoOneWriteEvenOnFailure) {
  CreateWidget("a", 0);
  PatchObject<Widget>("a", R"(status: {future: kept, conditions: [
      {type: Foreign, status: 'True', reason: R, message: '', lastTransitionTime: '2020-01-01T00:00:00Z'},
      {type: Ready, status: 'False', reason: Old, message: '', lastTransitionTime: '2020-01-01T00:00:00Z'}]})",
                      "status");
  processors_.For<Widget>("status")
      .Backoff(ConstantLimiter(absl::Hours(1)))
      .Sync([](Context& ctx, const Widget& widget) {
        ctx.SetCondition("Ready", widget.spec.size > 0, "New", "bad \xff byte");
        TRIMTAB_RETURN_IF_ERROR(ctx.SetStatus(widget, {.size = 9}));
        TRIMTAB_RETURN_IF_ERROR(
            ctx.EditStatus(widget, [&](WidgetStatus& status) { status.size = widget.spec.size; }));
        return absl::UnavailableError("it failed");
      });
  StartProcessors();
  WaitUntilIdle();
  EXPECT_EQ(CountWrites(), 1);
  const auto get_status = [&] { return Must(ToJsonValue(GetWidget("a")))["status"]; };
  EXPECT_EQ(get_status(),
            MustParseYaml(R"({size: 0, observedGeneration: 1, future: kept, conditions: [
      {type: Foreign, status: 'True', reason: R, message: '', lastTransitionTime: '2020-01-01T00:00:00Z'},
      {type: Ready, status: 'False', reason: New, message: 'bad ? byte', observedGeneration: 1,
       lastTransitionTime: '2020-01-01T00:00:00Z'}]})"));
  ResizeWidget("a", 1);
  WaitUntilIdle();
  EXPECT_EQ(CountWrites(), 2);
  EXPECT_EQ(GetWidget("a").status.conditions[1].status, "Unknown");
  EXPECT_GT(GetWidget("a").status.conditions[1].last_transition_time,
            GetWidget("a").status.conditions[0].last_transition_time);
}

TEST_F(ProcessorTest, StatusIsNotWrittenToRecreatedObject) {
  std::atomic<bool>& has_recreated_widget = shared_flag_;
  proxy_->SetRule([&](const ProxiedRequest& request) {
    if (request.Has("/status") && !has_recreated_widget.exchange(true)) {
      Must(MakeDirectApi<Widget>().Delete(MakeKey("a")));
      Must(MakeDirectApi<Widget>().Create(
          {.metadata = {.name = "a", .annotations = {{"trimtab.dev/paused", "true"}}}}));
    }
    return Fault();
  });
  CreateWidget("a");
  DeclareMirror();
  StartProcessors();
  ASSERT_TRUE(Eventually([&] { return has_recreated_widget.load(); }));
  WaitUntilIdle();
  EXPECT_EQ(GetWidget("a").status.size, std::nullopt);
  EXPECT_THAT(log_.errors(), Not(Contains(HasSubstr("processor=mirror"))));
}

TEST_F(ProcessorTest, ClusterScopedKindWithoutStatusSubresourceConverges) {
  const Api<Gadget> gadgets = MakeDirectApi<Gadget>();
  Must(gadgets.Create({.metadata = {.name = namespace_}}));
  processors_.For<Gadget>("gadget", {.fields = {{"metadata.name", namespace_}}})
      .Owns<ConfigMap>()
      .Sync([&](Context& ctx, const Gadget& gadget) {
        TRIMTAB_RETURN_IF_ERROR(
            ctx.ApplyOwned(ConfigMap{.metadata = {.name = "a", .namespace_ = namespace_}})
                .status());
        return ctx.SetStatus(gadget, {.size = 0});
      });
  StartProcessors();
  WaitUntilIdle();
  EXPECT_EQ(CountWrites(), 2);
  const Gadget gadget = Must(gadgets.Get({.name = namespace_}));
  EXPECT_EQ(gadget.status.observed_generation, gadget.metadata.generation);
  Must(MakeDirectApi<ConfigMap>().Delete(MakeKey("a")));
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, ""));
}

TEST_F(ProcessorTest, TimeoutCancelsHandlerAndStatusIsStillWritten) {
  CreateWidget("a");
  processors_.For<Widget>("slow")
      .Timeout(absl::Milliseconds(50))
      .Sync([&](Context& ctx, const Widget&) {
        const absl::Status sleep_status = ctx.cancellation().Sleep(absl::Hours(1));
        call_log_.Add(ctx.ReadLive<Secret>({.name = "a"}).status().ToString());
        ctx.SetCondition("Ready", false, "TimedOut");
        return sleep_status;
      });
  StartProcessors();
  EXPECT_TRUE(Eventually([&] { return GetWidget("a").status.conditions; }, SizeIs(1)));
  EXPECT_THAT(call_log_.Get(), Each(HasSubstr("DEADLINE_EXCEEDED")));
}

TEST_F(ProcessorTest, StopCancelsHandlerAfterGracePeriod) {
  CreateWidget("a");
  std::atomic<bool>& has_handler_started = shared_flag_;
  processors_.For<Widget>("blocking").Sync([&](Context& ctx, const Widget&) {
    has_handler_started = true;
    call_log_.Add(ctx.cancellation().Sleep(absl::Hours(1)).ToString());
    return Done();
  });
  StartProcessors();
  ASSERT_TRUE(Eventually([&] { return has_handler_started.load(); }));
  const Cancellation grace_deadline = Cancellation().WithTimeout(absl::Milliseconds(100));
  processors_.StopAll(absl::Milliseconds(100));
  EXPECT_TRUE(grace_deadline.cancelled());
  EXPECT_THAT(call_log_.Get(), ElementsAre(HasSubstr("CANCELLED")));
}

TEST_F(ProcessorTest, UpdatedObjectIsNotDelayedByFailingKeys) {
  for (int i = 0; i < 150; ++i) CreateWidget(StrCat("w", i));
  std::atomic<int>& max_synced_size = shared_counter_;
  processors_.For<Widget>("failing")
      .Backoff(ConstantLimiter(absl::Hours(1)))
      .Sync([&](Context&, const Widget& widget) {
        max_synced_size = std::max<int>(max_synced_size, static_cast<int>(widget.spec.size));
        return Quiet(absl::UnavailableError("busy"));
      });
  StartProcessors();
  WaitUntilIdle();
  for (int size = 2; size < 50; ++size) {
    ResizeWidget("w7", size);
    ASSERT_TRUE(Eventually([&] { return max_synced_size.load(); }, size));
  }
  EXPECT_TRUE(Eventually([&] { return GetProcessorStats().queue.delayed; }, 150));
}

TEST_F(ProcessorTest, UndecodableObjectIsLoggedAndDoesNotBlockOthers) {
  // This CRD's schema accepts any field, but the processor decodes its objects as Widget.
  const TempDir directory;
  Must(plane().Apply(directory.Write("loose.yaml", R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.loose.trimtab.dev}
spec:
  group: loose.trimtab.dev
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true,
              schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}])")));
  const Resource schemaless_resource =
      Must(Discovery(direct_client_).Find("loose.trimtab.dev/v1", "Widget"));
  const auto apply_widget = [&](const std::string& name, const Json& size) {
    Must(Api<Object>(direct_client_, schemaless_resource)
             .Apply({schemaless_resource.api_version(),
                     "Widget",
                     {.name = name},
                     Json::Map{{"spec", Json::Map{{"size", size}}}}}));
  };
  apply_widget("before", "three");
  apply_widget("good", 1);
  apply_widget("during", 1);
  DeclareMirror();
  Must(processors_.Find("mirror"))->spec().sources[0].resource = schemaless_resource;
  StartProcessors();
  WaitUntilIdle();
  apply_widget("during", "four");
  apply_widget("good", 2);
  WaitUntilIdle();
  EXPECT_EQ(GetConfigMapValue("good"), "2");
  EXPECT_EQ(GetConfigMapValue("during"), "1");
  for (const char* name : {"before", "during"}) {
    EXPECT_THAT(
        log_.errors(),
        Contains(HasSubstr(StrCat("/", name, ": spec.size: expected an integer"))).Times(1));
  }
  EXPECT_THAT(GetObjectNames(cluster_.value().Watch<Widget>(schemaless_resource).List()),
              ElementsAre("good"));
  apply_widget("before", 3);
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("before"); }, "3"));
}

TEST_F(ProcessorTest, ObjectExceedingMaxNestingDoesNotBlockOthers) {
  CreateWidget("good");
  DeclareMirror();
  std::string nested_json = "1";
  for (int i = 0; i < kMaxNesting; ++i) nested_json = StrCat(R"({"a":)", nested_json, "}");
  CreateWidget("deep");
  Must(RawApi(direct_client_.WithFieldManager("trimtab/other"), GetApiResource<Widget>())
           .Patch(MakeKey("deep"),
                  {Patch::Type::kMerge, StrCat(R"({"spec":{"free":)", nested_json, "}}")}));
  StartProcessors();
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("good"); }, "1"));
  EXPECT_TRUE(
      Eventually([&] { return log_.errors(); }, Contains(HasSubstr("/deep: nested deeper"))));
}

TEST_F(ProcessorTest, StatusWriteOfFailedSyncDoesNotBypassBackoff) {
  CreateWidget("a");
  std::atomic<int>& sync_count = shared_counter_;
  processors_.For<Widget>("flaky")
      .Backoff(ConstantLimiter(absl::Hours(1)))
      .Sync([&](Context& ctx, const Widget&) {
        ctx.SetCondition("Ready", false, "Failed", StrCat("attempt ", ++sync_count));
        return Quiet(absl::UnavailableError("no"));
      });
  // Another client edits the Widget just before the second status write. The processor must not
  // mistake the watch event of that edit for the event of its own write, which it drops.
  proxy_->SetRule([&](const ProxiedRequest& request) {
    if (request.Has("/status") && sync_count == 2)
      PatchObject<Widget>("a", "metadata: {labels: {a: b}}");
    return Fault();
  });
  StartProcessors();
  WaitUntilIdle();
  EXPECT_EQ(sync_count, 1);
  ResizeWidget("a", 2);
  WaitUntilIdle();
  EXPECT_EQ(sync_count, 3);
}

TEST_F(ProcessorTest, ObjectThatStopsMatchingSelectorIsNotCleanedUp) {
  Must(MakeDirectApi<Widget>().Create(
      {.metadata = {.name = "a", .labels = {{"selected", "true"}}}}));
  const auto record_call = [&](const char* text) {
    call_log_.Add(text);
    return Done();
  };
  processors_.For<Widget>("scoped", {.labels = {{"selected", "true"}}})
      .SyncKey([record_call](Context& ctx, const ObjectKey& key) {
        return record_call(ctx.Get<Widget>(key).ok() ? "exists" : "gone");
      })
      .Cleanup("test.trimtab.dev/cleanup",
               [record_call](Context&, const Widget&) { return record_call("cleanup"); });
  StartProcessors();
  TakeRecordedSyncs();
  PatchObject<Widget>("a", "metadata: {labels: null}");
  EXPECT_THAT(TakeRecordedSyncs(), IsEmpty());
  EXPECT_TRUE(Eventually([&] { return GetEventMessages("OutOfScope"); },
                         ElementsAre(HasSubstr("keeps the finalizer"))));
}

TEST_F(ProcessorTest, SetStatusWithCopyKeepsEarlierSetCondition) {
  CreateWidget("a", 0);
  processors_.For<Widget>("copying").Sync([](Context& ctx, const Widget& widget) {
    ctx.SetCondition("Ready", widget.spec.size > 0, "Sized");
    return ctx.SetStatus(widget, widget.status);
  });
  StartProcessors();
  WaitUntilIdle();
  ResizeWidget("a", 1);
  WaitUntilIdle();
  EXPECT_THAT(GetWidget("a"), HasCondition("Ready"));
}

TEST_F(ProcessorTest, MissingStatusSubresourceIsLogged) {
  Must(MakeDirectApi<Gadget>().Create({.metadata = {.name = namespace_}}));
  processors_.For<Gadget>("gadget", {.fields = {{"metadata.name", namespace_}}})
      .Sync([](Context& ctx, const Gadget& gadget) { return ctx.SetStatus(gadget, {.size = 1}); });
  Must(processors_.Find("gadget"))->spec().sources[0].resource.status_subresource = true;
  StartProcessors();
  EXPECT_TRUE(
      Eventually([&] { return log_.errors(); }, Contains(HasSubstr("no status subresource"))));
  Must(MakeDirectApi<Gadget>().Delete({.name = namespace_}));
}

TEST_F(ProcessorTest, ContextClientIsUsableAfterSync) {
  CreateWidget("a");
  Guarded<std::optional<Client>> retained_client;
  processors_.For<Widget>("retaining").Sync([&](Context& ctx, const Widget&) {
    retained_client.Edit([&](auto& client) { client = ctx.client(); });
    return Done();
  });
  StartProcessors();
  WaitUntilIdle();
  TRIMTAB_EXPECT_OK(Api<Widget>(retained_client.Get().value())
                        .Patch(MakeKey("a"), Patch::Merge(MustParseYaml("spec: {size: 2}"))));
  StopProcessors();
}

TEST_F(ProcessorTest, DebounceAndRateLimitDelaySyncs) {
  ManualClock clock;
  processors_.For<Widget>("debounced")
      .When(AnnotationsChanged())
      .Debounce(absl::Seconds(1))
      .RateLimit(0.1, 1)
      .Sync(MakeRecordingHandler());
  Must(processors_.Find("debounced"))->spec().settings.queue.clock = &clock;
  StartProcessors();
  for (const char* name : {"a", "b"}) CreateWidget(name);
  for (int i = 0; i < 5; ++i)
    PatchObject<Widget>("a", StrCat("metadata: {annotations: {a: x", i, "}}"));
  EXPECT_THAT(TakeRecordedSyncs(), IsEmpty());
  clock.Advance(absl::Seconds(1));
  EXPECT_THAT(TakeRecordedSyncs(), ElementsAre("a: created"));
  ResizeWidget("a", 2);
  clock.Advance(absl::Seconds(100));
  EXPECT_THAT(TakeRecordedSyncs(), ElementsAre("b: created"));
  StopProcessors();
}

}  // namespace
}  // namespace trimtab::testing
