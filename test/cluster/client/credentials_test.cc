#include <filesystem>
#include <thread>

#include "absl/strings/str_split.h"
#include "cluster_test.h"
#include "trimtab/api/authentication_v1.h"
#include "trimtab/api/files.h"

namespace trimtab::testing {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<authentication::v1::UserInfo> GetUserInfo(const Client& client) {
  TRIMTAB_ASSIGN_OR_RETURN(const auto review,
                           Api<authentication::v1::SelfSubjectReview>(client).Create({}));
  return review.status.user_info;
}

std::string GetUsername(const Client& client) {
  const auto user = GetUserInfo(client);
  return user.ok() ? user->username : user.status().ToString();
}

class CredentialsTest : public ClusterTest {
 protected:
  Client Connect() const { return Must(Client::Create(config_)); }

  std::string IssueToken(const std::string& account) const {
    return Must(plane().TokenFor(MakeKey(account)));
  }

  KeyPair IssueClientCertificate(const std::string& user) const {
    return Must(IssueCertificate(dir_, user, plane().authority(), "/CN=" + user));
  }

  // Configures an exec plugin that logs the KUBERNETES_EXEC_INFO of each run, and prints the
  // ExecCredential status that was passed to SetPluginStatus.
  void UsePlugin() {
    config_.token = {};
    config_.exec = {
        .api_version = "client.authentication.k8s.io/v1",
        .command = "sh",
        .args = {"-c", R"(echo "$KUBERNETES_EXEC_INFO" >>"$DIR/runs"; cat "$DIR/output")"},
        .env = {{"DIR", dir_.path()}},
        .provide_cluster_info = true};
  }

  void SetPluginStatus(const Json::Map& status) const {
    dir_.Write("output", Json(Json::Map{{"apiVersion", "client.authentication.k8s.io/v1"},
                                        {"kind", "ExecCredential"},
                                        {"status", status}})
                             .Dump());
  }

  std::vector<std::string> ReadPluginRuns() const {
    return absl::StrSplit(Must(ReadFile(dir_ / "runs")), '\n', absl::SkipEmpty());
  }

  static void ExpectConcurrentCallsAuthenticateAs(const Client& client, const std::string& user) {
    std::vector<std::jthread> callers(10);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int i = 0; i < 5; ++i) EXPECT_THAT(GetUsername(client), ::testing::EndsWith(user));
      });
    }
  }

  // Makes the proxy reject `token` with 401.
  void RevokeToken(const std::string& token) {
    proxy_->SetRule([token](const ProxiedRequest& request) {
      return request.Header("Authorization") == "Bearer " + token
                 ? Fault::Status(401, "Unauthorized")
                 : Fault();
    });
  }

  TempDir dir_;
};

TEST_F(CredentialsTest, ClientCertificateFileRotates) {
  const auto install_certificate = [&](const KeyPair& key_pair) {
    dir_.Write("tls.crt", Must(ReadFile(key_pair.certificate)));
    dir_.Write("tls.key", Must(ReadFile(key_pair.key)));
  };
  install_certificate(IssueClientCertificate("first"));
  Json kubeconfig = MustParseYaml(BuildKubeconfig(plane().config()));
  kubeconfig.Mutable("users").MutableArray()[0].Mutable("user") =
      MustParseYaml("{client-certificate: tls.crt, client-key: tls.key}");
  config_ = Must(LoadConfig({.kubeconfig = dir_.Write("config", DumpYaml(kubeconfig))}));
  config_.reread_after = absl::Milliseconds(10);
  const Client client = Connect();
  EXPECT_EQ(GetUsername(client), "first");
  install_certificate(IssueClientCertificate("second"));
  EXPECT_TRUE(Eventually([&] { return GetUsername(client); }, "second"));
}

TEST_F(CredentialsTest, TokenFileIsReloadedAndLastValidTokenKept) {
  const auto link_token_file = [&](const std::string& account) {
    fs::create_symlink(dir_.Write(account, IssueToken(account) + "\n"), dir_ / "next");
    fs::rename(dir_ / "next", dir_ / "token");
  };
  link_token_file("first");
  config_.token.file = dir_ / "token";  // Takes precedence over the inline admin token.
  config_.reread_after = absl::ZeroDuration();
  const Client client = Connect();
  EXPECT_THAT(GetUsername(client), HasSubstr(":first"));
  link_token_file("second");
  Must(MakeDirectApi<core::v1::ServiceAccount>().Delete(MakeKey("first")));
  EXPECT_THAT(GetUsername(client), HasSubstr(":second"));
  fs::remove(dir_ / "token");
  EXPECT_THAT(GetUsername(client), HasSubstr(":second"));
}

TEST_F(CredentialsTest, UnauthorizedResponseReloadsTokenFile) {
  const std::string old_token = IssueToken("first");
  config_.token = {.file = dir_.Write("token", old_token)};
  config_.reread_after = absl::Hours(1);
  const Client client = Connect();
  dir_.Write("token", IssueToken("second"));
  EXPECT_THAT(GetUsername(client), HasSubstr(":first"));
  RevokeToken(old_token);
  EXPECT_THAT(GetUsername(client), HasSubstr(":second"));
}

