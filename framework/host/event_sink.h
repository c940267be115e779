#ifndef TRIMTAB_HOST_EVENT_SINK_H_
#define TRIMTAB_HOST_EVENT_SINK_H_

#include <memory>

#include "resolved_installation.h"

namespace trimtab::host_internal {

// Sends the events that the processors of `installation` publish as CloudEvents. Destroy the result
// after the processors have stopped; its destructor waits up to 5 s for pending events.
absl::StatusOr<std::shared_ptr<void>> ConnectEventSink(const ResolvedInstallation& installation,
                                                       DispatcherOptions options,
                                                       const Metrics& metrics);

}  // namespace trimtab::host_internal

#endif  // TRIMTAB_HOST_EVENT_SINK_H_
