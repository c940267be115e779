// Errors in the command line, for which the exit status is 2.

#ifndef TRIMTAB_CMD_USAGE_ERROR_H_
#define TRIMTAB_CMD_USAGE_ERROR_H_

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace trimtab::cmd {

inline constexpr char kUsageErrorPayload[] = "trimtab.dev/usage-error";

// Returns `status` marked as a usage error. An OK status stays OK.
inline absl::Status MarkUsageError(absl::Status status) {
  status.SetPayload(kUsageErrorPayload, {});
  return status;
}

inline bool IsUsageError(const absl::Status& status) {
  return status.GetPayload(kUsageErrorPayload).has_value();
}

}  // namespace trimtab::cmd

#endif  // TRIMTAB_CMD_USAGE_ERROR_H_
