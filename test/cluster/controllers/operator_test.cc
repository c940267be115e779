// Tests the life cycle of a ServiceBinding: install, upgrade, rollback, repair and uninstall.

#include "package_test.h"
#include "servicepackage.h"
#include "trimtab/api/admissionregistration_v1.h"
#include "trimtab/api/apiextensions_v1.h"
#include "trimtab/api/rbac_v1.h"

namespace trimtab::testing {
namespace {

using apiextensions::v1::CustomResourceDefinition;
using core::v1::PersistentVolumeClaim;

constexpr const char* kExtraDocuments = R"(
{apiVersion: v1, kind: ConfigMap, metadata: {name: old}, data: {value: old}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: NAME.example.com/v1, kind: Thing, metadata: {name: bundled}, spec: {size: 1}}
)";
constexpr const char* kFieldsWithColor = "size: {type: integer}, color: {type: string}";

class PackageOperatorTest : public PackageTest {
 protected:
  std::string GetOperatorImage() const {
    return Must(MakeDirectApi<Deployment>().Get(MakeKey("operator")))
        .spec.template_.spec.containers.at(0)
        .image;
  }
  bool CrdHasColorField() const {
    return ToJson(Must(MakeDirectApi<CustomResourceDefinition>().Get(
                           {.name = GetThingResource().name()}))
                      .spec)
               .find("color") != std::string::npos;
  }
  // Counts the ClusterRoles that grant permissions to the binding's service account.
  size_t CountGrants() const {
    return Must(MakeDirectApi<rbac::v1::ClusterRole>().List(
                    {.labels = {{"trimtab.dev/grant-for", namespace_}}}))
        .items.size();
  }

