#ifndef TRIMTAB_DIAGNOSTICS_OTLP_ENCODING_H_
#define TRIMTAB_DIAGNOSTICS_OTLP_ENCODING_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "trimtab/base/trace.h"

namespace trimtab::diagnostics_internal {

// A reference to a span in another trace, such as the write that triggered a sync.
struct SpanLink {
  SpanContext target{};
  SpanAttributes attributes{};
};

// A span with the links that SpanLinker found for it.
struct LinkedSpan {
  SpanData data{};
  std::vector<SpanLink> links{};
};

// Returns an ExportTraceServiceRequest in protobuf. A span's triggers become its events.
std::string EncodeTraceRequest(const std::map<std::string, std::string>& resource_attributes,
                               std::span<const LinkedSpan> spans);

}  // namespace trimtab::diagnostics_internal

#endif  // TRIMTAB_DIAGNOSTICS_OTLP_ENCODING_H_
