// Formats the parts of a Processor::Explain result for the terminal and the status page. The
// results are not escaped.

#ifndef TRIMTAB_DIAGNOSTICS_EXPLANATION_FORMAT_H_
#define TRIMTAB_DIAGNOSTICS_EXPLANATION_FORMAT_H_

#include <string>
#include <vector>

#include "trimtab/api/json.h"

namespace trimtab::diagnostics_internal {

using Lines = std::vector<std::string>;

// Returns text such as "12 ms" or "3.5 min".
std::string FormatSeconds(double seconds);

// Returns the lines that describe the object's current state and its next sync.
Lines FormatStateLines(const Json& explanation);

// Returns the time of `sync`. Every `sync` parameter in this file is an element of the
// explanation's "syncs" array.
std::string FormatSyncTime(const Json& sync);
Lines FormatTriggerLines(const Json& sync);
Lines FormatWriteLines(const Json& sync);
std::string FormatSyncResult(const Json& sync);

}  // namespace trimtab::diagnostics_internal

#endif  // TRIMTAB_DIAGNOSTICS_EXPLANATION_FORMAT_H_
