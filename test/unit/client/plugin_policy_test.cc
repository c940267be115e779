// Tests the credential plugin policy in kuberc. kubectl 1.34 does not implement the policy, so the
// expected results follow the source code of later versions.

#include <filesystem>

#include "support.h"
#include "trimtab/client/config.h"

namespace trimtab::testing {
namespace {

class PluginPolicyTest : public ::testing::Test {
 protected:
  PluginPolicyTest() {
    for (const char* name : {"bin/login", "other/login"})
      std::filesystem::permissions(home_.Write(name, ""), std::filesystem::perms::owner_all);
  }

  std::string WriteKuberc(std::string_view fields, std::string_view version = "v1") const {
    return home_.Write(".kube/kuberc", StrCat("apiVersion: kubectl.config.k8s.io/", version,
                                              "\nkind: Preference\n", fields));
  }

  void WriteAllowlist(std::string_view entries, std::string_view version = "v1") const {
    WriteKuberc(
        StrCat("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [", entries, "]"),
        version);
  }

  absl::StatusOr<Config> LoadWithPlugin(std::string_view command = "login",
                                        std::string_view user_fields = "") const {
    const std::string text =
        StrCat("current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n",
               "clusters: [{name: k, cluster: {server: 'https://127.0.0.1:1'}}]\n",
               "users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, ",
               "command: ", command, "}, ", user_fields, "}}]\n");
    return LoadConfig({.kubeconfig = home_.Write("config", text)});
  }

  const TempDir home_;
  const ScopedEnvironmentVariable home_variable_{"HOME", home_.path()};
  const ScopedEnvironmentVariable path_variable_{"PATH", home_ / "bin"};
  const ScopedEnvironmentVariable kuberc_variable_{"KUBERC", ""};
};

TEST_F(PluginPolicyTest, AbsentPolicyAllowsEveryPlugin) {
  TRIMTAB_EXPECT_OK(LoadWithPlugin());
  for (const char* fields : {"", "credentialPluginPolicy: AllowAll"}) {
    WriteKuberc(fields);
    TRIMTAB_EXPECT_OK(LoadWithPlugin()) << fields;
  }
  // Version v1alpha1 has no credentialPluginPolicy field.
  WriteKuberc("credentialPluginPolicy: DenyAll", "v1alpha1");
  TRIMTAB_EXPECT_OK(LoadWithPlugin());
}

TEST_F(PluginPolicyTest, DenyAllRejectsPlugin) {
  for (const char* version : {"v1", "v1beta1"}) {
    const std::string path = WriteKuberc("credentialPluginPolicy: DenyAll", version);
    EXPECT_THAT(LoadWithPlugin(), Fails(Code::kPermissionDenied, path + ": credential plugin"));
  }
}

TEST_F(PluginPolicyTest, FirstPreferenceDocumentAppliesDespiteBomAndCrlf) {
  home_.Write(".kube/kuberc",
              "\xEF\xBB\xBFkind: Other\r\n---\r\napiVersion: kubectl.config.k8s.io/v1\r\n"
              "kind: Preference\r\ncredentialPluginPolicy: DenyAll\r\n---\r\n"
              "apiVersion: kubectl.config.k8s.io/v1\r\nkind: Preference\r\n");
  EXPECT_THAT(LoadWithPlugin(), Fails(Code::kPermissionDenied, "DenyAll"));
}

TEST_F(PluginPolicyTest, DeniedPluginIsIgnoredIfUserHasStaticToken) {
  WriteKuberc("credentialPluginPolicy: DenyAll");
  EXPECT_FALSE(Must(LoadWithPlugin("login", "token: t")).exec.has_value());
}

TEST_F(PluginPolicyTest, AllowlistComparesResolvedPaths) {
  const std::string executable = home_ / "bin/login";
  for (const std::string& entry : {std::string("login"), executable}) {
    WriteAllowlist(StrCat("{command: absent}, {command: ", entry, "}"));
    for (const std::string_view command : {"login", "./bin/login"})
      EXPECT_EQ(Must(LoadWithPlugin(command)).exec.value().command, executable);
    EXPECT_THAT(LoadWithPlugin("other/login"), Fails(Code::kPermissionDenied, "is not in"));
    EXPECT_THAT(LoadWithPlugin("uninstalled"), Fails(Code::kPermissionDenied, "is not in"));
  }
}

TEST_F(PluginPolicyTest, NameFieldExistsOnlyInBetaVersion) {
  WriteAllowlist("{name: login}", "v1beta1");
  TRIMTAB_EXPECT_OK(LoadWithPlugin());
  WriteAllowlist("{name: login}", "v1");
  EXPECT_THAT(LoadWithPlugin(), Fails(Code::kInvalidArgument, "[0] has no command"));
}

TEST_F(PluginPolicyTest, MalformedPolicyRejectsPlugin) {
  for (const auto& [entries, message] : {std::pair("", "has no entry"),
                                         {"{command: login}, {}", "[1] has no command"},
                                         {"{command: ./login}", "write \"login\""},
                                         {"{command: login, name: b}", "a different command"}}) {
    WriteAllowlist(entries, "v1beta1");
    EXPECT_THAT(LoadWithPlugin(), Fails(Code::kInvalidArgument, message));
  }
  WriteKuberc("credentialPluginPolicy: denyall");
  EXPECT_THAT(LoadWithPlugin(), Fails(Code::kInvalidArgument, "got \"denyall\""));
  WriteKuberc("credentialPluginAllowlist: [{command: login}]");
  EXPECT_THAT(LoadWithPlugin(), Fails(Code::kInvalidArgument, "requires credentialPluginPolicy"));
}

TEST_F(PluginPolicyTest, KubercVariableSelectsOrDisablesFile) {
  WriteKuberc("credentialPluginPolicy: DenyAll");
  for (const std::string& value : {std::string("off"), home_.Write("empty", "")}) {
    const ScopedEnvironmentVariable variable("KUBERC", value);
    TRIMTAB_EXPECT_OK(LoadWithPlugin()) << value;
  }
  const ScopedEnvironmentVariable variable("KUBERC", home_ / "missing");
  EXPECT_THAT(LoadWithPlugin(), Fails(Code::kInvalidArgument, "No such file"));
}

TEST_F(PluginPolicyTest, UnparsableDefaultFileOnlyWarns) {
  const LogCapture log;
  home_.Write(".kube/kuberc", "[");
  TRIMTAB_EXPECT_OK(LoadWithPlugin());
  EXPECT_THAT(log.lines(Severity::kWarning), ElementsAre(HasSubstr("ignoring kuberc")));
}

}  // namespace
}  // namespace trimtab::testing
