// Tests Helm's hook annotations, and compares the results with those of Helm itself.

#include "package_test.h"
#include "trimtab/api/batch_v1.h"

namespace trimtab::testing {
namespace {

class PackageHooksTest : public PackageTest {
 protected:
  static std::string MakeObjectYaml(std::string_view kind, std::string_view name,
                                    std::string_view annotations = "") {
    return StrCat("---\napiVersion: v1\nkind: ", kind, "\nmetadata: {name: chart-", name,
                  ", annotations: {", annotations, "}}\n",
                  kind == "Service" ? "spec: {clusterIP: None}\n" : "");
  }

  static std::string MakeHookAnnotations(std::string_view events,
                                         std::string_view delete_policy = "", int weight = 0) {
    return StrCat(
        "helm.sh/hook: '", events, "', helm.sh/hook-weight: '", weight, "'",
        delete_policy.empty() ? "" : StrCat(", helm.sh/hook-delete-policy: '", delete_policy, "'"));
  }

  // Returns chart templates with a hook for each event and delete policy, and with objects that
  // exist only in chart version `version`.
  static std::string MakeTemplates(int version) {
    std::string templates = StrCat(
        MakeObjectYaml("Service", "service"), MakeObjectYaml("ConfigMap", StrCat("only-", version)),
        MakeObjectYaml("ServiceAccount", StrCat("only-", version)),
        MakeObjectYaml("Secret", StrCat("kept-", version), "helm.sh/resource-policy: keep"),
        MakeObjectYaml("ConfigMap", "test", MakeHookAnnotations("test")),
        MakeObjectYaml("ConfigMap", "unknown", MakeHookAnnotations("pre-install,crd-install")),
        MakeObjectYaml("ConfigMap", "shared",
                       MakeHookAnnotations("pre-install, Pre-Upgrade,post-delete", "", -5)),
        MakeObjectYaml("ServiceAccount", "shared",
                       MakeHookAnnotations("pre-install,pre-upgrade",
                                           "before-hook-creation,hook-succeeded", -5)),
        MakeJobYaml("chart-every-time", "Succeeded",
                    MakeHookAnnotations("post-install,post-upgrade,post-rollback", "", 10)),
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: chart-app}\nspec: ",
        Must(ParseYaml(MakeDeploymentYaml("chart-app", "app:VERSION")))["spec"].Dump(), "\n");
    for (const char* action : {"install", "upgrade", "rollback", "delete"}) {
      templates += MakeJobYaml(StrCat("chart-pre-", action), "Succeeded",
                               MakeHookAnnotations(StrCat("pre-", action), "hook-succeeded", 1));
      templates += MakeObjectYaml("Secret", StrCat("post-", action),
                                  MakeHookAnnotations(StrCat("post-", action), "hook-failed", 20));
    }
    return templates;
  }

  static std::string MakeFailingTemplates() {
    return StrCat(MakeObjectYaml("ConfigMap", "first",
                                 MakeHookAnnotations("pre-install", "hook-succeeded", 1)),
                  MakeObjectYaml("ConfigMap", "second",
                                 MakeHookAnnotations("pre-install", "hook-succeeded", 2)),
                  MakeJobYaml("chart-failing", "Failed",
                              MakeHookAnnotations("pre-install", "hook-failed", 3)),
                  MakeObjectYaml("ConfigMap", "never", MakeHookAnnotations("pre-install", "", 4)),
                  MakeObjectYaml("ConfigMap", "regular"));
  }

  std::string RenderChart(const std::string& version, const std::string& templates) const {
    return RunHelm({"template", "release", WriteChart(version, templates)}).out;
  }

  // Returns the creations and deletions of the chart's objects in `namespace_name`, in order.
  std::vector<std::string> ListLifecycleEvents(const std::string& namespace_name) const {
    std::vector<std::string> events;
    std::set<std::string> existing_objects;
    const std::string prefix = StrCat("/namespaces/", namespace_name, "/");
    for (const ProxiedRequest& request : proxy_->requests()) {
      if (!request.is_write() || !request.Has(prefix) || !request.Has("/chart-") ||
          request.Has("dryRun"))
        continue;
      const std::string path = request.target.substr(0, request.target.find('?'));
      const std::string object = path.substr(path.find(prefix) + prefix.size());
      if (request.method == "DELETE" ? existing_objects.erase(object) > 0
                                     : existing_objects.insert(object).second)
        events.push_back(StrCat(request.method == "DELETE" ? "delete " : "create ", object));
    }
    return events;
  }