TEST_F(CredentialsTest, ExecPluginRunsOncePerExpiryOrRejection) {
  UsePlugin();
  const absl::Time expiry = absl::Now() + absl::Seconds(1);
  SetPluginStatus(
      {{"token", IssueToken("first")}, {"expirationTimestamp", MicroTime(expiry).ToString()}});
  const Client client = Connect();
  EXPECT_THAT(GetUsername(client), HasSubstr(":first"));
  const Json exec_info = MustParseYaml(ReadPluginRuns().at(0));
  EXPECT_EQ(exec_info["spec"]["cluster"]["server"], config_.server);
  EXPECT_EQ(exec_info["spec"]["interactive"], false);

  const std::string second_token = IssueToken("second");
  SetPluginStatus({{"token", second_token}});
  ASSERT_TRUE(Eventually([&] { return absl::Now() > expiry; }));
  ExpectConcurrentCallsAuthenticateAs(client, ":second");
  EXPECT_THAT(ReadPluginRuns(), SizeIs(2));

  SetPluginStatus({{"token", IssueToken("third")}});
  RevokeToken(second_token);
  ExpectConcurrentCallsAuthenticateAs(client, ":third");
  EXPECT_THAT(ReadPluginRuns(), SizeIs(3));
}

using ExecPluginTest = CredentialsTest;

TEST_F(ExecPluginTest, AlreadyExpiredCredentialIsUsedForOneRequest) {
  UsePlugin();
  SetPluginStatus(
      {{"token", IssueToken("first")}, {"expirationTimestamp", "2001-01-01T00:00:00Z"}});
  const Client client = Connect();
  for (const size_t expected_run_count : {1, 2}) {
    EXPECT_THAT(GetUsername(client), HasSubstr(":first"));
    EXPECT_THAT(ReadPluginRuns(), SizeIs(expected_run_count));
  }
}

TEST_F(CredentialsTest, WatchRefreshesRejectedPluginToken) {
  UsePlugin();
  SetPluginStatus({{"token", "expired"}});
  const Client client = Connect();
  EXPECT_THAT(client.Get("/api"), Fails(Code::kUnauthenticated, "log in again"));
  SetPluginStatus({{"token", plane().config().token.data}});
  Cluster cluster(client, {{namespace_}, watcher_options_});
  TRIMTAB_EXPECT_OK(cluster.Watch<ConfigMap>().WaitForSync(test_deadline_));
}

TEST_F(CredentialsTest, ExecPluginProvidesClientCertificate) {
  config_ = plane().config();
  UsePlugin();
  const KeyPair key_pair = IssueClientCertificate("from-plugin");
  SetPluginStatus({{"clientCertificateData", Must(ReadFile(key_pair.certificate))},
                   {"clientKeyData", Must(ReadFile(key_pair.key))}});
  EXPECT_EQ(GetUsername(Connect()), "from-plugin");
}

TEST_F(CredentialsTest, ExecPluginErrorOmitsPluginOutput) {
  UsePlugin();
  ExecPlugin& plugin = config_.exec.value();
  dir_.Write("output", "s3cret");
  EXPECT_THAT(GetUsername(Connect()),
              AllOf(HasSubstr("did not print an ExecCredential"), Not(HasSubstr("s3cret"))));
  SetPluginStatus({{"token", "t"}});
  plugin.api_version = "client.authentication.k8s.io/v1beta1";
  EXPECT_THAT(GetUsername(Connect()), HasSubstr("set both to the same version"));
  plugin.args = {"-c", "exit 3"};
  EXPECT_THAT(GetUsername(Connect()), HasSubstr("exited with status 3"));
  plugin.command = "no-such-plugin";
  plugin.install_hint = "get it from your provider";
  EXPECT_THAT(GetUsername(Connect()), HasSubstr("not installed; get it from your provider"));
  config_.token = plane().config().token;
  EXPECT_EQ(GetUsername(Connect()), "admin");
}

TEST_F(CredentialsTest, ImpersonationSetsUserInfo) {
  config_.impersonate = {
      .user = "jo", .uid = "7", .groups = {"team"}, .extra = {{"example.com/a b", {"c"}}}};
  const auto user = Must(GetUserInfo(Connect()));
  EXPECT_EQ(user.username, "jo");
  EXPECT_EQ(user.uid, "7");
  EXPECT_THAT(user.groups, Contains("team"));
  EXPECT_THAT(user.extra.at("example.com/a b"), ElementsAre("c"));
  EXPECT_THAT(Cluster(Connect()).Watch<Secret>().WaitForSync(test_deadline_),
              Fails(Code::kPermissionDenied, "\"jo\""));
  EXPECT_THAT(GetUsername(direct_client_.WithImpersonation({.groups = {"team"}})),
              HasSubstr("Impersonation.user must be set"));
}

