"""An OTLP/HTTP trace receiver on OpenTelemetry's official protobuf package.

It prints its port, and then each span as one line of JSON.
"""

import gzip
import json
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status


def convert_attributes(attributes: Iterable[KeyValue]) -> dict[str, object]:
    return {
        entry.key: entry.value.int_value
        if entry.value.HasField("int_value")
        else entry.value.string_value
        for entry in attributes
    }


def convert_span(span: Span) -> dict[str, object]:
    return {
        "name": span.name,
        "kind": Span.SpanKind.Name(span.kind),
        "traceId": span.trace_id.hex(),
        "spanId": span.span_id.hex(),
        "parentSpanId": span.parent_span_id.hex(),
        "durationNanos": span.end_time_unix_nano - span.start_time_unix_nano,
        "attributes": convert_attributes(span.attributes),
        "events": [convert_attributes(event.attributes) for event in span.events],
        "links": [
            {"traceId": link.trace_id.hex(), "spanId": link.span_id.hex()}
            for link in span.links
        ],
        "status": Status.StatusCode.Name(span.status.code),
        "statusMessage": span.status.message,
    }


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        request = {"path": self.path, "headers": dict(self.headers)}
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            resource = {"resource": convert_attributes(group.resource.attributes)}
            for scope in group.scope_spans:
                for span in scope.spans:
                    line = convert_span(span) | resource | request
                    print(json.dumps(line), flush=True)
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


def main() -> None:
    server = HTTPServer(("127.0.0.1", 0), Receiver)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
