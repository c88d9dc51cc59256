"""A package index that can be away."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.sshd import free_port


class _Packages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path.startswith("/extra") else 404)
        self.end_headers()

    def log_message(self, *_):
        pass


class Index:
    """It has every package whose name starts with "extra", and refuses connections when stopped."""

    def __init__(self, address="127.0.0.1"):
        self._place, self._server = (address, free_port(address)), None
        self.url = "http://{}:{}/".format(*self._place)

    def start(self):
        self._server = ThreadingHTTPServer(self._place, _Packages)
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