TEST_F(CredentialsTest, TlsServerNameIsVerifiedBeforeRequest) {
  Must(proxy_->Serve(
      Must(IssueCertificate(dir_, "named", plane().authority(), "/CN=x", "DNS:api.test"))));
  EXPECT_THAT(GetUsername(Connect()), HasSubstr("is not trusted"));
  config_.tls_server_name = "wrong.test";
  EXPECT_THAT(GetUsername(Connect()), HasSubstr("tls-server-name"));
  EXPECT_THAT(proxy_->requests(), IsEmpty());
  config_.tls_server_name = "api.test";
  EXPECT_EQ(GetUsername(Connect()), "admin");
}

TEST_F(CredentialsTest, CaBundleRotates) {
  config_.certificate_authority = {
      .file = dir_.Write("ca", Must(ReadFile(plane().authority().certificate)))};
  config_.reread_after = absl::Hours(1);
  const Client client = Connect();
  EXPECT_EQ(GetUsername(client), "admin");
  const KeyPair next_authority = Must(CreateCertificateAuthority(dir_, "next"));
  Must(proxy_->Serve(
      Must(IssueCertificate(dir_, "server", next_authority, "/CN=x", "IP:127.0.0.1"))));
  proxy_->Cut();
  proxy_->Reopen();
  EXPECT_TRUE(Eventually([&] { return GetUsername(client); }, HasSubstr("is not trusted")));
  dir_.Write("ca", Must(ReadFile(next_authority.certificate)));
  EXPECT_EQ(GetUsername(client), "admin");
}

TEST_F(CredentialsTest, InsecureOptionSkipsCertificateVerification) {
  config_.certificate_authority = {};
  EXPECT_THAT(GetUsername(Connect()), HasSubstr("is not trusted"));
  config_.insecure_skip_tls_verify = true;
  EXPECT_EQ(GetUsername(Connect()), "admin");
}

TEST_F(CredentialsTest, ProxyUrlIsUsedAndPathPrefixKept) {
  config_.proxy_url = StrCat("http://127.0.0.1:", proxy_->port());
  // Nothing listens at this address, so a request succeeds only through the proxy.
  config_.server = "https://localhost:1/prefix/";
  Connect().Get("/version").IgnoreError();
  const std::vector<ProxiedRequest> requests = proxy_->requests();
  ASSERT_THAT(requests, SizeIs(2));
  EXPECT_EQ(requests[0].method + " " + requests[0].target, "CONNECT localhost:1");
  EXPECT_EQ(requests[0].Header("Authorization"), "");
  EXPECT_EQ(requests[1].target, "/prefix/version");
}

TEST_F(CredentialsTest, InClusterConfigSupportsIpv6) {
  const auto proxy = FaultProxy::Start(plane(), {.ipv6 = true});
  if (!proxy.ok()) GTEST_SKIP() << proxy.status();
  dir_.Write("token", IssueToken("pod"));
  dir_.Write("ca.crt", Must(ReadFile(plane().authority().certificate)));
  const ScopedEnvironmentVariable host("KUBERNETES_SERVICE_HOST", "::1");
  const ScopedEnvironmentVariable port("KUBERNETES_SERVICE_PORT", StrCat((*proxy)->port()));
  config_ = Must(InClusterConfig(dir_.path()));
  EXPECT_THAT(GetUsername(Connect()), HasSubstr(":pod"));
}

TEST_F(CredentialsTest, ProxyVariableAppliesExceptToLoopbackAndNoProxyHosts) {
  const ScopedEnvironmentVariable proxy("https_proxy", StrCat("http://127.0.0.1:", proxy_->port()));
  const ScopedEnvironmentVariable no_proxy("NO_PROXY", "example.com,direct.localhost");
  const auto count_tunnels = [&] {
    return proxy_->Count([](const auto& request) { return request.method == "CONNECT"; });
  };
  EXPECT_EQ(GetUsername(Connect()), "admin");
  EXPECT_EQ(count_tunnels(), 0);
  config_.server = "https://api.localhost:1";
  config_.insecure_skip_tls_verify = true;
  EXPECT_EQ(GetUsername(Connect()), "admin");
  EXPECT_EQ(count_tunnels(), 1);

  // NO_PROXY matches the host, not the TLS server name.
  config_.tls_server_name = "direct.localhost";
  EXPECT_EQ(GetUsername(Connect()), "admin");
  EXPECT_EQ(count_tunnels(), 2);
  config_.server = StrCat("https://direct.localhost:", proxy_->port());
  config_.tls_server_name = "api.localhost";
  EXPECT_EQ(GetUsername(Connect()), "admin");
  EXPECT_EQ(count_tunnels(), 2);
}

TEST_F(CredentialsTest, HangingPluginDoesNotBlockIoThread) {
  UsePlugin();
  config_.exec.value().args = {"-c", R"(touch "$DIR/started"; exec sleep 1000)"};
  config_.timeout = absl::Hours(1);
  Cluster cluster(Connect());
  const Cache<Secret> secrets = cluster.Watch<Secret>();
  ASSERT_TRUE(Eventually([&] { return fs::exists(dir_ / "started"); }));
  EXPECT_NE(secrets.informer().Subscribe([](const Change&) {}), nullptr);
}

}  // namespace
}  // namespace trimtab::testing
