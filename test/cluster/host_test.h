// The fixture of the tests that call RunHost in this process, as `trimtab run` does.

#ifndef TRIMTAB_TEST_CLUSTER_HOST_TEST_H_
#define TRIMTAB_TEST_CLUSTER_HOST_TEST_H_

#include <thread>

#include "cluster_test.h"
#include "http.h"
#include "trimtab/api/coordination_v1.h"
#include "trimtab/host/host.h"

namespace trimtab::testing {

inline std::string FormatLoopbackAddress(int port) { return StrCat("127.0.0.1:", port); }

class HostTest : public ClusterTest {
 protected:
  // Calls RunHost on a new thread. Destroying the thread stops the host.
  std::jthread StartHost(ProcessorMap& processors, const HostOptions& options) const {
    return std::jthread([&processors, options, config = config_](const std::stop_token& stop) {
      TRIMTAB_EXPECT_OK(RunHost(config, processors, options, stop));
    });
  }

  // Starts a host with `processors_` and `options_`, and waits until /readyz succeeds.
  std::jthread StartReadyHost() {
    std::jthread host = StartHost(processors_, options_);
    EXPECT_TRUE(WaitForHttpResponse(health_port_, "/readyz", "200 ok\n"));
    return host;
  }

  template <class Matcher>
  static ::testing::AssertionResult WaitForHttpResponse(int port, const char* path,
                                                        const Matcher& matcher) {
    return Eventually([&] { return Fetch(port, path); }, matcher);
  }

  // Applies `rbac`, and makes `config_` authenticate as its service account.
  void UseGeneratedServiceAccount(const std::vector<Json>& rbac) {
    std::string text;
    for (const Json& object : rbac) text += StrCat("---\n", DumpYaml(object));
    Must(plane().Apply(dir_.Write("rbac.yaml", text)));
    config_.token.data = Must(plane().TokenFor(MakeKey(namespace_)));
    const Client client = Must(Client::Create(config_));
    const Api<coordination::v1::Lease> leases(client);
    EXPECT_TRUE(Eventually([&] { return leases.Get(MakeKey(namespace_)); }, IsNotFound()));
  }

  // Returns the output of `trimtab why` for an object in this test's namespace. A `port` of 0
  // means `metrics_port_`.
  std::string RunWhyCommand(const std::string& kind, const std::string& name, int port = 0) const {
    const CommandResult result =
        RunTrimtabCommand({"why", kind, name, "-n", namespace_, "--address",
                           FormatLoopbackAddress(port > 0 ? port : metrics_port_)});
    return result.out + result.err;
  }

  template <class Matcher>
  ::testing::AssertionResult WaitForWhyOutput(const std::string& name,
                                              const Matcher& matcher) const {
    return Eventually([&] { return RunWhyCommand("widget", name); }, matcher);
  }

  TempDir dir_;
  const int health_port_ = FindFreePort();
  const int metrics_port_ = FindFreePort();
  HostOptions options_{
      .installation = {.name = namespace_, .own_namespace = namespace_, .namespaces = {namespace_}},
      .health_address = FormatLoopbackAddress(health_port_),
      .metrics_address = FormatLoopbackAddress(metrics_port_)};
};

}  // namespace trimtab::testing

#endif  // TRIMTAB_TEST_CLUSTER_HOST_TEST_H_
