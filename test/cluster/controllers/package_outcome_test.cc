// Tests the preflight checks, and that an operation reports its actual outcome.

#include "absl/strings/str_replace.h"
#include "package_test.h"
#include "trimtab/api/batch_v1.h"
#include "trimtab/api/rbac_v1.h"

namespace trimtab::testing {
namespace {

using batch::v1::Job;

class PackageOutcomeTest : public PackageTest {
 protected:
  std::string GetImage(const std::string& deployment) const {
    return Must(MakeDirectApi<Deployment>().Get(MakeKey(deployment)))
        .spec.template_.spec.containers.at(0)
        .image;
  }

  void ExpectRejectedBeforeAnyWrite(const CommandResult& result, const std::string& text) const {
    EXPECT_THAT(result, AllOf(Exits(1, "nothing was changed"), Exits(1, text)));
    EXPECT_THAT(MakeDirectApi<ServiceBinding>().Get({.name = namespace_}), IsNotFound());
    for (const ProxiedRequest& request : proxy_->requests())
      EXPECT_FALSE(request.is_write() && request.Has(namespace_)) << request.target;
  }

  // Expects that an upgrade to `new_manifest` fails with a hint about --replace, and succeeds when
  // that flag is passed.
  void ExpectUpgradeRequiresReplaceFlag(std::string_view old_manifest,
                                        std::string_view new_manifest) {
    ASSERT_THAT(InstallManifest("1.0", old_manifest), Exits(0));
    EXPECT_THAT(InstallManifest("2.0", new_manifest),
                AllOf(Exits(1, "nothing was changed"), Exits(1, "pass --replace")));
    EXPECT_THAT(InstallManifest("2.0", new_manifest, {"--replace"}),
                Exits(0, "Running at version 2.0"));
  }

  // Creates a StorageClass that allows expansion and a matching PersistentVolume. Returns a
  // PersistentVolumeClaim that requests `size` from that class.
  std::string MakeClaimYaml(std::string_view size) const {
    Must(plane().Apply(dir_.Write("storage.yaml", absl::StrReplaceAll(R"(
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: NAME}, provisioner: example.com/none,
 allowVolumeExpansion: true}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: NAME},
 spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], storageClassName: NAME,
        csi: {driver: none.example.com, volumeHandle: a}}})",
                                                                      {{"NAME", namespace_}}))));
    return StrCat(
        "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {",
        "accessModes: [ReadWriteOnce], storageClassName: NAME, resources: {requests: {storage: ",
        size, "}}}}\n");
  }

  void InstallWithBoundClaim() {
    ASSERT_THAT(InstallManifest("1.0", MakeClaimYaml("1Gi") + MakeDeploymentYaml("app", "app:1")),
                Exits(0));
    ASSERT_TRUE(Eventually(
        [&] {
          return Must(MakeDirectApi<core::v1::PersistentVolumeClaim>().Get(MakeKey("data")))
              .status.phase;
        },
        "Bound"));
  }
};

TEST_F(PackageOutcomeTest, UnrelatedPackageWithSameInferredNameIsRejected) {
  const std::string shared_document =
      "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}\n";
  const std::string alpha_path = dir_.Write(StrCat("alpha/", namespace_, ".yaml"),
                                            MakeDeploymentYaml("alpha", "a") + shared_document);
  const std::string beta_path = dir_.Write(StrCat("beta/", namespace_, ".yaml"),
                                           MakeDeploymentYaml("beta", "b") + shared_document);
  ASSERT_THAT(RunCli({"install", alpha_path}), Exits(0));
  EXPECT_THAT(RunCli({"install", beta_path}), Exits(1, "choose another name with --name"));

  const std::string packed_path = dir_.Write("packed.yaml", RunCli({"pack", beta_path}).out);
  ASSERT_THAT(RunKubectl({"apply", "--server-side", "--force-conflicts", "-f", packed_path}),
              Exits(0));
  EXPECT_TRUE(Eventually([&] { return GetBinding().status.message.value_or(""); },
                         HasSubstr("looks unrelated")));
  EXPECT_EQ(GetImage("alpha"), "a");

  EXPECT_THAT(RunCli({"install", beta_path, "--name", namespace_}),
              Exits(0, StrCat("prune  Deployment ", namespace_, "/alpha")));
  EXPECT_THAT(RunCli({"uninstall", namespace_}),
              Exits(0, StrCat("prune  Deployment ", namespace_, "/beta")));
}

