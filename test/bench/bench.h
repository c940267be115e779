#ifndef TRIMTAB_TEST_BENCH_BENCH_H_
#define TRIMTAB_TEST_BENCH_BENCH_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "implementation.h"
#include "process.h"
#include "report.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/testing/control_plane.h"

namespace trimtab::bench {

struct BenchOptions {
  bool is_quick = false;       // Set by --quick.
  bool includes_peers = true;  // Cleared by --no-peer.
  int round_count = 0;         // If zero, each workload uses its own default.
};

// The environment of a workload: its object count, its cluster and the report. A workload is one
// benchmark scenario, and a peer is another framework that runs the same scenario.
class Bench {
 public:
  Bench(BenchOptions options, Cancellation cancellation)
      : options_(options), cancellation_(std::move(cancellation)) {}

  // Sets object_count(), and records later samples under `workload`.
  void BeginWorkload(std::string workload, int object_count);

  // The number of pods, 20,000 by default. All other loads scale with it.
  int object_count() const { return object_count_; }
  const Cancellation& cancellation() const { return cancellation_; }
  const Report& report() const { return report_; }

  // Calls `run` once for each implementation in each round. There are `round_count` rounds with
  // --quick, and 2 * round_count + 1 otherwise. --no-peer runs only kTrimtab and kBaseline.
  absl::Status RunRounds(int round_count, const std::vector<Implementation>& implementations,
                         absl::FunctionRef<absl::Status(const Implementation&)> run) const;

  // Records a sample. Higher is better if `unit` ends in "/s", and lower is better otherwise.
  void AddSample(const std::string& measure_name, const std::string& unit,
                 const Implementation& implementation, double sample);

  // Stops the current cluster and starts a new one. `supports_streaming_lists` selects an etcd
  // that is new enough for streaming lists.
  absl::Status StartCluster(bool has_controller_manager = false,
                            bool supports_streaming_lists = true);
  // Starts a cluster with object_count() sample pods, unless the current cluster already matches.
  absl::Status EnsurePodCluster(bool supports_streaming_lists = true);
  void StopCluster();

  // cluster() and client() require has_cluster().
  testing::ControlPlane& cluster() const { return *cluster_; }
  Client client() const { return cluster_->client().WithCancellation(cancellation_); }
  bool has_cluster() const { return cluster_ != nullptr; }

  // Starts `argv` with `env`, plus the cluster's environment if a cluster is running.
  absl::StatusOr<Process> StartProcess(std::vector<std::string> argv,
                                       std::map<std::string, std::string> env = {}) const;

  // Starts `implementation` in `sync` mode, and waits until it has synced `object_count` objects.
  absl::StatusOr<Process> StartAndWaitForSync(const Implementation& implementation,
                                              const std::string& resource, int object_count,
                                              int update_count = 0,
                                              std::map<std::string, std::string> env = {}) const;

  // Runs `argv` and returns its duration in seconds, or an error if it fails.
  absl::StatusOr<double> TimeCommand(std::vector<std::string> argv) const;

 private:
  const BenchOptions options_;
  const Cancellation cancellation_;
  Report report_;
  std::string workload_;
  int object_count_ = 0;
  std::unique_ptr<testing::ControlPlane> cluster_;
  bool supports_streaming_lists_ = true;
  int loaded_pod_count_ = 0;
};

}  // namespace trimtab::bench

#endif  // TRIMTAB_TEST_BENCH_BENCH_H_
