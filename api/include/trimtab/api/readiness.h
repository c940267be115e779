// Whether an object of any kind has reached its desired state, by the rules of kstatus.
//
//   if (Readiness state = ReadinessOf(*deployment); !state.ready()) Wait(state.message);

#ifndef TRIMTAB_API_READINESS_H_
#define TRIMTAB_API_READINESS_H_

#include <string>

#include "trimtab/api/codec.h"
#include "trimtab/api/resource.h"

namespace trimtab {

struct Readiness {
  enum class State : uint8_t { kCurrent, kInProgress, kFailed, kTerminating };

  bool ready() const { return state == State::kCurrent; }

  State state = State::kCurrent;
  std::string message{};  // Why the object isn't ready.
};

// Workloads, Pods, Jobs, PersistentVolumeClaims, Services, CRDs and APIServices have kind-specific
// rules. Other kinds are evaluated by observedGeneration and their standard conditions. An object
// for which kstatus returns an error is kFailed. docs/readiness.md lists the rules that are
// stricter than kstatus.
Readiness ReadinessOf(const Json& object);

template <KubernetesObject T>
Readiness ReadinessOf(const T& object) {
  const absl::StatusOr<Json> json = ToJsonValue(object);
  if (!json.ok()) return {Readiness::State::kFailed, std::string(json.status().message())};
  return ReadinessOf(*json);
}

}  // namespace trimtab

#endif  // TRIMTAB_API_READINESS_H_