  // Returns `path_fragments`, sorted by the time of the first write request whose path contains the
  // fragment. Dry runs are ignored.
  std::vector<std::string> GetWriteOrder(const std::vector<std::string>& path_fragments) const {
    std::vector<std::string> order;
    for (const ProxiedRequest& request : proxy_->requests()) {
      for (const std::string& fragment : path_fragments) {
        if (request.is_write() && !request.Has("dryRun") && request.Has(fragment) &&
            !std::ranges::contains(order, fragment))
          order.push_back(fragment);
      }
    }
    return order;
  }
};

TEST_F(PackageOperatorTest, LifecycleInstallsInStagesUpgradesRollsBackAndUninstalls) {
  EXPECT_THAT(
      Install("1.0", {.extra_documents = kExtraDocuments}),
      AllOf(Exits(0, "Running at version 1.0"), Exits(0, "escalate clusterroles " + namespace_)));
  const std::vector<std::string> stages = {"/customresourcedefinitions/", "/configmaps/",
                                           "/deployments/", "/things/"};
  EXPECT_EQ(GetWriteOrder(stages), stages);
  EXPECT_THAT(Must(MakeDirectApi<Deployment>().Get(MakeKey("operator"))).metadata.owner_references,
              IsEmpty());
  EXPECT_THAT(Must(MakeDirectApi<v1alpha1::ServicePackage>().Get({.name = namespace_ + "-1.0"})),
              HasCondition("Valid"));
  ExpectNoWritesInSteadyState(namespace_);

  EXPECT_THAT(Install("2.0", {.fields = kFieldsWithColor}), Exits(0, "Running at version 2.0"));
  EXPECT_EQ(GetOperatorImage(), "operator:2.0");
  EXPECT_EQ(GetConfigMapValue("old"), "(absent)");
  EXPECT_THAT(MakeThingApi().Get(MakeKey("bundled")), IsNotFound());
  CreateThing("mine", "color: red");

  EXPECT_THAT(RunCli({"rollback", namespace_}), Exits(0, "Running at version 1.0"));
  EXPECT_EQ(GetOperatorImage(), "operator:1.0");
  EXPECT_EQ(GetConfigMapValue("old"), "old");
  EXPECT_EQ(Must(MakeThingApi().Get(MakeKey("mine"))).fields["spec"]["color"], "red");
  ExpectNoWritesInSteadyState(namespace_);
  EXPECT_THAT(GetHistory(), ElementsAre("Install 1.0 Succeeded", "Upgrade 2.0 Succeeded",
                                        "Rollback 1.0 Succeeded"));
  EXPECT_THAT(RunCli({"history", namespace_}), Exits(0, "Rollback   1.0       Succeeded"));
  EXPECT_THAT(RunCli({"list"}), Exits(0, namespace_ + "   1.0       Running   True"));
  EXPECT_THAT(
      RunKubectl({"get", "events", "--field-selector", "involvedObject.name=" + namespace_}),
      Exits(0, "RollingBack"));

  Must(MakeDirectApi<ServiceBinding>().Delete({.name = namespace_}));
  EXPECT_TRUE(Eventually([&] { return GetBinding().status.message.value_or(""); },
                         ::testing::EndsWith("deleted: Thing " + namespace_ + "/mine")));
  EXPECT_THAT(Install("1.0", {.extra_documents = kExtraDocuments}),
              Exits(1, "is being uninstalled"));
  EXPECT_EQ(GetOperatorImage(), "operator:1.0");
  Must(MakeThingApi().Delete(MakeKey("mine")));
  EXPECT_TRUE(Eventually([&] { return MakeDirectApi<ServiceBinding>().Get({.name = namespace_}); },
                         IsNotFound()));
  EXPECT_THAT(MakeDirectApi<Deployment>().Get(MakeKey("operator")), IsNotFound());
  EXPECT_THAT(MakeDirectApi<rbac::v1::ClusterRole>().Get({.name = namespace_}), IsNotFound());
  EXPECT_THAT(MakeThingApi().Get(MakeKey("bundled")), IsNotFound());
  EXPECT_FALSE(Must(MakeDirectApi<PersistentVolumeClaim>().Get(MakeKey("data")))
                   .metadata.deletion_timestamp);
  EXPECT_TRUE(CrdHasColorField());
  EXPECT_EQ(CountGrants(), 0);
}

TEST_F(PackageOperatorTest, TimedOutInstallKeepsObjectsReportsReasonAndRecovers) {
  EXPECT_THAT(Install("1.0", {.ready = false}, {"--timeout", "2s"}), Exits(1, "timed out"));
  EXPECT_TRUE(Eventually([&] { return GetBinding().status.message.value_or(""); },
                         HasSubstr("container manager is in ImagePullBackOff")));
  EXPECT_EQ(GetBinding().status.phase, "Failed");
  const Pod pod = Must(MakeDirectApi<Pod>().List({namespace_})).items.at(0);
  PatchObject<Pod>(pod.metadata.name, "metadata: {annotations: null}");
  EXPECT_TRUE(WaitForPhase("Running", "1.0"));
  EXPECT_THAT(GetHistory(), ElementsAre("Install 1.0 Failed", "Install 1.0 Succeeded"));
}

TEST_F(PackageOperatorTest, TimedOutUpgradeRollsBackAndWaitsForNewSpec) {
  ASSERT_THAT(Install("1.0"), Exits(0));
  const PackageVariant unready_variant{
      .ready = false,
      .fields = kFieldsWithColor,
      .extra_documents = "{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}"};
  EXPECT_THAT(Install("2.0", unready_variant, {"--timeout", "4s"}),
              AllOf(Exits(1, "2.0 failed: timed out"), Exits(1, "Version 1.0 is running")));
  ASSERT_TRUE(WaitForPhase("Running", "1.0"));
  EXPECT_EQ(GetOperatorImage(), "operator:1.0");
  EXPECT_EQ(GetConfigMapValue("new"), "(absent)");
  EXPECT_TRUE(CrdHasColorField());
  ExpectNoWritesInSteadyState(namespace_);
  EXPECT_THAT(GetBinding().status.message.value_or(""),
              HasSubstr("1.0 runs until the spec changes: timed out"));
  EXPECT_THAT(GetHistory(), SizeIs(Ge(3)));

  EXPECT_THAT(Install("2.0", unready_variant, {"--timeout", "2s", "--rollback=false"}),
              Exits(1, "The applied objects are kept"));
  EXPECT_TRUE(Eventually([&] { return GetOperatorImage(); }, "operator:2.0"));
  EXPECT_THAT(RunCli({"rollback", namespace_, "--timeout", "1m"}),
              Exits(0, "Running at version 1.0"));
}

TEST_F(PackageOperatorTest, DriftIsRepairedAndForeignFieldsArePreserved) {
  ASSERT_THAT(Install("1.0", {.extra_documents = R"(
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NAME}
webhooks:
  - {name: none.example.com, admissionReviewVersions: [v1], sideEffects: None, rules: [],
     clientConfig: {url: "https://127.0.0.1:1", caBundle: Cg==}})"}),
              Exits(0));
  using Webhooks = admissionregistration::v1::ValidatingWebhookConfiguration;
  Must(Api<Webhooks>(direct_client_.WithFieldManager("injector"))
           .Edit({.name = namespace_}, [](Webhooks& hooks) {
             hooks.webhooks.at(0).client_config.ca_bundle = "injected";
           }));
  PatchObject<Deployment>("operator", "spec: {replicas: 3}", "scale");
  PatchObject<Deployment>(
      "operator", "spec: {template: {spec: {containers: [{name: manager, image: edited}]}}}");
  PatchObject<ConfigMap>("version", "{metadata: {labels: null}, data: {value: edited}}");
  PatchObject<Secret>("license", "stringData: {key: edited}");
  Must(MakeDirectApi<rbac::v1::ClusterRole>().Delete({.name = namespace_}));
  EXPECT_TRUE(Eventually([&] { return GetOperatorImage(); }, "operator:1.0"));
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("version"); }, "1.0"));
  EXPECT_TRUE(
      Eventually([&] { return Must(MakeDirectApi<Secret>().Get(MakeKey("license"))).data["key"]; },
                 "open-sesame"));
  EXPECT_TRUE(Eventually(
      [&] { return MakeDirectApi<rbac::v1::ClusterRole>().Get({.name = namespace_}); }, IsOk()));
  ExpectNoWritesInSteadyState(namespace_);
  EXPECT_EQ(Must(MakeDirectApi<Deployment>().Get(MakeKey("operator"))).spec.replicas, 3);
  EXPECT_EQ(Must(MakeDirectApi<Webhooks>().Get({.name = namespace_}))
                .webhooks.at(0)
                .client_config.ca_bundle,
            "injected");
  for (const ProxiedRequest& request : proxy_->requests()) {
    if (!request.is_watch() || request.Header("Impersonate-User").empty()) continue;
    EXPECT_THAT(request.Header("Accept"), HasSubstr("PartialObjectMetadata"));
  }
}

