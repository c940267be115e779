#include <thread>

#include "cluster_test.h"
#include "trimtab/api/apps_v1.h"
#include "trimtab/api/convert.h"
#include "trimtab/api/events_v1.h"
#include "trimtab/api/policy_v1.h"
#include "trimtab/base/clock.h"
#include "trimtab/client/subresources.h"

namespace trimtab::testing {
namespace {

using ClientTest = ClusterTest;

Pod MakePod(const std::string& name) {
  return {.metadata = {.name = name, .labels = {{"app", name}}},
          .spec = {.containers = {{.name = "c", .image = "i"}}}};
}

TEST_F(ClientTest, CreateGetUpdateAndDelete) {
  const Api<ConfigMap> config_maps(MakeProxiedClient());
  ConfigMap config_map = Must(config_maps.Create(
      {.metadata = {.name = "a"}, .binary_data = {{"b", std::string("\0\xff", 2)}}}));
  EXPECT_EQ(Must(config_maps.Get({.name = "a"})), config_map);
  config_map.data["k"] = "v";
  EXPECT_EQ(Must(config_maps.Update(config_map)).binary_data.at("b"), std::string("\0\xff", 2));
  TRIMTAB_EXPECT_OK(config_maps.Delete(KeyOf(config_map)));
  EXPECT_THAT(config_maps.Get(KeyOf(config_map)), IsNotFound());
  EXPECT_EQ(proxy_->requests()[0].Header("Content-Type"), "application/vnd.kubernetes.protobuf");
  EXPECT_EQ(proxy_->connections(), 1);
}

TEST_F(ClientTest, ErrorsKeepServerReason) {
  const Widget stale_widget = CreateWidget("a");
  ResizeWidget("a", 2);
  const Api<Widget> widgets = MakeDirectApi<Widget>();
  EXPECT_TRUE(IsConflict(widgets.Update(stale_widget).status()));
  EXPECT_THAT(MakeDirectApi<ConfigMap>().Update({.metadata = {.name = "a"}}),
              Fails(Code::kInvalidArgument, "needs the resourceVersion"));
  EXPECT_EQ(ReasonOf(widgets.Create({.metadata = {.name = "a"}}).status()), "AlreadyExists");
  const absl::Status invalid_status =
      MakeDirectApi<Pod>().Create({.metadata = {.name = "a"}}).status();
  EXPECT_THAT(invalid_status, Fails(Code::kInvalidArgument, "spec.containers"));
  EXPECT_TRUE(HasCause(invalid_status, "FieldValueRequired"));
  EXPECT_FALSE(IsOutcomeUnknown(invalid_status));
}

TEST_F(ClientTest, UnknownResourceErrorSuggestsInstallingCrd) {
  Resource missing_resource = GetApiResource<Widget>();
  missing_resource.plural = "absents";
  EXPECT_THAT(Api<Object>(direct_client_, missing_resource).Get(MakeKey("a")),
              Fails(Code::kUnimplemented, "install the CRD"));
}

TEST_F(ClientTest, UnservedBuiltinKindErrorSuggestsNewerServer) {
  Resource missing_resource = GetApiResource<ConfigMap>();
  missing_resource.plural = "absents";
  EXPECT_THAT(Api<Object>(direct_client_, missing_resource).Get(MakeKey("a")),
              Fails(Code::kUnimplemented, "needs a newer Kubernetes"));
}

TEST_F(ClientTest, NamesAreEscapedOrRejected) {
  const Api<ConfigMap> config_maps(MakeProxiedClient());
  for (const char* name : {"", "..", "a/b", "%2e"})
    EXPECT_THAT(config_maps.Delete(MakeKey(name)), Fails(Code::kInvalidArgument, "name"));
  EXPECT_THAT(config_maps.Get({"../x", "a"}), Fails(Code::kInvalidArgument, "namespace"));
  EXPECT_THAT(Api<ConfigMap>(MakeProxiedClient().WithImpersonation({.user = "a\r\nX: y"}))
                  .Get(MakeKey("a")),
              Fails(Code::kInvalidArgument, "control character"));
  EXPECT_THAT(proxy_->requests(), IsEmpty());
  EXPECT_THAT(config_maps.Get(MakeKey("a?watch=true #")), Fails(Code::kNotFound, "a?watch=true #"));
}

TEST_F(ClientTest, ListPaginatesAndRestartsIfSnapshotExpires) {
  for (int i = 0; i < 7; ++i)
    PutConfigMap(StrCat("m", i), "", {{"odd", i % 2 == 1 ? "true" : "false"}});
  const Api<ConfigMap> config_maps(MakeProxiedClient());
  const ListOptions options{
      .namespace_ = namespace_, .labels = Must(Selector::Parse("odd")), .page_size = 2};
  EXPECT_THAT(Must(config_maps.List(options)).items, SizeIs(7));
  EXPECT_GE(proxy_->requests().size(), 4);
  EXPECT_NE(Must(config_maps.ListPage(options)).continue_token, "");
  EXPECT_THAT(
      Must(config_maps.List({namespace_, {{"odd", "true"}}, {{"metadata.name", "m3"}}})).items,
      SizeIs(1));

  proxy_->SetRule([](const ProxiedRequest& request) {
    return request.Has("continue=") ? Fault::Status(410, "Expired") : Fault();
  });
  EXPECT_THAT(Must(config_maps.List(options)).items, SizeIs(7));
}

TEST_F(ClientTest, MergeJsonAndStrategicMergePatchesAreApplied) {
  const Api<Pod> pods = MakeDirectApi<Pod>();
  Must(pods.Create(MakePod("a")));
  EXPECT_EQ(
      Must(pods.Patch(MakeKey("a"), Patch::Merge(MustParseYaml("metadata: {labels: {m: x}}"))))
          .metadata.labels.at("m"),
      "x");
  EXPECT_FALSE(Must(pods.Patch(MakeKey("a"), Patch::JsonPatch(MustParseYaml(
                                                 "[{op: remove, path: /metadata/labels/m}]"))))
                   .metadata.labels.contains("m"));
  EXPECT_EQ(Must(pods.Patch(MakeKey("a"), Patch::StrategicMerge(MustParseYaml(
                                              "spec: {containers: [{name: c, image: j}]}"))))
                .spec.containers[0]
                .image,
            "j");
}

TEST_F(ClientTest, ApplyOverwritesAnotherManagersFieldOnlyIfForced) {
  PutConfigMap("a", "theirs");
  const Api<ConfigMap> other_manager_api(direct_client_.WithFieldManager("other"));
  const ConfigMap configuration{.metadata = {.name = "a"}, .data = {{"value", "ours"}}};
  EXPECT_TRUE(IsConflict(other_manager_api.Apply(configuration, {.force = false}).status()));
  EXPECT_EQ(Must(other_manager_api.Apply(configuration)).data.at("value"), "ours");
}

TEST_F(ClientTest, DryRunAndDeleteOptionsTakeEffect) {
  const Api<ConfigMap> config_maps = MakeDirectApi<ConfigMap>();
  TRIMTAB_EXPECT_OK(config_maps.Create({.metadata = {.name = "a"}}, {.dry_run = true}));
  EXPECT_EQ(GetConfigMapValue("a"), "(absent)");
  PutConfigMap("a", "kept");
  TRIMTAB_EXPECT_OK(config_maps.Delete(MakeKey("a"), {.dry_run = true}));
  EXPECT_TRUE(IsConflict(config_maps.Delete(MakeKey("a"), {.uid = "another"})));
  EXPECT_TRUE(IsConflict(config_maps.Delete(MakeKey("a"), {.resource_version = "1"})));
  EXPECT_EQ(GetConfigMapValue("a"), "kept");

  ConfigMap child{.metadata = {.name = "child"}};
  Must(SetController(GetApiResource<ConfigMap>(), Must(config_maps.Get(MakeKey("a"))).metadata,
                     GetApiResource<ConfigMap>(), child.metadata));
  Must(config_maps.Create(child));
  TRIMTAB_EXPECT_OK(config_maps.Delete(
      MakeKey("a"), {.propagation = Propagation::kOrphan, .grace_period_seconds = 0}));
  ASSERT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, "(absent)"));
  EXPECT_THAT(Must(config_maps.Get(MakeKey("child"))).metadata.owner_references, IsEmpty());
}

