// Tests the Context methods that create, apply, adopt and prune owned objects.

#include "absl/synchronization/notification.h"
#include "cluster_test.h"
#include "trimtab/api/apps_v1.h"

namespace trimtab::testing {
namespace {

class OwnedObjectsTest : public ClusterTest {
 protected:
  // Returns the names of the ConfigMaps that have a controller reference.
  std::vector<std::string> ListOwnedNames() const {
    std::vector<std::string> names;
    for (const ConfigMap& config_map : Must(MakeDirectApi<ConfigMap>().List({namespace_})).items) {
      if (FindControllerReference(config_map.metadata) != nullptr)
        names.push_back(config_map.metadata.name);
    }
    return names;
  }

  // Restarts the processors, and expects successful syncs with no writes.
  void ExpectNoWritesAfterRestart() {
    WaitUntilIdle();
    const int write_count = CountWrites();
    StartProcessors();
    WaitUntilIdle();
    EXPECT_GT(GetProcessorStats().syncs, 0);
    EXPECT_EQ(GetProcessorStats().failed_syncs, 0);
    EXPECT_EQ(CountWrites(), write_count);
  }
};

// Applies one ConfigMap for each item of spec.parts. spec.text selects the handler's result.
Result SyncParts(Context& ctx, const Widget& widget) {
  const std::string mode = widget.spec.text.value_or("");
  if (mode == "prune-first") TRIMTAB_RETURN_IF_ERROR(ctx.Prune<ConfigMap>());
  if (mode == "return-early") return Done();
  for (const std::string& part : widget.spec.parts) {
    TRIMTAB_RETURN_IF_ERROR(ctx.ApplyOwned(ConfigMap{.metadata = {.name = part}}).status());
  }
  TRIMTAB_RETURN_IF_ERROR(ctx.Prune<ConfigMap>());
  if (mode == "throw") throw std::runtime_error("injected failure");
  return mode == "fail" ? absl::InternalError("injected failure") : absl::OkStatus();
}

// Creates or deletes ConfigMaps with generated names until `owner` has spec.size of them.
Result SyncReplicas(Context& ctx, const Widget& owner) {
  TRIMTAB_ASSIGN_OR_RETURN(const auto children, ctx.ListOwned<ConfigMap>());
  for (auto size = std::ssize(children); size < owner.spec.size; ++size) {
    TRIMTAB_RETURN_IF_ERROR(
        ctx.CreateOwned(ConfigMap{.metadata = {.generate_name = "member-"}}).status());
  }
  for (auto size = std::ssize(children); size > owner.spec.size; --size)
    TRIMTAB_RETURN_IF_ERROR(ctx.Delete(*children[size - 1]));
  return ctx.SetStatus(owner, {.size = owner.spec.size});
}

TEST_F(OwnedObjectsTest, GenerateNameCreatesNoDuplicateWhenResponseIsDropped) {
  CreateWidget("replicas", 500);
  processors_.For<Widget>("replicas")
      .Owns<ConfigMap>()
      .Backoff(ConstantLimiter(absl::Milliseconds(1)))
      .Sync(SyncReplicas);
  watcher_options_.streaming_list = false;
  // With watch events paused, only write responses and explicit list requests update the cache.
  proxy_->HoldWatches(true);
  std::atomic<int>& write_count = shared_counter_;
  proxy_->SetRule([&](const ProxiedRequest& request) {
    const int write_number = request.is_write() ? ++write_count : 1;
    return Fault{.drop = write_number % 41 == 0, .lose_reply = write_number % 17 == 0};
  });
  StartProcessors();
  const auto wait_for_size = [&](int size) {
    return Eventually(
        [&] { return MakeDirectApi<Widget>().Get(MakeKey("replicas")); },
        IsOkAndSatisfies([=](const Widget& widget) { return widget.status.size == size; }));
  };
  ASSERT_TRUE(wait_for_size(500));
  EXPECT_THAT(ListOwnedNames(), SizeIs(500));
  proxy_->HoldWatches(false);
  WaitUntilIdle();
  // No DELETE was sent, so the child count never exceeded 500.
  EXPECT_EQ(proxy_->Count([](const ProxiedRequest& request) { return request.method == "DELETE"; }),
            0);
  EXPECT_GT(GetProcessorStats().failed_syncs, 20);

  ResizeWidget("replicas", 3);
  ASSERT_TRUE(wait_for_size(3));
  WaitUntilIdle();
  EXPECT_THAT(ListOwnedNames(), SizeIs(3));
}

TEST_F(OwnedObjectsTest, TimedOutCreateIsRetriedWithSameName) {
  config_.timeout = absl::Seconds(3);
  processors_.For<Widget>("replicas").Owns<ConfigMap>().Sync(SyncReplicas);
  const auto unblock_create = std::make_shared<absl::Notification>();
  std::atomic<int>& post_count = shared_counter_;
  proxy_->SetRule([&post_count, unblock_create](const ProxiedRequest& request) {
    if (request.method == "POST" && ++post_count == 1)
      unblock_create->WaitForNotificationWithTimeout(kDefaultWaitTimeout);
    return Fault();
  });
  StartProcessors();
  CreateWidget("replicas", 1);
  EXPECT_TRUE(Eventually([&] { return ListOwnedNames(); }, SizeIs(1)));
  unblock_create->Notify();
  const std::vector<ProxiedRequest> requests = proxy_->requests();
  std::set<std::string> names;
  for (const ProxiedRequest& request : requests) {
    if (request.method == "POST" && request.Has("/configmaps"))
      names.insert(MustParseYaml(request.body)["metadata"]["name"].AsString());
  }
  EXPECT_GE(post_count, 2);
  EXPECT_THAT(names, ::testing::ElementsAreArray(ListOwnedNames()));
}

TEST_F(OwnedObjectsTest, StandbyRefreshesCacheBeforeFirstSync) {
  const Widget owner = CreateWidget("replicas", 1);
  processors_.For<Widget>("replicas").Owns<ConfigMap>().Sync(SyncReplicas);
  Cluster& cluster = cluster_.emplace(MakeProxiedClient(), ClusterOptions{{namespace_}});
  Processor& standby = *Must(processors_.Find("replicas"));
  Must(standby.Open(cluster));
  for (const auto& informer : cluster.informers()) Must(informer->WaitForSync(test_deadline_));
  proxy_->HoldWatches(true);
  ConfigMap existing_child{.metadata = {.name = "member-a"}};
  Must(SetController(GetApiResource<Widget>(), owner.metadata, GetApiResource<ConfigMap>(),
                     existing_child.metadata));
  Must(MakeDirectApi<ConfigMap>().Create(existing_child));

  Must(standby.Start(cluster, test_deadline_));
  ASSERT_TRUE(Eventually([&] { return GetProcessorStats().syncs; }, Ge(1)));
  EXPECT_THAT(ListOwnedNames(), ElementsAre("member-a"));
}

TEST_F(OwnedObjectsTest, PruneDeletesOnlyAfterSuccessfulSync) {
  CreateWidget("a");
  PatchObject<Widget>("a", "spec: {parts: [p, q, r]}");
  PutConfigMap("unrelated", "kept");
  processors_.For<Widget>("parts")
      .Owns<ConfigMap>()
      .Backoff(ConstantLimiter(absl::Hours(1)))
      .Sync(SyncParts);
  StartProcessors();
  WaitUntilIdle();
  for (const char* mode : {"return-early", "fail", "throw", "prune-first"}) {
    PatchObject<Widget>("a", StrCat("spec: {parts: [p], text: ", mode, "}"));
    WaitUntilIdle();
    EXPECT_THAT(ListOwnedNames(), ElementsAre("p", "q", "r")) << mode;
  }
  EXPECT_THAT(log_.errors(), Contains(HasSubstr("Prune<ConfigMap> must come after")));
  PatchObject<Widget>("a", "spec: {text: null}");
  WaitUntilIdle();
  EXPECT_THAT(ListOwnedNames(), ElementsAre("p"));
  EXPECT_EQ(GetConfigMapValue("unrelated"), "kept");
}

TEST_F(OwnedObjectsTest, UnownedObjectMissingFromCacheIsReportedAndUnmodified) {
  DeclareMirror().Backoff(ConstantLimiter(absl::Hours(1)));
  std::atomic<bool>& has_created_unowned_object = shared_flag_;
  proxy_->SetRule([&](const ProxiedRequest& request) {
    // Another client creates the ConfigMap just before the apply reaches the server.
    if (request.method == "PATCH" && !has_created_unowned_object.exchange(true))
      PutConfigMap("a", "foreign");
    return Fault();
  });
  StartProcessors();
  CreateWidget("a");
  EXPECT_TRUE(Eventually([&] { return GetEventMessages("NotOwned"); },
                         ElementsAre(HasSubstr("/a exists and has no controller"))));
  ResizeWidget("a", 2);
  WaitUntilIdle();
  EXPECT_THAT(log_.errors(), Contains(HasSubstr("left untouched")));
  const ConfigMap unowned_config_map = Must(MakeDirectApi<ConfigMap>().Get(MakeKey("a")));
  EXPECT_EQ(unowned_config_map.data.at("value"), "foreign");
  EXPECT_THAT(unowned_config_map.metadata.managed_fields, SizeIs(1));

  // Deleting the conflicting object triggers a sync, regardless of the backoff.
  Must(MakeDirectApi<ConfigMap>().Delete(MakeKey("a")));
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, "2"));
}