TEST_F(PackageOperatorTest, CrdChangeThatPrunesStoredFieldIsRejected) {
  ASSERT_THAT(Install("1.0", {.fields = kFieldsWithColor}), Exits(0));
  CreateThing("mine", "{size: 1, color: red}");
  EXPECT_THAT(Install("2.0"), Exits(1, "/mine would lose its field .spec.color"));
  EXPECT_THAT(Install("2.0", {.fields = "size: {type: string}, color: {type: string}"}),
              Exits(1, ".spec.size"));

  // The operator runs the same check as the `trimtab` command, for a binding that is applied
  // directly.
  const std::string packed_path =
      dir_.Write("packed.yaml", RunCli({"pack", WritePackage("2.0")}).out);
  ASSERT_THAT(RunKubectl({"apply", "--server-side", "--force-conflicts", "-f", packed_path}),
              Exits(0));
  EXPECT_TRUE(Eventually([&] { return GetHistory(); }, Contains("Upgrade 2.0 Failed")));
  EXPECT_TRUE(WaitForPhase("Running", "1.0"));
  EXPECT_TRUE(CrdHasColorField());
  EXPECT_EQ(GetOperatorImage(), "operator:1.0");

  Must(MakeThingApi().Patch(MakeKey("mine"), Patch::Merge(MustParseYaml("spec: {color: null}"))));
  EXPECT_THAT(Install("2.0"), Exits(0));
  EXPECT_FALSE(CrdHasColorField());
}