TEST_F(ClientTest, UpdateKeepsUnknownFields) {
  CreateWidget("a");
  PatchObject<Widget>("a", "{extra: 1, spec: {future: {x: [1]}}}");
  Widget widget = Must(
      MakeDirectApi<Widget>().Edit(MakeKey("a"), [](Widget& edited) { edited.spec.size = 2; }));
  widget.status.size = 0;
  Must(MakeDirectApi<Widget>().UpdateStatus(widget));
  const Object stored =
      Must(Api<Object>(direct_client_, GetApiResource<Widget>()).Get(MakeKey("a")));
  EXPECT_EQ(stored.fields,
            MustParseYaml("{extra: 1, spec: {size: 2, future: {x: [1]}}, status: {size: 0}}"));
}

TEST_F(ClientTest, EventWithoutTimeDecodesAsUnset) {
  Must(MakeDirectApi<core::v1::Event>().Create(
      {.metadata = {.name = "a"}, .involved_object = {.namespace_ = namespace_}}));
  EXPECT_FALSE(Must(MakeDirectApi<events::v1::Event>().Get(MakeKey("a"))).event_time);
  Resource json_resource = GetApiResource<events::v1::Event>();
  json_resource.protobuf = false;
  EXPECT_FALSE(
      Must(Api<events::v1::Event>(direct_client_, json_resource).Get(MakeKey("a"))).event_time);
}

