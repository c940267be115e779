// Tests objects that a package shares with other installers, controllers and packages.

#include "absl/strings/str_replace.h"
#include "package_test.h"
#include "trimtab/api/admissionregistration_v1.h"
#include "trimtab/api/apiextensions_v1.h"
#include "trimtab/api/batch_v1.h"

namespace trimtab::testing {
namespace {

class PackageOwnershipTest : public PackageTest {
 protected:
  static std::string MakeProductYaml(int replica_count, std::string_view ca_bundle,
                                     std::string_view data) {
    return StrCat(absl::StrReplaceAll(MakeDeploymentYaml("app", "app:VERSION"),
                                      {{"replicas: 1", StrCat("replicas: ", replica_count)}}),
                  R"(---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NAME}
webhooks:
  - {name: none.example.com, admissionReviewVersions: [v1], sideEffects: None,
     clientConfig: {url: "https://127.0.0.1:1", caBundle: )",
                  ca_bundle, R"(}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: )",
                  data, "\n");
  }

  // Adopts the installed objects, and expects that an upgrade then changes and removes the previous
  // installer's fields, but keeps another manager's annotation.
  void ExpectAdoptionTransfersFieldOwnership() {
    Must(Api<ConfigMap>(direct_client_.WithFieldManager("monitor"))
             .Patch(MakeKey("settings"),
                    Patch::Merge(MustParseYaml("metadata: {annotations: {scraped: 'true'}}"))));
    ASSERT_THAT(InstallManifest("1.0", first_manifest_, {"--adopt"}), Exits(0));
    ASSERT_THAT(InstallManifest("2.0", MakeProductYaml(3, "dHdv", "{keep: '1'}")), Exits(0));
    EXPECT_EQ(Must(MakeDirectApi<Deployment>().Get(MakeKey("app"))).spec.replicas, 3);
    const ConfigMap settings = Must(MakeDirectApi<ConfigMap>().Get(MakeKey("settings")));
    EXPECT_EQ(settings.data, (Map<std::string>{{"keep", "1"}}));
    EXPECT_TRUE(settings.metadata.annotations.contains("scraped"));
    EXPECT_EQ(Must(MakeDirectApi<admissionregistration::v1::ValidatingWebhookConfiguration>().Get(
                       {.name = namespace_}))
                  .webhooks.at(0)
                  .client_config.ca_bundle,
              "two");
    ExpectNoWritesInSteadyState(namespace_);
  }

  void InstallWithHelm() const {
    ASSERT_THAT(
        RunHelm({"install", "product", WriteChart("1.0", first_manifest_), "-n", namespace_}),
        Exits(0));
  }

  // Adds `string_data` to Secret `name` as another field manager, as a certificate or password
  // generator would.
  void PopulateSecret(const std::string& name, std::string_view string_data) const {
    Must(Api<Secret>(direct_client_.WithFieldManager("generator"))
             .Patch(MakeKey(name),
                    Patch::Merge(Json::Map{{"stringData", MustParseYaml(string_data)}})));
  }

  // Installs the package `name`, which has the shared CRD and a ConfigMap.
  CommandResult InstallWithSharedCrd(const std::string& name, const std::string& version,
                                     std::string_view fields) const {
    return InstallManifest(version,
                           StrCat(R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.NAME.example.com}
spec:
  group: NAME.example.com
  names: {kind: Thing, plural: things}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
       spec: {type: object, properties: {)",
                                  fields, R"(}}}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: )",
                                  name, "}}"),
                           {"--name", StrCat(namespace_, "-", name)});
  }

  std::string GetCrdJson() const {
    return ToJson(Must(MakeDirectApi<apiextensions::v1::CustomResourceDefinition>().Get(
                           {.name = GetThingResource().name()}))
                      .spec);
  }

  const std::string first_manifest_ = MakeProductYaml(1, "b25l", "{keep: '1', insecure: 'true'}");
};

TEST_F(PackageOwnershipTest, AdoptionTakesOverHelmsFields) {
  InstallWithHelm();
  ExpectAdoptionTransfersFieldOwnership();
}

TEST_F(PackageOwnershipTest, AdoptionTakesOverKubectlsFields) {
  ASSERT_THAT(RunKubectl({"apply", "-n", namespace_, "-f", WriteManifest("1.0", first_manifest_)}),
              Exits(0));
  ExpectAdoptionTransfersFieldOwnership();
}

TEST_F(PackageOwnershipTest, AdoptionTakesOverUnknownInstallersFields) {
  ASSERT_THAT(RunKubectl({"apply", "--server-side", "--field-manager=deployer", "-n", namespace_,
                          "-f", WriteManifest("1.0", first_manifest_)}),
              Exits(0));
  ExpectAdoptionTransfersFieldOwnership();
}

TEST_F(PackageOwnershipTest, AdoptionKeepsSecretValuesThatThePackageLacks) {
  ASSERT_THAT(RunKubectl({"create", "secret", "generic", "keys", "-n", namespace_,
                          "--from-literal=root=generated"}),
              Exits(0));
  ASSERT_THAT(
      InstallManifest("1.0", "{apiVersion: v1, kind: Secret, metadata: {name: keys}, type: Opaque}",
                      {"--adopt"}),
      Exits(0));
  EXPECT_EQ(Must(MakeDirectApi<Secret>().Get(MakeKey("keys"))).data["root"], "generated");
}

TEST_F(PackageOwnershipTest, HelmCannotUninstallAdoptedObjects) {
  InstallWithHelm();
  ASSERT_THAT(InstallManifest("1.0", first_manifest_, {"--adopt"}),
              Exits(0, "Detaching Helm release"));
  const std::string uid = Must(MakeDirectApi<Deployment>().Get(MakeKey("app"))).metadata.uid;
  EXPECT_THAT(RunHelm({"uninstall", "product", "-n", namespace_}), Exits(1, "not found"));
  EXPECT_EQ(Must(MakeDirectApi<Deployment>().Get(MakeKey("app"))).metadata.uid, uid);
}

TEST_F(PackageOwnershipTest, OperatorRejectsAdoptionFromAttachedHelmRelease) {
  InstallWithHelm();
  const std::string packed_path = dir_.Write(
      "packed.yaml", RunCli({"pack", WriteManifest("1.0", first_manifest_), "--adopt"}).out);
  ASSERT_THAT(RunKubectl({"apply", "--server-side", "-f", packed_path}), Exits(0));
  ASSERT_TRUE(WaitForPhase("Failed", ""));
  EXPECT_THAT(GetBinding().status.message.value_or(""),
              HasSubstr("kubectl label secret -n " + namespace_));
}

TEST_F(PackageOwnershipTest, ExternallyPopulatedSecretSurvivesPruneRollbackAndUninstall) {
  const std::string secrets = R"(---
{apiVersion: v1, kind: Secret, metadata: {name: filled}}
---
{apiVersion: v1, kind: Secret, metadata: {name: declared}, stringData: {key: packaged}})";
  ASSERT_THAT(InstallManifest("1.0", MakeDeploymentYaml("app", "app:1") + secrets), Exits(0));
  PopulateSecret("filled", "key: generated");
  EXPECT_THAT(InstallManifest("2.0", MakeDeploymentYaml("app", "app:2")),
              Exits(0, "/filled: it has data that no package version holds"));
  EXPECT_THAT(MakeDirectApi<Secret>().Get(MakeKey("declared")), IsNotFound());
  ASSERT_THAT(RunCli({"rollback", namespace_}), Exits(0));
  EXPECT_THAT(RunCli({"uninstall", namespace_}),
              Exits(0, StrCat("kept Secret ", namespace_, "/filled")));
  EXPECT_EQ(Must(MakeDirectApi<Secret>().Get(MakeKey("filled"))).data["key"], "generated");
}

TEST_F(PackageOwnershipTest, ExternallyPopulatedPlaceholderSecretKeepsItsData) {
  const std::string placeholder =
      "{apiVersion: v1, kind: Secret, metadata: {name: tls, labels: {v: 'VERSION'}}, type: "
      "kubernetes.io/tls, data: {tls.crt: '', tls.key: ''}}";
  ASSERT_THAT(InstallManifest("1.0", placeholder), Exits(0));
  PopulateSecret("tls", "{tls.crt: certificate, tls.key: key}");
  ExpectNoWritesInSteadyState(namespace_);
  ASSERT_THAT(InstallManifest("2.0", placeholder), Exits(0));
  EXPECT_EQ(Must(MakeDirectApi<Secret>().Get(MakeKey("tls"))).data,
            (Map<std::string>{{"tls.crt", "certificate"}, {"tls.key", "key"}}));
}

TEST_F(PackageOwnershipTest, DeploymentScaledToZeroStaysAtZero) {
  ASSERT_THAT(InstallManifest("1.0", MakeDeploymentYaml("app", "app:1")), Exits(0));
  ASSERT_THAT(RunKubectl({"scale", "deployment/app", "--replicas=0", "-n", namespace_}), Exits(0));
  ASSERT_TRUE(
      Eventually([&] { return Must(MakeDirectApi<Pod>().List({namespace_})).items; }, IsEmpty()));
  ExpectNoWritesInSteadyState(namespace_);
  EXPECT_EQ(Must(MakeDirectApi<Deployment>().Get(MakeKey("app"))).spec.replicas, 0);
}

TEST_F(PackageOwnershipTest, DriftInEmptyListAndMergeKeyIsRepaired) {
  ASSERT_THAT(InstallManifest("1.0", R"(
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}, ingress: []}}
---
{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {clusterIP: None, ports: [{name: http, port: 80}]}})"),
              Exits(0));
  ASSERT_THAT(RunKubectl({"patch", "-n", namespace_, "networkpolicy/deny", "--type=merge", "-p",
                          R"({"spec":{"ingress":[{}]}})"}),
              Exits(0));
  ASSERT_THAT(RunKubectl({"patch", "-n", namespace_, "service/app", "--type=json", "-p",
                          R"([{"op":"replace","path":"/spec/ports/0/port","value":8081}])"}),
              Exits(0));
  EXPECT_TRUE(Eventually(
      [&] {
        return RunKubectl({"get", "-n", namespace_, "networkpolicy/deny", "service/app", "-o",
                           "jsonpath={.items[*].spec.ingress}{.items[*].spec.ports[*].port}"})
            .out;
      },
      "80"));
  ExpectNoWritesInSteadyState(namespace_);
}

