#include "rest/request_span.h"

#include "trimtab/api/text.h"
#include "trimtab/wire/record.h"

namespace trimtab::client_internal {

Span StartRequestSpan(const Client& client, const Resource* resource, HttpRequest& request) {
  if (client.tracer() == nullptr) return {};
  Span span = client.StartSpan(
      resource != nullptr ? StrCat(request.method, " ", resource->name()) : request.method,
      SpanData::Kind::kClient);
  const std::string_view target = request.target;
  const size_t query_start = target.find('?');
  span.SetAttribute("http.request.method", request.method);
  span.SetAttribute("url.path", target.substr(0, query_start));
  if (query_start != std::string_view::npos)
    span.SetAttribute("url.query", target.substr(query_start + 1));
  std::erase_if(request.headers,
                [](const std::string& header) { return header.starts_with("traceparent:"); });
  request.headers.push_back("traceparent: " + span.GetTraceParentHeader());
  return span;
}

void RecordResponse(const HttpResponseHeaders& headers, const absl::Status& transport_status,
                    Span& span) {
  if (span.data() == nullptr) return;
  if (headers.status != 0) span.SetAttribute("http.response.status_code", headers.status);
  if (headers.status < 400 && transport_status.ok()) return;
  span.SetAttribute("error.type", headers.status >= 400
                                      ? StrCat(headers.status)
                                      : absl::StatusCodeToString(transport_status.code()));
  span.SetStatus(absl::UnknownError(""));
}

void RecordChange(const Write& write, std::string_view request_body, const Response& response,
                  Span& span) {
  SpanData* data = span.data();
  if (data == nullptr || write.dry_run) return;
  const bool is_delete = write.verb == Write::Verb::kDelete;
  if (response.is_status) {
    if (is_delete && !write.uid.empty()) data->change_id = MakeChangeId(write.uid, "");
    return;
  }
  const absl::StatusOr<RecordPtr> parse_result =
      Record::From(response.object.bytes, response.object.encoding);
  if (!parse_result.ok()) return;
  const Record& record = **parse_result;
  // If the response has the resourceVersion that the request sent as its precondition, the write
  // changed nothing, so no watch event will refer to this span.
  if (!is_delete && !record.IsFinalized() &&
      request_body.contains(StrCat("\"resourceVersion\":\"", record.resource_version(), "\"")))
    return;
  const bool is_removed = record.IsFinalized() || (is_delete && !record.deleting());
  data->change_id = MakeChangeId(record.uid(), is_removed ? "" : record.resource_version());
}

}  // namespace trimtab::client_internal
