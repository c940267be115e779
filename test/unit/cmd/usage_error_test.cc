// Tests that invalid flag values are reported before the command opens any connection.

#include "absl/strings/str_split.h"
#include "sockets.h"
#include "support.h"
#include "trimtab/testing/control_plane.h"

namespace trimtab::testing {
namespace {

class UsageErrorTest : public ::testing::Test {
 protected:
  // Runs `trimtab` with `command_line`, which is split into arguments at each space.
  CommandResult RunTrimtab(const std::string& command_line) const {
    Command command = MakeTrimtabCommand(absl::StrSplit(command_line, ' '));
    command.env["KUBECONFIG"] = kubeconfig_;
    return Must(RunCommand(command, Cancellation().WithTimeout(kDefaultWaitTimeout)));
  }

  void ExpectRejection(const std::string& command_line, const std::string& message,
                       int exit_status = 2) const {
    const CommandResult result = RunTrimtab(command_line);
    EXPECT_EQ(result.exit_status, exit_status) << command_line;
    EXPECT_THAT(result.err, HasSubstr(message)) << command_line;
    EXPECT_EQ(result.out, "") << command_line;
    EXPECT_EQ(server_.connections(), 0) << command_line;
  }

  // Runs `command` once with each of `flags`, which have the form "--name=value". Expects a usage
  // error that contains "--name".
  void ExpectEachRejected(const std::string& command, const std::vector<std::string>& flags) const {
    for (const std::string& flag : flags)
      ExpectRejection(StrCat(command, " ", flag), flag.substr(0, flag.find('=')));
  }

  const TempDir directory_;
  const ScriptedServer server_{
      ScriptedServer::RespondWith([](const std::string&) { return FormatHttpResponse(403); })};
  const std::string kubeconfig_ =
      directory_.Write("kubeconfig", BuildKubeconfig({.server = server_.url()}));
  const std::string package_ =
      directory_.Write("a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
};

TEST_F(UsageErrorTest, InvalidInstallationFlagExitsWithTwo) {
  for (const char* command : {"run", "manifests"}) {
    ExpectEachRejected(command, {"--name=a.b", "--name=1a", "--name=A", "--name=a-",
                                 "--name=" + std::string(55, 'a'), "--namespace=a,B",
                                 "--own-namespace=a.b", "--namespace-selector=a=(",
                                 "--processors=absent", "--shard=maybe", "--shard-by=namespace"});
    ExpectEachRejected(StrCat(command, " --shard"), {"--shard-by=uid"});
  }
}

TEST_F(UsageErrorTest, InvalidRunFlagExitsWithTwo) {
  ExpectEachRejected("run", {"--health-probe-bind-address=8081", "--metrics-bind-address=:65536",
                             "--webhook-bind-address=a:b", "--webhook-url=http://127.0.0.1:1",
                             "--webhook-url=https://:1", "--webhook-url=https://127.0.0.1:x",
                             "--webhook-url=https://127.0.0.1:1?a", "--webhook-url=https://[::1",
                             "--event-sink=ftp://127.0.0.1", "--cluster=a", "--log-format=xml"});
}

TEST_F(UsageErrorTest, ElectionTimingFlagWithoutLeaderElectOrShardExitsWithTwo) {
  for (const char* flag : {"lease-duration=20s", "renew-deadline=9s", "retry-period=1s"})
    ExpectRejection(StrCat("run --leader-elect-", flag), "require --leader-elect or --shard");
}

TEST_F(UsageErrorTest, InconsistentElectionTimingExitsWithTwo) {
  for (const char* command : {"run --leader-elect", "run --shard"}) {
    ExpectEachRejected(command,
                       {"--leader-elect-lease-duration=5s", "--leader-elect-lease-duration=15.5s",
                        "--leader-elect-renew-deadline=inf", "--leader-elect-retry-period=-1s",
                        "--leader-elect-retry-period=2"});
  }
}

TEST_F(UsageErrorTest, InvalidPackageFlagExitsWithTwo) {
  for (const char* command : {"install ", "pack "})
    ExpectEachRejected(command + package_, {"--name=a.b", "--version=1/2", "--timeout=5"});
  ExpectEachRejected("rollback a", {"--version=1/2", "--wait=maybe"});
  ExpectEachRejected("instance create a", {"--binding=A"});
  ExpectEachRejected("instance create a --binding=a",
                     {"--kind=a_b", "--set=a", "--set=a..b=1", "--set=a=[1"});
}

TEST_F(UsageErrorTest, InvalidObjectNameExitsWithTwo) {
  for (const char* command : {"rollback", "uninstall", "suspend", "resume", "history",
                              "instance delete", "instance create --binding=a"}) {
    for (const char* name : {"A/b", ""}) ExpectRejection(StrCat(command, " ", name), "NAME");
  }
}

TEST_F(UsageErrorTest, InvalidNamespaceExitsWithTwo) {
  for (const std::string& command : std::vector<std::string>{
           "install " + package_, "pack " + package_, "rollback a", "uninstall a", "suspend a",
           "resume a", "list", "history a", "instance create a --binding=a", "instance delete a",
           "why pod a", "resolve a:80"}) {
    ExpectEachRejected(command, {"--namespace=Team/A"});
  }
}

TEST_F(UsageErrorTest, InvalidFlagOfOtherCommandsExitsWithTwo) {
  ExpectEachRejected("why pod a", {"--own-namespace=A", "--address=127.0.0.1:x", "--output=xml"});
  ExpectEachRejected("manifests --workload", {"--image=https://a", "--image=a:"});
  ExpectEachRejected("manifests --crd=" + package_, {"--webhook-url=a"});
  ExpectEachRejected("new " + directory_ / "project", {"--kind=lower", "--group=single"});
  ExpectEachRejected(StrCat("generate ", package_, " --out=", directory_ / "out"),
                     {"--cpp-namespace=1a"});
}

TEST_F(UsageErrorTest, UnreadableFileExitsWithOneBeforeConnecting) {
  for (const char* flag : {"--metrics-cert-dir", "--webhook-cert-dir", "--config", "--plugin"})
    ExpectRejection(StrCat("run ", flag, "=", directory_ / "missing"), "missing",
                    /*exit_status=*/1);
}

// The command rejects equal ports only after it has accepted all flags. That error therefore proves
// that `flag` was accepted, and makes the proxy exit before it listens.
TEST_F(UsageErrorTest, ProxyAcceptsDisabledKServeFeatures) {
  for (const char* flag : {"--enable-batcher=false", "--enable-puller=false"}) {
    ExpectRejection(
        StrCat("proxy ", flag, " --bind-address=127.0.0.1 --port=8080 --component-port=8080"),
        "--component-port must differ from --port", /*exit_status=*/1);
  }
}

TEST_F(UsageErrorTest, ProxyRejectsEnabledKServeFeatures) {
  ExpectEachRejected("proxy --bind-address=127.0.0.1 --port=8080 --component-port=8080",
                     {"--enable-batcher=true", "--enable-puller=true", "--enable-batcher=maybe"});
}

TEST_F(UsageErrorTest, ValidFlagsReachTheServer) {
  const CommandResult result = RunTrimtab(
      "run --name=a-1 --shard --leader-elect-lease-duration=20s --webhook-url=https://[::1]:9443 "
      "--metrics-bind-address=0 --health-probe-bind-address=localhost:0");
  EXPECT_EQ(result.exit_status, 1) << result.err;
  EXPECT_GT(server_.connections(), 0);
}

}  // namespace
}  // namespace trimtab::testing