TEST_F(PackageOwnershipTest, SharedCrdIsUpgradedByEitherPackageAndDowngradedByNeither) {
  const std::string old_fields = "size: {type: integer}";
  const std::string new_fields = old_fields + ", color: {type: string}";
  ASSERT_THAT(InstallWithSharedCrd("first", "1.0", old_fields), Exits(0));
  ASSERT_THAT(InstallWithSharedCrd("second", "1.0", old_fields), Exits(0));
  ASSERT_THAT(InstallWithSharedCrd("second", "2.0", new_fields), Exits(0));
  EXPECT_THAT(InstallWithSharedCrd("first", "2.0", old_fields), Exits(0));
  EXPECT_THAT(InstallWithSharedCrd("second", "3.0", old_fields), Exits(0));
  ExpectNoWritesInSteadyState(namespace_ + "-first");
  EXPECT_THAT(GetCrdJson(), HasSubstr("color"));
  EXPECT_THAT(InstallWithSharedCrd("first", "3.0", "weight: {type: integer}"),
              Exits(1, "the CRD is shared with the binding"));

  CreateThing("mine", "color: red");
  EXPECT_THAT(RunCli({"uninstall", namespace_ + "-second"}), Exits(0));
  ExpectNoWritesInSteadyState(namespace_ + "-first");
  EXPECT_THAT(RunCli({"uninstall", namespace_ + "-first"}), Exits(1, "is in use"));
}

