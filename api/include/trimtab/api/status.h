// Error propagation:
//
//   TRIMTAB_RETURN_IF_ERROR(pods.Delete(key));
//   TRIMTAB_ASSIGN_OR_RETURN(Pod pod, pods.Get(key));

#ifndef TRIMTAB_API_STATUS_H_
#define TRIMTAB_API_STATUS_H_

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace trimtab {

// Returns `status` with its message replaced, keeping the code and payloads. OK is unchanged.
absl::Status WithMessage(const absl::Status& status, std::string_view message);

// Returns `status` with the message "<context>: <message>". OK is unchanged.
absl::Status Annotate(const absl::Status& status, std::string_view context);

// Returns `status` with the message "<message>; <remedy>". OK is unchanged.
absl::Status WithRemedy(const absl::Status& status, std::string_view remedy);

}  // namespace trimtab

#define TRIMTAB_RETURN_IF_ERROR(expression) \
  if (absl::Status trimtab_status = (expression); !trimtab_status.ok()) return trimtab_status

#define TRIMTAB_ASSIGN_OR_RETURN(target, expression) \
  TRIMTAB_INTERNAL_ASSIGN(TRIMTAB_INTERNAL_NAME(__LINE__), target, expression)

#define TRIMTAB_INTERNAL_PASTE(line) trimtab_result_##line
#define TRIMTAB_INTERNAL_NAME(line) TRIMTAB_INTERNAL_PASTE(line)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TRIMTAB_INTERNAL_ASSIGN(result, target, expression) \
  auto result = (expression);                               \
  if (!result.ok()) return result.status();                 \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#endif  // TRIMTAB_API_STATUS_H_
