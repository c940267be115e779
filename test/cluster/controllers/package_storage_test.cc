// Tests how packages are stored: Secret values, GitOps workflows, and the migration from storage
// format 1, which stored Secret values in the ServicePackage.

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "package_test.h"
#include "servicepackage.h"
#include "trimtab/api/files.h"
#include "trimtab/api/rbac_v1.h"
#include "trimtab/client/inflater.h"

namespace trimtab::testing {
namespace {

using v1alpha1::ServicePackage;

class PackageStorageTest : public PackageTest {
 protected:
  static std::vector<Object> ReadManifest(const std::string& path) {
    return Must(ParseManifest(Must(ReadFile(path))));
  }

  static std::string DecodeContent(const ServicePackage& package) {
    std::string compressed;
    absl::Base64Unescape(package.spec.content, &compressed);
    std::string text;
    Must(Inflater().Feed(compressed, [&](std::string_view chunk) {
      text += chunk;
      return absl::OkStatus();
    }));
    return text;
  }

  std::vector<ServicePackage> ListPackages(const std::string& name) const {
    std::vector<ServicePackage> packages = Must(MakeDirectApi<ServicePackage>().List()).items;
    std::erase_if(packages,
                  [&](const ServicePackage& package) { return package.spec.name != name; });
    return packages;
  }

  // Returns whether any ServicePackage of package `name` contains `value` in its content, or has a
  // last-applied annotation, which could contain it.
  bool HasSecretInContent(const std::string& name, std::string_view value) const {
    return std::ranges::any_of(ListPackages(name), [&](const ServicePackage& package) {
      return DecodeContent(package).contains(value) || ToJson(package).contains("last-applied");
    });
  }

  // Counts the ServicePackages, RBAC objects and Secrets that are stored for package `name`.
  size_t CountStoredObjects(const std::string& name) const {
    const ListOptions grant_options{.labels = {{"trimtab.dev/grant-for", name}}};
    return ListPackages(name).size() +
           Must(MakeDirectApi<rbac::v1::ClusterRole>().List(grant_options)).items.size() +
           Must(MakeDirectApi<rbac::v1::ClusterRoleBinding>().List(grant_options)).items.size() +
           Must(MakeDirectApi<Secret>().List({.labels = {{"trimtab.dev/package", name}}}))
               .items.size();
  }

