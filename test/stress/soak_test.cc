// Runs `trimtab run` under constant churn, with dropped connections and diagnostics requests:
//
//   TRIMTAB_SOAK_MINUTES=30 ./dev test -R soak --verbose

#include "stress_fixture.h"

namespace trimtab::testing {
namespace {

TEST(SoakTest, MemoryThreadsAndDescriptorsDoNotGrow) {
  const int duration_minutes = GetIntFromEnvironment("TRIMTAB_SOAK_MINUTES", 0);
  if (duration_minutes < 6) GTEST_SKIP() << "set TRIMTAB_SOAK_MINUTES to 6 or more";
  const auto plane = StartControlPlane({});
  const Client client = CreateNamespaceAndClient(*plane, "soak");
  const auto proxy = Must(FaultProxy::Start(*plane));
  const TempDir directory;
  const int metrics_port = FindFreePort();
  const auto process = Must(Subprocess::Start(WithParentDeathSignal(
      MakeTrimtabCommand({"run", "--leader-elect", "--plugin", GetBuildPath("lib/stress_plugin.so"),
                          "--processors=assembler", "-n", "soak", "--kubeconfig",
                          directory.Write("kubeconfig", BuildKubeconfig(proxy->config())),
                          "--health-probe-bind-address=0",
                          StrCat("--metrics-bind-address=127.0.0.1:", metrics_port)}))));

  constexpr std::array kGauges = {"process_resident_memory_bytes", "process_threads",
                                  "process_open_fds"};
  std::map<std::string, std::vector<double>> samples;
  std::mt19937 random(1);
  for (int minute = 0, edit_count = 0; minute < duration_minutes; ++minute) {
    const Cancellation minute_deadline = Cancellation().WithTimeout(absl::Minutes(1));
    proxy->Cut();
    proxy->Reopen();
    for (; minute_deadline.Sleep(absl::Milliseconds(100)).ok(); ++edit_count) {
      ApplyRandomEdit(client, random);
      // Keys and UIDs are never reused, so any memory that is leaked per object accumulates.
      if (edit_count % 3 != 0) continue;
      Must(Api<Widget>(client).Create({.metadata = {.name = StrCat("once-", edit_count)}}));
      if (edit_count >= 30)
        Must(Api<Widget>(client).Delete({.name = StrCat("once-", edit_count - 30)}));
      if (edit_count % 30 != 0) continue;
      for (const char* path : {"/metrics", "/status", "/why?kind=widget&namespace=soak&name=w0"})
        Fetch(metrics_port, path);
    }
    std::cout << "minute " << minute + 1;
    for (const char* gauge : kGauges)
      std::cout << " " << gauge << "="
                << samples[gauge].emplace_back(SumMetricSeries(metrics_port, gauge));
    std::cout << " syncs=" << SumMetricSeries(metrics_port, "controller_runtime_reconcile_total")
              << std::endl;
  }
  EXPECT_TRUE(Eventually([&] { return FindInvariantViolations(client); }, IsEmpty()));

  // The sync history and the other bounded buffers fill during the first half of the run, so each
  // gauge is compared with its maximum in that half.
  for (const auto& [gauge, values] : samples) {
    const double first_half_max =
        *std::max_element(values.begin(), values.begin() + duration_minutes / 2);
    EXPECT_GT(values.back(), 0) << gauge;
    EXPECT_LE(values.back(), first_half_max * 1.02 + 3) << gauge;
  }
}

}  // namespace
}  // namespace trimtab::testing