TEST_F(OwnedObjectsTest, ControllerChangedDuringApplyIsNotOverwritten) {
  CreateWidget("a");
  const Secret other_owner = Must(MakeDirectApi<Secret>().Create({.metadata = {.name = "other"}}));
  DeclareMirror();
  StartProcessors();
  WaitUntilIdle();
  std::atomic<bool>& has_changed_controller = shared_flag_;
  proxy_->SetRule([&](const ProxiedRequest& request) {
    if (request.method == "PATCH" && !has_changed_controller.exchange(true)) {
      PatchObject<ConfigMap>(
          "a", StrCat("metadata: {ownerReferences: [{apiVersion: v1, kind: Secret, ",
                      "name: other, controller: true, uid: '", other_owner.metadata.uid, "'}]}"));
    }
    return Fault();
  });
  ResizeWidget("a", 2);
  EXPECT_TRUE(Eventually([&] { return GetEventMessages("NotOwned"); }, SizeIs(1)));
  EXPECT_EQ(GetConfigMapValue("a"), "1");
}

TEST_F(OwnedObjectsTest, ChildDeletedBeforeCreateResponseIsRecreated) {
  DeclareMirror();
  StartProcessors();
  std::atomic<int>& delete_event_count = shared_counter_;
  const Subscription deletions =
      cluster_.value().Watch<ConfigMap>().informer().Subscribe([&](const Change& change) {
        delete_event_count += change.kind == Change::Kind::kDeleted ? 1 : 0;
      });
  std::atomic<bool>& has_intercepted_apply = shared_flag_;
  proxy_->SetRule([&](const ProxiedRequest& request) {
    if (request.method != "PATCH" || has_intercepted_apply.exchange(true)) return Fault();
    return Fault{.before_reply = [&] {
      Must(MakeDirectApi<ConfigMap>().Delete(MakeKey("a")));
      EXPECT_TRUE(Eventually([&] { return delete_event_count.load(); }, 1));
    }};
  });
  CreateWidget("a");
  ASSERT_TRUE(Eventually([&] { return delete_event_count.load(); }, 1));
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, "1"));
}