  // Writes the output of `trimtab pack` to a file, and returns its path.
  std::string WritePackOutput(const std::string& version,
                              const PackageVariant& variant = {}) const {
    return dir_.Write(StrCat("packed-", version, ".yaml"),
                      RunCli({"pack", WritePackage(version, variant)}).out);
  }
};

TEST_F(PackageStorageTest, SecretValuesAreStoredOnlyInSecrets) {
  ASSERT_THAT(Install("1.0"), Exits(0));
  EXPECT_THAT(ListPackages(namespace_), SizeIs(1));
  EXPECT_FALSE(HasSecretInContent(namespace_, "open-sesame"));
  for (const Object& object : ReadManifest(WritePackOutput("1.0"))) {
    if (object.kind != "ServicePackage") continue;
    EXPECT_THAT(DecodeContent(Must(Convert<ServicePackage>(object))),
                AllOf(HasSubstr("license"), Not(HasSubstr("open-sesame"))));
  }
  ASSERT_THAT(RunCli({"uninstall", namespace_, "--wait=false"}), Exits(0));
  EXPECT_TRUE(Eventually([&] { return CountStoredObjects(namespace_); }, 0));
}

TEST_F(PackageStorageTest, DeletingPackedObjectsInEitherOrderUninstallsOnlyThatPackage) {
  ASSERT_THAT(InstallManifest("1.0", "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}",
                              {"--name", namespace_ + "-other"}),
              Exits(0));
  std::vector<Object> objects = ReadManifest(WritePackOutput("1.0"));
  for (int iteration = 0; iteration < 2; ++iteration) {
    std::string manifest;
    for (const Object& object : objects) manifest += "---\n" + Must(ToYaml(object));
    const std::string file = dir_.Write("ordered.yaml", manifest);
    ASSERT_THAT(RunKubectl({"apply", "--server-side", "-f", file}), Exits(0));
    ASSERT_TRUE(WaitForPhase("Running", "1.0"));
    ASSERT_THAT(RunKubectl({"delete", "--ignore-not-found", "-f", file}), Exits(0));
    EXPECT_THAT(MakeDirectApi<Deployment>().Get(MakeKey("operator")), IsNotFound());
    EXPECT_EQ(CountStoredObjects(namespace_), 0);
    std::ranges::reverse(objects);
  }
  EXPECT_FALSE(Must(MakeDirectApi<core::v1::Namespace>().Get({.name = "trimtab-system"}))
                   .metadata.deletion_timestamp);
  ExpectNoWritesInSteadyState(namespace_ + "-other");
}

TEST_F(PackageStorageTest, DeletingRejectedOutputOfUnrelatedPackageKeepsTheInstalledObjects) {
  std::string file;
  for (const auto& [version, workload] : {std::pair("1.0", "alpha"), std::pair("2.0", "beta")}) {
    const std::string manifest = WriteManifest(version, MakeDeploymentYaml(workload, "app:1"));
    file = dir_.Write("packed.yaml", RunCli({"pack", manifest}).out);
    ASSERT_THAT(RunKubectl({"apply", "--server-side", "-f", file}), Exits(0));
    ASSERT_TRUE(WaitForPhase("Running", "1.0"));
  }
  ASSERT_THAT(GetHistory(), Contains("Upgrade 2.0 Failed"));
  ASSERT_THAT(RunKubectl({"delete", "--ignore-not-found", "-f", file}), Exits(0));
  EXPECT_THAT(MakeDirectApi<Deployment>().Get(MakeKey("alpha")), IsOk());
}

TEST_F(PackageStorageTest, VersionPrunedByGitOpsStaysUntilTheUpgradeNoLongerNeedsIt) {
  ASSERT_THAT(RunKubectl({"apply", "--server-side", "-f", WritePackOutput("1.0")}), Exits(0));
  ASSERT_TRUE(WaitForPhase("Running", "1.0"));
  Must(MakeDirectApi<ServicePackage>().Delete({.name = namespace_ + "-1.0"}));
  Must(MakeDirectApi<Secret>().Delete({"trimtab-system", StrCat("package-", namespace_, "-1.0")}));
  Must(MakeDirectApi<rbac::v1::ClusterRole>().Delete(
      {.name = StrCat("trimtab:binding:", namespace_, ":1.0")}));
  ASSERT_THAT(
      RunKubectl({"apply", "--server-side", "-f",
                  WritePackOutput("2.0", {.extra_documents = MakeJobYaml("migrate", "Failed")})}),
      Exits(0));
  EXPECT_TRUE(Eventually([&] { return GetHistory(); }, Contains("Rollback 1.0 Succeeded")));
  ASSERT_THAT(RunKubectl({"apply", "--server-side", "-f", WritePackOutput("3.0")}), Exits(0));
  ASSERT_TRUE(WaitForPhase("Running", "3.0"));
  EXPECT_TRUE(
      Eventually([&] { return MakeDirectApi<ServicePackage>().Get({.name = namespace_ + "-1.0"}); },
                 IsNotFound()));
}

TEST_F(PackageStorageTest, AdoptionAndReplacementFinishIfOperatorIsKilledAfterEachWrite) {
  const std::string old_manifest =
      MakeDeploymentYaml("app", "app:1") + MakeJobYaml("setup", "Succeeded") +
      "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, "
      "data: {a: b, dropped: c}}";
  ASSERT_THAT(RunKubectl({"apply", "-n", namespace_, "-f", WriteManifest("1.0", old_manifest)}),
              Exits(0));
  KillAfterEachWrite();
  ASSERT_THAT(InstallManifest("1.0", old_manifest, {"--adopt", "--wait=false"}), Exits(0));
  ASSERT_TRUE(WaitWithRestarts([&] { return GetHistory().size() == 1; }));
  const std::string new_manifest =
      absl::StrReplaceAll(old_manifest, {{"{app: app}", "{app: renamed}"}, {", dropped: c", ""}});
  ASSERT_THAT(InstallManifest("2.0", new_manifest, {"--replace", "--wait=false"}), Exits(0));
  ASSERT_TRUE(WaitWithRestarts([&] { return GetHistory().size() == 2; }));
  EXPECT_THAT(GetHistory(), ElementsAre("Install 1.0 Succeeded", "Upgrade 2.0 Succeeded"));
  EXPECT_EQ(
      Must(MakeDirectApi<Deployment>().Get(MakeKey("app"))).spec.selector->match_labels.at("app"),
      "renamed");
  EXPECT_EQ(Must(MakeDirectApi<ConfigMap>().Get(MakeKey("settings"))).data,
            (Map<std::string>{{"a", "b"}}));
  EXPECT_EQ(proxy_->Count([](const ProxiedRequest& request) { return request.method == "DELETE"; }),
            2);
}

// format_1.yaml contains the objects that Trimtab 0.1.0 stored after installing package version
// 1.0, upgrading it to 2.0 and creating an instance.
TEST_F(PackageStorageTest, StorageFormat1IsMigratedIfOperatorIsKilledAfterEachWrite) {
  KillOperator();
  Discovery discovery(direct_client_);
  for (const Object& object : ReadManifest(GetSourcePath("test/cluster/format_1.yaml"))) {
    ASSERT_TRUE(
        Eventually([&] { return discovery.Find(object.api_version, object.kind); }, IsOk()));
    const Api<Object> api(direct_client_, Must(discovery.Find(object.api_version, object.kind)));
    ASSERT_TRUE(Eventually([&] { return api.Create(object).status().code(); },
                           ::testing::AnyOf(Code::kOk, Code::kAlreadyExists)));
    // The create request made this client the manager of every field, so restore managedFields.
    const Json metadata =
        Json::Map{{"managedFields", Must(ToJsonValue(object.metadata))["managedFields"]}};
    ASSERT_TRUE(Eventually(
        [&] { return api.Patch(KeyOf(object), Patch::Merge(Json::Map{{"metadata", metadata}})); },
        IsOk()));
    if (!object.api_version.contains("trimtab.dev") && object.kind != "Store") continue;
    // The recreated object has metadata.generation 1, so the generations in its status must be 1
    // too.
    Json status = object.fields["status"];
    for (const char* name : {"observedGeneration", "attemptedGeneration"}) {
      if (status.contains(name)) status.Mutable(name) = 1;
    }
    Must(api.Patch(KeyOf(object), Patch::Merge(Json::Map{{"status", status}}),
                   {.subresource = "status"}));
  }
  ASSERT_TRUE(HasSecretInContent("stored", "password-1.0"));

  StartOperator();
  KillAfterEachWrite();
  ASSERT_TRUE(WaitWithRestarts([&] { return !HasSecretInContent("stored", "password-"); }));
  proxy_->SetRule(nullptr);
  KillOperator();
  StartOperator();
  WaitForSync("stored");
  const ObjectKey instance{"stored", "db"};
  Must(MakeDirectApi<ServiceInstance>().Patch(
      instance, Patch::Merge(MustParseYaml("status: {conditions: null}")),
      {.subresource = "status"}));
  EXPECT_TRUE(Eventually([&] { return MakeDirectApi<ServiceInstance>().Get(instance); },
                         IsOkAnd(HasCondition("Ready"))));
  for (const ProxiedRequest& request : proxy_->requests()) {
    const bool is_impersonated = !request.Header("Impersonate-User").empty();
    EXPECT_FALSE(request.is_write() && !request.Has("dryRun") && is_impersonated) << request.target;
  }

  const auto get_password = [&] {
    return Must(MakeDirectApi<Secret>().Get({"stored", "login"})).data["password"];
  };
  EXPECT_EQ(get_password(), "password-2.0");
  EXPECT_THAT(RunCli({"rollback", "stored"}), Exits(0, "Running at version 1.0"));
  EXPECT_EQ(get_password(), "password-1.0");
  PatchObject<ServiceBinding>("stored", "spec: {version: '2.0'}");
  EXPECT_TRUE(Eventually(get_password, "password-2.0"));
  EXPECT_THAT(RunCli({"uninstall", "stored", "--cascade", "--yes"}), Exits(0));
  EXPECT_EQ(CountStoredObjects("stored"), 0);
}

}  // namespace
}  // namespace trimtab::testing
