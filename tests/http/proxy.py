"""A stand-in for a reverse proxy on loopback, which serves a server under a path and can fail."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PREFIX = "/tools/puzzles"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.forward(None)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.fault == "hang up":
            return
        if self.server.fault:
            self.reply(*self.server.fault)
        else:
            self.forward(body)

    def forward(self, body):
        assert self.path.startswith(PREFIX)
        connection = self.server.behind.connect()
        connection.request(self.command, self.path.removeprefix(PREFIX), body, dict(self.headers))
        reply = connection.getresponse()
        self.reply(reply.status, reply.read(), reply.headers["Content-Type"])
        connection.close()

    def reply(self, status, body, kind="text/html"):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def proxy_for(server):
    """Set its `fault` to a status and a body, or to "hang up", and every POST gets that."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as proxy:
        proxy.behind, proxy.fault = server, None
        proxy.url = f"http://127.0.0.1:{proxy.server_port}{PREFIX}/"
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
