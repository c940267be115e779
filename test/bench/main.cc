// Runs Trimtab and its peers alternately against the same API server and load. See
// docs/performance.md for the method.

#include <algorithm>
#include <iostream>
#include <set>

#include "absl/strings/numbers.h"
#include "trimtab/base/signals.h"
#include "workloads.h"

namespace trimtab::bench {
namespace {

constexpr bool kQuick = true;

struct Workload {
  const char* name;
  absl::Status (*run)(Bench&);
  bool is_quick = false;  // Whether --quick runs this workload.
  double scale = 1;       // The workload's object count is `scale` times --pods.
};

// Workloads that share the pod cluster are adjacent, so that it is loaded once.
constexpr Workload kWorkloads[] = {
    {"queue", RunQueue, kQuick},
    {"proxy", RunProxy, kQuick},
    {"pods-start", RunPodsStart, kQuick},
    {"cache-reads", RunCacheReads, kQuick},
    {"requests", RunRequests, kQuick},
    {"pods-updates", RunPodsUpdates, kQuick},
    {"pods-relist", RunPodsRelist, kQuick},
    {"history-start", RunHistoryStart},
    {"history-updates", RunHistoryUpdates},
    {"resources-start", RunResourcesStart, kQuick},
    {"webapps-converge", RunWebAppsConverge, kQuick},
    {"idle-operator", RunIdleOperator, kQuick},
    {"install", RunInstall, kQuick},
    {"history-webapps", RunHistoryWebApps},
    {"shards", RunShards},
    {"pods-start-paged", RunPodsStartPaged},
    {"small-objects-start", RunSmallObjectsStart},
    {"large-objects-start", RunLargeObjectsStart},
    {"pods-start-tenth", RunPodsStart, !kQuick, 0.1},
    {"cache-reads-tenth", RunCacheReads, !kQuick, 0.1},
    {"pods-replayed", RunPodsReplayed},
    {"pods-replayed-tenfold", RunPodsReplayed, !kQuick, 10},
    {"resources-start-tenth", RunResourcesStart, !kQuick, 0.1},
    {"webapps-converge-tenth", RunWebAppsConverge, !kQuick, 0.1},
    {"queue-tenth", RunQueue, !kQuick, 0.1},
    {"queue-tenfold", RunQueue, !kQuick, 10},
    {"package-commands", RunPackageCommands},
    {"resolve", RunResolve},
    {"offline-commands", RunOfflineCommands},
    {"operator-endpoints", RunOperatorEndpoints},
};

constexpr std::string_view kUsage = R"(usage: trimtab-bench [FLAG...]
  --quick        the main workloads only, with fewer rounds
  --json         print the medians as a JSON array
  --only NAME    run this workload; may be repeated
  --pods N       pod count (default 20000, minimum 200); all other loads scale with it
  --rounds N     round count for every workload
  --no-peer      run only Trimtab and the baselines ("floor")
  --keep         leave the last cluster running until Ctrl-C, for a profiler
workloads:)";

struct Flags {
  BenchOptions options;
  bool prints_json = false;
  bool keeps_cluster = false;
  int pod_count = 20000;
  std::set<std::string> selected_workloads;
};

// Returns nullopt if `args` has an unknown flag or an invalid value.
std::optional<Flags> ParseFlags(const std::vector<std::string>& args) {
  Flags flags;
  for (auto arg = args.begin(); arg != args.end(); ++arg) {
    const auto parse_number = [&](int min_value, int& value) {
      return ++arg != args.end() && absl::SimpleAtoi(*arg, &value) && value >= min_value;
    };
    if (*arg == "--quick") {
      flags.options.is_quick = true;
    } else if (*arg == "--json") {
      flags.prints_json = true;
    } else if (*arg == "--keep") {
      flags.keeps_cluster = true;
    } else if (*arg == "--no-peer") {
      flags.options.includes_peers = false;
    } else if (*arg == "--pods") {
      if (!parse_number(200, flags.pod_count)) return std::nullopt;
    } else if (*arg == "--rounds") {
      if (!parse_number(1, flags.options.round_count)) return std::nullopt;
    } else if (*arg == "--only" && ++arg != args.end() &&
               std::ranges::contains(kWorkloads, *arg, &Workload::name)) {
      flags.selected_workloads.insert(*arg);
    } else {
      return std::nullopt;
    }
  }
  return flags;
}

// Returns false if any workload failed. The remaining workloads still run and are reported.
bool RunWorkloads(const Flags& flags) {
  const Cancellation cancellation = StopOnSignal();
  Bench bench(flags.options, cancellation);
  bool has_succeeded = true;
  for (const Workload& workload : kWorkloads) {
    const bool is_selected = flags.selected_workloads.empty()
                                 ? workload.is_quick || !flags.options.is_quick
                                 : flags.selected_workloads.contains(workload.name);
    if (!is_selected || cancellation.cancelled()) continue;
    std::cerr << workload.name << '\n';
    const double start_seconds = GetMonotonicSeconds();
    bench.BeginWorkload(workload.name, static_cast<int>(flags.pod_count * workload.scale));
    if (const absl::Status status = workload.run(bench); !status.ok()) {
      std::cerr << "trimtab-bench: " << workload.name << ": " << status.message() << '\n';
      has_succeeded = false;
    }
    std::cerr << "  took " << static_cast<int>(GetMonotonicSeconds() - start_seconds) << " s\n";
  }
  std::cout << (flags.prints_json ? bench.report().FormatJson() : bench.report().FormatTable())
            << std::flush;
  if (flags.keeps_cluster && bench.has_cluster()) {
    std::cerr << "export KUBECONFIG=" << bench.cluster().kubeconfig() << '\n';
    cancellation.Sleep(absl::InfiniteDuration()).IgnoreError();
  }
  return has_succeeded;
}

}  // namespace
}  // namespace trimtab::bench

int main(int argc, char** argv) {
  const auto flags = trimtab::bench::ParseFlags({argv + 1, argv + argc});
  if (flags) return trimtab::bench::RunWorkloads(*flags) ? 0 : 1;
  std::cerr << trimtab::bench::kUsage << '\n';
  for (const auto& workload : trimtab::bench::kWorkloads)
    std::cerr << "  " << workload.name << '\n';
  return 2;
}
