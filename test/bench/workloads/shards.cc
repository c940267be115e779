// Compares the throughput of three shard replicas with that of one.

#include "load.h"
#include "trimtab/api/text.h"
#include "trimtab/election/elector.h"
#include "workloads.h"

namespace trimtab::bench {
namespace {

const Implementation kOneReplica{"one-replica", kTrimtabBinary};

// Returns the number of successful syncs, or 0 if the metrics endpoint does not respond yet.
int GetSyncCount(const Client& replica) {
  constexpr std::string_view kSeries = R"(reconcile_total{controller="waiter",result="success"})";
  std::string text;
  // The 90 ms timeout is shorter than the client's retry delay.
  replica.WithCancellation(Cancellation().WithTimeout(absl::Milliseconds(90)))
      .Stream("/metrics",
              [&](std::string_view chunk) {
                text += chunk;
                return absl::OkStatus();
              })
      .IgnoreError();
  const size_t position = text.find(kSeries);
  return position == std::string::npos ? 0 : std::stoi(text.substr(position + kSeries.size()));
}

// Measures from the first create to the last sync, so the largest shard determines the rate.
absl::Status MeasureReplicas(Bench& bench, const Implementation& implementation, int object_count) {
  TRIMTAB_RETURN_IF_ERROR(bench.StartCluster());
  std::vector<Process> replicas;
  std::vector<Client> metrics_clients;
  for (int i = 0; i < (implementation.name == kOneReplica.name ? 1 : 3); ++i) {
    const std::string address = StrCat("127.0.0.1:", testing::FindFreePort());
    TRIMTAB_ASSIGN_OR_RETURN(
        Process replica,
        bench.StartProcess({kTrimtabBinary, "run", "--shard", "--own-namespace=default", "--plugin",
                            kBuildDir + "/lib/bench_waiter.so", "--health-probe-bind-address=0",
                            "--metrics-bind-address=" + address}));
    TRIMTAB_ASSIGN_OR_RETURN(const Client metrics_client,
                             Client::Create({.server = "http://" + address}));
    replicas.push_back(std::move(replica));
    metrics_clients.push_back(metrics_client);
  }
  const auto count_syncs = [&] {
    int sum = 0;
    for (const Client& metrics_client : metrics_clients) sum += GetSyncCount(metrics_client);
    return sum;
  };
  // Let the replicas discover each other.
  TRIMTAB_RETURN_IF_ERROR(bench.cancellation().Sleep(3 * ElectionTiming().retry));

  const int initial_sync_count = count_syncs();
  const double start_seconds = GetMonotonicSeconds();
  TRIMTAB_RETURN_IF_ERROR(LoadConfigMaps(bench.client(), object_count, /*payload_bytes=*/16));
  TRIMTAB_RETURN_IF_ERROR(replicas[0].WaitUntil(
      [&] { return count_syncs() >= initial_sync_count + object_count; }, absl::Milliseconds(50)));
  bench.AddSample("rate", "syncs/s", implementation,
                  object_count / (GetMonotonicSeconds() - start_seconds));
  return absl::OkStatus();
}

}  // namespace

absl::Status RunShards(Bench& bench) {
  return bench.RunRounds(1, {kTrimtab, kOneReplica}, [&](const Implementation& implementation) {
    return MeasureReplicas(bench, implementation, bench.object_count() * 3 / 20);
  });
}

}  // namespace trimtab::bench
