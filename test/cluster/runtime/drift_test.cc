// Tests ApplyOwned with external edits, server defaults, admission webhooks and other field
// managers.

#include "cluster_test.h"
#include "mutating_webhook.h"
#include "trimtab/api/apps_v1.h"
#include "trimtab/api/networking_v1.h"
#include "trimtab/api/rbac_v1.h"

namespace trimtab::testing {
namespace {

constexpr std::string_view kWorkloadYaml = R"(
apiVersion: apps/v1
kind: Deployment
spec:
  replicas: 0
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      initContainers: [{name: backup, image: tool}, {name: migrate, image: tool}]
      containers:
        - name: db
          image: db
          env: [{name: MODE, value: fast}]
          resources: {requests: {cpu: 1000m}}
          readinessProbe: {tcpSocket: {port: 5432}}
)";

class DriftTest : public ClusterTest {
 protected:
  DriftTest() { CreateWidget("owner"); }

  // Declares the processor `processor_name`, which applies `desired_child_` as an object named
  // "child". `child_yaml` is the initial value of `desired_child_`.
  ProcessorBuilder<Widget> DeclareProcessor(const std::string& processor_name,
                                            std::string_view child_yaml) {
    const Json child = MustParseYaml(child_yaml);
    desired_child_.Edit([&](Json& stored) { stored = child; });
    child_resource_ = Must(
        Discovery(direct_client_).Find(child["apiVersion"].AsString(), child["kind"].AsString()));
    return processors_.For<Widget>(processor_name)
        .Owns(child_resource_)
        .Sync([this](Context& ctx, const Widget&) {
          Object object = Must(FromJson<Object>(desired_child_.Get().Dump()));
          object.metadata.name = "child";
          return ctx.ApplyOwned(object).status();
        });
  }

  void StartWithChild(std::string_view child_yaml) {
    DeclareProcessor("drift", child_yaml);
    StartProcessors();
    WaitUntilIdle();
  }

  void StartSingleProcessor(const std::string& processor_name) {
    StopProcessors();
    Must(processors_.Start(cluster_.emplace(MakeProxiedClient(), ClusterOptions{{namespace_}}),
                           {processor_name}));
    WaitUntilIdle();
  }

  // Changes the child that the handler applies, and waits for a sync of the owner.
  void PatchDesiredChild(std::string_view merge_patch) {
    desired_child_.Edit([&](Json& child) { ApplyMergePatch(MustParseYaml(merge_patch), child); });
    ResizeWidget("owner", ++owner_size_);
    WaitUntilIdle();
  }

  // Changes the child on the server as another field manager, and waits for the resulting sync.
  void PatchLiveChild(std::string_view json_patch) {
    Must(GetChildApi().Patch(MakeKey("child"), Patch::JsonPatch(MustParseYaml(json_patch))));
    WaitUntilIdle();
  }

  Api<Object> GetChildApi() const { return {direct_client_, child_resource_}; }
  Json GetChild() const { return Must(GetChildApi().Get(MakeKey("child"))).fields; }
  Json GetPodSpec() const { return GetChild()["spec"]["template"]["spec"]; }

  // Expects no write after a restart, and neither a write nor a dry run in the syncs after that.
  void ExpectNoWritesInSteadyState() {
    const int write_count = CountWrites();
    StartProcessors();
    WaitUntilIdle();
    const int dry_run_count = CountDryRuns();
    for (int i = 0; i < 3; ++i) PatchDesiredChild("{}");
    EXPECT_EQ(CountWrites(), write_count);
    EXPECT_EQ(CountDryRuns(), dry_run_count);
    EXPECT_EQ(GetProcessorStats().failed_syncs, 0);
  }

  Guarded<Json> desired_child_;
  Resource child_resource_;
  int owner_size_ = 1;  // The owner's spec.size, which is incremented to trigger a sync.
};

TEST_F(DriftTest, ItemAddedToDeclaredEmptyListIsRemoved) {
  StartWithChild(R"({apiVersion: networking.k8s.io/v1, kind: NetworkPolicy,
                     spec: {podSelector: {}, policyTypes: [Ingress], ingress: []}})");
  PatchLiveChild("[{op: add, path: /spec/ingress, value: [{}]}]");
  EXPECT_THAT(GetChild()["spec"]["ingress"].AsArray(), IsEmpty());
  ExpectNoWritesInSteadyState();
}

