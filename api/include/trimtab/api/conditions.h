// Reads and sets status conditions, which are keyed by type.

#ifndef TRIMTAB_API_CONDITIONS_H_
#define TRIMTAB_API_CONDITIONS_H_

#include <string_view>
#include <vector>

#include "trimtab/api/meta_v1.h"

namespace trimtab {

// Returns the condition with `type`, or null. `Condition` may be meta::v1::Condition or the
// condition type of a built-in kind, such as PodCondition.
template <class Condition>
const Condition* FindCondition(const std::vector<Condition>& conditions, std::string_view type) {
  for (const Condition& condition : conditions) {
    if (condition.type == type) return &condition;
  }
  return nullptr;
}

// Returns whether the condition with `type` exists and has the status "True".
template <class Condition>
bool IsConditionTrue(const std::vector<Condition>& conditions, std::string_view type) {
  const Condition* condition = FindCondition(conditions, type);
  return condition != nullptr && condition->status == "True";
}

// Adds `condition`, or replaces the one with the same type. Sets lastTransitionTime to `now` only
// if the status changes. Truncates the message to the API server's limit.
void SetCondition(std::vector<meta::v1::Condition>& conditions, meta::v1::Condition condition,
                  absl::Time now);

}  // namespace trimtab

#endif  // TRIMTAB_API_CONDITIONS_H_