TEST_F(PackageOutcomeTest, UpgradeWaitsForJobAndRollsBackIfItFails) {
  ASSERT_THAT(InstallManifest("1.0", MakeDeploymentYaml("app", "app:1")), Exits(0));
  ASSERT_THAT(
      InstallManifest("2.0", MakeDeploymentYaml("app", "app:2") + MakeJobYaml("migrate", ""),
                      {"--wait=false"}),
      Exits(0));
  ASSERT_TRUE(Eventually([&] { return MakeDirectApi<Job>().Get(MakeKey("migrate")); },
                         IsOkAndSatisfies([](const Job& job) { return job.status.ready == 1; })));
  ASSERT_TRUE(
      Eventually([&] { return GetBinding().status.message.value_or(""); }, HasSubstr("/migrate")));
  EXPECT_EQ(GetBinding().status.phase, "Upgrading");
  const Pod pod =
      Must(MakeDirectApi<Pod>().List({namespace_, {{"job-name", "migrate"}}})).items.at(0);
  PatchObject<Pod>(pod.metadata.name, "status: {phase: Failed}", "status");
  EXPECT_TRUE(Eventually(
      [&] { return GetHistory(); },
      ElementsAre("Install 1.0 Succeeded", "Upgrade 2.0 Failed", "Rollback 1.0 Succeeded")));
  EXPECT_EQ(GetImage("app"), "app:1");
}

TEST_F(PackageOutcomeTest, FailedJobWithZeroTtlFailsTheInstall) {
  EXPECT_THAT(
      InstallManifest("1.0", MakeJobYaml("setup", "Failed", "", "ttlSecondsAfterFinished: 0")),
      Exits(1, "/setup failed"));
}

TEST_F(PackageOutcomeTest, FinishedJobIsDeletedAfterTtlAndNotRecreated) {
  ASSERT_THAT(
      InstallManifest("1.0", MakeJobYaml("setup", "Succeeded", "", "ttlSecondsAfterFinished: 0")),
      Exits(0));
  EXPECT_TRUE(Eventually([&] { return MakeDirectApi<Job>().Get(MakeKey("setup")); }, IsNotFound()));
  ExpectNoWritesInSteadyState(namespace_);
  EXPECT_THAT(MakeDirectApi<Job>().Get(MakeKey("setup")), IsNotFound());
}

TEST_F(PackageOutcomeTest, ChangedJobRunsAgainWithoutReplaceFlag) {
  ASSERT_THAT(InstallManifest("1.0", MakeJobYaml("setup", "Succeeded")), Exits(0));
  EXPECT_THAT(InstallManifest("2.0", MakeJobYaml("setup", "Succeeded")), Exits(0, "replace Job"));
  const Job job = Must(MakeDirectApi<Job>().Get(MakeKey("setup")));
  EXPECT_EQ(job.spec.template_.spec.containers.at(0).image, "job:2.0");
  EXPECT_EQ(job.status.succeeded, 1);
}

TEST_F(PackageOutcomeTest, DeploymentWithChangedSelectorIsRecreatedWithReplaceFlag) {
  ExpectUpgradeRequiresReplaceFlag(
      MakeDeploymentYaml("app", "app:1"),
      absl::StrReplaceAll(MakeDeploymentYaml("app", "app:2"), {{"{app: app}", "{app: renamed}"}}));
  EXPECT_EQ(GetImage("app"), "app:2");
  EXPECT_THAT(RunCli({"rollback", namespace_}), Exits(1, "pass --replace"));
  EXPECT_THAT(RunCli({"rollback", namespace_, "--replace"}), Exits(0, "Running at version 1.0"));
}

TEST_F(PackageOutcomeTest, UpgradeIsRejectedBeforeAnyWriteIfImmutableHookStillExists) {
  const std::string annotations =
      "helm.sh/hook: 'post-install,post-upgrade', helm.sh/hook-delete-policy: hook-failed";
  ASSERT_THAT(InstallManifest("1.0", MakeDeploymentYaml("app", "app:1") +
                                         MakeJobYaml("setup", "Succeeded", annotations)),
              Exits(0));
  EXPECT_THAT(InstallManifest("2.0", MakeDeploymentYaml("app", "app:2") +
                                         MakeJobYaml("setup", "Succeeded", annotations)),
              Exits(1, "remains from an earlier run"));
  EXPECT_THAT(GetHistory(), SizeIs(1));
}

