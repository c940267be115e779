// Workloads that measure from a controller's start until it has synced every object.

#include "load.h"
#include "replay_server.h"
#include "workloads.h"

namespace trimtab::bench {
namespace {

const std::vector<Implementation> kAllImplementations = {kBaseline, kTrimtab, kControllerRuntime,
                                                         kKubeRs};

absl::Status MeasureStart(Bench& bench, const Implementation& implementation,
                          const std::string& resource, int object_count,
                          const std::map<std::string, std::string>& env = {}) {
  TRIMTAB_ASSIGN_OR_RETURN(
      const Process process,
      bench.StartAndWaitForSync(implementation, resource, object_count, /*update_count=*/0, env));
  const double seconds = process.elapsed_seconds();
  const double cpu_seconds = process.cpu_seconds();
  bench.AddSample("peak-memory", "MB", implementation, process.peak_megabytes());
  bench.AddSample("cpu", "s", implementation, cpu_seconds);
  bench.AddSample("time", "s", implementation, seconds);
  return absl::OkStatus();
}

absl::Status RunStartRounds(
    Bench& bench, const std::string& resource, int object_count,
    const std::vector<Implementation>& implementations = kAllImplementations) {
  // An unmeasured run warms up the server.
  TRIMTAB_RETURN_IF_ERROR(bench.StartAndWaitForSync(kTrimtab, resource, object_count).status());
  return bench.RunRounds(3, implementations, [&](const Implementation& implementation) {
    return MeasureStart(bench, implementation, resource, object_count);
  });
}

absl::Status MeasureConfigMapsStart(Bench& bench, int object_count, size_t payload_bytes) {
  TRIMTAB_RETURN_IF_ERROR(bench.StartCluster());
  TRIMTAB_RETURN_IF_ERROR(LoadConfigMaps(bench.client(), object_count, payload_bytes));
  return RunStartRounds(bench, "configmaps", object_count);
}

}  // namespace

absl::Status RunPodsStart(Bench& bench) {
  TRIMTAB_RETURN_IF_ERROR(bench.EnsurePodCluster());
  return RunStartRounds(bench, "pods", bench.object_count());
}

absl::Status RunHistoryStart(Bench& bench) {
  TRIMTAB_RETURN_IF_ERROR(bench.EnsurePodCluster());
  return RunStartRounds(bench, "pods", bench.object_count(), {kTrimtab, kTrimtabWithoutHistory});
}

absl::Status RunPodsStartPaged(Bench& bench) {
  TRIMTAB_RETURN_IF_ERROR(bench.EnsurePodCluster(/*supports_streaming_lists=*/false));
  return RunStartRounds(bench, "pods", bench.object_count());
}

absl::Status RunResourcesStart(Bench& bench) {
  TRIMTAB_RETURN_IF_ERROR(bench.StartCluster());
  TRIMTAB_RETURN_IF_ERROR(PrepareForWebApps(bench.cluster()));
  TRIMTAB_RETURN_IF_ERROR(LoadWebApps(bench.client(), bench.object_count()));
  return RunStartRounds(bench, "webapps", bench.object_count());
}

absl::Status RunSmallObjectsStart(Bench& bench) {
  return MeasureConfigMapsStart(bench, bench.object_count() * 5 / 2, /*payload_bytes=*/16);
}

absl::Status RunLargeObjectsStart(Bench& bench) {
  return MeasureConfigMapsStart(bench, bench.object_count() / 100, /*payload_bytes=*/500'000);
}

absl::Status RunPodsReplayed(Bench& bench) {
  const int object_count = bench.object_count();
  TRIMTAB_RETURN_IF_ERROR(bench.StartCluster());
  TRIMTAB_RETURN_IF_ERROR(LoadPods(bench.client(), std::min(object_count, 1000)));
  std::map<Encoding, std::string> streams;
  const testing::TempDir directory;
  return bench.RunRounds(
      1, kAllImplementations, [&](const Implementation& implementation) -> absl::Status {
        const Encoding encoding =
            implementation.name == kKubeRs.name ? Encoding::kJson : Encoding::kProtobuf;
        if (!streams.contains(encoding)) {
          TRIMTAB_ASSIGN_OR_RETURN(streams[encoding],
                                   BuildPodWatchStream(bench.client(), object_count, encoding));
        }
        TRIMTAB_ASSIGN_OR_RETURN(const auto server,
                                 ReplayServer::Start(bench.client(), streams[encoding], encoding));
        Config config = bench.cluster().config();
        config.server = server->url();
        return MeasureStart(
            bench, implementation, "pods", object_count,
            {{"KUBECONFIG", directory.Write("kubeconfig", testing::BuildKubeconfig(config))},
             {"BENCH_SERVER", config.server}});
      });
}

}  // namespace trimtab::bench
