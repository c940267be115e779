// Tests address resolution from EndpointSlices that the tests create. Nothing connects to the
// addresses.

#include "trimtab/resolver/endpoint_slices.h"

#include <csignal>

#include "absl/strings/str_join.h"
#include "cluster_test.h"
#include "trimtab/api/discovery_v1.h"
#include "trimtab/resolver/resolver.h"

namespace trimtab::testing {
namespace {

using discovery::v1::EndpointSlice;

class EndpointSliceResolverTest : public ClusterTest {
 protected:
  EndpointSliceResolverTest() { ApplyService("[{name: web, port: 80}, {name: grpc, port: 90}]"); }

  void ApplyService(std::string_view ports, const std::string& name = "shop") const {
    ApplyObject<core::v1::Service>(
        name, StrCat("{apiVersion: v1, kind: Service, spec: {ports: ", ports, "}}"));
  }

  void ApplySlice(const std::string& name, std::string_view fields,
                  const std::string& service = "shop") const {
    ApplyObject<EndpointSlice>(
        name, StrCat("{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: "
                     "{labels: {kubernetes.io/service-name: ",
                     service, "}}, ", fields, "}"));
  }

  void ApplyEndpoints(std::string_view endpoints) const {
    ApplySlice(
        "a", StrCat("addressType: IPv4, ports: [{name: web, port: 8080}], endpoints: ", endpoints));
  }

  Resolver MakeResolver(const std::string& target) const {
    return Resolver(
        EndpointSliceDiscoverer(MakeProxiedClient(), Must(ServiceTarget::Parse(target)),
                                watcher_options_),
        {.first_backoff = absl::Milliseconds(10), .max_backoff = absl::Milliseconds(100)});
  }

  // `expected` is a space-separated list of addresses. It starts with "unknown" or "stale" if the
  // resolution has that state.
  static ::testing::AssertionResult WaitForAddresses(const Resolver& resolver,
                                                     const std::string& expected) {
    return Eventually(
        [&] {
          const ResolutionPtr resolution = resolver.Latest();
          std::string actual = !resolution->known()  ? "unknown"
                               : resolution->stale() ? "stale"
                                                     : "";
          for (const Address& address : resolution->addresses)
            actual += StrCat(actual.empty() ? "" : " ", address.ToString());
          return actual;
        },
        expected);
  }

  std::vector<std::string> MakeResolveArgs(const std::string& target) const {
    return {"resolve", target, "--kubeconfig", plane().kubeconfig(), "-n", namespace_};
  }