TEST_F(PackageOwnershipTest, SharedCrdCanBeChangedAfterOtherPackageIsUninstalled) {
  const std::string fields = "size: {type: integer}";
  ASSERT_THAT(InstallWithSharedCrd("first", "1.0", fields), Exits(0));
  EXPECT_THAT(InstallWithSharedCrd("second", "1.0", fields),
              Exits(0, "share  CustomResourceDefinition"));
  ASSERT_THAT(RunCli({"uninstall", namespace_ + "-first"}), Exits(0));
  EXPECT_THAT(InstallWithSharedCrd("second", "2.0", "weight: {type: integer}"), Exits(0));
  EXPECT_THAT(GetCrdJson(), HasSubstr("weight"));
}

TEST_F(PackageOwnershipTest, RollbackKeepsObjectsAdoptedByFailedUpgrade) {
  const std::string app = MakeDeploymentYaml("app", "app:VERSION");
  const std::string legacy = MakeDeploymentYaml("legacy", "legacy:1");
  ASSERT_THAT(RunKubectl({"apply", "-n", namespace_, "-f", WriteManifest("0.1", legacy)}),
              Exits(0));
  ASSERT_THAT(InstallManifest("1.0", app), Exits(0));
  EXPECT_THAT(
      InstallManifest("2.0", app + legacy + MakeJobYaml("migrate", "Failed"), {"--adopt"}),
      AllOf(Exits(1, "The rollback kept Deployment"), Exits(1, "The rollback left no Job")));
  EXPECT_THAT(MakeDirectApi<Deployment>().Get(MakeKey("legacy")), IsOk());
  ASSERT_THAT(InstallManifest("3.0", app + legacy), Exits(0));
  ASSERT_THAT(InstallManifest("4.0", app), Exits(0, "prune  Deployment"));
  EXPECT_THAT(MakeDirectApi<Deployment>().Get(MakeKey("legacy")), IsNotFound());
}

TEST_F(PackageOwnershipTest, AdoptionOfRunningProductRunsUpgradeHooksOnly) {
  const std::string app = MakeDeploymentYaml("app", "app:1");
  ASSERT_THAT(RunKubectl({"apply", "-n", namespace_, "-f", WriteManifest("0.1", app)}), Exits(0));
  ASSERT_THAT(
      InstallManifest("1.0",
                      app + MakeJobYaml("initialize", "Succeeded", "helm.sh/hook: post-install") +
                          MakeJobYaml("migrate", "Succeeded", "helm.sh/hook: pre-upgrade"),
                      {"--adopt"}),
      Exits(0, "hook   Job"));
  EXPECT_THAT(MakeDirectApi<batch::v1::Job>().Get(MakeKey("initialize")), IsNotFound());
  EXPECT_THAT(MakeDirectApi<batch::v1::Job>().Get(MakeKey("migrate")), IsOk());
}

}  // namespace
}  // namespace trimtab::testing
