#ifndef TRIMTAB_RUNTIME_SYNC_SYNC_RESULT_H_
#define TRIMTAB_RUNTIME_SYNC_SYNC_RESULT_H_

#include "trimtab/queue/result.h"

namespace trimtab::runtime_internal {

// Returns `error` with the maximum retry delay of `result`, if `result` has one.
Result ReplaceError(const Result& result, const absl::Status& error);

// Marks Conflict and NamespaceTerminating errors as Quiet, and replaces a negative requeue delay
// with one second.
Result NormalizeResult(Result result);

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_SYNC_SYNC_RESULT_H_