TEST_F(OwnedObjectsTest, CreateOnceNeverOverwrites) {
  CreateWidget("a");
  processors_.For<Widget>("password").Owns<Secret>().Sync([&](Context& ctx, const Widget&) {
    const auto secret =
        ctx.CreateOnce(Secret{.metadata = {.name = "a"}, .data = {{"password", RandomText(32)}}});
    if (secret.ok()) call_log_.Add(secret->data.at("password"));
    return secret.status();
  });
  proxy_->SetRule(
      [](const ProxiedRequest& request) { return Fault{.lose_reply = request.method == "POST"}; });
  StartProcessors();
  ASSERT_TRUE(Eventually([&] { return call_log_.Get(); }, Not(IsEmpty())));
  ResizeWidget("a", 2);
  ExpectNoWritesAfterRestart();
  EXPECT_THAT(call_log_.Get(),
              Each(Must(MakeDirectApi<Secret>().Get(MakeKey("a"))).data.at("password")));
}

TEST_F(OwnedObjectsTest, AdoptSetsControllerAndDeleteOfStaleObjectConflicts) {
  PutConfigMap("orphan", "1");
  PutConfigMap("modified", "1");
  CreateWidget("a");
  std::atomic<bool>& has_attempted_delete = shared_flag_;
  processors_.For<Widget>("adopt").Owns<ConfigMap>().Sync(
      [&](Context& ctx, const Widget&) -> Result {
        TRIMTAB_RETURN_IF_ERROR(ctx.Adopt(*ctx.Get<ConfigMap>("orphan")).status());
        if (has_attempted_delete.exchange(true)) return Done();
        const Shared<ConfigMap> stale_config_map = ctx.Get<ConfigMap>("modified");
        PutConfigMap("modified", "2");
        call_log_.Add(ReasonOf(ctx.Delete(*stale_config_map)));
        call_log_.Add(ctx.ReadLive<ConfigMap>({.name = "modified"})->data.at("value"));
        call_log_.Add(ctx.Get<ConfigMap>("modified")->data.at("value"));
        return ctx.Delete(*ctx.Get<ConfigMap>("modified"));
      });
  StartProcessors();
  ExpectNoWritesAfterRestart();
  EXPECT_THAT(ListOwnedNames(), ElementsAre("orphan"));
  EXPECT_THAT(call_log_.Get(), ElementsAre("Conflict", "2", "2"));
  EXPECT_EQ(GetConfigMapValue("modified"), "(absent)");
}