TEST_F(PackageOperatorTest, ExistingObjectIsAdoptedOnlyWithAdoptFlag) {
  PutConfigMap("version", "theirs");
  EXPECT_THAT(Install("1.0"), Exits(1, "ConfigMap " + namespace_ +
                                           "/version: the object exists and is not managed by this "
                                           "binding; adopt it with --adopt"));
  EXPECT_EQ(CountGrants(), 0);
  ASSERT_THAT(RunKubectl({"apply", "--server-side", "-f",
                          dir_.Write("packed.yaml", RunCli({"pack", WritePackage("1.0")}).out)}),
              Exits(0));
  ASSERT_TRUE(WaitForPhase("Failed", ""));
  EXPECT_EQ(GetConfigMapValue("version"), "theirs");
  EXPECT_THAT(MakeDirectApi<CustomResourceDefinition>().Get({.name = GetThingResource().name()}),
              IsNotFound());

  EXPECT_THAT(Install("1.0", {}, {"--adopt"}), Exits(0));
  EXPECT_EQ(GetConfigMapValue("version"), "1.0");
  EXPECT_THAT(Install("1.0", {}, {"--adopt", "--name", "other"}),
              Exits(1, "the object is managed by the binding " + namespace_));
  EXPECT_THAT(Install("1.0", {.extra_documents = kExtraDocuments}),
              Exits(1, "versions are immutable"));
}

TEST_F(PackageOperatorTest, DryRunPrintsChangesAndWritesNothing) {
  EXPECT_THAT(Install("1.0", {.extra_documents = kExtraDocuments}, {"--dry-run"}),
              Exits(0, "create Thing " + namespace_ + "/bundled"));
  EXPECT_EQ(CountGrants(), 0);
  ASSERT_THAT(Install("1.0", {.extra_documents = kExtraDocuments}), Exits(0));
  const CommandResult dry_run = Install("2.0", {}, {"--dry-run"});
  EXPECT_THAT(dry_run.out,
              AllOf(HasSubstr("/operator: .spec.template.spec.containers[0].image\n"),
                    HasSubstr("prune  ConfigMap"), HasSubstr("keep   PersistentVolumeClaim"),
                    Not(HasSubstr("Secret"))));
  EXPECT_EQ(GetBinding().spec.version, "1.0");
}

TEST_F(PackageOperatorTest, FailedDryRunAppliesNothingAndNamesSourceFile) {
  const std::string invalid_service =
      "{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {ports: [{port: 99999}]}}";
  EXPECT_THAT(Install("1.0", {.extra_documents = invalid_service}),
              AllOf(Exits(1, "-1.0.yaml:48: Service " + namespace_ + "/bad"),
                    Exits(1, "between 1 and 65535")));
  EXPECT_EQ(GetConfigMapValue("version"), "(absent)");
  EXPECT_THAT(
      Install("1.1", {.extra_documents =
                          "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dat: {}}"}),
      Exits(1, "there is no field dat"));
  EXPECT_THAT(
      Install("1.2", {.extra_documents = "{apiVersion: x.io/v1, kind: Odd, metadata: {name: a}}"}),
      Exits(1, "-1.2.yaml:48: the server has no kind Odd"));
}