TEST_F(PackageOutcomeTest, TimeoutOfRollbackDoesNotApplyToNextUpgrade) {
  const std::string app = MakeDeploymentYaml("app", "app:VERSION");
  for (const char* version : {"1.0", "2.0"}) ASSERT_THAT(InstallManifest(version, app), Exits(0));
  ASSERT_THAT(RunCli({"rollback", namespace_, "--timeout", "77s"}), Exits(0));
  ASSERT_THAT(InstallManifest("3.0", app), Exits(0));
  EXPECT_EQ(GetBinding().spec.timeout, "5m");
}

TEST_F(PackageOutcomeTest, UninstallWithInstanceThatHasNoResourceIsRejected) {
  ASSERT_THAT(Install("1.0"), Exits(0));
  ASSERT_THAT(
      RunCli({"instance", "create", "invalid", "--binding", namespace_, "--set", "unknown=1"}),
      Exits(1));
  EXPECT_THAT(RunCli({"uninstall", namespace_}), Exits(1, "it has the instance"));
}

TEST_F(PackageOutcomeTest, ObjectWithKeepPolicyCanBeReplacedManuallyWhileSuspended) {
  const std::string settings = R"(
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, annotations: {helm.sh/resource-policy: keep}}
immutable: true
data: {version: 'VERSION'})";
  ASSERT_THAT(InstallManifest("1.0", settings), Exits(0));
  EXPECT_THAT(InstallManifest("2.0", settings, {"--replace"}), Exits(1, "run `trimtab suspend"));
  ASSERT_THAT(RunCli({"suspend", namespace_}), Exits(0));
  Must(MakeDirectApi<ConfigMap>().Delete(MakeKey("settings")));
  ASSERT_THAT(InstallManifest("2.0", settings, {"--wait=false"}), Exits(0));
  ASSERT_THAT(RunCli({"resume", namespace_}), Exits(0));
  ASSERT_TRUE(WaitForPhase("Running", "2.0"));
  EXPECT_EQ(Must(MakeDirectApi<ConfigMap>().Get(MakeKey("settings"))).data.at("version"), "2.0");
}

TEST_F(PackageOutcomeTest, UpgradeWithoutOperatorDoesNotReportAnEarlierRollback) {
  const std::string app = MakeDeploymentYaml("app", "app:VERSION");
  for (const char* version : {"1.0", "2.0"}) ASSERT_THAT(InstallManifest(version, app), Exits(0));
  ASSERT_THAT(RunCli({"rollback", namespace_}), Exits(0));
  KillOperator();
  const CommandResult result =
      InstallManifest("3.0", app + MakeJobYaml("setup", "Succeeded"), {"--timeout", "1s"});
  EXPECT_THAT(result, Exits(1, "no operator has responded"));
  EXPECT_THAT(result.out, Not(HasSubstr("The rollback")));
}

TEST_F(PackageOutcomeTest, BindingWithChangedRoleRefIsRecreatedWithReplaceFlag) {
  const auto make_binding = [](std::string_view role) {
    return StrCat(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: app}, ",
        "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ", role, "}}");
  };
  ExpectUpgradeRequiresReplaceFlag(make_binding("view"), make_binding("edit"));
  EXPECT_EQ(Must(MakeDirectApi<rbac::v1::RoleBinding>().Get(MakeKey("app"))).role_ref.name, "edit");
}

TEST_F(PackageOutcomeTest, RenamedServiceReusesNodePortWithReplaceFlag) {
  const auto make_service = [](std::string_view name) {
    return StrCat("{apiVersion: v1, kind: Service, metadata: {name: ", name,
                  "}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30043}]}}");
  };
  ExpectUpgradeRequiresReplaceFlag(make_service("old"), make_service("new"));
  EXPECT_THAT(MakeDirectApi<core::v1::Service>().Get(MakeKey("old")), IsNotFound());
  EXPECT_THAT(RunCli({"uninstall", namespace_}), Exits(0));
}

