// The workloads, grouped by their file in workloads/. main.cc maps their names to these functions.

#ifndef TRIMTAB_TEST_BENCH_WORKLOADS_H_
#define TRIMTAB_TEST_BENCH_WORKLOADS_H_

#include "bench.h"

namespace trimtab::bench {

// start.cc
absl::Status RunPodsStart(Bench& bench);
absl::Status RunHistoryStart(Bench& bench);
absl::Status RunPodsStartPaged(Bench& bench);
absl::Status RunPodsReplayed(Bench& bench);
absl::Status RunResourcesStart(Bench& bench);
absl::Status RunSmallObjectsStart(Bench& bench);
absl::Status RunLargeObjectsStart(Bench& bench);

// changes.cc
absl::Status RunPodsUpdates(Bench& bench);
absl::Status RunHistoryUpdates(Bench& bench);
absl::Status RunPodsRelist(Bench& bench);

// calls.cc
absl::Status RunRequests(Bench& bench);
absl::Status RunCacheReads(Bench& bench);
absl::Status RunQueue(Bench& bench);

// webapps.cc
absl::Status RunWebAppsConverge(Bench& bench);
absl::Status RunHistoryWebApps(Bench& bench);
absl::Status RunIdleOperator(Bench& bench);

// packages.cc
absl::Status RunInstall(Bench& bench);
absl::Status RunPackageCommands(Bench& bench);

// features.cc
absl::Status RunOfflineCommands(Bench& bench);
absl::Status RunOperatorEndpoints(Bench& bench);

// shards.cc
absl::Status RunShards(Bench& bench);

// traffic.cc
absl::Status RunProxy(Bench& bench);
absl::Status RunResolve(Bench& bench);

}  // namespace trimtab::bench

#endif  // TRIMTAB_TEST_BENCH_WORKLOADS_H_