 private:
  template <class T>
  void ApplyObject(const std::string& name, std::string_view yaml) const {
    Json object = MustParseYaml(yaml);
    object.Mutable("metadata").Mutable("name") = name;
    Must(MakeDirectApi<T>().raw().Patch(MakeKey(name), Patch::Apply(object)));
  }
};

TEST_F(EndpointSliceResolverTest, SlicesAreMergedWithPortResolvedPerSlice) {
  ApplyEndpoints(
      "[{addresses: [192.0.2.2], zone: z, nodeName: one, targetRef: {kind: Pod, name: p}},"
      " {addresses: [192.0.2.1]}, {addresses: [192.0.2.9], conditions: {ready: false}}]");
  ApplySlice(
      "b",
      "addressType: IPv4, ports: [{name: web, port: 8080}], endpoints: [{addresses: [192.0.2.1]}]");
  ApplySlice("c",
             "addressType: IPv6, ports: [{name: grpc, port: 9}, {name: web, port: 8081}],"
             "endpoints: [{addresses: ['2001:db8::1'], conditions: {ready: true}}]");
  ApplySlice(
      "d",
      "addressType: IPv4, ports: [{name: web, port: 1}], endpoints: [{addresses: [192.0.2.7]}]",
      "other");
  const std::string all_addresses = "192.0.2.1:8080 192.0.2.2:8080 [2001:db8::1]:8081";
  const Resolver named_port_resolver = MakeResolver("shop:web");
  const Resolver numbered_port_resolver = MakeResolver(StrCat("shop.", namespace_, ":80"));
  ASSERT_TRUE(WaitForAddresses(named_port_resolver, all_addresses));
  EXPECT_TRUE(WaitForAddresses(numbered_port_resolver, all_addresses));
  EXPECT_TRUE(WaitForAddresses(MakeResolver("shop:8081"), "[2001:db8::1]:8081"));
  EXPECT_EQ(absl::StrJoin(named_port_resolver.Latest()->addresses[1].attributes, " ",
                          absl::PairFormatter("=")),
            "node=one pod=p zone=z");

  Must(MakeDirectApi<EndpointSlice>().Delete(MakeKey("a")));
  EXPECT_TRUE(WaitForAddresses(named_port_resolver, "192.0.2.1:8080 [2001:db8::1]:8081"));
  ApplyService("[{name: web, port: 81}, {name: grpc, port: 80}]");
  EXPECT_TRUE(WaitForAddresses(numbered_port_resolver, "[2001:db8::1]:9"));
}

TEST_F(EndpointSliceResolverTest, UnnamedOrUnlistedPortResolvesByNumber) {
  ApplyService("[{port: 80}]", "plain");
  ApplySlice("a", "addressType: IPv4, ports: [{port: 8080}], endpoints: [{addresses: [192.0.2.1]}]",
             "plain");
  ApplySlice("b", "addressType: IPv4, endpoints: [{addresses: [192.0.2.2]}]", "portless");
  EXPECT_TRUE(WaitForAddresses(MakeResolver("plain:80"), "192.0.2.1:8080"));
  EXPECT_TRUE(WaitForAddresses(MakeResolver("portless:80"), "192.0.2.2:80"));
}

TEST_F(EndpointSliceResolverTest, TerminatingEndpointsAreUsedOnlyIfNoneIsReady) {
  const std::string terminating_endpoints =
      "{addresses: [192.0.2.1], conditions: {ready: false, serving: true, terminating: true}},"
      "{addresses: [192.0.2.2], conditions: {ready: false, serving: false, terminating: true}}";
  const Resolver resolver = MakeResolver("shop:web");
  EXPECT_TRUE(WaitForAddresses(resolver, ""));
  ApplyEndpoints(StrCat("[", terminating_endpoints, "]"));
  EXPECT_TRUE(WaitForAddresses(resolver, "192.0.2.1:8080"));
  ApplyEndpoints(StrCat("[", terminating_endpoints, ", {addresses: [192.0.2.3]}]"));
  EXPECT_TRUE(WaitForAddresses(resolver, "192.0.2.3:8080"));
  EXPECT_EQ(resolver.Latest()->version, 3);
}

TEST_F(EndpointSliceResolverTest, OutageKeepsLastAddressesAsStale) {
  ApplyEndpoints("[{addresses: [192.0.2.1]}]");
  const Resolver resolver = MakeResolver("shop:80");
  for (const std::string next_address : {"192.0.2.1", "192.0.2.2"}) {
    ASSERT_TRUE(WaitForAddresses(resolver, "192.0.2.1:8080"));
    proxy_->Cut();
    EXPECT_TRUE(WaitForAddresses(resolver, "stale 192.0.2.1:8080"));
    ApplyEndpoints(StrCat("[{addresses: [", next_address, "]}]"));
    proxy_->Reopen();
  }
  EXPECT_TRUE(WaitForAddresses(resolver, "192.0.2.2:8080"));
  EXPECT_EQ(resolver.Latest()->version, 2);
}

TEST_F(EndpointSliceResolverTest, ResolveCommandPrintsAddressesOrError) {
  const auto run_resolve = [&](const std::string& target) {
    const CommandResult result = RunTrimtabCommand(MakeResolveArgs(target));
    return StrCat(result.exit_status, " ", result.out, result.err);
  };
  EXPECT_EQ(run_resolve("shop:80"), "0 trimtab: no live address\n");
  EXPECT_EQ(run_resolve("shed:80"), StrCat("1 trimtab: Service ", namespace_, "/shed not found\n"));
  EXPECT_THAT(run_resolve("shop:ftp"), HasSubstr("has no port ftp; it has 80 (web), 90 (grpc)"));
  ApplyEndpoints("[{addresses: [192.0.2.2]}, {addresses: [192.0.2.1]}]");
  const std::string initial_output = "192.0.2.1:8080\n192.0.2.2:8080\n";
  EXPECT_EQ(run_resolve("shop:80"), "0 " + initial_output);
}

TEST_F(EndpointSliceResolverTest, ResolveCommandWatchPrintsEachChange) {
  ApplyEndpoints("[{addresses: [192.0.2.2]}, {addresses: [192.0.2.1]}]");
  const std::string initial_output = "192.0.2.1:8080\n192.0.2.2:8080\n";
  std::vector<std::string> args = MakeResolveArgs("shop:web");
  args.emplace_back("--watch");
  const auto watch_process = Must(Subprocess::Start(MakeTrimtabCommand(args)));
  ASSERT_TRUE(Eventually([&] { return watch_process->out(); }, initial_output + "\n"));
  ApplyEndpoints("[{addresses: [192.0.2.3]}]");
  EXPECT_TRUE(
      Eventually([&] { return watch_process->out(); }, initial_output + "\n192.0.2.3:8080\n\n"));
  watch_process->Signal(SIGINT);
  EXPECT_THAT(watch_process->Wait(test_deadline_), IsOkAnd(0));
}

TEST_F(EndpointSliceResolverTest, ResolveCommandReportsForbidden) {
  Config unprivileged_config = plane().config();
  unprivileged_config.token = {Must(plane().TokenFor(MakeKey("unprivileged")))};
  const TempDir directory;
  const CommandResult result =
      RunTrimtabCommand({"resolve", "shop:web", "--kubeconfig",
                         directory.Write("config", BuildKubeconfig(unprivileged_config))});
  EXPECT_EQ(result.exit_status, 1);
  EXPECT_THAT(result.err, AllOf(HasSubstr("endpointslices"), HasSubstr("forbidden")));
}

}  // namespace
}  // namespace trimtab::testing