TEST_F(PackageOperatorTest, BindingServiceAccountHasOnlyPermissionsThatPackageNeeds) {
  ASSERT_THAT(Install("1.0"), Exits(0));
  const Client account_client = direct_client_.WithImpersonation(
      {.user = "system:serviceaccount:trimtab-system:binding-" + namespace_});
  const auto is_denied = Fails(Code::kPermissionDenied, "");
  EXPECT_THAT(Api<ConfigMap>(account_client).Apply({.metadata = {.name = "other"}}), is_denied);
  EXPECT_THAT(Api<Secret>(account_client).List({namespace_}), is_denied);
  EXPECT_THAT(
      Api<CustomResourceDefinition>(account_client).Delete({.name = GetThingResource().name()}),
      is_denied);
  Must(MakeDirectApi<rbac::v1::RoleBinding>().Delete(MakeKey("operator")));
  EXPECT_THAT(Api<rbac::v1::RoleBinding>(account_client)
                  .Apply({.metadata = {.name = "operator", .namespace_ = "default"},
                          .role_ref = {.kind = "ClusterRole", .name = "cluster-admin"}}),
              is_denied);
  EXPECT_THAT(Api<Deployment>(Must(Client::Create(config_))).Get(MakeKey("operator")), is_denied);
}

TEST_F(PackageOperatorTest, UninstallWithOrphanKeepsObjects) {
  ASSERT_THAT(Install("1.0"), Exits(0));
  CreateThing("mine", "size: 1");
  Must(MakeDirectApi<ServiceBinding>().Delete({.name = namespace_}));
  EXPECT_THAT(RunCli({"uninstall", namespace_, "--orphan"}), Exits(0, "all its objects are kept"));
  EXPECT_EQ(GetOperatorImage(), "operator:1.0");
  EXPECT_EQ(CountGrants(), 0);
  EXPECT_THAT(Install("1.0"), Exits(0));
}

TEST_F(PackageOperatorTest, DeletingTrimtabCrdsKeepsInstalledObjects) {
  ASSERT_THAT(Install("1.0"), Exits(0));
  ASSERT_THAT(RunCli({"instance", "create", "a", "--binding", namespace_, "--wait=false"}),
              Exits(0));
  ASSERT_TRUE(Eventually([&] { return MakeThingApi().Get(MakeKey("a")); }, IsOk()));
  // The Thing outlives its instance. The test then deletes it, so that no dependent would block an
  // uninstall.
  for (const char* crd : {"serviceinstances", "servicebindings", "servicepackages"}) {
    ASSERT_THAT(RunKubectl({"delete", "crd", StrCat(crd, ".trimtab.dev")}), Exits(0));
    if (ToStdStringView(crd) != "serviceinstances") continue;
    TRIMTAB_EXPECT_OK(MakeThingApi().Delete(MakeKey("a")));
  }
  EXPECT_EQ(GetOperatorImage(), "operator:1.0");
  EXPECT_EQ(GetConfigMapValue("version"), "1.0");
  EXPECT_TRUE(Eventually([&] { return RunCli({"list"}); },
                         Exits(1, "kubectl apply --server-side -f manifests/crds")));
}

TEST_F(PackageOperatorTest, CommandReportsThatNoOperatorResponds) {
  KillOperator();
  EXPECT_THAT(RunCli({"uninstall", "nothing"}), Exits(1, "no package is installed as \"nothing\""));
  ASSERT_THAT(Install("1.0", {}, {"--timeout", "1ms"}), Exits(1, "no operator has responded"));
  EXPECT_THAT(RunCli({"uninstall", namespace_}), Exits(0));
  EXPECT_EQ(CountGrants(), 0);
}