TEST_F(ClientTest, ScaleEvictionAndLogSubresourcesWork) {
  using apps::v1::ReplicaSet;
  const Pod pod = MakePod("a");
  Must(MakeDirectApi<ReplicaSet>().Create(
      {.metadata = {.name = "a"},
       .spec = {.replicas = 0,
                .selector = {{.match_labels = {{"app", "set"}}}},
                .template_ = {MakePod("set").metadata, pod.spec}}}));
  EXPECT_EQ(
      Must(SetScale(direct_client_, GetApiResource<ReplicaSet>(), MakeKey("a"), 2)).spec.replicas,
      2);
  EXPECT_EQ(
      Must(GetScale(direct_client_, GetApiResource<ReplicaSet>(), MakeKey("a"))).spec.replicas, 2);

  Must(MakeDirectApi<Pod>().Create(pod));
  ASSERT_TRUE(Eventually([&] { return MakeDirectApi<Pod>().Get(MakeKey("a")); },
                         IsOkAnd(HasCondition("Ready"))));
  const Api<policy::v1::PodDisruptionBudget> budgets(direct_client_);
  Must(budgets.Create(
      {.metadata = {.name = "a"},
       .spec = {.min_available = 1, .selector = {{.match_labels = {{"app", "a"}}}}}}));
  EXPECT_THAT(Evict(direct_client_, MakeKey("a")),
              Fails(Code::kResourceExhausted, "disruption budget"));

  // Without a kubelet the server has no log, so the proxy supplies one.
  std::string log;
  const auto append = [&](std::string_view chunk) {
    log += chunk;
    return absl::OkStatus();
  };
  EXPECT_THAT(ReadLogs(direct_client_, MakeKey("a"), {.container = "other"}, append),
              Fails(Code::kInvalidArgument, "other"));
  TRIMTAB_EXPECT_OK(ReadLogs(direct_client_, MakeKey("a"),
                             {.container = "c", .timestamps = true, .tail_lines = 0}, append));
  proxy_->SetRule(
      [](const ProxiedRequest&) { return Fault::Respond(200, "text/plain", "one\ntwo\n"); });
  TRIMTAB_EXPECT_OK(
      ReadLogs(MakeProxiedClient(), MakeKey("a"), {.follow = true, .tail_lines = 2}, append));
  EXPECT_EQ(log, "one\ntwo\n");
  EXPECT_THAT(proxy_->requests()[0].target,
              ::testing::EndsWith("/pods/a/log?follow=true&tailLines=2"));

  Must(budgets.Delete(MakeKey("a")));
  TRIMTAB_EXPECT_OK(Evict(direct_client_, MakeKey("a")));
  EXPECT_THAT(MakeDirectApi<Pod>().Get(MakeKey("a")), IsNotFound());
}

