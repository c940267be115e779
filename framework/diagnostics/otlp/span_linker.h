#ifndef TRIMTAB_DIAGNOSTICS_OTLP_SPAN_LINKER_H_
#define TRIMTAB_DIAGNOSTICS_OTLP_SPAN_LINKER_H_

#include <string>
#include <unordered_map>
#include <vector>

#include "encoding.h"

namespace trimtab::diagnostics_internal {

// Links each sync's span to the writes that triggered it, without storing anything in the objects.
//
// A write of this process is linked directly. For other processes, each write gets an additional
// span named "change" that links to it, and whose IDs are a hash of the change ID. Any watcher of
// the object can compute those IDs. Not thread-safe.
class SpanLinker {
 public:
  std::vector<LinkedSpan> LinkSpans(std::vector<SpanData> spans);

 private:
  using WritesByChangeId = std::unordered_map<std::string, SpanContext>;

  const SpanContext* FindWrite(const std::string& change_id) const;

  WritesByChangeId current_writes_;
  WritesByChangeId previous_writes_;  // Dropped when `current_writes_` is full.
};

}  // namespace trimtab::diagnostics_internal

#endif  // TRIMTAB_DIAGNOSTICS_OTLP_SPAN_LINKER_H_
