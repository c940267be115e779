#include "bench.h"

#include <iostream>

#include "load.h"

namespace trimtab::bench {

void Bench::BeginWorkload(std::string workload, int object_count) {
  workload_ = std::move(workload);
  object_count_ = object_count;
}

absl::Status Bench::RunRounds(int round_count, const std::vector<Implementation>& implementations,
                              absl::FunctionRef<absl::Status(const Implementation&)> run) const {
  if (!options_.is_quick) round_count = 2 * round_count + 1;
  if (options_.round_count > 0) round_count = options_.round_count;
  for (int round = 0; round < round_count; ++round) {
    for (const Implementation& implementation : implementations) {
      if (options_.includes_peers || implementation.name == kTrimtab.name ||
          implementation.name == kBaseline.name)
        TRIMTAB_RETURN_IF_ERROR(Annotate(run(implementation), implementation.name));
    }
  }
  return absl::OkStatus();
}

void Bench::AddSample(const std::string& measure_name, const std::string& unit,
                      const Implementation& implementation, double sample) {
  report_.Add(workload_, measure_name, unit, implementation.name, sample);
}

absl::Status Bench::StartCluster(bool has_controller_manager, bool supports_streaming_lists) {
  StopCluster();
  supports_streaming_lists_ = supports_streaming_lists;
  TRIMTAB_ASSIGN_OR_RETURN(cluster_,
                           testing::ControlPlane::Start(
                               {.controller_manager = has_controller_manager,
                                .etcd = supports_streaming_lists ? kBuildDir + "/peers/etcd" : "",
                                .cancellation = cancellation_}));
  return absl::OkStatus();
}

absl::Status Bench::EnsurePodCluster(bool supports_streaming_lists) {
  if (loaded_pod_count_ == object_count_ && supports_streaming_lists_ == supports_streaming_lists)
    return absl::OkStatus();
  std::cerr << "  loading " << object_count_ << " pods\n";
  TRIMTAB_RETURN_IF_ERROR(StartCluster(/*has_controller_manager=*/false, supports_streaming_lists));
  TRIMTAB_RETURN_IF_ERROR(LoadPods(client(), object_count_));
  loaded_pod_count_ = object_count_;
  return absl::OkStatus();
}

void Bench::StopCluster() {
  cluster_.reset();
  loaded_pod_count_ = 0;
}

absl::StatusOr<Process> Bench::StartProcess(std::vector<std::string> argv,
                                            std::map<std::string, std::string> env) const {
  if (cluster_ != nullptr) {
    env.merge(cluster_->environment());
    // The baseline program reads no kubeconfig.
    const Config& config = cluster_->config();
    env.insert({{"BENCH_SERVER", config.server},
                {"BENCH_CA_FILE", config.certificate_authority.file},
                {"BENCH_TOKEN", config.token.data}});
    if (!supports_streaming_lists_) env["BENCH_PAGED"] = "true";
  }
  env.emplace("KUBECONFIG", "/dev/null");  // Never read the user's kubeconfig.
  return Process::Start({.argv = std::move(argv), .env = std::move(env)}, cancellation_);
}

absl::StatusOr<Process> Bench::StartAndWaitForSync(const Implementation& implementation,
                                                   const std::string& resource, int object_count,
                                                   int update_count,
                                                   std::map<std::string, std::string> env) const {
  // Force a garbage collection in the API server, so that one implementation's garbage is not
  // collected during the next one's measurement.
  TRIMTAB_RETURN_IF_ERROR(
      client().Stream("/debug/pprof/heap?gc=1", [](std::string_view) { return absl::OkStatus(); }));
  if (!implementation.is_history_enabled) env["BENCH_NO_HISTORY"] = "true";
  TRIMTAB_ASSIGN_OR_RETURN(
      Process process, StartProcess({implementation.program, "sync", resource, StrCat(object_count),
                                     StrCat(update_count)},
                                    std::move(env)));
  TRIMTAB_RETURN_IF_ERROR(process.WaitForMeasurement("synced").status());
  return process;
}

absl::StatusOr<double> Bench::TimeCommand(std::vector<std::string> argv) const {
  TRIMTAB_ASSIGN_OR_RETURN(Process process, StartProcess(std::move(argv)));
  TRIMTAB_RETURN_IF_ERROR(process.WaitForSuccess());
  return process.elapsed_seconds();
}

}  // namespace trimtab::bench
