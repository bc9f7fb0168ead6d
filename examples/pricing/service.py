"""A web service that knows nothing of modcast: `python -m pricing.service PORT`."""

import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pricing import receipt


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(receipt(100).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