TEST_F(OwnedObjectsTest, ZerosAndLargeIntegersAreAppliedAndSchemalessDriftIsReverted) {
  Must(MakeDirectApi<ConfigMap>().Create({.metadata = {.name = "parent"}}));
  constexpr int64_t kLargeInteger = 9007199254740993;  // 2^53 + 1, which a double cannot represent.
  const auto make_spec = [](int64_t size) {
    return WidgetSpec{.enabled = false,
                      .free = MustParseYaml("{a: {b: 1}, list: [1], none: {}}"),
                      .size = size,
                      .text = ""};
  };
  processors_.For<ConfigMap>("widgets", {.fields = {{"metadata.name", "parent"}}})
      .Owns<Widget>()
      .Sync([make_spec](Context& ctx, const ConfigMap&) {
        TRIMTAB_RETURN_IF_ERROR(
            ctx.ApplyOwned(Widget{.metadata = {.name = "zero"}, .spec = make_spec(0)}).status());
        return ctx
            .ApplyOwned(Widget{.metadata = {.name = "large"}, .spec = make_spec(kLargeInteger)})
            .status();
      });
  StartProcessors();
  ExpectNoWritesAfterRestart();
  EXPECT_EQ(Must(MakeDirectApi<Widget>().Get(MakeKey("large"))).spec, make_spec(kLargeInteger));
  for (const char* drift : {"spec: {free: {a: {b: 2}}}", "spec: {free: {list: [1, 2]}}",
                            "spec: {enabled: null}", "spec: {size: 1}"}) {
    PatchObject<Widget>("zero", drift);
    WaitUntilIdle();
    EXPECT_EQ(Must(MakeDirectApi<Widget>().Get(MakeKey("zero"))).spec, make_spec(0)) << drift;
  }
}

