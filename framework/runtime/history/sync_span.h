#ifndef TRIMTAB_RUNTIME_HISTORY_SYNC_SPAN_H_
#define TRIMTAB_RUNTIME_HISTORY_SYNC_SPAN_H_

#include <string_view>

#include "history/history.h"
#include "trimtab/base/trace.h"

namespace trimtab::runtime_internal {

// Adds the attributes, triggers and result of `sync` to `span`. Does nothing unless `span` is
// exported. Modifies the trigger events of `sync`: computes their diffs, and moves their change IDs
// into `span`.
void RecordSyncInSpan(std::string_view processor_name, std::string_view kind, std::string_view key,
                      SyncRecord& sync, Span& span);

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_HISTORY_SYNC_SPAN_H_
