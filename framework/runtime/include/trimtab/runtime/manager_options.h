// The options of RunHost that the settings file can also set. RunHost is the equivalent of
// controller-runtime's Manager.

#ifndef TRIMTAB_RUNTIME_MANAGER_OPTIONS_H_
#define TRIMTAB_RUNTIME_MANAGER_OPTIONS_H_

#include <string>
#include <vector>

#include "absl/time/time.h"

namespace trimtab {

struct ManagerOptions {
  // The names of the processors to run. If empty, all processors run.
  std::vector<std::string> processors{};

  // Timeout for the initial lists of the caches.
  absl::Duration startup_timeout = absl::Minutes(2);

  // The maximum time that shutdown waits for running syncs before it cancels them. The default is
  // below a pod's default termination grace period of 30 s, so that the cancelled syncs have time
  // to write their status.
  absl::Duration shutdown_grace = absl::Seconds(25);
};

}  // namespace trimtab

#endif  // TRIMTAB_RUNTIME_MANAGER_OPTIONS_H_
