// Tests the restarter and folders plugins against an OfflineCluster, which needs no API server.

#include <trimtab/api/apps_v1.h>
#include <trimtab/api/core_v1.h>
#include <trimtab/runtime/plugin.h>
#include <trimtab/testing/matchers.h>
#include <trimtab/testing/offline_cluster.h>
#include <trimtab/testing/scratch.h>
#include <trimtab/trimtab.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "folder.h"

namespace {

namespace fs = std::filesystem;
using apps::v1::Deployment;
using testing::ElementsAre;
using testing::IsEmpty;
using trimtab::testing::Fails;
using trimtab::testing::HasCondition;
using trimtab::testing::OfflineCluster;
using trimtab::testing::SyncOutcome;
using trimtab::testing::TempDir;

class RestarterTest : public testing::Test {
 protected:
  void PutSecret(const std::string& resource_version, const std::string& password) {
    cluster_.Put(core::v1::Secret{.metadata = {.name = "db", .resource_version = resource_version},
                                  .data = {{"password", password}}});
  }
  void PutDeployment(const core::v1::PodSpec& pod_spec) {
    cluster_.Put(
        Deployment{.metadata = {.name = "web"}, .spec = {.template_ = {.spec = pod_spec}}});
  }
  Deployment GetDeployment() const { return cluster_.Get<Deployment>({"default", "web"}).value(); }

  // Syncs the Deployment once. Each call loads the plugin into a new ProcessorMap, which simulates
  // a restart of the controller.
  SyncOutcome SyncDeployment() {
    trimtab::ProcessorMap processors;
    TRIMTAB_EXPECT_OK(trimtab::LoadPlugin(RESTARTER_PLUGIN, processors));
    SyncOutcome outcome = cluster_.Sync(processors, "restarter", {"default", "web"});
    TRIMTAB_EXPECT_OK(outcome.result);
    return outcome;
  }

  OfflineCluster cluster_;
};

TEST_F(RestarterTest, SecretChangeRestartsOnceAndInitialSyncDoesNotRestart) {
  const core::v1::EnvVar env{.value_from = {{.secret_key_ref = {{.name = "db"}}}}};
  const core::v1::EnvFromSource env_from{.secret_ref = {{.name = "db"}}};
  const core::v1::VolumeProjection projection{.secret = {{.name = "db"}}};
  const core::v1::PodSpec pod_specs[] = {
      {.containers = {{.env = {env}}}},
      {.containers = {{.env_from = {env_from}}}},
      {.init_containers = {{.env = {env}}}},
      {.volumes = {{.secret = {{.secret_name = "db"}}}}},
      {.volumes = {{.projected = {{.sources = {projection}}}}}},
  };
  for (const auto& pod_spec : pod_specs) {
    SCOPED_TRACE(pod_spec);
    PutSecret("1", "old");
    PutDeployment(pod_spec);
    const auto original_template = GetDeployment().spec.template_;
    EXPECT_THAT(SyncDeployment().Summary(), ElementsAre("patch Deployment default/web"));
    EXPECT_EQ(GetDeployment().spec.template_, original_template);
    EXPECT_THAT(SyncDeployment().Summary(), IsEmpty());

    PutSecret("2", "new");
    EXPECT_THAT(SyncDeployment().events, ElementsAre(testing::StartsWith("Restarted")));
    EXPECT_NE(GetDeployment().spec.template_, original_template);
    EXPECT_THAT(SyncDeployment().Summary(), IsEmpty());
  }
}

TEST_F(RestarterTest, AnnotationHoldsOnlySecretNamesAndVersions) {
  PutSecret("1", "hunter2");
  PutDeployment({.volumes = {{.secret = {{.secret_name = "db"}}}}});
  SyncDeployment();
  const auto secret = cluster_.Get<core::v1::Secret>({"default", "db"}).value();
  EXPECT_THAT(GetDeployment().metadata.annotations,
              ElementsAre(testing::Pair("example.com/secret-versions",
                                        R"({"db":")" + secret.metadata.resource_version + "\"}")));
}