TEST_F(ClientTest, DiscoveryMatchesGeneratedKindsAndToleratesFailingGroup) {
  proxy_->SetRule([](const ProxiedRequest& request) {
    return request.target == "/apis/test.trimtab.dev/v1" ? Fault::Status(503, "ServiceUnavailable")
                                                         : Fault();
  });
  Discovery discovery(MakeProxiedClient());
  EXPECT_EQ(Must(discovery.Version()).major_version, 1);
  const Discovery::Catalog catalog = Must(discovery.All());
  EXPECT_THAT(catalog.failures, ElementsAre(::testing::Key("test.trimtab.dev/v1")));
  EXPECT_GT(catalog.resources.size(), 60);
  for (Resource resource : catalog.resources) {
    // Skips the CRDs that other tests have installed.
    if (resource.group.contains('.') && !resource.group.ends_with(".k8s.io")) continue;
    if (resource.kind == "Binding") continue;
    // An older server also serves beta versions, which this comparison skips.
    if (resource.version != "v1" && resource.version != "v2") continue;
    const TypeInfo* type = FindBuiltinKind(resource.api_version(), resource.kind);
    ASSERT_NE(type, nullptr) << resource.name();
    resource.protobuf = true;
    // The generated CSINode has a status subresource, which older servers lack.
    if (resource.kind == "CSINode") resource.status_subresource = true;
    EXPECT_TRUE(Resource::From(*type->kind) == resource) << resource.name();
  }
  EXPECT_THAT(discovery.Find("apps/v1", "Deploymnet"),
              Fails(Code::kUnimplemented, "check the spelling"));
  EXPECT_THAT(discovery.Find("absent.example.com/v1", "A"),
              Fails(Code::kUnimplemented, "install its CRD"));
}

TEST_F(ClientTest, ObjectDecodesBuiltInKindAndMetadataDecodesCustomKind) {
  PutConfigMap("a", "v");
  CreateWidget("w");
  const Resource resource = Must(Discovery(direct_client_).Find("v1", "ConfigMap"));
  const Object listed_object =
      Must(Api<Object>(direct_client_, resource).List({namespace_, {}, {{"metadata.name", "a"}}}))
          .items.at(0);
  EXPECT_EQ(listed_object.kind, "ConfigMap");
  EXPECT_EQ(listed_object.fields["data"]["value"], "v");
  EXPECT_EQ(Must(MakeDirectApi<Metadata<Widget>>().Get(MakeKey("w"))).metadata.generation, 1);
}

TEST_F(ClientTest, WarningsReachCallback) {
  config_.on_warning = [&](std::string_view warning) { call_log_.Add(std::string(warning)); };
  const Api<ConfigMap> config_maps(Must(Client::Create(config_)));
  const auto misspelled_config_map =
      Must(FromYaml<ConfigMap>("{metadata: {name: a}, dat: {}, date: {}}"));
  EXPECT_THAT(config_maps.Create(misspelled_config_map, {.strict = true}),
              Fails(Code::kInvalidArgument, "unknown field"));
  Must(config_maps.Create(misspelled_config_map));
  EXPECT_THAT(call_log_.Get(), ElementsAre(R"(unknown field "dat")", R"(unknown field "date")"));
}

TEST_F(ClientTest, LargeResponseIsCompressed) {
  const std::string large_value(600000, 'x');
  PutConfigMap("a", large_value);
  // The response fits within this limit only if it is compressed.
  proxy_->SetRule([](const ProxiedRequest&) { return Fault{.truncate_after = 100000}; });
  EXPECT_FALSE(Api<ConfigMap>(MakeProxiedClient()).Get(MakeKey("a")).ok());
  config_.compression = true;
  EXPECT_TRUE(
      Must(Api<ConfigMap>(Must(Client::Create(config_))).Get(MakeKey("a"))).data.at("value") ==
      large_value);
}

