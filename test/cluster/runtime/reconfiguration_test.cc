// Tests changes at run time to CRDs, namespaces, processors and peer clusters.

#include <malloc.h>

#include "host_test.h"

namespace trimtab::testing {
namespace {

using core::v1::Namespace;

class ReconfigurationTest : public HostTest {
 protected:
  void SetTeamLabel(const std::string& namespace_name, const Json& value) const {
    Must(MakeDirectApi<Namespace>().Patch(
        {"", namespace_name},
        Patch::Merge(Json::Map{{"metadata", Json::Map{{"labels", Json::Map{{"team", value}}}}}})));
  }
};

TEST_F(ReconfigurationTest, ProcessorWaitsWhileCrdIsAbsentAndResumes) {
  const Resource sprockets{"later.trimtab.dev", "v1", "Sprocket", "sprockets", /*namespaced=*/true};
  const std::string crd_path = dir_.Write("crd.yaml", R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sprockets.later.trimtab.dev}
spec:
  group: later.trimtab.dev
  names: {kind: Sprocket, plural: sprockets}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
)");
  DeclareMirror();
  processors_.For("late", sprockets).Sync([&](Context& ctx, const Object&) {
    call_log_.Add(ctx.key().name);
    return Done();
  });
  const std::jthread host = StartReadyHost();
  const auto wait_for_crd_gauge = [&](const char* value) {
    return WaitForHttpResponse(
        metrics_port_, "/metrics",
        HasSubstr(StrCat("trimtab_waiting_for_crd{controller=\"late\"} ", value)));
  };

  for (const char* name : {"first", "second"}) {
    ASSERT_TRUE(wait_for_crd_gauge("1"));
    EXPECT_THAT(RunWhyCommand("sprocket", name),
                AllOf(HasSubstr("State: waiting"), HasSubstr("the server has no sprockets")));
    CreateWidget(name, 7);
    EXPECT_TRUE(Eventually([&] { return GetConfigMapValue(name); }, "7"));
    EXPECT_EQ(Fetch(health_port_, "/healthz"), "200 ok\n");

    Must(plane().Apply(crd_path));
    Must(Api<Object>(direct_client_, sprockets)
             .Create({.api_version = sprockets.api_version(),
                      .kind = sprockets.kind,
                      .metadata = {.name = name}}));
    EXPECT_TRUE(Eventually([&] { return call_log_.Get(); }, Contains(name)));
    EXPECT_TRUE(wait_for_crd_gauge("0"));
    Must(RawApi(direct_client_, {"apiextensions.k8s.io", "v1", "CustomResourceDefinition",
                                 "customresourcedefinitions"})
             .Delete({"", sprockets.name()}));
  }
  EXPECT_TRUE(wait_for_crd_gauge("1"));
  EXPECT_THAT(log_.lines(Severity::kWarning), Contains(HasSubstr("install the CRD")));
}

TEST_F(ReconfigurationTest, NamespaceSelectorTracksLabelChanges) {
  DeclareMirror();
  options_.installation.namespaces.clear();
  options_.installation.namespace_selector = {{"team", namespace_}};
  CreateWidget("a", 1);
  const std::jthread host = StartReadyHost();
  const auto is_not_selected = HasSubstr("doesn't match the namespace selector");
  EXPECT_TRUE(WaitForWhyOutput("a", is_not_selected));
  EXPECT_EQ(GetConfigMapValue("a"), "(absent)");

  SetTeamLabel(namespace_, namespace_);
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, "1"));
  SetTeamLabel(namespace_, nullptr);
  ASSERT_TRUE(WaitForWhyOutput("a", is_not_selected));
  EXPECT_THAT(Fetch(metrics_port_, "/metrics"),
              HasSubstr(R"(objects{group="test.trimtab.dev",kind="Widget",version="v1"} 0)"));

  // Widget "a" must not be synced, because its namespace does not match the selector. Widget "b" is
  // created later, so an incorrect sync of "a" would have run by the time that "b" is synced.
  ResizeWidget("a", 2);
  const std::string other_namespace = CreateTestNamespace();
  Must(MakeDirectApi<Widget>().Create({.metadata = {.name = "b", .namespace_ = other_namespace}}));
  SetTeamLabel(other_namespace, namespace_);
  EXPECT_TRUE(
      Eventually([&] { return MakeDirectApi<ConfigMap>().Get({other_namespace, "b"}); }, IsOk()));
  EXPECT_EQ(GetConfigMapValue("a"), "1");
  SetTeamLabel(namespace_, namespace_);
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, "2"));
}

