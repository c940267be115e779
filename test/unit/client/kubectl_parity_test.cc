// Compares the server, namespace and proxy that a command selects with those of kubectl. Each test
// runs in network and mount namespaces of its own, where it can bind default ports and simulate a
// pod.

#include <filesystem>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "sockets.h"
#include "support.h"
#include "trimtab/api/files.h"
#include "trimtab/server/http_server.h"

namespace trimtab::testing {
namespace {

using Environment = std::map<std::string, std::string>;
using Arguments = std::vector<std::string>;

constexpr char kIsolatedVariable[] = "TRIMTAB_TEST_ISOLATED";
constexpr char kIsolationScript[] = R"(
  PATH=$PATH:/usr/sbin:/sbin
  ip link set lo up && ip address add 192.0.2.1/32 dev lo && mount -t tmpfs none /var/run &&
  printf '127.0.0.1 localhost\n192.0.2.1 api.example.test\n' >/var/run/hosts &&
  mount --bind /var/run/hosts /etc/hosts && exec "$@")";

CommandResult RunInNamespaces(const Arguments& argv) {
  Command command{
      .argv = {"unshare", "--map-root-user", "--net", "--mount", "sh", "-c", kIsolationScript,
               "sh"},
      .env = {{kIsolatedVariable, "1"}, {"GTEST_TOTAL_SHARDS", "1"}, {"GTEST_SHARD_INDEX", "0"}}};
  command.argv.insert(command.argv.end(), argv.begin(), argv.end());
  return Must(
      RunCommand(WithParentDeathSignal(command), Cancellation().WithTimeout(absl::Minutes(8))));
}

// Reruns the current test in a child process with new network and mount namespaces. Only the child
// process calls `body`.
void RunIsolated(absl::FunctionRef<void()> body) {
  if (GetIntFromEnvironment(kIsolatedVariable, 0) == 1) return body();
  if (const CommandResult probe = RunInNamespaces({"true"}); probe.exit_status != 0)
    GTEST_SKIP() << "cannot create namespaces: " << probe.err;
  const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
  const CommandResult result =
      RunInNamespaces({std::filesystem::read_symlink("/proc/self/exe"),
                       StrCat("--gtest_filter=", test.test_suite_name(), ".", test.name())});
  EXPECT_THAT(result.out, HasSubstr("[  PASSED  ] 1 test")) << result.err;
  EXPECT_EQ(result.exit_status, 0);
}

// A set of servers and proxies that record each contact, and reject every request. They bind fixed
// ports, so the test must run in its own network namespace.
class RecordingNetwork {
 public:
  RecordingNetwork() {
    AddServer("remote", 6443, /*use_tls=*/true);
    AddServer("remote", 8000, /*use_tls=*/false);
    AddServer("pod", 7443, /*use_tls=*/true);
    AddServer("tls-proxy", 3443, /*use_tls=*/true);
    for (const int port : {80, 443, 1080, 3128, 3129}) {
      proxies_.emplace_back(
          [this, port](const Socket& socket) {
            contacted_listeners_.Add(StrCat("proxy:", port));
            const bool expects_http = port != 443 && port != 1080;
            if (expects_http) socket.ReadMessage();
            socket.Send(FormatHttpResponse(403, "", "Connection: close\r\n"));
            socket.Stall();
          },
          port);
    }
  }

  // Writes a kubeconfig with the context "c", whose fields are given in YAML's flow style.
  std::string WriteKubeconfig(std::string_view name, std::string_view cluster_fields,
                              std::string_view context_fields = "cluster: k, user: u") const {
    return home_.Write(name, StrCat("apiVersion: v1\nkind: Config\ncurrent-context: c\n",
                                    "contexts: [{name: c, context: {", context_fields, "}}]\n",
                                    "users: [{name: u, user: {token: t}}]\n",
                                    "clusters: [{name: k, cluster: {certificate-authority: ",
                                    ca_file_, ", ", cluster_fields, "}}]\n"));
  }

  // Mounts a service account whose Kubernetes namespace is "of-pod", and returns the environment
  // variables of a pod.
  Environment MountServiceAccount() const {
    const std::string directory = "/var/run/secrets/kubernetes.io/serviceaccount";
    std::filesystem::create_directories(directory);
    Must(WriteFile(directory + "/token", "t"));
    Must(WriteFile(directory + "/namespace", "of-pod"));
    Must(WriteFile(directory + "/ca.crt", certificate_.chain));
    return {{"KUBERNETES_SERVICE_HOST", "127.0.0.1"}, {"KUBERNETES_SERVICE_PORT", "7443"}};
  }

  // Runs `argv`, and returns the listeners that it contacted. A server's entry includes the
  // Kubernetes namespace from the request path, if the path has one.
  std::string TraceCommand(const Arguments& argv, Environment environment) {
    environment.emplace("HOME", home_.path());
    for (const char* name :
         {"KUBECONFIG", "KUBERC", "KUBERNETES_MASTER", "KUBERNETES_SERVICE_HOST", "POD_NAMESPACE",
          "HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"}) {
      environment.emplace(name, "");
    }
    contacted_listeners_.Edit([](auto& contacts) { contacts.clear(); });
    Must(RunCommand({.argv = argv, .env = std::move(environment)},
                    Cancellation().WithTimeout(kDefaultWaitTimeout)));
    const std::vector<std::string> contacts = contacted_listeners_.Get();
    return absl::StrJoin(std::set(contacts.begin(), contacts.end()), ", ");
  }

