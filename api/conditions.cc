#include "trimtab/api/conditions.h"

#include <algorithm>

#include "trimtab/api/utf8.h"

namespace trimtab {

void SetCondition(std::vector<meta::v1::Condition>& conditions, meta::v1::Condition condition,
                  absl::Time now) {
  constexpr size_t kMaxMessageBytes = 32768;
  condition.message = SanitizeUtf8(condition.message, kMaxMessageBytes);
  auto stored_condition = std::ranges::find(conditions, condition.type, &meta::v1::Condition::type);
  if (stored_condition == conditions.end()) stored_condition = conditions.emplace(stored_condition);
  const bool is_status_unchanged =
      stored_condition->status == condition.status && stored_condition->last_transition_time;
  condition.last_transition_time =
      is_status_unchanged ? stored_condition->last_transition_time : now;
  *stored_condition = std::move(condition);
}

}  // namespace trimtab