// The proxy kills the operator after each write, before the operator receives the response. The
// test therefore covers a restart at every step of every phase.
TEST_F(PackageOperatorTest, EveryOperationFinishesIfOperatorIsKilledAfterEachWrite) {
  Guarded<std::set<std::string>> phases;
  KillAfterEachWrite([&] {
    const auto binding = MakeDirectApi<ServiceBinding>().Get({.name = namespace_});
    const auto instance = MakeDirectApi<ServiceInstance>().Get(MakeKey("a"));
    phases.Edit([&](auto& observed_phases) {
      observed_phases.insert("binding " + (binding.ok() ? binding->status.phase.value_or("") : ""));
      observed_phases.insert("instance " +
                             (instance.ok() ? instance->status.phase.value_or("") : ""));
    });
  });
  const auto wait_for_binding = [&](const std::string& phase, const std::string& version,
                                    size_t operation_count) {
    return WaitWithRestarts([&] {
      const ServiceBinding binding = GetBinding();
      return binding.status.phase == phase && binding.status.version == version &&
             binding.status.history.size() == operation_count;
    });
  };
  const auto wait_for_instance = [&](const std::string& phase) {
    return WaitWithRestarts([&] {
      return Must(MakeDirectApi<ServiceInstance>().Get(MakeKey("a"))).status.phase == phase;
    });
  };
  const auto write_thing_status = [&](std::string_view status) {
    Must(MakeThingApi().Patch(MakeKey("a"), Patch::Merge(MustParseYaml(status)),
                              {.subresource = "status"}));
  };

  ASSERT_THAT(Install("1.0", {.extra_documents = kExtraDocuments}, {"--wait=false"}), Exits(0));
  ASSERT_TRUE(wait_for_binding("Running", "1.0", 1));
  ASSERT_THAT(Install("2.0", {.fields = kFieldsWithColor}, {"--wait=false"}), Exits(0));
  ASSERT_TRUE(wait_for_binding("Running", "2.0", 2));
  EXPECT_EQ(GetConfigMapValue("old"), "(absent)");
  ASSERT_THAT(Install("3.0", {.ready = false, .fields = kFieldsWithColor},
                      {"--wait=false", "--timeout", "1s", "--rollback=false"}),
              Exits(0));
  ASSERT_TRUE(wait_for_binding("Failed", "2.0", 3));
  ASSERT_THAT(
      RunCli({"rollback", namespace_, "--version", "1.0", "--timeout", "5m", "--wait=false"}),
      Exits(0));
  ASSERT_TRUE(wait_for_binding("Running", "1.0", 4));
  EXPECT_EQ(GetOperatorImage(), "operator:1.0");
  EXPECT_EQ(GetConfigMapValue("old"), "old");
  EXPECT_TRUE(CrdHasColorField());

  ASSERT_THAT(RunCli({"instance", "create", "a", "--binding", namespace_, "--set", "size=1",
                      "--wait=false"}),
              Exits(0));
  ASSERT_TRUE(WaitWithRestarts([&] { return MakeThingApi().Get(MakeKey("a")).ok(); }));
  write_thing_status("status: {conditions: [{type: Stalled, status: 'True'}]}");
  ASSERT_TRUE(wait_for_instance("Failed"));
  write_thing_status("status: {conditions: [{type: Ready, status: 'True'}]}");
  ASSERT_TRUE(wait_for_instance("Running"));
  ASSERT_THAT(RunCli({"instance", "create", "a", "--binding", namespace_, "--set", "size=2",
                      "--wait=false"}),
              Exits(0));
  ASSERT_TRUE(WaitWithRestarts(
      [&] { return Must(MakeThingApi().Get(MakeKey("a"))).fields["spec"]["size"] == 2; }));

  ASSERT_THAT(RunCli({"uninstall", namespace_, "--cascade", "--yes", "--wait=false"}), Exits(0));
  ASSERT_TRUE(WaitWithRestarts([&] {
    return !MakeDirectApi<ServiceBinding>().Get({.name = namespace_}).ok() &&
           !MakeDirectApi<ServiceInstance>().Get(MakeKey("a")).ok();
  }));
  KillOperator();
  proxy_->SetRule(nullptr);
  EXPECT_THAT(Must(MakeThingApi().List()).items, IsEmpty());
  EXPECT_THAT(MakeDirectApi<Deployment>().Get(MakeKey("operator")), IsNotFound());
  EXPECT_EQ(CountGrants(), 0);
  EXPECT_THAT(phases.Get(), ::testing::IsSupersetOf(
                                {"binding Installing", "binding Running", "binding Upgrading",
                                 "binding Failed", "binding RollingBack", "binding Deleting",
                                 "instance Initializing", "instance Running", "instance Upgrading",
                                 "instance Failed", "instance Deleting"}));
}

