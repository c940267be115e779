#ifndef TRIMTAB_RUNTIME_SYNC_PHASE_EVENT_H_
#define TRIMTAB_RUNTIME_SYNC_PHASE_EVENT_H_

#include <optional>

#include "trimtab/api/resource.h"
#include "trimtab/wire/record.h"

namespace trimtab::runtime_internal {

inline constexpr char kPhaseChangedEventType[] = "dev.trimtab.phase.changed";

// Returns the data of the CloudEvent for a change of status.phase between two versions of an
// object, or nothing if the phase is the same.
std::optional<Json> MakePhaseChangedEvent(const Resource& resource, const Record& before,
                                          const Record& after);

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_SYNC_PHASE_EVENT_H_
