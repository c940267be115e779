// Tests reading, validating and packing packages, without a cluster.

#include "support.h"
#include "trimtab/api/object.h"
#include "trimtab/base/random.h"

namespace trimtab::testing {
namespace {

constexpr const char* kConfigMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

// Returns the binding's spec from the output of `trimtab pack`.
Json PackBindingSpec(const std::string& path) {
  const CommandResult result = RunTrimtabCommand({"pack", path});
  EXPECT_EQ(result.exit_status, 0) << result.err;
  return Must(ParseManifest(result.out)).back().fields["spec"];
}

std::string GetInstallError(const std::string& path) {
  const CommandResult result = RunTrimtabCommand({"install", path});
  EXPECT_EQ(result.exit_status, 1);
  return result.err;
}

TEST(PackageReaderTest, NameAndVersionAreInferredFromFileName) {
  const TempDir directory;
  const Json binding_spec = PackBindingSpec(directory.Write("cert-manager-v1.2.3.YML", kConfigMap));
  EXPECT_EQ(binding_spec["package"], "cert-manager");
  EXPECT_EQ(binding_spec["version"], "v1.2.3");
}

TEST(PackageReaderTest, NameIsInferredFromDirectoryAndVersionFromObjectChecksum) {
  const TempDir directory;
  directory.Write("k8s-2fa/deep/a.yaml", kConfigMap);
  directory.Write("k8s-2fa/README.md", "not: [a manifest");
  directory.Write("k8s-2fa/.git/b.yaml", "not: [a manifest");
  const Json directory_spec = PackBindingSpec(directory / "k8s-2fa/");
  EXPECT_EQ(directory_spec["package"], "k8s-2fa");
  directory.Write("k8s-2fa/deep/a.yaml", StrCat("\xEF\xBB\xBF# saved again\r\n", kConfigMap));
  EXPECT_EQ(PackBindingSpec(directory / "k8s-2fa")["version"], directory_spec["version"]);
  directory.Write("k8s-2fa/deep/a.yaml", StrCat(kConfigMap, "data: {a: b}"));
  EXPECT_NE(PackBindingSpec(directory / "k8s-2fa")["version"], directory_spec["version"]);
}

TEST(PackageReaderTest, EachValidationErrorNamesItsFile) {
  const TempDir directory;
  directory.Write("p/a.yaml", StrCat(kConfigMap, "---\n", kConfigMap, "---\nkind: Pod\n"));
  directory.Write(
      "p/b.yaml",
      "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: d}\nspec: {replicas: two}\n");
  directory.Write("p/c.yaml", "a: [\n");
  directory.Write(
      "p/d.yaml",
      "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: d}\ndata:\n  js: |\n    // fine: here\n");
  EXPECT_THAT(GetInstallError(directory / "p"),
              AllOf(HasSubstr("a.yaml:5: ConfigMap a: duplicate of the object at a.yaml:1"),
                    HasSubstr("a.yaml:9: an object needs an apiVersion"),
                    HasSubstr("b.yaml:1: Deployment d: spec.replicas: expected an integer"),
                    HasSubstr("c.yaml: line 2"), Not(HasSubstr("d.yaml"))));
}

TEST(PackageReaderTest, InvalidPackageIsRejectedWithReason) {
  const TempDir directory;
  EXPECT_THAT(GetInstallError(directory.Write("empty.yaml", "# nothing\n")),
              HasSubstr("the package contains no objects"));
  EXPECT_THAT(GetInstallError(directory.Write("My_App.yaml", kConfigMap)),
              HasSubstr("set it with --name"));
  EXPECT_THAT(GetInstallError(directory / "absent"), HasSubstr("No such file"));
  directory.Write("k/metadata.yaml", "name: k\nversion: 1.10\n");
  EXPECT_THAT(GetInstallError(directory / "k"),
              HasSubstr("metadata.yaml: version must be a string; put it in quotes"));
}

TEST(PackageReaderTest, PackageOverEncodedSizeLimitIsRejected) {
  const TempDir directory;
  EXPECT_THAT(GetInstallError(directory.Write(
                  "big.yaml", StrCat(kConfigMap, "data: {a: ", RandomText(1500000), "}"))),
              HasSubstr("over the limit of 1024"));
}

TEST(PackageReaderTest, KappitalQuickstartReportsOneErrorPerDefect) {
  const std::optional<std::string> quickstart = FindRealInput("operators/kappital-quickstart");
  if (!quickstart) GTEST_SKIP() << "TRIMTAB_REAL_INPUT has no operators/kappital-quickstart";
  const std::string message = GetInstallError(*quickstart);
  for (const char* defect :
       {"manifests/example-csd.yaml:17: // does not start a comment",
        "example-crd.yaml:1: CustomResourceDefinition examples.kappital.io: metadata.name must be",
        "version v1 has no schema", "version v1alpha1 has no schema",
        "exactly one version must have storage: true, got 2",
        "example-operator-rbac.yaml:1: ClusterRole example-operator-role: rules[0] is empty",
        "ClusterRoleBinding read-pods: the ServiceAccount subject example-operator-role has no "
        "namespace"}) {
    EXPECT_THAT(message, HasSubstr(defect));
  }
  EXPECT_EQ(std::ranges::count(message, '\n'), 8) << message;
}

}  // namespace
}  // namespace trimtab::testing