TEST_F(PackageOutcomeTest, PersistentVolumeClaimIsNeverReplaced) {
  InstallWithBoundClaim();
  EXPECT_THAT(InstallManifest("2.0", MakeClaimYaml("512Mi") + MakeDeploymentYaml("app", "app:2"),
                              {"--replace"}),
              Exits(1, "is never replaced"));
  EXPECT_EQ(GetImage("app"), "app:1");
}

TEST_F(PackageOutcomeTest, RollbackThatCannotShrinkVolumeClaimRestoresOtherObjectsAndFails) {
  InstallWithBoundClaim();
  const std::string failing_manifest =
      MakeClaimYaml("2Gi") + MakeDeploymentYaml("app", "app:2") + MakeJobYaml("migrate", "Failed") +
      "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: added}}";
  EXPECT_THAT(InstallManifest("2.0", failing_manifest),
              AllOf(Exits(1, "The rollback to 1.0 failed too"), Exits(1, "/data"),
                    Exits(1, "install a version that declares it")));
  EXPECT_EQ(GetBinding().status.phase, "Failed");
  EXPECT_THAT(GetBinding(), Not(HasCondition("Ready")));
  EXPECT_EQ(GetImage("app"), "app:1");
  EXPECT_EQ(GetConfigMapValue("added"), "(absent)");
  EXPECT_THAT(RunCli({"rollback", namespace_}), Exits(1, "/data"));
  EXPECT_THAT(InstallManifest("1.1", MakeClaimYaml("2Gi") + MakeDeploymentYaml("app", "app:1")),
              Exits(0, "Running at version 1.1"));
}

TEST_F(PackageOutcomeTest, InvalidWorkloadIsRejectedBeforeAnyWrite) {
  const std::string invalid_deployment =
      absl::StrReplaceAll(MakeDeploymentYaml("app", "app:1"),
                          {{"name: main,", "name: main, env: [{name: A}, {name: A}],"}});
  ExpectRejectedBeforeAnyWrite(
      InstallManifest(
          "1.0", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n" + invalid_deployment),
      "duplicate entries");
}

TEST_F(PackageOutcomeTest, InvalidObjectInNewNamespaceIsRejectedBeforeAnyWrite) {
  ExpectRejectedBeforeAnyWrite(InstallManifest("1.0", R"(
{apiVersion: v1, kind: Namespace, metadata: {name: NAME-new}}
---
{apiVersion: v1, kind: Service, metadata: {name: bad, namespace: NAME-new}, spec: {ports: [{port: 99999}]}})"),
                               "between 1 and 65535");
}

TEST_F(PackageOutcomeTest, MissingNamespaceIsRejectedBeforeAnyWrite) {
  ExpectRejectedBeforeAnyWrite(
      RunTrimtabCommand({"install", WriteManifest("1.0", MakeDeploymentYaml("app", "app:1")), "-n",
                         "missing", "--kubeconfig", plane().kubeconfig()}),
      "the namespace missing does not exist");
}

TEST_F(PackageOutcomeTest, FailedPodFailsTheInstall) {
  EXPECT_THAT(InstallManifest(
                  "1.0", R"({apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: a}]},
      metadata: {name: bare, annotations: {testing.trimtab.dev/phase: Failed}}})"),
              Exits(1, "/bare failed"));
}

// The APIService's Service does not exist, so the API server opens no connection.
TEST_F(PackageOutcomeTest, UnavailableApiServiceIsNotReady) {
  KillOperator();
  const auto separate_plane = Must(ControlPlane::Start({.controller_manager = false}));
  InstallTrimtabCrds(*separate_plane);
  const auto process = Must(
      Subprocess::Start(MakeTrimtabCommand({"run", "--kubeconfig", separate_plane->kubeconfig()})));
  const std::string manifest = WriteManifest("1.0", R"(
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.NAME.example.com}
spec: {group: NAME.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100,
       insecureSkipTLSVerify: true, service: {name: missing, namespace: default}})");
  ASSERT_THAT(RunTrimtabCommand({"install", manifest, "--wait=false", "--kubeconfig",
                                 separate_plane->kubeconfig()}),
              Exits(0));
  const auto get_status = [&] {
    return Must(Api<ServiceBinding>(separate_plane->client()).Get({.name = namespace_})).status;
  };
  EXPECT_TRUE(Eventually([&] { return get_status().reason; }, "ObjectNotReady"));
  EXPECT_EQ(get_status().phase, "Installing");
}

