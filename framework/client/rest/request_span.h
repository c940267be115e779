// The client spans of requests, with OpenTelemetry's HTTP attributes.

#ifndef TRIMTAB_CLIENT_REST_REQUEST_SPAN_H_
#define TRIMTAB_CLIENT_REST_REQUEST_SPAN_H_

#include "trimtab/client/client.h"

namespace trimtab::client_internal {

// Starts the span of one attempt, and sets the `traceparent` header of `request`. `resource` may be
// null. Does nothing if `client` has no tracer.
Span StartRequestSpan(const Client& client, const Resource* resource, HttpRequest& request);

// Records the HTTP status, or else the code of `transport_status`. Never records a message, which
// can quote the object.
void RecordResponse(const HttpResponseHeaders& headers, const absl::Status& transport_status,
                    Span& span);

// Sets the change ID of `span` from the response of a successful write, so that the syncs that the
// write triggers can link to `span`.
void RecordChange(const Write& write, std::string_view request_body, const Response& response,
                  Span& span);

}  // namespace trimtab::client_internal

#endif  // TRIMTAB_CLIENT_REST_REQUEST_SPAN_H_