TEST_F(DriftTest, AccessGrantedInEmptyListOfTypedChildIsRevoked) {
  using networking::v1::NetworkPolicy;
  using rbac::v1::Role;
  using rbac::v1::RoleBinding;
  processors_.For<Widget>("drift").Owns<NetworkPolicy>().Owns<Role>().Owns<RoleBinding>().Sync(
      [](Context& ctx, const Widget&) {
        TRIMTAB_RETURN_IF_ERROR(
            ctx.ApplyOwned(NetworkPolicy{.metadata = {.name = "child"}}).status());
        TRIMTAB_RETURN_IF_ERROR(ctx.ApplyOwned(Role{.metadata = {.name = "child"}}).status());
        return ctx
            .ApplyOwned(RoleBinding{.metadata = {.name = "child"},
                                    .role_ref = {.kind = "Role", .name = "child"}})
            .status();
      });
  StartProcessors();
  WaitUntilIdle();
  PatchObject<NetworkPolicy>("child", "spec: {ingress: [{}]}");
  PatchObject<Role>("child", "rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]");
  PatchObject<RoleBinding>("child", "subjects: [{kind: User, name: other}]");
  WaitUntilIdle();
  EXPECT_THAT(Must(MakeDirectApi<NetworkPolicy>().Get(MakeKey("child"))).spec.ingress, IsEmpty());
  EXPECT_THAT(Must(MakeDirectApi<Role>().Get(MakeKey("child"))).rules, IsEmpty());
  EXPECT_THAT(Must(MakeDirectApi<RoleBinding>().Get(MakeKey("child"))).subjects, IsEmpty());
  ExpectNoWritesInSteadyState();
}

TEST_F(DriftTest, SwappedListItemsReturnToDeclaredOrder) {
  StartWithChild(kWorkloadYaml);
  PatchLiveChild(R"([{op: move, from: /spec/template/spec/initContainers/1,
                 path: /spec/template/spec/initContainers/0}])");
  EXPECT_EQ(GetPodSpec()["initContainers"].AsArray().at(0)["name"], "backup");
  ExpectNoWritesInSteadyState();
}

TEST_F(DriftTest, SchemalessFieldInListItemIsRestored) {
  StartWithChild(R"({apiVersion: test.trimtab.dev/v1, kind: Ledger,
                     spec: {rules: [{name: a, config: {auth: {required: true}}}]}})");
  PatchLiveChild("[{op: remove, path: /spec/rules/0/config/auth/required}]");
  EXPECT_EQ(GetChild()["spec"]["rules"].AsArray().at(0)["config"],
            MustParseYaml("auth: {required: true}"));
  ExpectNoWritesInSteadyState();
}

TEST_F(DriftTest, NormalizedQuantityNeedsNoDryRun) {
  StartWithChild(kWorkloadYaml);
  ExpectNoWritesInSteadyState();
  EXPECT_EQ(CountDryRuns(), 0);
}

TEST_F(DriftTest, WebhookMutationCausesNoWritesAndIsRevertedAfterWebhookIsRemoved) {
  const auto get_image = [&] { return GetPodSpec()["containers"].AsArray().at(0)["image"]; };
  {
    const MutatingWebhook webhook(plane(), namespace_, [](Json& object) {
      if (object["kind"] != "Deployment") return absl::OkStatus();
      Json& pod_spec = object.Mutable("spec").Mutable("template").Mutable("spec");
      pod_spec.Mutable("containers").MutableArray().at(0).Mutable("image") = "mirror/db";
      return absl::OkStatus();
    });
    StartWithChild(kWorkloadYaml);
    ASSERT_TRUE(Eventually([&] { return GetChild()["status"]["observedGeneration"]; }, Json(1)));
    WaitUntilIdle();
    EXPECT_EQ(get_image(), "mirror/db");
    ExpectNoWritesInSteadyState();
    StopProcessors();
  }
  StartProcessors();
  EXPECT_TRUE(Eventually(get_image, Json("db")));
}

TEST_F(DriftTest, EditedMergeKeyIsRestoredAndForeignItemKept) {
  StartWithChild(
      "{apiVersion: v1, kind: Service, spec: {clusterIP: None, ports: [{name: http, port: 80}]}}");
  PatchLiveChild("[{op: add, path: /spec/ports/-, value: {name: metrics, port: 9090}}]");
  PatchLiveChild("[{op: replace, path: /spec/ports/0/port, value: 8081}]");
  std::vector<int64_t> ports;
  for (const Json service = GetChild(); const Json& port : service["spec"]["ports"].AsArray())
    ports.push_back(port["port"].AsInt());
  EXPECT_THAT(ports, UnorderedElementsAre(80, 9090));
  ExpectNoWritesInSteadyState();
}

TEST_F(DriftTest, DefaultThatContradictsNewDeclarationIsRemoved) {
  StartWithChild(kWorkloadYaml);
  PatchDesiredChild("spec: {strategy: {type: Recreate}}");
  EXPECT_TRUE(
      Eventually([&] { return GetChild()["spec"]["strategy"]; }, MustParseYaml("type: Recreate")));
}

