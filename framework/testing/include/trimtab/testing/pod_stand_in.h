#ifndef TRIMTAB_TESTING_POD_STAND_IN_H_
#define TRIMTAB_TESTING_POD_STAND_IN_H_

#include "trimtab/runtime/processor_map.h"

namespace trimtab::testing {

// A pod with this annotation is never marked ready; its containers wait with the value as reason.
inline constexpr std::string_view kStandInWaitingAnnotation = "testing.trimtab.dev/waiting";

// A pod with this annotation ends in that phase, Succeeded or Failed, as a Job's pod does.
inline constexpr std::string_view kStandInPhaseAnnotation = "testing.trimtab.dev/phase";

// Adds the processor "pod-stand-in", a fake kubelet that marks pods Running and Ready. No container
// runs, and each pod's status message states that.
void AddPodStandIn(ProcessorMap& processors);

}  // namespace trimtab::testing

#endif  // TRIMTAB_TESTING_POD_STAND_IN_H_