  // Expects that TraceCommand returns `expected` for both kubectl and `trimtab`.
  void ExpectBothContact(const std::string& expected, const Environment& environment,
                         const Arguments& flags = {}) {
    for (Arguments argv : {Arguments{"kubectl", "create", "configmap", "a", "--validate=false"},
                           Arguments{GetBuildPath("bin/trimtab"), "resolve", "a:80"}}) {
      argv.insert(argv.end(), flags.begin(), flags.end());
      EXPECT_EQ(TraceCommand(argv, environment), expected)
          << absl::StrJoin(argv, " ") << " with " << ::testing::PrintToString(environment);
    }
  }

  const TempDir& home() const { return home_; }

 private:
  void AddServer(const std::string& name, int port, bool use_tls) {
    ServerOptions options{.address = StrCat("0.0.0.0:", port)};
    if (use_tls) options.certificate = [this] { return certificate_; };
    servers_.push_back(Must(HttpServer::Start(options, [this, name](const ServerRequest& request) {
      const std::vector<std::string> parts = absl::StrSplit(request.path, "/namespaces/");
      contacted_listeners_.Add(
          parts.size() < 2 ? name : StrCat(name, "/", parts[1].substr(0, parts[1].find('/'))));
      return ServerResponse{.status = 403};
    })));
  }

