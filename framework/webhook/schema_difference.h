#ifndef TRIMTAB_WEBHOOK_SCHEMA_DIFFERENCE_H_
#define TRIMTAB_WEBHOOK_SCHEMA_DIFFERENCE_H_

#include <optional>
#include <string>

#include "trimtab/api/json.h"

namespace trimtab::webhook_internal {

// Returns the path of the first field that two openAPIV3Schema values store or interpret
// differently, such as ".spec.ports[*].name".
std::optional<std::string> FindSchemaDifference(Json left, Json right);

}  // namespace trimtab::webhook_internal

#endif  // TRIMTAB_WEBHOOK_SCHEMA_DIFFERENCE_H_
