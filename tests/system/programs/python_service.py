"""python_service.py CLASS PORT: a server of Python's with keep-alive. It echoes the path."""

import http.server
import sys
import time


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if self.path == "/slow":
            time.sleep(0.5)
        body = f"{self.path} {self.headers['Cookie']}".encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        if self.path != "/unread":
            self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def log_message(self, *_):
        pass


getattr(http.server, sys.argv[1])(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
