// Detects drift: predicts the effect of an apply from the live object, without a request.

#ifndef TRIMTAB_RUNTIME_OWNED_DRIFT_DETECTION_H_
#define TRIMTAB_RUNTIME_OWNED_DRIFT_DETECTION_H_

#include <cstdint>

#include "trimtab/api/model.h"

namespace trimtab::runtime_internal {

// The effect of an apply. If fields have different effects, the greatest value wins.
enum class ApplyEffect : uint8_t {
  kNone,
  kUnknown,  // Defaulting, normalization or admission may explain the difference.
  kChange,
};

// Predicts the effect of applying `declared` to `live`. `owned_fields` is the applying manager's
// field set. `type` is null unless the kind is built in.
ApplyEffect PredictApplyEffect(const Json& declared, const Json& live, Json owned_fields,
                               const TypeInfo* type);

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_OWNED_DRIFT_DETECTION_H_