TEST_F(RestarterTest, IgnoresUnusedAndMissingSecrets) {
  PutSecret("1", "old");
  PutDeployment({.volumes = {{.secret = {{.secret_name = "missing"}}}}});
  EXPECT_THAT(SyncDeployment().Summary(), IsEmpty());
  PutSecret("2", "new");
  EXPECT_THAT(SyncDeployment().Summary(), IsEmpty());
}

class FoldersTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directories(root_directory_);
    fs::create_directories(outside_directory_ / "existing");
    TRIMTAB_ASSERT_OK(trimtab::LoadPlugin(FOLDERS_PLUGIN, processors_));
    processors_.Find("folders").value()->spec().own_settings.Mutable("root") =
        root_directory_.string();
  }

  Folder GetFolder(const std::string& name) const {
    return cluster_.Get<Folder>({"default", name}).value();
  }
  trimtab::Result PutAndSync(const Folder& folder) {
    cluster_.Put(folder);
    return cluster_.Sync(processors_, "folders", {"default", folder.metadata.name}).result;
  }
  // Returns a Folder whose deletion is blocked only by the controller's finalizer.
  static Folder MakeTerminatingFolder(const std::string& name) {
    Folder folder{.metadata = {.name = name, .finalizers = {"example.com/folder"}}};
    folder.metadata.deletion_timestamp = absl::Now();
    return folder;
  }

  const TempDir temp_directory_;
  const fs::path outside_directory_ = fs::path(temp_directory_.path()) / "outside";
  const fs::path root_directory_ = fs::path(temp_directory_.path()) / "root";
  OfflineCluster cluster_;
  trimtab::ProcessorMap processors_;
};

TEST_F(FoldersTest, CreatesAndRemovesTheDirectory) {
  const fs::path path = root_directory_ / "default/a";
  TRIMTAB_ASSERT_OK(PutAndSync({.metadata = {.name = "a"}}));
  EXPECT_TRUE(fs::is_directory(path));
  EXPECT_THAT(GetFolder("a"), HasCondition("Ready"));
  EXPECT_EQ(GetFolder("a").status.path, path.string());
  EXPECT_THAT(GetFolder("a").metadata.finalizers, ElementsAre("example.com/folder"));

  std::ofstream(path / "file") << "text";
  TRIMTAB_ASSERT_OK(PutAndSync(MakeTerminatingFolder("a")));
  EXPECT_FALSE(fs::exists(path));
  const auto folder_after_cleanup = cluster_.Get<Folder>({"default", "a"});
  EXPECT_THAT(folder_after_cleanup.value_or(Folder{}).metadata.finalizers, IsEmpty());
}

TEST_F(FoldersTest, RegularFileAtNamespacePathSetsReadyToFalse) {
  std::ofstream(root_directory_ / "default") << "text";
  EXPECT_FALSE(PutAndSync({.metadata = {.name = "a"}}).ok());
  EXPECT_THAT(GetFolder("a").status.conditions,
              ElementsAre(testing::Field(&meta::v1::Condition::status, "False")));
}

TEST_F(FoldersTest, EmptyRootSettingFailsTheSync) {
  processors_.Find("folders").value()->spec().own_settings.Mutable("root") = "";
  EXPECT_THAT(PutAndSync({.metadata = {.name = "a"}}).status(),
              Fails(absl::StatusCode::kFailedPrecondition, "absolute"));
}

// A name such as "../a" can't be tested: OfflineCluster rejects it, as an API server does.
TEST_F(FoldersTest, SyncAndCleanupDoNotFollowSymbolicLinks) {
  fs::create_directory_symlink(outside_directory_, root_directory_ / "default");
  EXPECT_FALSE(PutAndSync({.metadata = {.name = "a"}}).ok());
  EXPECT_FALSE(fs::exists(outside_directory_ / "a"));
  EXPECT_FALSE(PutAndSync(MakeTerminatingFolder("existing")).ok());
  EXPECT_TRUE(fs::exists(outside_directory_ / "existing"));
}

}  // namespace