TEST_F(DriftTest, ReplacedUnionMembersAreRestored) {
  StartWithChild(kWorkloadYaml);
  PatchLiveChild(R"(
    - {op: replace, path: /spec/template/spec/containers/0/readinessProbe,
       value: {exec: {command: ["true"]}, periodSeconds: 7}}
    - {op: replace, path: /spec/template/spec/containers/0/env/0,
       value: {name: MODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}})");
  const auto get_container = [&] { return GetPodSpec()["containers"].AsArray().at(0); };
  EXPECT_TRUE(Eventually([&] { return get_container()["env"]; },
                         MustParseYaml("[{name: MODE, value: fast}]")));
  EXPECT_EQ(get_container()["readinessProbe"]["tcpSocket"]["port"], 5432);
  EXPECT_EQ(get_container()["readinessProbe"]["periodSeconds"], 7);
}

TEST_F(DriftTest, ReplacedOneOfMemberOfCustomResourceIsRestored) {
  StartWithChild("{apiVersion: test.trimtab.dev/v1, kind: Ledger, spec: {source: {bucket: a}}}");
  PatchLiveChild("[{op: replace, path: /spec/source, value: {volume: b}}]");
  EXPECT_EQ(GetChild()["spec"]["source"], MustParseYaml("bucket: a"));
}

TEST_F(DriftTest, InvalidDeclarationRemovesNoForeignField) {
  StartWithChild(
      "{apiVersion: v1, kind: Service, spec: {clusterIP: None, ports: [{name: http, port: 80}]}}");
  PatchLiveChild("[{op: add, path: /spec/ports/-, value: {name: metrics, port: 9090}}]");
  const Object child_before = Must(GetChildApi().Get(MakeKey("child")));
  PatchDesiredChild("spec: {ports: [{name: Invalid_Name, port: 81}]}");
  EXPECT_THAT(log_.errors(), Contains(HasSubstr("Invalid_Name")));
  EXPECT_EQ(Must(GetChildApi().Get(MakeKey("child"))), child_before);
}

TEST_F(DriftTest, KeyMovedToBinaryDataIsRestoredAndForeignKeyKept) {
  StartWithChild("{apiVersion: v1, kind: ConfigMap, data: {a: declared}}");
  PatchLiveChild(R"([{op: remove, path: /data},
                {op: add, path: /binaryData, value: {a: AAAA, b: AAAA}}])");
  EXPECT_EQ(GetChild()["data"], MustParseYaml("a: declared"));
  EXPECT_EQ(GetChild()["binaryData"], MustParseYaml("b: AAAA"));
  ExpectNoWritesInSteadyState();
}

TEST_F(DriftTest, ListItemWithoutMergeKeyDoesNotBlockRepair) {
  StartWithChild("{apiVersion: v1, kind: ServiceAccount, secrets: [{name: a}, {name: b}]}");
  PatchLiveChild("[{op: replace, path: /secrets/0, value: {}}]");
  EXPECT_EQ(GetChild()["secrets"], MustParseYaml("[{name: a}, {name: b}]"));
  ExpectNoWritesInSteadyState();
}

TEST_F(DriftTest, UnknownProtobufFieldFailsApplyWithFieldPath) {
  processors_.For<Widget>("copier").Owns<Pod>().Sync([](Context& ctx, const Widget&) {
    Pod pod{.metadata = {.name = "child"}, .spec = {.containers = {{.name = "db", .image = "db"}}}};
    // These bytes encode the unknown field number 99 with the value 1.
    pod.spec.containers[0].unknown_fields.Append(Encoding::kProtobuf, "\x98\x06\x01");
    return ctx.ApplyOwned(pod).status();
  });
  StartProcessors();
  EXPECT_TRUE(Eventually([&] { return log_.errors(); }, Contains(HasSubstr("spec.containers[0]"))));
  EXPECT_THAT(MakeDirectApi<Pod>().Get(MakeKey("child")), IsNotFound());
}

TEST_F(DriftTest, RenamedProcessorRemovesFieldsThatItOmits) {
  DeclareProcessor("before", "{apiVersion: v1, kind: ConfigMap, data: {a: '1'}}");
  StartSingleProcessor("before");
  PatchLiveChild("[{op: add, path: /data/foreign, value: kept}]");
  StopProcessors();
  DeclareProcessor("after", "{apiVersion: v1, kind: ConfigMap, data: {b: '2'}}");
  StartSingleProcessor("after");
  EXPECT_EQ(GetChild()["data"], MustParseYaml("{b: '2', foreign: kept}"));
}