TEST_F(OwnedObjectsTest, ServerDefaultsAndNormalizationCauseNoWritesAfterRestart) {
  using apps::v1::StatefulSet;
  CreateWidget("a");
  processors_.For<Widget>("database")
      .Owns<StatefulSet>()
      .Owns<Metadata<Secret>>()
      .Sync([](Context& ctx, const Widget&) {
        const core::v1::Container container{
            .name = "db",
            .image = "db",
            .ports = {{.container_port = 53}, {.container_port = 53, .protocol = "UDP"}},
            .env = {
                {.name = "POD", .value_from = {{.field_ref = {{.field_path = "metadata.name"}}}}}}};
        const StatefulSet stateful_set{
            .metadata = {.name = "a", .finalizers = {"example.com/keep"}},
            .spec = {.replicas = 0,
                     .selector = {{.match_labels = {{"a", "b"}}}},
                     .template_ = {{.labels = {{"a", "b"}}},
                                   {.volumes = {{.name = "tmp", .empty_dir = {}}},
                                    .containers = {container}}},
                     .volume_claim_templates = {
                         {.metadata = {.name = "data"},
                          .spec = {.access_modes = {"ReadWriteOnce"},
                                   .resources = {.requests = {{"storage", "1024Mi"}}}}}}}};
        TRIMTAB_RETURN_IF_ERROR(ctx.ApplyOwned(stateful_set).status());
        const auto secret =
            ctx.ApplyOwned(Secret{.metadata = {.name = "a"}, .string_data = {{"k", "v"}}});
        return !secret.ok() || secret->data.at("k") == "v"
                   ? secret.status()
                   : absl::InternalError("ApplyOwned returned a Secret without its data");
      });
  StartProcessors();
  ExpectNoWritesAfterRestart();
  PatchObject<Secret>("a", "stringData: {k: drifted}");
  WaitUntilIdle();
  EXPECT_EQ(Must(MakeDirectApi<Secret>().Get(MakeKey("a"))).data.at("k"), "v");
}

TEST_F(OwnedObjectsTest, ApplyOwnedAcceptsUntypedObject) {
  const Resource config_maps = Must(Discovery(direct_client_).Find("v1", "ConfigMap"));
  CreateWidget("a", 4);
  processors_.For("untyped", GetApiResource<Widget>())
      .Owns(config_maps)
      .Sync([](Context& ctx, const Object& widget) {
        const Json size = widget.fields["spec"]["size"];
        const Object child{"v1",
                           "ConfigMap",
                           {.name = "a"},
                           Json::Map{{"data", Json::Map{{"value", size.Dump()}}}}};
        TRIMTAB_RETURN_IF_ERROR(ctx.ApplyOwned(child).status());
        return ctx.EditStatus(widget, [&](Json& status) { status.Mutable("size") = size; });
      });
  StartProcessors();
  ExpectNoWritesAfterRestart();
  EXPECT_EQ(GetConfigMapValue("a"), "4");
  EXPECT_EQ(Must(MakeDirectApi<Widget>().Get(MakeKey("a"))).status.size, 4);
}

