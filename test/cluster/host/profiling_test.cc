// Tests the /debug/pprof endpoints with `go tool pprof`.

#include "faulty_operator_test.h"

namespace trimtab::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::StartsWith;

class ProfilingTest : public FaultyOperatorTest {
 protected:
  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "a sanitizer replaces the allocator and defers signals";
  }

  std::string RunPprof(std::string_view target) const {
    const CommandResult result =
        Must(RunCommand({.argv = {"go", "tool", "pprof", "-top", "-cum", "-unit=auto",
                                  StrCat("http://", FormatLoopbackAddress(metrics_port_), target)},
                         .env = {{"PPROF_TMPDIR", dir_.path()}}},
                        Cancellation().WithTimeout(absl::Minutes(5))));
    return result.out + result.err;
  }
};

TEST_F(ProfilingTest, CpuProfileNamesTheBusyFunction) {
  ApplyWidget("a", "spin");
  StartOperator(MakeRunCommand());
  ASSERT_TRUE(WaitForLog(HasSubstr("syncing")));
  EXPECT_THAT(RunPprof("/debug/pprof/profile?seconds=1"),
              AllOf(HasSubstr("Type: cpu"), HasSubstr("SpinUntilCancelled")));
  EXPECT_THAT(Fetch(metrics_port_, "/debug/pprof/profile?seconds=0"),
              StartsWith("400 seconds must be"));
}

TEST_F(ProfilingTest, HeapProfileNamesTheAllocatingFunction) {
  ApplyWidget("a", "leak");
  Command command = MakeRunCommand();
  command.env.insert({{"LD_PRELOAD", "libjemalloc.so.2"}, {"MALLOC_CONF", "prof:true"}});
  StartOperator(command);
  ASSERT_TRUE(WaitUntilSynced("a"));
  EXPECT_THAT(RunPprof("/debug/pprof/heap"),
              ContainsRegex(" 64MB +[0-9.]+% +[0-9.]+% +64MB +[0-9.]+% +LeakMemory"));
}

TEST_F(ProfilingTest, HeapProfileWithoutJemallocReportsRequiredEnvironmentVariables) {
  StartOperator(MakeRunCommand());
  ASSERT_TRUE(WaitForLog(HasSubstr("serving metrics")));
  EXPECT_THAT(RunPprof("/debug/pprof/heap"), HasSubstr("LD_PRELOAD=libjemalloc.so.2"));
}

TEST_F(ProfilingTest, SecureListenerRequiresTheDiagnosticsPermission) {
  StartOperator(MakeRunCommand({"--metrics-secure"}));
  ASSERT_TRUE(WaitForLog(HasSubstr("serving metrics")));
  Config listener_config{.server = "https://" + FormatLoopbackAddress(metrics_port_),
                         .insecure_skip_tls_verify = true};
  const HttpRequest request{.target = "/debug/pprof/profile?seconds=1"};
  EXPECT_THAT(Fetch(listener_config, request), StartsWith("401 "));
  listener_config.token = config_.token;
  EXPECT_THAT(Fetch(listener_config, request), StartsWith("200 "));
}

}  // namespace
}  // namespace trimtab::testing
