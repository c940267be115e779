// Workloads that install CloudNativePG's release manifests as a package.

#include <filesystem>
#include <iostream>

#include "load.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/files.h"
#include "trimtab/api/object.h"
#include "trimtab/client/discovery.h"
#include "trimtab/testing/pod_stand_in.h"
#include "workloads.h"

namespace trimtab::bench {
namespace {

const Implementation kHelm{"helm", "helm"};
const std::string kOldManifestPath = kRealInput + "/operators/cnpg-1.29.1.yaml";
const std::string kNewManifestPath = kRealInput + "/operators/cnpg-1.30.0.yaml";

bool CheckManifestsExist() {
  if (std::filesystem::exists(kOldManifestPath) && std::filesystem::exists(kNewManifestPath))
    return true;
  std::cerr << "  skipped: requires " << kOldManifestPath << " and " << kNewManifestPath << '\n';
  return false;
}

absl::StatusOr<Process> StartOperator(const Bench& bench) {
  for (const char* kind : {"servicepackages", "servicebindings", "serviceinstances"})
    TRIMTAB_RETURN_IF_ERROR(
        bench.cluster().Apply(StrCat(kSourceDir, "/manifests/crds/", kind, ".yaml")));
  TRIMTAB_ASSIGN_OR_RETURN(
      Process process, bench.StartProcess({kTrimtabBinary, "run", "--health-probe-bind-address=0",
                                           "--metrics-bind-address=0"}));
  TRIMTAB_RETURN_IF_ERROR(bench.cancellation().Sleep(kCrdWarmupPeriod));
  return process;
}

// Applies each object once from pre-encoded JSON, with no validation or waiting, and returns the
// duration in seconds.
absl::StatusOr<double> TimeBaselineInstall(const Bench& bench, const std::string& manifests) {
  TRIMTAB_ASSIGN_OR_RETURN(const std::vector<Object> objects, ParseManifest(manifests));
  Discovery discovery(bench.client());
  std::vector<std::pair<RawApi, Patch>> writes;
  for (const Object& object : objects) {
    TRIMTAB_ASSIGN_OR_RETURN(const Resource resource,
                             discovery.Find(object.api_version, object.kind));
    writes.emplace_back(RawApi(bench.client(), resource),
                        Patch{Patch::Type::kApply, ToJson(object)});
  }
  const auto apply = [&](int i) {
    return writes[i].first.Patch(KeyOf(objects[i]), writes[i].second).status();
  };
  const double start_seconds = GetMonotonicSeconds();
  TRIMTAB_RETURN_IF_ERROR(apply(0));  // The first object is the Namespace of the others.
  TRIMTAB_RETURN_IF_ERROR(
      RunInParallel(4, static_cast<int>(objects.size()) - 1, [&](int i) { return apply(i + 1); }));
  return GetMonotonicSeconds() - start_seconds;
}

// Returns the seconds until all objects are applied. Helm exits at that point, and Trimtab prints
// that it is waiting for the Deployment.
absl::StatusOr<double> TimeUntilApplied(const Bench& bench, const Implementation& implementation) {
  TRIMTAB_ASSIGN_OR_RETURN(const std::string manifests, ReadFile(kNewManifestPath));
  if (implementation.name == kBaseline.name) return TimeBaselineInstall(bench, manifests);
  if (implementation.name == kHelm.name) {
    const testing::TempDir chart_directory;
    chart_directory.Write("Chart.yaml", "apiVersion: v2\nname: cnpg\nversion: 1.30.0\n");
    chart_directory.Write("templates/all.yaml", manifests);
    return bench.TimeCommand({kHelm.program, "install", "cnpg", chart_directory.path()});
  }
  TRIMTAB_ASSIGN_OR_RETURN(const Process operator_process, StartOperator(bench));
  TRIMTAB_ASSIGN_OR_RETURN(Process install_process,
                           bench.StartProcess({kTrimtabBinary, "install", kNewManifestPath}));
  TRIMTAB_RETURN_IF_ERROR(install_process.WaitForOutput("Installing: Deployment cnpg-system/"));
  return install_process.elapsed_seconds();
}

}  // namespace

absl::Status RunInstall(Bench& bench) {
  if (!CheckManifestsExist()) return absl::OkStatus();
  return bench.RunRounds(
      1, {kBaseline, kTrimtab, kHelm}, [&](const Implementation& implementation) -> absl::Status {
        TRIMTAB_RETURN_IF_ERROR(bench.StartCluster());
        TRIMTAB_ASSIGN_OR_RETURN(const double seconds, TimeUntilApplied(bench, implementation));
        bench.AddSample("time", "s", implementation, seconds);
        return absl::OkStatus();
      });
}

absl::Status RunPackageCommands(Bench& bench) {
  if (!CheckManifestsExist()) return absl::OkStatus();
  const std::vector<std::pair<std::string, std::vector<std::string>>> steps = {
      {"install", {kTrimtabBinary, "install", kOldManifestPath}},
      {"dry-run", {kTrimtabBinary, "install", kNewManifestPath, "--dry-run"}},
      {"upgrade", {kTrimtabBinary, "install", kNewManifestPath}},
      {"list", {kTrimtabBinary, "list"}},
      {"history", {kTrimtabBinary, "history", "cnpg"}},
      {"rollback", {kTrimtabBinary, "rollback", "cnpg"}},
      {"uninstall", {kTrimtabBinary, "uninstall", "cnpg"}}};
  return bench.RunRounds(1, {kTrimtab}, [&](const Implementation&) -> absl::Status {
    TRIMTAB_RETURN_IF_ERROR(bench.StartCluster(/*has_controller_manager=*/true));
    Cluster cluster(bench.client());
    ProcessorMap pod_stand_in;
    testing::AddPodStandIn(pod_stand_in);
    TRIMTAB_RETURN_IF_ERROR(pod_stand_in.StartAll(cluster, bench.cancellation()));
    TRIMTAB_ASSIGN_OR_RETURN(const Process operator_process, StartOperator(bench));
    for (const auto& [measure_name, argv] : steps) {
      TRIMTAB_ASSIGN_OR_RETURN(const double seconds, bench.TimeCommand(argv));
      bench.AddSample(measure_name, "ms", kTrimtab, seconds * 1000);
    }
    return absl::OkStatus();
  });
}

}  // namespace trimtab::bench
