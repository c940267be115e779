// Three-way merges of a status in JSON. Conditions merge by type, and other lists are atomic.

#ifndef TRIMTAB_RUNTIME_STATUS_STATUS_MERGE_H_
#define TRIMTAB_RUNTIME_STATUS_STATUS_MERGE_H_

#include <string>
#include <string_view>

#include "trimtab/api/json.h"

namespace trimtab::runtime_internal {

// Returns JSON null if `status` has no condition of this type.
const Json& GetCondition(const Json& status, std::string_view type);
Json& GetOrAddCondition(Json& status, std::string_view type);
void EraseCondition(Json& status, std::string_view type);

struct StatusMerge {
  Json status;
  // The first field that `edited` and `target` changed to different values, or empty.
  std::string conflicting_field;
};

// Applies the changes from `base` to `edited` to `target`. In a conflict, `edited` wins.
StatusMerge MergeStatus(const Json& base, const Json& edited, const Json& target);

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_STATUS_STATUS_MERGE_H_
