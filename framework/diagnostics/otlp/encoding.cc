#include "encoding.h"

#include <protozero/pbf_writer.hpp>

#include "trimtab/api/text.h"
#include "trimtab/api/utf8.h"

namespace trimtab::diagnostics_internal {
namespace {

using protozero::pbf_writer;

// The field numbers of each message in opentelemetry/proto/trace/v1/trace.proto and its imports.
struct RequestField {
  enum : uint8_t { kResourceSpans = 1 };
};
struct ResourceSpansField {
  enum : uint8_t { kResource = 1, kScopeSpans = 2 };
};
struct ResourceField {
  enum : uint8_t { kAttributes = 1 };
};
struct ScopeSpansField {
  enum : uint8_t { kScope = 1, kSpans = 2 };
};
struct ScopeField {
  enum : uint8_t { kName = 1 };
};
struct SpanField {
  enum : uint8_t {
    kTraceId = 1,
    kSpanId = 2,
    kParentSpanId = 4,
    kName = 5,
    kKind = 6,
    kStartTimeUnixNano = 7,
    kEndTimeUnixNano = 8,
    kAttributes = 9,
    kEvents = 11,
    kLinks = 13,
    kStatus = 15
  };
};
struct EventField {
  enum : uint8_t { kTimeUnixNano = 1, kName = 2, kAttributes = 3 };
};
struct LinkField {
  enum : uint8_t { kTraceId = 1, kSpanId = 2, kAttributes = 4 };
};
struct StatusField {
  enum : uint8_t { kMessage = 2, kCode = 3 };
};
struct KeyValueField {
  enum : uint8_t { kKey = 1, kValue = 2 };
};
struct AnyValueField {
  enum : uint8_t { kStringValue = 1, kIntValue = 3 };
};

// Adds `text` as a string field, converted to valid UTF-8. The collector's protobuf parser rejects
// the whole request if one string is not UTF-8.
void AddText(pbf_writer& message, int field_number, std::string_view text) {
  constexpr size_t kMaxTextBytes = 2048;
  message.add_string(field_number, SanitizeUtf8(text, kMaxTextBytes));
}

void AddId(pbf_writer& message, int field_number, std::span<const uint8_t> id) {
  message.add_bytes(field_number, reinterpret_cast<const char*>(id.data()), id.size());
}

void AddAttributes(pbf_writer& message, int field_number, const SpanAttributes& attributes) {
  for (const auto& [name, value] : attributes) {
    pbf_writer key_value(message, field_number);
    AddText(key_value, KeyValueField::kKey, name);
    pbf_writer any_value(key_value, KeyValueField::kValue);
    if (const auto* text = std::get_if<std::string>(&value)) {
      AddText(any_value, AnyValueField::kStringValue, *text);
    } else {
      any_value.add_int64(AnyValueField::kIntValue, std::get<int64_t>(value));
    }
  }
}

void AddSpan(pbf_writer& scope_spans, const LinkedSpan& linked_span) {
  constexpr int kKindInternal = 1;
  constexpr int kKindClient = 3;
  constexpr int kStatusError = 2;
  const SpanData& data = linked_span.data;
  pbf_writer span(scope_spans, ScopeSpansField::kSpans);
  AddId(span, SpanField::kTraceId, data.context.trace_id);
  AddId(span, SpanField::kSpanId, data.context.span_id);
  if (data.parent.is_valid()) AddId(span, SpanField::kParentSpanId, data.parent.span_id);
  AddText(span, SpanField::kName, data.name);
  span.add_enum(SpanField::kKind,
                data.kind == SpanData::Kind::kClient ? kKindClient : kKindInternal);
  span.add_fixed64(SpanField::kStartTimeUnixNano, absl::ToUnixNanos(data.start_time));
  span.add_fixed64(SpanField::kEndTimeUnixNano, absl::ToUnixNanos(data.end_time));
  AddAttributes(span, SpanField::kAttributes, data.attributes);
  for (const SpanData::Trigger& trigger : data.triggers) {
    pbf_writer event(span, SpanField::kEvents);
    event.add_fixed64(EventField::kTimeUnixNano, absl::ToUnixNanos(trigger.time));
    event.add_string(EventField::kName, "trigger");
    AddAttributes(event, EventField::kAttributes, trigger.attributes);
  }
  for (const SpanLink& span_link : linked_span.links) {
    pbf_writer link(span, SpanField::kLinks);
    AddId(link, LinkField::kTraceId, span_link.target.trace_id);
    AddId(link, LinkField::kSpanId, span_link.target.span_id);
    AddAttributes(link, LinkField::kAttributes, span_link.attributes);
  }
  if (data.status.ok()) return;
  pbf_writer status(span, SpanField::kStatus);
  AddText(status, StatusField::kMessage, ToStdStringView(data.status.message()));
  status.add_enum(StatusField::kCode, kStatusError);
}

}  // namespace

std::string EncodeTraceRequest(const std::map<std::string, std::string>& resource_attributes,
                               std::span<const LinkedSpan> spans) {
  std::string bytes;
  {
    pbf_writer request(bytes);
    pbf_writer resource_spans(request, RequestField::kResourceSpans);
    {
      pbf_writer resource(resource_spans, ResourceSpansField::kResource);
      AddAttributes(resource, ResourceField::kAttributes,
                    {resource_attributes.begin(), resource_attributes.end()});
    }
    pbf_writer scope_spans(resource_spans, ResourceSpansField::kScopeSpans);
    pbf_writer(scope_spans, ScopeSpansField::kScope).add_string(ScopeField::kName, "trimtab");
    for (const LinkedSpan& span : spans) AddSpan(scope_spans, span);
  }
  return bytes;
}

}  // namespace trimtab::diagnostics_internal
