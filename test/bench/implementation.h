// The programs that are compared. Each reads KUBECONFIG, runs in one of these modes, and prints
// each measurement as a line "NAME NUMBER":
//
//   sync RESOURCE OBJECTS UPDATES   A controller with 4 workers over all pods, webapps or
//       configmaps, whose sync reads the object's spec. Prints `synced` after OBJECTS syncs. An
//       update is an object whose annotation sent-at, in Unix nanoseconds, is after the program's
//       start; after UPDATES of them it prints `p99`, the latency from sent-at to the sync in ms.
//   operate PROBES METRICS          The WebApp operator with 5 workers, at these addresses.
//   requests COUNT                  Microseconds of CPU for each `get` of a pod and `apply` of a
//       ConfigMap, sent sequentially.
//   reads PODS                      Microseconds for each read of a cache of the sample pods:
//       `first-get`, `repeated-get`, and `first-list` and `list` by a label that selects 20.
//   queue KEYS                      The `rate`, in millions a second, from 1 producer to 4 workers.
//
// BENCH_PAGED is set if the server can't stream lists, and BENCH_NO_HISTORY if
// `is_history_enabled` is false.

#ifndef TRIMTAB_TEST_BENCH_IMPLEMENTATION_H_
#define TRIMTAB_TEST_BENCH_IMPLEMENTATION_H_

#include <string>

namespace trimtab::bench {

// One program under comparison: Trimtab, a peer or the baseline.
struct Implementation {
  std::string name;                // The label in the report.
  std::string program;             // The executable's path.
  bool is_history_enabled = true;  // Enables Trimtab's sync history and hot-loop detection.
};

inline const std::string kBuildDir = TRIMTAB_BUILD_DIR;
inline const std::string kSourceDir = TRIMTAB_SOURCE_DIR;
inline const std::string kRealInput = TRIMTAB_REAL_INPUT;  // Holds third-party manifests.
inline const std::string kTrimtabBinary = kBuildDir + "/bin/trimtab";

inline const Implementation kTrimtab{"trimtab", kBuildDir + "/bin/bench-trimtab"};
inline const Implementation kTrimtabWithoutHistory{"without-history", kTrimtab.program,
                                                   /*is_history_enabled=*/false};
inline const Implementation kControllerRuntime{"controller-runtime",
                                               kBuildDir + "/peers/controller-runtime"};
inline const Implementation kKubeRs{"kube-rs", kBuildDir + "/peers/kube-rs"};

// The baseline is the lower bound for any client: it transfers the same bytes with libcurl alone,
// and decodes nothing. It supports only `sync` and `requests`. The report labels it "floor".
inline const Implementation kBaseline{"floor", kBuildDir + "/bin/bench-baseline"};

}  // namespace trimtab::bench

#endif  // TRIMTAB_TEST_BENCH_IMPLEMENTATION_H_