  const TempDir home_;
  const Certificate certificate_ = Must(SelfSignedCertificate(
      {"127.0.0.1", "192.0.2.1", "localhost", "api.example.test", "other.test"}, absl::Hours(1)));
  const std::string ca_file_ = home_.Write("ca.crt", certificate_.chain);
  CallLog contacted_listeners_;
  std::vector<std::unique_ptr<HttpServer>> servers_;
  std::list<ScriptedServer> proxies_;
};

constexpr char kRemoteServer[] = "server: 'https://api.example.test:6443'";
// The result of TraceCommand for a command that contacts kRemoteServer without a proxy.
constexpr char kUnproxiedContact[] = "remote/default";

TEST(KubectlParityTest, HomeKubeconfigPrecedesServiceAccount) {
  RunIsolated([] {
    RecordingNetwork network;
    const Environment pod_environment = network.MountServiceAccount();
    network.ExpectBothContact("pod/of-pod", pod_environment);
    network.WriteKubeconfig(".kube/config", kRemoteServer, "cluster: k, user: u, namespace: own");
    network.ExpectBothContact("remote/own", pod_environment);
  });
}

TEST(KubectlParityTest, ContextWithoutNamespaceUsesPodNamespace) {
  RunIsolated([] {
    RecordingNetwork network;
    Environment pod_environment = network.MountServiceAccount();
    network.WriteKubeconfig(".kube/config", kRemoteServer);
    network.ExpectBothContact(kUnproxiedContact, {});
    network.ExpectBothContact("remote/of-pod", pod_environment);
    network.ExpectBothContact("remote/flag", pod_environment, {"-n", "flag"});
    pod_environment["POD_NAMESPACE"] = "variable";
    network.ExpectBothContact("remote/variable", pod_environment);
  });
}

TEST(KubectlParityTest, KubeconfigWithoutClusterFallsBackToServiceAccount) {
  RunIsolated([] {
    RecordingNetwork network;
    Environment pod_environment = network.MountServiceAccount();
    network.home().Write(".kube/config", "");
    network.ExpectBothContact("pod/of-pod", pod_environment);
    network.WriteKubeconfig(".kube/config", kRemoteServer, "namespace: own");
    network.ExpectBothContact("pod/own", pod_environment);
    pod_environment["KUBECONFIG"] = network.home() / "missing";
    network.ExpectBothContact("pod/of-pod", pod_environment);
  });
}

TEST(KubectlParityTest, NonexistentExplicitKubeconfigOrContextContactsNoServer) {
  RunIsolated([] {
    RecordingNetwork network;
    const Environment pod_environment = network.MountServiceAccount();
    network.ExpectBothContact("", pod_environment, {"--kubeconfig", network.home() / "missing"});
    network.ExpectBothContact("", pod_environment, {"--context", "missing"});
  });
}

TEST(KubectlParityTest, OnlyRunCommandPrefersServiceAccount) {
  RunIsolated([] {
    RecordingNetwork network;
    const Environment pod_environment = network.MountServiceAccount();
    network.WriteKubeconfig(".kube/config", kRemoteServer);
    const std::string package =
        network.home().Write("a.yaml", "{apiVersion: a.test/v1, kind: A, metadata: {name: a}}");
    const auto trace_command = [&](Arguments argv) {
      argv.insert(argv.begin(), GetBuildPath("bin/trimtab"));
      return network.TraceCommand(argv, pod_environment);
    };
    for (const Arguments& argv :
         std::vector<Arguments>{{"install", package},
                                {"pack", package},
                                {"uninstall", "a"},
                                {"rollback", "a"},
                                {"suspend", "a"},
                                {"resume", "a"},
                                {"list"},
                                {"history", "a"},
                                {"instance", "create", "a", "--binding", "a"},
                                {"instance", "delete", "a"},
                                {"why", "pod", "a"},
                                {"proxy", "--service", "a:80", "--port", "0"}}) {
      EXPECT_THAT(trace_command(argv),
                  AllOf(HasSubstr("remote"), Not(::testing::StartsWith("pod"))))
          << argv[0];
    }
    EXPECT_EQ(trace_command({"run"}), "pod");
  });
}

TEST(KubectlParityTest, ProxyWithoutPortUsesDefaultPortOfScheme) {
  RunIsolated([] {
    RecordingNetwork network;
    for (const auto& [url, expected] : {std::pair("http://127.0.0.1", "proxy:80"),
                                        {"http://user:secret@localhost/", "proxy:80"},
                                        {"https://127.0.0.1", "proxy:443"},
                                        {"socks5://127.0.0.1", "proxy:1080"}}) {
      network.WriteKubeconfig(".kube/config", kRemoteServer);
      network.ExpectBothContact(expected, {{"HTTPS_PROXY", url}});
      network.WriteKubeconfig(".kube/config", StrCat(kRemoteServer, ", proxy-url: '", url, "'"));
      network.ExpectBothContact(expected, {});
    }
    network.WriteKubeconfig(".kube/config", kRemoteServer);
    network.ExpectBothContact("proxy:80", {{"HTTPS_PROXY", "127.0.0.1"}});
    network.ExpectBothContact("proxy:3128", {{"HTTPS_PROXY", "localhost:3128"}});
  });
}

TEST(KubectlParityTest, ServerSchemeSelectsProxyVariable) {
  RunIsolated([] {
    RecordingNetwork network;
    const std::string first_proxy = "http://127.0.0.1:3128";
    const std::string second_proxy = "http://127.0.0.1:3129";
    network.WriteKubeconfig(".kube/config", kRemoteServer);
    network.ExpectBothContact(kUnproxiedContact,
                              {{"ALL_PROXY", first_proxy}, {"all_proxy", first_proxy}});
    network.ExpectBothContact(kUnproxiedContact,
                              {{"HTTP_PROXY", first_proxy}, {"http_proxy", first_proxy}});
    network.ExpectBothContact("proxy:3128",
                              {{"HTTPS_PROXY", first_proxy}, {"https_proxy", second_proxy}});
    network.ExpectBothContact("proxy:3129", {{"HTTPS_PROXY", ""}, {"https_proxy", second_proxy}});
    network.WriteKubeconfig(".kube/config", "server: 'http://api.example.test:8000'");
    network.ExpectBothContact(kUnproxiedContact,
                              {{"HTTPS_PROXY", first_proxy}, {"ALL_PROXY", first_proxy}});
    network.ExpectBothContact("proxy:3128",
                              {{"HTTP_PROXY", first_proxy}, {"http_proxy", second_proxy}});
    network.ExpectBothContact("", {{"HTTP_PROXY", first_proxy}, {"REQUEST_METHOD", "GET"}});
  });
}

TEST(KubectlParityTest, NoProxyMatchesServerHost) {
  RunIsolated([] {
    RecordingNetwork network;
    const auto expect_contact = [&](const char* expected, Environment environment) {
      environment["HTTPS_PROXY"] = "http://127.0.0.1:3128";
      network.ExpectBothContact(expected, environment);
    };
    network.WriteKubeconfig(".kube/config", StrCat(kRemoteServer, ", tls-server-name: other.test"));
    expect_contact(kUnproxiedContact, {{"NO_PROXY", "a , example.test:6443"}});
    expect_contact("proxy:3128", {{"NO_PROXY", "other.test"}});
    expect_contact("proxy:3128", {{"NO_PROXY", "a example.test"}});
    expect_contact("proxy:3128", {{"NO_PROXY", "a"}, {"no_proxy", "example.test"}});
    network.WriteKubeconfig(".kube/config", "server: 'https://192.0.2.1:6443'");
    expect_contact(kUnproxiedContact, {{"no_proxy", "192.0.2.0/24"}});
    network.WriteKubeconfig(".kube/config", "server: 'https://127.0.0.1:6443'");
    expect_contact(kUnproxiedContact, {});
    network.WriteKubeconfig(".kube/config",
                            StrCat(kRemoteServer, ", proxy-url: 'http://127.0.0.1:3129'"));
    expect_contact("proxy:3129", {{"NO_PROXY", "*"}});
  });
}

TEST(KubectlParityTest, HttpsProxyIsVerifiedWithClusterCa) {
  RunIsolated([] {
    RecordingNetwork network;
    network.WriteKubeconfig(".kube/config", kRemoteServer);
    network.ExpectBothContact("tls-proxy", {{"HTTPS_PROXY", "https://127.0.0.1:3443"}});
  });
}

}  // namespace
}  // namespace trimtab::testing
