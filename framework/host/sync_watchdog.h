#ifndef TRIMTAB_HOST_SYNC_WATCHDOG_H_
#define TRIMTAB_HOST_SYNC_WATCHDOG_H_

#include <functional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "trimtab/runtime/processor.h"

namespace trimtab::host_internal {

// Logs each stuck sync once, with its stack, and limits the duration of the shutdown that `stop`
// begins. `processors` must outlive the watchdog.
class SyncWatchdog {
 public:
  // `on_shutdown_timeout` is called on the watchdog's thread if the shutdown exceeds its limit. It
  // may be empty.
  SyncWatchdog(std::vector<Processor*> processors, Cancellation stop,
               absl::Duration shutdown_grace_period, std::function<void()> on_shutdown_timeout);

 private:
  // The body of `thread_`. `destruction` is cancelled when the watchdog is destroyed.
  void Run(const Cancellation& destruction);
  void ReportStuckSyncs();
  bool ReportActiveSyncs() const;  // Returns whether any sync is still running.

  const std::vector<Processor*> processors_;
  const Cancellation stop_;
  const absl::Duration shutdown_grace_period_;
  const std::function<void()> on_shutdown_timeout_;
  std::set<std::pair<const Processor*, std::string>> reported_syncs_;
  std::jthread thread_;
};

}  // namespace trimtab::host_internal

#endif  // TRIMTAB_HOST_SYNC_WATCHDOG_H_