TEST_F(ClientTest, RetryWaitsForRetryAfter) {
  std::atomic<int>& request_count = shared_counter_;
  proxy_->SetRule([&](const ProxiedRequest&) {
    return ++request_count == 1 ? Fault::Status(429, "TooManyRequests", 1) : Fault();
  });
  TRIMTAB_EXPECT_OK(Api<ConfigMap>(MakeProxiedClient()).Create({.metadata = {.name = "a"}}));
  const std::vector<ProxiedRequest> requests = proxy_->requests();
  ASSERT_THAT(requests, SizeIs(2));
  EXPECT_GE(requests[1].time - requests[0].time, absl::Seconds(1));
}

TEST_F(ClientTest, RateLimitDelaysRequests) {
  config_.requests_per_second = 20;
  config_.burst = 1;
  const Client client = Must(Client::Create(config_));
  const absl::Time start = Clock::Real().Now();
  for (int i = 0; i < 5; ++i) Must(client.Get("/version"));
  EXPECT_GE(Clock::Real().Now() - start, absl::Milliseconds(200));
}

TEST_F(ClientTest, ReadIsRetriedButWriteWithUnknownOutcomeIsNot) {
  const Api<ConfigMap> config_maps(MakeProxiedClient());
  const ConfigMap generated_name_config_map{
      .metadata = {.generate_name = "g-", .labels = {{"made", "here"}}}};
  for (const Fault& fault : {Fault{.lose_reply = true}, Fault{.lose_reply = true, .reset = true},
                             Fault{.truncate_after = 400}, Fault::Status(504, "Timeout", 1)}) {
    // This request opens a connection, because libcurl resends a failed request only if it was sent
    // on a reused connection.
    Must(config_maps.List({namespace_}));
    const int initial_write_count = CountWrites();
    proxy_->SetRule(
        [fault](const ProxiedRequest& request) { return request.is_write() ? fault : Fault(); });
    EXPECT_TRUE(IsOutcomeUnknown(config_maps.Create(generated_name_config_map).status()));
    EXPECT_EQ(CountWrites(), initial_write_count + 1);
  }
  std::atomic<int>& read_attempt_count = shared_counter_;
  proxy_->SetRule(
      [&](const ProxiedRequest&) { return Fault{.lose_reply = ++read_attempt_count < 3}; });
  EXPECT_THAT(Must(config_maps.List({namespace_, {{"made", "here"}}})).items, SizeIs(3));

  proxy_->Cut();
  const absl::Status connect_error =
      Api<ConfigMap>(MakeProxiedClient()).Create(generated_name_config_map).status();
  EXPECT_TRUE(absl::IsUnavailable(connect_error) && !IsOutcomeUnknown(connect_error))
      << connect_error;
}

TEST_F(ClientTest, WriteWithTruncatedResponseHasUnknownOutcome) {
  const Api<ConfigMap> config_maps(MakeProxiedClient());
  size_t response_bytes = 0;
  for (;; ++response_bytes) {
    proxy_->SetRule([response_bytes](const ProxiedRequest&) {
      return Fault{.truncate_after = response_bytes};
    });
    const absl::Status status = config_maps.Create({.metadata = {.generate_name = "g-"}}).status();
    if (status.ok()) break;
    ASSERT_TRUE(IsOutcomeUnknown(status)) << "after " << response_bytes << " bytes: " << status;
  }
  EXPECT_GT(response_bytes, 200);
}

TEST_F(ClientTest, StalledConnectionTimesOutAndIsDiscarded) {
  const Client client = MakeProxiedClient();
  Must(client.Get("/version"));
  proxy_->Stall();
  const ConfigMap config_map{.metadata = {.name = "a"}};
  const absl::Status stalled_status =
      Api<ConfigMap>(client.WithCancellation(Cancellation().WithTimeout(absl::Milliseconds(500))))
          .Apply(config_map)
          .status();
  EXPECT_TRUE(absl::IsDeadlineExceeded(stalled_status)) << stalled_status;
  TRIMTAB_EXPECT_OK(Api<ConfigMap>(client).Apply(config_map));
  EXPECT_EQ(proxy_->connections(), 2);
}

