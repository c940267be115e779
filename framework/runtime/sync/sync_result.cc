#include "sync/sync_result.h"

#include "trimtab/client/errors.h"

namespace trimtab::runtime_internal {

Result ReplaceError(const Result& result, const absl::Status& error) {
  const std::optional<absl::Duration>& max_delay = result.again_after();
  return max_delay ? RetryWithin(*max_delay, error) : error;
}

Result NormalizeResult(Result result) {
  const absl::Status& status = result.status();
  // Conflict and NamespaceTerminating errors are transient, so they are retried quietly.
  if (!status.ok() && (IsConflict(status) || HasCause(status, "NamespaceTerminating")))
    return ReplaceError(result, Quiet(status));
  // A negative delay, such as the time until a past expiry, would otherwise cause a busy loop.
  if (result.ok() && result.again_after() && *result.again_after() < absl::ZeroDuration())
    return AgainAfter(absl::Seconds(1));
  return result;
}

}  // namespace trimtab::runtime_internal