TEST_F(PackageOutcomeTest, InstanceFollowsPositiveConditionsAndIsReadyWithoutAnyStatus) {
  ASSERT_THAT(Install("1.0"), Exits(0));
  EXPECT_THAT(RunCli({"instance", "create", "a", "--binding", namespace_, "--timeout", "8s"}),
              Exits(0, "a: Running"));
  for (const char* condition : {"{type: Available, status: 'False', message: first}",
                                "{type: Programmed, status: Unknown, message: second}"}) {
    Must(MakeThingApi().Patch(
        MakeKey("a"),
        Patch::Merge(MustParseYaml(StrCat("status: {conditions: [", condition, "]}"))),
        {.subresource = "status"}));
    const auto get_instance = [&] {
      return Must(MakeDirectApi<ServiceInstance>().Get(MakeKey("a")));
    };
    EXPECT_TRUE(Eventually([&] { return get_instance().status.message.value_or(""); },
                           HasSubstr(MustParseYaml(condition)["message"].AsString())));
    EXPECT_THAT(get_instance(), Not(HasCondition("Ready")));
  }
}

TEST_F(PackageOutcomeTest, UninstallWithForeignObjectIsRejectedBeforeAnyChange) {
  ASSERT_THAT(Install("1.0"), Exits(0));
  ASSERT_THAT(RunCli({"instance", "create", "a", "--binding", namespace_, "--wait=false"}),
              Exits(0));
  CreateThing("foreign", "size: 1");
  EXPECT_THAT(RunCli({"uninstall", namespace_, "--cascade", "--yes"}),
              Exits(1, StrCat("nothing was changed: Thing ", namespace_, "/foreign;")));
  EXPECT_THAT(RunCli({"uninstall", namespace_}), Exits(1, "nothing was changed"));
  EXPECT_FALSE(GetBinding().metadata.deletion_timestamp);
  EXPECT_FALSE(
      Must(MakeDirectApi<ServiceInstance>().Get(MakeKey("a"))).metadata.deletion_timestamp);
}

TEST_F(PackageOutcomeTest, DriftIsRepairedWhileBindingDeletionIsBlocked) {
  ASSERT_THAT(Install("1.0"), Exits(0));
  CreateThing("foreign", "size: 1");
  Must(MakeDirectApi<ServiceBinding>().Delete({.name = namespace_}));
  ASSERT_TRUE(Eventually([&] { return GetBinding().status.reason; }, "InUse"));
  Must(MakeDirectApi<ConfigMap>().Delete(MakeKey("version")));
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("version"); }, "1.0"));
}

TEST_F(PackageOutcomeTest, SuspendStopsAllRepairUntilResume) {
  ASSERT_THAT(Install("1.0"), Exits(0));
  ASSERT_THAT(RunCli({"instance", "create", "a", "--binding", namespace_, "--set", "size=1",
                      "--timeout", "4s"}),
              Exits(0));
  ASSERT_THAT(RunCli({"suspend", namespace_}), Exits(0, "suspended"));
  Must(MakeDirectApi<ConfigMap>().Delete(MakeKey("version")));
  Must(MakeThingApi().Patch(MakeKey("a"), Patch::Merge(MustParseYaml("spec: {size: 9}"))));
  EXPECT_TRUE(Eventually(
      [&] { return Must(MakeDirectApi<ServiceInstance>().Get(MakeKey("a"))).status.reason; },
      "Suspended"));
  PatchObject<ServiceBinding>(namespace_, "status: {reason: null}", "status");
  ASSERT_TRUE(Eventually([&] { return GetBinding().status.reason; }, "Suspended"));
  EXPECT_EQ(GetConfigMapValue("version"), "(absent)");
  EXPECT_THAT(Install("2.0"), Exits(1, "is suspended; run `trimtab resume"));
  EXPECT_THAT(RunCli({"list"}), Exits(0, "Unknown"));

  ASSERT_THAT(RunCli({"resume", namespace_}), Exits(0, "resumed"));
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("version"); }, "1.0"));
  EXPECT_TRUE(Eventually(
      [&] { return Must(MakeThingApi().Get(MakeKey("a"))).fields["spec"]["size"]; }, Json(1)));
}

}  // namespace
}  // namespace trimtab::testing