TEST_F(ReconfigurationTest, StoppedProcessorOrWatchFreesCacheMemory) {
  constexpr size_t kObjectBytes = 500'000;
  constexpr size_t kObjectCount = 20;
  for (size_t i = 0; i < kObjectCount; ++i)
    PutConfigMap(StrCat("large-", i), RandomText(kObjectBytes));
  const auto get_allocated_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  processors_.For<ConfigMap>("reader").Sync([](Context&, const ConfigMap&) { return Done(); });
  Cluster cluster(direct_client_, {{namespace_}});

  const auto expect_freed_by = [&](const auto& stop) {
    const size_t bytes_before_stop = get_allocated_bytes();
    stop();
    EXPECT_THAT(cluster.informers(), IsEmpty());
    EXPECT_TRUE(Eventually([&] {
      return kSanitized ||
             get_allocated_bytes() + kObjectCount * kObjectBytes * 9 / 10 < bytes_before_stop;
    }));
  };
  Must(processors_.StartAll(cluster));
  expect_freed_by([&] { processors_.StopAll(); });
  std::optional watch = cluster.Watch<ConfigMap>();
  Must(watch->WaitForSync(test_deadline_));
  expect_freed_by([&] { watch.reset(); });
}

TEST_F(ReconfigurationTest, ProcessorWatchesAndWritesInPeerCluster) {
  const auto peer_control_plane = Must(ControlPlane::Start({.controller_manager = false}));
  Must(Api<Namespace>(peer_control_plane->client()).Create({.metadata = {.name = namespace_}}));
  const Api<ConfigMap> peer_config_maps(peer_control_plane->client());
  Must(peer_config_maps.Create({.metadata = {.name = "unowned", .namespace_ = namespace_}}));
  processors_.For<Widget>("copier")
      .Watches<ConfigMap>([](const ConfigMap& copy) { return std::vector{KeyOf(copy)}; })
      .In("edge")
      .Cleanup("test.trimtab.dev/copy",
               [](Context& ctx, const Widget&) -> Result {
                 TRIMTAB_ASSIGN_OR_RETURN(const Peer edge, ctx.In("edge"));
                 return edge.Delete<ConfigMap>(ctx.key());
               })
      .Sync([](Context& ctx, const Widget& widget) -> Result {
        TRIMTAB_ASSIGN_OR_RETURN(const Peer edge, ctx.In("edge"));
        return Quiet(edge.Apply(ConfigMap{.metadata = {.name = widget.metadata.name},
                                          .data = {{"value", StrCat(widget.spec.size)}}})
                         .status());
      });
  EXPECT_THAT(RunHost(config_, processors_, options_, test_deadline_),
              Fails(Code::kNotFound, "edge"));

  options_.clusters["edge"] = peer_control_plane->config();
  const std::jthread host = StartReadyHost();
  const auto wait_for_copy = [&] {
    return Eventually(
        [&] { return peer_config_maps.Get(MakeKey("a")).value_or(ConfigMap()).data["value"]; },
        "3");
  };
  CreateWidget("a", 3);
  CreateWidget("unowned");
  EXPECT_TRUE(wait_for_copy());
  EXPECT_EQ(GetConfigMapValue("a"), "(absent)");
  Must(peer_config_maps.Patch(MakeKey("a"), Patch::Merge(MustParseYaml("data: {value: drifted}"))));
  EXPECT_TRUE(wait_for_copy());
  EXPECT_TRUE(WaitForWhyOutput("a", HasSubstr("/a in edge updated by")));
  EXPECT_TRUE(WaitForWhyOutput("unowned", HasSubstr("left untouched")));

  for (const char* name : {"a", "unowned"}) {
    Must(MakeDirectApi<Widget>().Delete(MakeKey(name)));
    EXPECT_TRUE(
        Eventually([&] { return MakeDirectApi<Widget>().Get(MakeKey(name)); }, IsNotFound()));
  }
  EXPECT_THAT(peer_config_maps.Get(MakeKey("a")), IsNotFound());
  EXPECT_THAT(peer_config_maps.Get(MakeKey("unowned")), IsOk());
}

TEST_F(ReconfigurationTest, UnreachablePeerClusterAtStartBlocksOnlyItsProcessor) {
  DeclareMirror();
  std::atomic<int>& remote_sync_count = shared_counter_;
  processors_.For<Widget>("remote").Reads<Secret>().In("edge").Sync([&](Context&, const Widget&) {
    ++remote_sync_count;
    return Done();
  });
  Cluster cluster(direct_client_, {.namespaces = {namespace_},
                                   .tuning = watcher_options_,
                                   .peers = {{"edge", MakeProxiedClient()}}});
  Must(processors_.Open(cluster, processors_.names()));
  proxy_->Cut();
  CreateWidget("a");
  TRIMTAB_EXPECT_OK(processors_.StartAll(cluster));
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, "1"));
  EXPECT_EQ(remote_sync_count, 0);
  proxy_->Reopen();
  EXPECT_TRUE(Eventually([&] { return remote_sync_count > 0; }));
  processors_.StopAll();
}

}  // namespace
}  // namespace trimtab::testing
