// Tests Cache and Informer against a real API server.

#include <utility>

#include "cluster_test.h"

namespace trimtab::testing {
namespace {

class CacheTest : public ClusterTest {
 protected:
  template <class T>
  Cache<T> WatchAndSync(WatchOptions<T> options = {}) {
    Cache<T> cache = cache_cluster_.Watch<T>(std::move(options));
    Must(cache.WaitForSync(test_deadline_));
    return cache;
  }

  // Adds "KIND NAME" to `call_log_` for each change of `informer`.
  Subscription RecordChanges(Informer& informer,
                             absl::Duration resync_period = absl::InfiniteDuration()) {
    return informer.Subscribe(
        [this](const Change& change) {
          constexpr std::array kNames = {"initial", "added", "updated", "deleted", "resync"};
          call_log_.Add(
              StrCat(kNames[std::to_underlying(change.kind)], " ", change.latest()->name()));
        },
        resync_period);
  }

  Cluster cache_cluster_{MakeProxiedClient(), {{namespace_}, kFastWatcherOptions}};
};

TEST_F(CacheTest, ServerChangesReachCacheAndSubscribers) {
  CreateWidget("a");
  const Cache<Widget> widgets = WatchAndSync<Widget>();
  const Subscription subscription = RecordChanges(widgets.informer());
  CreateWidget("b");
  ResizeWidget("b", 5);
  Must(MakeDirectApi<Widget>().Delete(MakeKey("a")));
  EXPECT_TRUE(Eventually([&] { return call_log_.Get(); },
                         ElementsAre("initial a", "added b", "updated b", "deleted a")));
  EXPECT_EQ(widgets.Get(MakeKey("b"))->spec.size, 5);
  EXPECT_EQ(widgets.Get(MakeKey("b")).share(), widgets.Get(MakeKey("b")).share());
  EXPECT_THAT(widgets.Get(MakeKey("b"))->metadata.managed_fields, IsEmpty());
  EXPECT_THAT(widgets.Get(MakeKey("a")), IsNotFound());
}

TEST_F(CacheTest, InformerIsSharedAndStopsWithLastHandle) {
  {
    const Cache<ConfigMap> first_cache = WatchAndSync<ConfigMap>();
    EXPECT_EQ(&WatchAndSync<ConfigMap>().informer(), &first_cache.informer());
    EXPECT_NE(&WatchAndSync<ConfigMap>({.labels = {{"a", "b"}}}).informer(),
              &first_cache.informer());
    EXPECT_THAT(proxy_->requests()[0].Header("Accept"),
                ::testing::StartsWith("application/vnd.kubernetes.protobuf"));
  }
  EXPECT_THAT(cache_cluster_.informers(), IsEmpty());
}

TEST_F(CacheTest, UpdateFromCachedCopyKeepsManagedFields) {
  PutConfigMap("a", "1");
  ConfigMap config_map = *WatchAndSync<ConfigMap>().Get(MakeKey("a"));
  config_map.data["other"] = "2";
  EXPECT_THAT(
      Must(Api<ConfigMap>(cache_cluster_.client()).Update(config_map)).metadata.managed_fields,
      SizeIs(2));
}

TEST_F(CacheTest, OwnWritesAreVisibleBeforeWatchEvents) {
  const Cache<ConfigMap> config_maps = WatchAndSync<ConfigMap>({.labels = {{"mine", "yes"}}});
  const Cache<Metadata<ConfigMap>> metadata = WatchAndSync<Metadata<ConfigMap>>();
  const Cache<Object> untyped_cache =
      cache_cluster_.Watch<Object>(Must(cache_cluster_.discovery().Find("v1", "ConfigMap")));
  Must(untyped_cache.WaitForSync(test_deadline_));
  proxy_->HoldWatches(true);
  const Api<ConfigMap> api(cache_cluster_.client());
  const auto apply = [&](const std::string& name, const std::string& label_value,
                         const WriteOptions& options = {}) {
    Must(api.Apply(
        {.metadata = {.name = name, .labels = {{"mine", label_value}}}, .data = {{"k", "v"}}},
        options));
  };

  for (const char* name : {"kept", "deleted", "left", "finalized"}) apply(name, "yes");
  apply("dry", "yes", {.dry_run = true});
  apply("other", "no");
  EXPECT_THAT(GetObjectNames(config_maps.List({.labels = {{"mine", "yes"}}})),
              ElementsAre("deleted", "finalized", "kept", "left"));
  EXPECT_EQ(metadata.Get(MakeKey("other"))->metadata.labels.at("mine"), "no");
  EXPECT_EQ(untyped_cache.Get(MakeKey("kept"))->fields["data"]["k"], "v");

  Must(api.Delete(MakeKey("kept"), {.dry_run = true}));
  Must(api.Delete(MakeKey("deleted")));
  apply("left", "no");
  Must(api.Patch(MakeKey("finalized"),
                 Patch::Merge(MustParseYaml("metadata: {finalizers: [a.io/b]}"))));
  Must(api.Delete(MakeKey("finalized")));
  EXPECT_TRUE(config_maps.Get(MakeKey("finalized"))->metadata.deletion_timestamp);
  Must(
      api.Patch(MakeKey("finalized"), Patch::Merge(MustParseYaml("metadata: {finalizers: null}"))));
  EXPECT_THAT(GetObjectNames(config_maps.List()), ElementsAre("kept"));

  std::atomic<bool>& has_seen_last_event = shared_flag_;
  // Checks that no deleted object reappears in the cache while the watch delivers the delayed
  // events.
  const Subscription subscription = config_maps.informer().Subscribe([&](const Change& change) {
    if (change.latest()->name() == "last") has_seen_last_event = true;
    if (!has_seen_last_event)
      call_log_.Add(::testing::PrintToString(GetObjectNames(config_maps.List())));
  });
  PutConfigMap("last", "", {{"mine", "yes"}});
  proxy_->HoldWatches(false);
  ASSERT_TRUE(Eventually([&] { return has_seen_last_event.load(); }));
  EXPECT_THAT(call_log_.Get(), AllOf(Not(IsEmpty()), Each(R"({ "kept" })")));
}

TEST_F(CacheTest, OwnDeletionIsVisibleForCustomAndBuiltInKinds) {
  CreateWidget("a");
  Must(MakeDirectApi<Pod>().Create(
      {.metadata = {.name = "a"}, .spec = {.containers = {{.name = "c", .image = "i"}}}}));
  const Cache<Widget> widgets = WatchAndSync<Widget>();
  const Cache<Pod> pods = WatchAndSync<Pod>();
  proxy_->HoldWatches(true);
  Must(Api<Widget>(cache_cluster_.client()).Delete(MakeKey("a")));
  Must(Api<Pod>(cache_cluster_.client()).Delete(MakeKey("a")));
  EXPECT_THAT(widgets.Get(MakeKey("a")), IsNotFound());
  EXPECT_THAT(pods.Get(MakeKey("a")), IsNotFound());
}

TEST_F(CacheTest, NamespacesAndSelectorsLimitScope) {
  const std::string second_namespace = CreateTestNamespace();
  const std::string unwatched_namespace = CreateTestNamespace();
  for (const std::string& namespace_name : {namespace_, second_namespace, unwatched_namespace}) {
    for (const char* name : {"a", "b"})
      Must(MakeDirectApi<ConfigMap>().Create(
          {.metadata = {.name = name, .namespace_ = namespace_name}}));
  }
  const auto config_maps = WatchAndSync<ConfigMap>(
      {.namespaces = {namespace_, second_namespace}, .fields = {{"metadata.name", "a"}}});
  EXPECT_THAT(GetObjectNames(config_maps.List()), ElementsAre("a", "a"));
  EXPECT_THAT(GetObjectNames(config_maps.List({.namespace_ = second_namespace})), ElementsAre("a"));
  EXPECT_THAT(config_maps.Get({unwatched_namespace, "a"}),
              Fails(Code::kFailedPrecondition, "watched only in"));
  Must(Api<ConfigMap>(cache_cluster_.client())
           .Patch(MakeKey("b"), Patch::Merge(MustParseYaml("data: {k: v}"))));
  EXPECT_THAT(config_maps.Get(MakeKey("b")), IsNotFound());

  const auto labelled_cache = WatchAndSync<ConfigMap>({.labels = {{"in", "yes"}}});
  const Subscription subscription = RecordChanges(labelled_cache.informer());
  PutConfigMap("a", "", {{"in", "yes"}});
  PutConfigMap("a", "", {{"in", "no"}});
  EXPECT_TRUE(Eventually([&] { return call_log_.Get(); }, ElementsAre("added a", "deleted a")));
}

TEST_F(CacheTest, MetadataOnlyWatchFetchesNoData) {
  Must(MakeDirectApi<Secret>().Create(
      {.metadata = {.name = "a"}, .data = {{"password", "hunter2"}}}));
  CreateWidget("w");
  const auto secrets = WatchAndSync<Metadata<Secret>>();
  Must(MakeDirectApi<Secret>().Create(
      {.metadata = {.name = "b"}, .data = {{"password", "hunter2"}}}));
  ASSERT_TRUE(Eventually([&] { return GetObjectNames(secrets.List()); }, ElementsAre("a", "b")));
  for (const RecordPtr& record : Must(secrets.informer().List())) {
    EXPECT_THAT(std::string(record->bytes()), Not(HasSubstr("hunter2")));
  }
  EXPECT_THAT(GetObjectNames(WatchAndSync<Metadata<Widget>>().List()), ElementsAre("w"));
}

TEST_F(CacheTest, FilterAndTransformRunBeforeStore) {
  PutConfigMap("listed", "large");
  const auto config_maps = WatchAndSync<ConfigMap>(
      {.filter =
           [](const auto& record) { return record.name().size() > 1 && record.name().size() < 9; },
       .transform =
           [](ConfigMap& config_map) {
             config_map.data = {{"size", StrCat(config_map.data["value"].size())}};
           }});
  PutConfigMap("x");
  PutConfigMap("watched", "larger");
  ASSERT_TRUE(Eventually([&] { return GetObjectNames(config_maps.List()); },
                         ElementsAre("listed", "watched")));
  Must(Api<ConfigMap>(cache_cluster_.client())
           .Create({.metadata = {.name = "written"}, .data = {{"value", "largest"}}}));
  for (const auto& [name, size] : {std::pair{"listed", "5"}, {"watched", "6"}, {"written", "7"}}) {
    EXPECT_THAT(config_maps.Get(MakeKey(name))->data,
                ElementsAre(std::pair<const std::string, std::string>("size", size)));
  }
}

TEST_F(CacheTest, LabelOwnerAndCustomIndexesTrackChanges) {
  const Widget owner = CreateWidget("owner");
  ConfigMap child{.metadata = {.name = "child"}, .data = {{"value", "red"}}};
  Must(SetController(GetApiResource<Widget>(), owner.metadata, GetApiResource<ConfigMap>(),
                     child.metadata));
  Must(MakeDirectApi<ConfigMap>().Create(child));
  PutConfigMap("a", "red", {{"tier", "web"}});
  PutConfigMap("b", "blue", {{"tier", "db"}});
  const Cache<ConfigMap> config_maps = WatchAndSync<ConfigMap>();
  // The index function reads the cache, so it would deadlock if the store called it with its lock
  // held.
  const auto find_by_value = config_maps.AddIndex([&](const ConfigMap& config_map) {
    EXPECT_TRUE(config_maps.Get(KeyOf(config_map)).ok());
    return config_map.data.contains("value") ? std::vector{config_map.data.at("value")}
                                             : std::vector<std::string>();
  });
  EXPECT_THAT(GetObjectNames(find_by_value("red")), ElementsAre("a", "child"));
  EXPECT_THAT(GetObjectNames(config_maps.List({.owner_uid = owner.metadata.uid})),
              ElementsAre("child"));
  EXPECT_THAT(GetObjectNames(config_maps.List(
                  {.labels = Must(Selector::Parse("tier in (web,db),tier!=web"))})),
              ElementsAre("b"));

  PutConfigMap("b", "red", {{"tier", "web"}});
  Must(MakeDirectApi<ConfigMap>().Delete(MakeKey("a")));
  EXPECT_TRUE(
      Eventually([&] { return GetObjectNames(find_by_value("red")); }, ElementsAre("b", "child")));
  EXPECT_THAT(GetObjectNames(config_maps.List({.labels = {{"tier", "web"}}})), ElementsAre("b"));
  EXPECT_THAT(GetObjectNames(find_by_value("blue")), IsEmpty());
}

TEST_F(CacheTest, ResyncSendsNoListRequest) {
  CreateWidget("a");
  const Cache<Widget> widgets = WatchAndSync<Widget>();
  const auto count_lists = [&] {
    return proxy_->Count([](const auto& request) { return !request.is_watch(); });
  };
  const int initial_list_count = count_lists();
  const Subscription subscription = RecordChanges(widgets.informer(), absl::Milliseconds(10));
  EXPECT_TRUE(Eventually([&] { return std::ranges::count(call_log_.Get(), "resync a"); }, Ge(3)));
  EXPECT_EQ(count_lists(), initial_list_count);
}

TEST_F(CacheTest, ReadBeforeFirstListReturnsUnavailable) {
  proxy_->Cut();
  const Cache<Widget> widgets = cache_cluster_.Watch<Widget>();
  EXPECT_THAT(widgets.Get(MakeKey("a")), Fails(Code::kUnavailable, "WaitForSync"));
  EXPECT_THAT(widgets.WaitForSync(Cancellation().WithTimeout(absl::Milliseconds(50))), Not(IsOk()));
}

}  // namespace
}  // namespace trimtab::testing
