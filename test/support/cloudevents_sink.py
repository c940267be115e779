"""An HTTP sink that uses the official CloudEvents SDK.

It prints its port, and then each event as parsed by the SDK, as one line of JSON.
"""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

from cloudevents.core.bindings.http import HTTPMessage, from_http_event


class Sink(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body: bytes = self.rfile.read(int(self.headers["Content-Length"]))
        event = from_http_event(HTTPMessage(dict(self.headers), body))
        data: object = event.get_data()
        record: dict[str, object] = dict(event.get_attributes())
        record["data"] = data.hex() if isinstance(data, bytes) else data
        print(json.dumps(record, default=str), flush=True)
        self.send_response(204)
        self.end_headers()


def main() -> None:
    server = HTTPServer(("127.0.0.1", 0), Sink)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
