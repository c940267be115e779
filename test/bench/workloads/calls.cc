// Workloads of single operations, which each implementation times itself.

#include "workloads.h"

namespace trimtab::bench {
namespace {

// Runs each implementation with the arguments `mode` and `count`, and records the values that it
// prints for `measure_names`.
absl::Status CollectMeasurements(Bench& bench, int round_count,
                                 const std::vector<Implementation>& implementations,
                                 const std::string& mode, int count,
                                 const std::vector<std::string>& measure_names,
                                 const std::string& unit) {
  return bench.RunRounds(
      round_count, implementations, [&](const Implementation& implementation) -> absl::Status {
        TRIMTAB_ASSIGN_OR_RETURN(Process process,
                                 bench.StartProcess({implementation.program, mode, StrCat(count)}));
        TRIMTAB_RETURN_IF_ERROR(process.WaitForSuccess(absl::Milliseconds(50)));
        for (const std::string& name : measure_names) {
          TRIMTAB_ASSIGN_OR_RETURN(const double sample, process.WaitForMeasurement(name));
          bench.AddSample(name, unit, implementation, sample);
        }
        return absl::OkStatus();
      });
}

}  // namespace

absl::Status RunRequests(Bench& bench) {
  TRIMTAB_RETURN_IF_ERROR(bench.EnsurePodCluster());
  return CollectMeasurements(bench, 3, {kBaseline, kTrimtab, kControllerRuntime, kKubeRs},
                             "requests", bench.object_count() / 40, {"get", "apply"}, "us of CPU");
}

absl::Status RunCacheReads(Bench& bench) {
  TRIMTAB_RETURN_IF_ERROR(bench.EnsurePodCluster());
  return CollectMeasurements(bench, 1, {kTrimtab, kControllerRuntime, kKubeRs}, "reads",
                             bench.object_count(),
                             {"first-get", "repeated-get", "first-list", "list"}, "us");
}

absl::Status RunQueue(Bench& bench) {
  bench.StopCluster();
  return CollectMeasurements(bench, 5, {kTrimtab, {"client-go", kControllerRuntime.program}},
                             "queue", bench.object_count() * 10, {"rate"}, "M keys/s");
}

}  // namespace trimtab::bench