TEST_F(ClientTest, CancellationAbortsRequest) {
  proxy_->SetRule([](const ProxiedRequest&) { return Fault{.delay = absl::Hours(1)}; });
  const std::stop_source stop;
  const std::jthread canceller([&] {
    EXPECT_TRUE(Eventually([&] { return proxy_->requests(); }, SizeIs(1)));
    stop.request_stop();
  });
  EXPECT_THAT(MakeProxiedClient().WithCancellation(stop.get_token()).Get("/version"),
              Fails(Code::kCancelled, ""));
}

TEST_F(ClientTest, TimeoutAbortsRequest) {
  proxy_->SetRule([](const ProxiedRequest&) { return Fault{.delay = absl::Hours(1)}; });
  config_.timeout = absl::Milliseconds(100);
  EXPECT_THAT(Must(Client::Create(config_)).Get("/version"),
              Fails(Code::kDeadlineExceeded, config_.server));
}

TEST_F(ClientTest, WriteGateBlocksWriteButNotRead) {
  const Client gated_client = MakeProxiedClient().WithGate(
      [](const Write&) { return absl::FailedPreconditionError("not the leader"); });
  EXPECT_THAT(Api<ConfigMap>(gated_client).Delete(MakeKey("a")),
              Fails(Code::kFailedPrecondition, "not the leader"));
  TRIMTAB_EXPECT_OK(gated_client.Get("/version"));
  EXPECT_THAT(proxy_->requests(), SizeIs(1));
}

TEST_F(ClientTest, RedirectIsNotFollowed) {
  proxy_->SetRule([&](const ProxiedRequest&) {
    return Fault::Respond(302, "text/plain", "",
                          StrCat("Location: ", config_.server, "/elsewhere\r\n"));
  });
  EXPECT_THAT(MakeProxiedClient().Get("/version"), Fails(Code::kUnknown, "HTTP 302"));
  EXPECT_THAT(proxy_->requests(), SizeIs(1));
}

TEST_F(ClientTest, WriteGateIsRecheckedAfterConnect) {
  const Client gated_client = MakeProxiedClient().WithGate([&](const Write&) {
    return proxy_->connections() == 0 ? absl::OkStatus() : absl::AbortedError("no longer leading");
  });
  const absl::Status status = Api<ConfigMap>(gated_client).Delete(MakeKey("a"));
  EXPECT_THAT(status, Fails(Code::kAborted, "no longer leading"));
  EXPECT_FALSE(IsOutcomeUnknown(status));
  EXPECT_THAT(proxy_->requests(), IsEmpty());
}

TEST_F(ClientTest, ManifestParsingMatchesKubectl) {
  const std::string manifest = R"(
apiVersion: test.trimtab.dev/v1
kind: Widget
metadata: {name: a, namespace: default}
base: &base {x: 1, z: 1}
spec:
  values: [0644, 0o17, yes, on, No, 12:30, 2020-01-02, 1_000, 0x1F, 0089, 1e3, 1.10, ~, '1', yEs, +1, .5, 1., -0x10]
  keys: {on: 1, 010: 2}
  merged: {x: 2, <<: *base, z: 3}
  folded: >-
    one
    two
  escapes: "\_\N\xe9\u00e9\t"
)";
  const TempDir dir;
  const CommandResult kubectl =
      Must(RunCommand({.argv = {"env", "kubectl", "create", "--dry-run=client", "--validate=false",
                                "-o", "json", "-f", dir.Write("a.yaml", manifest)},
                       .env = plane().environment()}));
  EXPECT_EQ(MustParseYaml(Must(ConvertManifest(manifest, Format::kJson))),
            MustParseYaml(kubectl.out))
      << kubectl.err;
}

}  // namespace
}  // namespace trimtab::testing
