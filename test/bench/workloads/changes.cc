// Workloads that measure a running pod controller: updates and relists.

#include <algorithm>
#include <atomic>

#include "absl/time/clock.h"
#include "load.h"
#include "trimtab/testing/fault_proxy.h"
#include "workloads.h"

namespace trimtab::bench {
namespace {

constexpr double kUpdatesPerSecond = 250;

absl::Status SetSentAtAnnotation(const Client& client, int pod_index) {
  const Json annotations = Json::Map{{"sent-at", StrCat(absl::GetCurrentTimeNanos())}};
  return MakePodApi(client)
      .Patch(MakePodKey(pod_index),
             Patch::Merge(Json::Map{{"metadata", Json::Map{{"annotations", annotations}}}}))
      .status();
}

// The CPU time for each update, and the 99th percentile of the latency from update to sync.
struct UpdateCost {
  double cpu_micros = 0;
  double p99_millis = 0;
};

// Runs the implementations concurrently, so that they receive the same updates.
absl::StatusOr<std::vector<UpdateCost>> MeasureUpdates(
    Bench& bench, const std::vector<Implementation>& implementations) {
  const int update_count = bench.object_count() / 4;
  std::vector<Process> processes;
  for (const Implementation& implementation : implementations) {
    TRIMTAB_ASSIGN_OR_RETURN(
        Process process,
        bench.StartAndWaitForSync(implementation, "pods", bench.object_count(), update_count));
    processes.push_back(std::move(process));
  }
  std::vector<double> cpu_seconds_before(processes.size());
  std::ranges::transform(processes, cpu_seconds_before.begin(), &Process::cpu_seconds);
  const double start_seconds = GetMonotonicSeconds();
  TRIMTAB_RETURN_IF_ERROR(RunInParallel(4, update_count, [&](int index) -> absl::Status {
    TRIMTAB_RETURN_IF_ERROR(bench.cancellation().Sleep(
        absl::Seconds(start_seconds + index / kUpdatesPerSecond - GetMonotonicSeconds())));
    return SetSentAtAnnotation(bench.client(), index);
  }));
  std::vector<UpdateCost> costs;
  for (size_t i = 0; i < processes.size(); ++i) {
    TRIMTAB_ASSIGN_OR_RETURN(const double p99_millis, processes[i].WaitForMeasurement("p99"));
    costs.push_back(
        {(processes[i].cpu_seconds() - cpu_seconds_before[i]) * 1e6 / update_count, p99_millis});
  }
  return costs;
}

// Closes the watch and fails the next one with 410 Expired. Once the controller syncs a later
// update, it has completed the relist.
absl::Status MeasureRelist(Bench& bench, const Implementation& implementation) {
  std::atomic<bool> is_relisting = false;
  TRIMTAB_ASSIGN_OR_RETURN(const auto proxy, testing::FaultProxy::Start(bench.cluster()));
  const testing::TempDir directory;
  const std::string kubeconfig =
      directory.Write("kubeconfig", testing::BuildKubeconfig(proxy->config()));
  TRIMTAB_ASSIGN_OR_RETURN(
      Process process, bench.StartAndWaitForSync(implementation, "pods", bench.object_count(), 1,
                                                 {{"KUBECONFIG", kubeconfig}}));
  const double steady_megabytes = process.resident_megabytes();
  TRIMTAB_RETURN_IF_ERROR(process.ResetPeakMemory());

  proxy->SetRule([&](const testing::ProxiedRequest& request) {
    if (request.Has("sendInitialEvents")) is_relisting = true;
    if (!request.is_watch() || is_relisting) return testing::Fault();
    return testing::Fault::Respond(
        200, "application/json",
        R"({"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","metadata":{},)"
        R"("status":"Failure","message":"too old","reason":"Expired","code":410}})"
        "\n");
  });
  proxy->Cut();
  proxy->Reopen();
  TRIMTAB_RETURN_IF_ERROR(process.WaitUntil(
      [&] { return SetSentAtAnnotation(bench.client(), 0).ok() && process.HasOutput("p99"); },
      absl::Milliseconds(250)));
  TRIMTAB_RETURN_IF_ERROR(process.WaitUntilCpuIdle());
  bench.AddSample("peak-memory", "MB", implementation, process.peak_megabytes());
  bench.AddSample("peak-over-steady", "x", implementation,
                  process.peak_megabytes() / steady_megabytes);
  return absl::OkStatus();
}

}  // namespace

absl::Status RunPodsUpdates(Bench& bench) {
  TRIMTAB_RETURN_IF_ERROR(bench.EnsurePodCluster());
  return bench.RunRounds(
      1, {kBaseline, kTrimtab, kControllerRuntime, kKubeRs},
      [&](const Implementation& implementation) -> absl::Status {
        TRIMTAB_ASSIGN_OR_RETURN(const auto costs, MeasureUpdates(bench, {implementation}));
        bench.AddSample("cpu-an-event", "us", implementation, costs[0].cpu_micros);
        bench.AddSample("p99-latency", "ms", implementation, costs[0].p99_millis);
        return absl::OkStatus();
      });
}

absl::Status RunHistoryUpdates(Bench& bench) {
  TRIMTAB_RETURN_IF_ERROR(bench.EnsurePodCluster());
  // The difference is smaller than the variance between runs, so both variants run concurrently.
  // The one that starts second uses about 7% more CPU, so a sample is the mean of both orders.
  return bench.RunRounds(2, {kTrimtab}, [&](const Implementation&) -> absl::Status {
    TRIMTAB_ASSIGN_OR_RETURN(const auto history_first_costs,
                             MeasureUpdates(bench, {kTrimtab, kTrimtabWithoutHistory}));
    TRIMTAB_ASSIGN_OR_RETURN(const auto history_second_costs,
                             MeasureUpdates(bench, {kTrimtabWithoutHistory, kTrimtab}));
    const double cpu_with_history =
        (history_first_costs[0].cpu_micros + history_second_costs[1].cpu_micros) / 2;
    const double cpu_without_history =
        (history_first_costs[1].cpu_micros + history_second_costs[0].cpu_micros) / 2;
    bench.AddSample("cpu-an-event", "us", kTrimtab, cpu_with_history);
    bench.AddSample("cpu-an-event", "us", kTrimtabWithoutHistory, cpu_without_history);
    bench.AddSample("more-cpu", "%", kTrimtab, 100 * (cpu_with_history / cpu_without_history - 1));
    return absl::OkStatus();
  });
}

absl::Status RunPodsRelist(Bench& bench) {
  TRIMTAB_RETURN_IF_ERROR(bench.EnsurePodCluster());
  return bench.RunRounds(
      1, {kTrimtab, kControllerRuntime, kKubeRs},
      [&](const Implementation& implementation) { return MeasureRelist(bench, implementation); });
}

}  // namespace trimtab::bench
