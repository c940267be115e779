#include "sync_watchdog.h"

#include "trimtab/base/log.h"

namespace trimtab::host_internal {
namespace {

constexpr absl::Duration kWatchdogInterval = absl::Seconds(1);

// How long syncs may run after the grace period. This covers the 3 s that a cancelled sync has to
// write its status.
constexpr absl::Duration kCancellationTimeout = absl::Seconds(4);

// The timeout for flushing Events, releasing the Lease and closing the listeners. kCleanupTimeout +
// kCancellationTimeout must be below kShutdownCleanupPeriod in manifests/workload.cc, so that the
// process exits before the kubelet kills it.
constexpr absl::Duration kCleanupTimeout = absl::Seconds(12);

void LogSync(std::string_view message, const Processor& processor, const ActiveSync& sync) {
  LogError(message,
           {{"processor", processor.name()},
            {"key", sync.key},
            {"duration", absl::FormatDuration(absl::Trunc(sync.duration, absl::Seconds(1)))},
            {"stack", processor.CaptureStack(sync.key)}});
}

}  // namespace

SyncWatchdog::SyncWatchdog(std::vector<Processor*> processors, Cancellation stop,
                           absl::Duration shutdown_grace_period,
                           std::function<void()> on_shutdown_timeout)
    : processors_(std::move(processors)),
      stop_(std::move(stop)),
      shutdown_grace_period_(shutdown_grace_period),
      on_shutdown_timeout_(std::move(on_shutdown_timeout)),
      thread_([this](const std::stop_token& destruction) { Run(destruction); }) {}

void SyncWatchdog::Run(const Cancellation& destruction) {
  std::stop_source monitoring_stop;
  const auto stop_monitoring = [&monitoring_stop] { monitoring_stop.request_stop(); };
  const std::stop_callback on_stop(stop_.token(), stop_monitoring);
  const std::stop_callback on_destruction(destruction.token(), stop_monitoring);
  const Cancellation until_shutdown =
      Cancellation(monitoring_stop.get_token()).WithTimeout(stop_.remaining());
  while (until_shutdown.Sleep(kWatchdogInterval).ok()) ReportStuckSyncs();

  if (!destruction.Sleep(shutdown_grace_period_ + kCancellationTimeout).ok()) return;
  if (!ReportActiveSyncs() && !destruction.Sleep(kCleanupTimeout).ok()) return;
  LogError("shutdown timed out; any Lease is left to expire");
  if (on_shutdown_timeout_) on_shutdown_timeout_();
}

void SyncWatchdog::ReportStuckSyncs() {
  decltype(reported_syncs_) stuck_syncs;
  for (const Processor* processor : processors_) {
    for (const ActiveSync& sync : processor->ListStuckSyncs()) {
      if (!reported_syncs_.contains({processor, sync.key}))
        LogSync("sync is stuck past its timeout", *processor, sync);
      stuck_syncs.emplace(processor, sync.key);
    }
  }
  reported_syncs_ = std::move(stuck_syncs);
}

bool SyncWatchdog::ReportActiveSyncs() const {
  bool has_syncs = false;
  for (const Processor* processor : processors_) {
    for (const ActiveSync& sync : processor->ListActiveSyncs()) {
      LogSync("sync ignores its cancellation after the shutdown grace period", *processor, sync);
      has_syncs = true;
    }
  }
  return has_syncs;
}

}  // namespace trimtab::host_internal