// Returns `object` with only the fields that the manifest and the server's defaulting have set.
Json NormalizeObject(Json object) {
  object.Erase("status");
  Json metadata = Json::Map{{"name", object["metadata"]["name"]}};
  for (const char* part : {"labels", "annotations"}) {
    for (const auto& [key, value] : object["metadata"][part].AsMap()) {
      if (!key.starts_with("trimtab.dev/") && key != "deployment.kubernetes.io/revision")
        metadata.Mutable(part).Mutable(key) = value;
    }
  }
  object.Mutable("metadata") = metadata;
  if (object["kind"] == "Service") {
    for (const char* allocated_field : {"clusterIP", "clusterIPs"})
      object.Mutable("spec").Erase(allocated_field);
  }
  return object;
}

// CloudNativePG's webhooks match only its own kinds, of which the test creates no object, so the
// API server never calls them.
TEST_F(PackageOperatorTest, CloudNativePgInstallsAsWithKubectlAndUpgradesRollsBackAndUninstalls) {
  const std::optional<std::string> old_path = FindRealInput("operators/cnpg-1.29.1.yaml");
  const std::optional<std::string> new_path = FindRealInput("operators/cnpg-1.30.0.yaml");
  if (!old_path || !new_path) GTEST_SKIP() << "TRIMTAB_REAL_INPUT has no CloudNativePG releases";
  const auto reference_plane = Must(ControlPlane::Start({.controller_manager = false}));
  const auto expect_same_as_kubectl = [&](const std::string& file) {
    ASSERT_THAT(RunKubectl({"--kubeconfig", reference_plane->kubeconfig(), "apply", "--server-side",
                            "-f", file}),
                Exits(0));
    const Json expected = MustParseYaml(
        RunKubectl({"--kubeconfig", reference_plane->kubeconfig(), "get", "-f", file, "-o", "json"})
            .out)["items"];
    const Json actual = MustParseYaml(RunKubectl({"get", "-f", file, "-o", "json"}).out)["items"];
    ASSERT_THAT(actual.AsArray(), AllOf(SizeIs(Ge(25)), SizeIs(expected.AsArray().size())));
    for (size_t i = 0; i < actual.AsArray().size(); ++i) {
      EXPECT_EQ(CreateMergePatch(NormalizeObject(expected.AsArray()[i]),
                                 NormalizeObject(actual.AsArray()[i])),
                Json::Map());
    }
  };
  ASSERT_THAT(RunCli({"install", *old_path}), Exits(0, "cnpg: Running at version 1.29.1"));
  expect_same_as_kubectl(*old_path);
  ASSERT_THAT(RunCli({"install", *new_path}), Exits(0, "cnpg: Running at version 1.30.0"));
  expect_same_as_kubectl(*new_path);
  ExpectNoWritesInSteadyState("cnpg");

  ASSERT_THAT(RunCli({"rollback", "cnpg"}), Exits(0, "Running at version 1.29.1"));
  const ObjectKey manager{"cnpg-system", "cnpg-controller-manager"};
  EXPECT_THAT(
      Must(MakeDirectApi<Deployment>().Get(manager)).spec.template_.spec.containers.at(0).image,
      HasSubstr(":1.29.1"));
  const auto clusters =
      Must(MakeDirectApi<CustomResourceDefinition>().Get({.name = "clusters.postgresql.cnpg.io"}));
  EXPECT_TRUE(clusters.spec.versions.at(0)
                  .schema->open_apiv3_schema->properties.at("spec")
                  .properties.contains("primaryLease"));

  EXPECT_THAT(RunCli({"uninstall", "cnpg"}),
              Exits(0, "kept CustomResourceDefinition databaseroles.postgresql.cnpg.io"));
  EXPECT_THAT(MakeDirectApi<Deployment>().Get(manager), IsNotFound());
  EXPECT_THAT(RunKubectl({"get", "validatingwebhookconfiguration",
                          "cnpg-validating-webhook-configuration"}),
              Exits(1, "not found"));
}

}  // namespace
}  // namespace trimtab::testing