TEST_F(OwnedObjectsTest, CreateCommittedAfterListOwnedIsNotDuplicated) {
  CreateWidget("replicas", 1);
  proxy_->SetRule([&](const ProxiedRequest& request) {
    if (request.method != "POST" || !request.Has("/configmaps")) return Fault();
    call_log_.Add(request.body);
    return Fault{.drop = call_log_.Get().size() == 1};
  });
  std::atomic<bool>& has_replayed_create = shared_flag_;
  processors_.For<Widget>("replicas")
      .Owns<ConfigMap>()
      .Sync([&](Context& ctx, const Widget&) -> Result {
        TRIMTAB_ASSIGN_OR_RETURN(const auto children, ctx.ListOwned<ConfigMap>());
        if (!children.empty()) return Done();
        if (!call_log_.Get().empty() && !has_replayed_create.exchange(true)) {
          const ConfigMap delayed_child = Must(
              MakeDirectApi<ConfigMap>().Create(Must(FromJson<ConfigMap>(call_log_.Get()[0]))));
          EXPECT_TRUE(
              Eventually([&] { return ctx.Get<ConfigMap>(delayed_child.metadata.name).ok(); }));
        }
        return ctx.CreateOwned(ConfigMap{.metadata = {.generate_name = "member-"}}).status();
      });
  StartProcessors();
  ASSERT_TRUE(Eventually([&] { return has_replayed_create.load(); }));
  WaitUntilIdle();
  EXPECT_THAT(ListOwnedNames(), SizeIs(1));
}

TEST_F(OwnedObjectsTest, AdoptFailsIfOwnerIsDeleted) {
  PutConfigMap("orphan");
  CreateWidget("a");
  processors_.For<Widget>("adopt").Owns<ConfigMap>().Sync([&](Context& ctx, const Widget& widget) {
    Must(IgnoreNotFound(MakeDirectApi<Widget>().Delete(KeyOf(widget))));
    return ctx.Adopt(*ctx.Get<ConfigMap>("orphan")).status();
  });
  StartProcessors();
  ASSERT_TRUE(Eventually([&] { return GetProcessorStats().failed_syncs; }, Ge(1)));
  EXPECT_EQ(CountWrites(), 0);
}

TEST_F(OwnedObjectsTest, PruneSkipsKeptChildFailedApplyAndOtherProcessorsChild) {
  CreateWidget("a");
  PatchObject<Widget>("a", "spec: {parts: [kept, invalid, dropped]}");
  DeclareMirror();
  processors_.For<Widget>("parts").Owns<ConfigMap>().Sync(
      [&](Context& ctx, const Widget& widget) -> Result {
        if (widget.spec.size == 1) return SyncParts(ctx, widget);
        TRIMTAB_RETURN_IF_ERROR(ctx.Keep(*ctx.Get<ConfigMap>("kept")));
        const ConfigMap invalid_child{.metadata = {.name = "invalid"},
                                      .data = {{"k", widget.spec.size == 2 ? "\xff" : ""}}};
        ctx.ApplyOwned(invalid_child).status().IgnoreError();
        return ctx.Prune<ConfigMap>();
      });
  StartProcessors();
  for (const int size : {1, 2, 3}) {
    ResizeWidget("a", size);
    ASSERT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, StrCat(size)));
    WaitUntilIdle();
    EXPECT_TRUE(Eventually([&] { return ListOwnedNames(); }, SizeIs(size < 3 ? 4 : 3))) << size;
  }
  EXPECT_THAT(ListOwnedNames(), ElementsAre("a", "invalid", "kept"));
  EXPECT_EQ(proxy_->Count([](const ProxiedRequest& request) { return request.method == "DELETE"; }),
            1);
}

TEST_F(OwnedObjectsTest, SecretDataIsAppliedButExcludedFromDigestAnnotation) {
  CreateWidget("a");
  processors_.For<Widget>("secret").Owns<Secret>().Sync([](Context& ctx, const Widget& widget) {
    return ctx
        .ApplyOwned(Secret{.metadata = {.name = "a"}, .data = {{"pin", StrCat(widget.spec.size)}}})
        .status();
  });
  StartProcessors();
  ExpectNoWritesAfterRestart();
  const Secret secret_before = Must(MakeDirectApi<Secret>().Get(MakeKey("a")));
  ResizeWidget("a", 2);
  WaitUntilIdle();
  const Secret secret_after = Must(MakeDirectApi<Secret>().Get(MakeKey("a")));
  EXPECT_EQ(secret_after.data.at("pin"), "2");
  EXPECT_EQ(secret_after.metadata.annotations, secret_before.metadata.annotations);
}

}  // namespace
}  // namespace trimtab::testing