TEST_F(DriftTest, AddingPreviousFieldManagerRemovesItsOmittedFields) {
  ConfigMap child{.metadata = {.name = "child"}, .data = {{"a", "1"}}};
  Must(SetController(GetApiResource<Widget>(),
                     Must(MakeDirectApi<Widget>().Get(MakeKey("owner"))).metadata,
                     GetApiResource<ConfigMap>(), child.metadata));
  Must(Api<ConfigMap>(direct_client_.WithFieldManager("manager")).Create(child));
  auto builder = DeclareProcessor("drift", "{apiVersion: v1, kind: ConfigMap, data: {b: '2'}}");
  StartSingleProcessor("drift");
  EXPECT_EQ(GetChild()["data"], MustParseYaml("{a: '1', b: '2'}"));
  builder.PreviousFieldManagers({"manager"});
  StartSingleProcessor("drift");
  EXPECT_EQ(GetChild()["data"], MustParseYaml("{b: '2'}"));
  ExpectNoWritesInSteadyState();
}

// Tests children that lost their owner references, as after a restore from backup.
class RestoreTest : public ClusterTest {
 protected:
  RestoreTest() {
    CreateWidget("a");
    processors_.For<Widget>("restored")
        .Owns<Secret>()
        .Owns<ConfigMap>()
        .Sync([](Context& ctx, const Widget& widget) {
          TRIMTAB_RETURN_IF_ERROR(
              ctx.CreateOnce(Secret{.metadata = {.name = "a"}, .data = {{"key", RandomText(20)}}})
                  .status());
          return ctx
              .ApplyOwned(ConfigMap{.metadata = {.name = "a"},
                                    .data = {{StrCat("size-", widget.spec.size), "set"}}})
              .status();
        });
    StartProcessors();
    WaitUntilIdle();
    StopProcessors();
  }

  // Simulates a restore from backup: a new UID, and no owner references or managedFields.
  template <class T>
  void RecreateObject() {
    T object = Must(MakeDirectApi<T>().Get(MakeKey("a")));
    Must(MakeDirectApi<T>().Delete(MakeKey("a")));
    object.metadata = {.name = "a", .annotations = object.metadata.annotations};
    Must(MakeDirectApi<T>().Create(object));
  }

  void RestoreAndStart() {
    RecreateObject<Secret>();
    RecreateObject<ConfigMap>();
    RecreateObject<Widget>();
    StartProcessors();
    WaitUntilIdle();
  }
};

TEST_F(RestoreTest, OrphansAreAdoptedWithTheirData) {
  const Secret secret_before = Must(MakeDirectApi<Secret>().Get(MakeKey("a")));
  RestoreAndStart();
  const Widget owner = Must(MakeDirectApi<Widget>().Get(MakeKey("a")));
  const Secret secret_after = Must(MakeDirectApi<Secret>().Get(MakeKey("a")));
  EXPECT_EQ(secret_after.data, secret_before.data);
  EXPECT_TRUE(IsControlledBy(secret_after.metadata, owner.metadata));
  EXPECT_TRUE(
      IsControlledBy(Must(MakeDirectApi<ConfigMap>().Get(MakeKey("a"))).metadata, owner.metadata));
  EXPECT_EQ(GetProcessorStats().failed_syncs, 0);
}

TEST_F(RestoreTest, FieldOmittedAfterRestoreIsRemoved) {
  RestoreAndStart();
  ResizeWidget("a", 2);
  WaitUntilIdle();
  EXPECT_EQ(Must(MakeDirectApi<ConfigMap>().Get(MakeKey("a"))).data,
            (Map<std::string>{{"size-2", "set"}}));
}

TEST_F(RestoreTest, OrphanOfAnotherProcessorIsNotAdopted) {
  PatchObject<Secret>("a", "metadata: {annotations: {trimtab.dev/processor: other}}");
  RestoreAndStart();
  EXPECT_TRUE(Eventually([&] { return GetEventMessages("NotOwned"); }, SizeIs(1)));
  EXPECT_THAT(Must(MakeDirectApi<Secret>().Get(MakeKey("a"))).metadata.owner_references, IsEmpty());
}

TEST_F(RestoreTest, ChildrenOfOwnerDeletedWithOrphanPolicyStayOrphans) {
  StartProcessors();
  WaitUntilIdle();
  Must(MakeDirectApi<Widget>().Delete(MakeKey("a"), {.propagation = Propagation::kOrphan}));
  // Remove the owner references as the garbage collector would. The real one stalls on older
  // servers while any kind cannot be listed.
  PatchObject<Secret>("a", "metadata: {ownerReferences: null}");
  PatchObject<ConfigMap>("a", "metadata: {ownerReferences: null}");
  WaitUntilIdle();
  EXPECT_THAT(Must(MakeDirectApi<Secret>().Get(MakeKey("a"))).metadata.owner_references, IsEmpty());
  EXPECT_THAT(Must(MakeDirectApi<ConfigMap>().Get(MakeKey("a"))).metadata.owner_references,
              IsEmpty());
}

}  // namespace
}  // namespace trimtab::testing
