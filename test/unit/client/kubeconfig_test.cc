#include "support.h"
#include "trimtab/client/client.h"

namespace trimtab::testing {
namespace {

class KubeconfigTest : public ::testing::Test {
 protected:
  // Writes a kubeconfig with one context, "c".
  std::string WriteKubeconfig(std::string_view cluster, std::string_view user,
                              std::string_view name = "config") {
    return directory_.Write(
        name, StrCat("current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n",
                     "clusters: [{name: k, cluster: {server: 'https://127.0.0.1:1', ", cluster,
                     "}}]\n", "users: [{name: u, user: {", user, "}}]\n"));
  }

  absl::StatusOr<Config> LoadWithFields(std::string_view cluster, std::string_view user) {
    return LoadConfig({.kubeconfig = WriteKubeconfig(cluster, user)});
  }

  TempDir directory_;
  ScopedEnvironmentVariable home_{"HOME", directory_.path()};
  ScopedEnvironmentVariable kubeconfig_variable_{"KUBECONFIG", ""};
  ScopedEnvironmentVariable service_host_variable_{"KUBERNETES_SERVICE_HOST", ""};
};

TEST_F(KubeconfigTest, ReadsEveryField) {
  const Config config = Must(LoadWithFields(
      "certificate-authority-data: Q0E=, tls-server-name: api, proxy-url: 'socks5://p', "
      "disable-compression: true",
      "client-certificate: me.crt, client-key: /k, tokenFile: ../t, as: jo, as-groups: "
      "[g], as-user-extra: {e: [v]}"));
  EXPECT_EQ(config.certificate_authority.data, "CA");
  EXPECT_EQ(config.tls_server_name, "api");
  EXPECT_EQ(config.proxy_url, "socks5://p");
  EXPECT_EQ(config.compression, false);
  EXPECT_EQ(config.client_certificate.file, directory_ / "me.crt");
  EXPECT_EQ(config.client_key.file, "/k");
  EXPECT_EQ(config.token.file, directory_ / "../t");
  EXPECT_THAT(config.impersonate.extra.at("e"), ElementsAre("v"));
  EXPECT_EQ(config.namespace_, "default");
}

TEST_F(KubeconfigTest, FirstDefinitionInSeveralFilesTakesPrecedence) {
  const std::string first_path = directory_.Write("a/first", R"(
current-context: mine
contexts: [{name: mine, context: {cluster: k, user: u, namespace: team}}]
users: [{name: u, user: {tokenFile: token}}])");
  const std::string second_path =
      WriteKubeconfig("certificate-authority: ca", "as: other", "b/second");
  const ScopedEnvironmentVariable kubeconfig_paths(
      "KUBECONFIG", StrCat(directory_ / "missing", ":", directory_.Write("empty", ""), ":",
                           first_path, "::", second_path));
  const Config config = Must(LoadConfig());
  EXPECT_EQ(config.namespace_, "team");
  EXPECT_EQ(config.token.file, directory_ / "a/token");
  EXPECT_EQ(config.impersonate.user, "");
  EXPECT_EQ(config.certificate_authority.file, directory_ / "b/ca");
  EXPECT_EQ(Must(LoadConfig({.context = "c"})).namespace_, "default");
  EXPECT_EQ(Must(LoadConfig({.namespace_ = "flag"})).namespace_, "flag");
  EXPECT_EQ(Must(LoadConfig({.kubeconfig = second_path})).impersonate.user, "other");
}

TEST_F(KubeconfigTest, FallsBackToHomeDirectory) {
  EXPECT_THAT(LoadConfig(), Fails(Code::kFailedPrecondition, "name one with --kubeconfig"));
  WriteKubeconfig("", "token: home", ".kube/config");
  EXPECT_EQ(Must(LoadConfig()).token.data, "home");
  EXPECT_THAT(LoadConfig({.kubeconfig = directory_ / "typo"}),
              Fails(Code::kFailedPrecondition, "typo: No such file"));
}

TEST_F(KubeconfigTest, ExecCommandIsResolvedOnlyIfItContainsSlash) {
  const auto load_command = [&](std::string_view name) {
    return Must(LoadWithFields(
                    "", StrCat("exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: ",
                               name, "}")))
        .exec.value_or(ExecPlugin())
        .command;
  };
  EXPECT_EQ(load_command("aws"), "aws");
  EXPECT_EQ(load_command("bin/aws"), directory_ / "bin/aws");
}

TEST_F(KubeconfigTest, InvalidFieldErrorIncludesFieldName) {
  const auto is_rejected_with = [](const char* text) {
    return Fails(Code::kInvalidArgument, text);
  };
  EXPECT_THAT(LoadWithFields("certificate-authority: a, certificate-authority-data: Q0E=", ""),
              is_rejected_with("cluster \"k\": both certificate-authority and"));
  EXPECT_THAT(LoadWithFields("certificate-authority: a, insecure-skip-tls-verify: true", ""),
              is_rejected_with("insecure-skip-tls-verify"));
  EXPECT_THAT(LoadWithFields("certificate-authority-data: '%%'", ""),
              is_rejected_with("not base64"));
  EXPECT_THAT(LoadWithFields("", "client-certificate: a"), is_rejected_with("without client-key"));
  EXPECT_THAT(LoadWithFields("", "token: a, username: b"),
              is_rejected_with("both token and username"));
  EXPECT_THAT(LoadWithFields("", "token: 123"), is_rejected_with("token must be a string"));
  EXPECT_THAT(LoadWithFields("", "auth-provider: {name: gcp}"), is_rejected_with("exec plugin"));
  EXPECT_THAT(LoadWithFields("", "exec: {apiVersion: client.authentication.k8s.io/v1, command: a}"),
              is_rejected_with("interactiveMode"));
  EXPECT_THAT(LoadWithFields("[", ""), is_rejected_with("config: line 3"));
  EXPECT_THAT(LoadConfig({.kubeconfig = WriteKubeconfig("", ""), .context = "x"}),
              is_rejected_with("no context \"x\"; name one of: c"));
  EXPECT_THAT(
      LoadConfig({.kubeconfig = directory_.Write("twice", "users: [{name: u}, {name: u}]")}),
      is_rejected_with("\"u\" is defined twice"));
  EXPECT_THAT(Client::Connect({.kubeconfig = WriteKubeconfig("", "tokenFile: gone")}),
              Fails(Code::kFailedPrecondition, "gone: No such file"));
  EXPECT_THAT(Client::Create({.server = "ftp://a"}), is_rejected_with("not a URL"));
}

TEST_F(KubeconfigTest, InClusterConfigUsesServiceAccount) {
  EXPECT_THAT(InClusterConfig(directory_.path()),
              Fails(Code::kFailedPrecondition, "not in a cluster"));
  const ScopedEnvironmentVariable host("KUBERNETES_SERVICE_HOST", "::1");
  const ScopedEnvironmentVariable port("KUBERNETES_SERVICE_PORT", "443");
  directory_.Write("token", "t");
  directory_.Write("namespace", "from-file\n");
  EXPECT_EQ(Must(InClusterConfig(directory_.path())).server, "https://[::1]:443");
  EXPECT_EQ(Must(InClusterConfig(directory_.path())).namespace_, "from-file");
  const ScopedEnvironmentVariable pod_namespace("POD_NAMESPACE", "from-variable");
  EXPECT_EQ(Must(InClusterConfig(directory_.path())).namespace_, "from-variable");
}

}  // namespace
}  // namespace trimtab::testing
