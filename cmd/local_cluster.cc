// Runs a command against a temporary control plane, as `./dev up` does:
//
//   trimtab-local-cluster [COMMAND [ARG...]]
//
// The command gets KUBECONFIG, and the control plane's kubectl first on its PATH. The control plane
// stops when the command exits, or on a signal. Without a command, prints the kubeconfig's path.

#include <csignal>
#include <iostream>

#include "trimtab/base/log.h"
#include "trimtab/base/signals.h"
#include "trimtab/testing/control_plane.h"
#include "trimtab/testing/pod_stand_in.h"

namespace trimtab {
namespace {

// Returns the exit status of the command `argv`.
absl::StatusOr<int> RunWithCluster(std::vector<std::string> argv, const Cancellation& stop) {
  TRIMTAB_ASSIGN_OR_RETURN(const auto control_plane,
                           testing::ControlPlane::Start({.cancellation = stop}));
  Cluster cluster(control_plane->client());
  ProcessorMap processors;
  testing::AddPodStandIn(processors);
  TRIMTAB_RETURN_IF_ERROR(processors.StartAll(cluster, stop));

  if (argv.empty()) {
    std::cout
        << "Pod readiness is simulated, and Ctrl-C deletes this cluster. In another terminal:\n"
        << "  export KUBECONFIG=" << control_plane->kubeconfig() << '\n'
        << std::flush;
    return stop.Sleep(absl::InfiniteDuration());
  }
  const Command command = testing::WithParentDeathSignal({.argv = std::move(argv),
                                                          .env = control_plane->environment(),
                                                          .out = Command::Stream::kInherit,
                                                          .err = Command::Stream::kInherit});
  TRIMTAB_ASSIGN_OR_RETURN(const auto process, Subprocess::Start(command));
  if (absl::StatusOr<int> status = process->Wait(stop); status.ok()) return status;
  kill(-process->pid(), SIGTERM);  // A negative PID signals the whole process group.
  process->Wait(Cancellation().WithTimeout(absl::Seconds(30))).IgnoreError();
  return 0;
}

}  // namespace
}  // namespace trimtab

int main(int argc, char** argv) {
  if (argc > 1 && argv[1][0] == '-') {
    std::cerr << "usage: trimtab-local-cluster [COMMAND [ARG...]]\n";
    return 2;
  }
  const std::stop_token stop = trimtab::StopOnSignal();
  trimtab::InitLogging();
  const absl::StatusOr<int> status = trimtab::RunWithCluster({argv + 1, argv + argc}, stop);
  if (status.ok()) return *status;
  if (stop.stop_requested()) return 0;
  std::cerr << "trimtab-local-cluster: " << status.status().message() << '\n';
  return 1;
}