  void RunLifecycleWithHelm() const {
    const auto run = [&](std::vector<std::string> args) {
      args.insert(args.end(), {"-n", helm_namespace_});
      ASSERT_THAT(RunHelm(std::move(args)), Exits(0));
    };
    run({"install", "release", WriteChart("1.0", MakeTemplates(1))});
    run({"upgrade", "release", WriteChart("2.0", MakeTemplates(2))});
    run({"rollback", "release", "1"});
    run({"uninstall", "release"});
  }

  const std::string helm_namespace_ = CreateTestNamespace();
};

// The operator is killed after each of its writes, to check that a restart neither repeats nor
// skips a hook.
TEST_F(PackageHooksTest, LifecycleMatchesHelmIfOperatorIsKilledAfterEachWrite) {
  RunLifecycleWithHelm();
  KillAfterEachWrite();
  const auto wait_for_operations = [&](size_t count) {
    return WaitWithRestarts([&] { return GetBinding().status.history.size() == count; });
  };
  ASSERT_THAT(InstallManifest("1.0", RenderChart("1.0", MakeTemplates(1)), {"--wait=false"}),
              Exits(0, "skip   ConfigMap chart-test"));
  ASSERT_TRUE(wait_for_operations(1));
  ASSERT_THAT(InstallManifest("2.0", RenderChart("2.0", MakeTemplates(2)), {"--wait=false"}),
              Exits(0));
  ASSERT_TRUE(wait_for_operations(2));
  ASSERT_THAT(RunCli({"rollback", namespace_, "--wait=false"}), Exits(0));
  ASSERT_TRUE(wait_for_operations(3));
  EXPECT_THAT(GetHistory(), Each(HasSubstr("Succeeded")));
  ASSERT_THAT(RunCli({"uninstall", namespace_, "--wait=false"}), Exits(0));
  ASSERT_TRUE(WaitWithRestarts(
      [&] { return !MakeDirectApi<ServiceBinding>().Get({.name = namespace_}).ok(); }));
  EXPECT_THAT(ListLifecycleEvents(helm_namespace_), SizeIs(Ge(35)));
  EXPECT_EQ(ListLifecycleEvents(namespace_), ListLifecycleEvents(helm_namespace_));
}

TEST_F(PackageHooksTest, FailedHookStopsTheInstallAndCleansUpAsHelmDoes) {
  ASSERT_THAT(RunHelm({"install", "release", WriteChart("1.0", MakeFailingTemplates()), "-n",
                       helm_namespace_}),
              Exits(1));
  EXPECT_THAT(InstallManifest("1.0", RenderChart("1.0", MakeFailingTemplates())),
              Exits(1, "pre-install hook: Job"));
  EXPECT_THAT(ListLifecycleEvents(helm_namespace_), SizeIs(6));
  EXPECT_EQ(ListLifecycleEvents(namespace_), ListLifecycleEvents(helm_namespace_));
}

TEST_F(PackageHooksTest, FailedPreDeleteHookStopsTheUninstallUnlessHooksAreSkipped) {
  ASSERT_THAT(InstallManifest("1.0", MakeObjectYaml("ConfigMap", "app") +
                                         MakeJobYaml("chart-wipe", "Failed",
                                                     MakeHookAnnotations("pre-delete"))),
              Exits(0));
  EXPECT_THAT(MakeDirectApi<batch::v1::Job>().Get(MakeKey("chart-wipe")), IsNotFound());
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_THAT(RunCli({"uninstall", namespace_}), Exits(1, "pre-delete hook: Job"));
  EXPECT_THAT(ListLifecycleEvents(namespace_),
              ElementsAre("create configmaps/chart-app", "create jobs/chart-wipe",
                          "delete jobs/chart-wipe", "create jobs/chart-wipe"));
  EXPECT_THAT(RunCli({"uninstall", namespace_, "--no-hooks"}), Exits(0, "uninstalled"));
  EXPECT_EQ(GetConfigMapValue("chart-app"), "(absent)");
}

}  // namespace
}  // namespace trimtab::testing
