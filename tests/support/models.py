"""A scripted model on loopback, for the real agent CLIs.

with scripted_model() as model:
    model.script(shell("echo hi > a.txt"), say("Done."), UNAUTHORIZED)
"""

import json
import re
import threading
import time
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.models_wire import FORMATS


class Reply(NamedTuple):
    text: str = ""
    command: str | None = None
    tool: str | None = None
    arguments: dict | None = None
    namespace: str | None = None


class Failure(NamedTuple):
    """Given to every request, as the CLIs retry, until `recover` is called."""

    status: int
    reset_at: int | None = None


def say(text):
    """End the turn with this text."""
    return Reply(text=text)


def shell(command):
    """Call whichever shell tool the agent offers."""
    return Reply(command=command)


def call(tool, arguments, namespace=None):
    """Call any tool. Codex keeps an MCP server's tools in the namespace `mcp__SERVER`."""
    return Reply(tool=tool, arguments=arguments, namespace=namespace)


def usage_limit(seconds=3600):
    return Failure(429, int(time.time() + seconds))


UNAUTHORIZED = Failure(401)
SERVER_ERROR = Failure(500)


class Model(ThreadingHTTPServer):
    """Speaks Anthropic's messages, OpenAI's responses and chat completions, by the path asked."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # the bodies of the requests that the script answered
        self.keys = set()  # every credential that was sent
        self._scripts = defaultdict(deque)
        self._lock = threading.Lock()

    def script(self, *replies, task=None):
        """Add replies, one for each request. A function is called then, to give the reply.

        With `task`, they are for the requests that hold its brief, so tasks can run side by side.
        """
        self._scripts[task].extend(replies)

    def recover(self, task=None):
        with self._lock:
            assert isinstance(self._scripts[task].popleft(), Failure)

    def heard(self, request=-1):
        """Every string in one request, as plain text."""
        return "\n".join(_strings(self.requests[request]))

    def answer(self, body):
        named = re.search(r"# Task (T\d+)", json.dumps(body))
        with self._lock:
            replies = self._scripts[named[1] if named and named[1] in self._scripts else None]
            # Titles, summaries and quota probes come with no tools, and are not part of the turn.
            if not body.get("tools") and "input" not in body:
                return replies[0] if replies and isinstance(replies[0], Failure) else say("Noted.")
            self.requests.append(body)
            reply = replies.popleft() if replies else say("The script has ended.")
            reply = reply() if callable(reply) else reply
            if isinstance(reply, Failure):
                replies.appendleft(reply)
            return reply


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        wire = FORMATS.get(self.path.partition("?")[0])
        if wire is None:
            return self.do_GET()
        sent = (self.headers.get(name) for name in ("Authorization", "X-Api-Key"))
        self.server.keys.update(key.removeprefix("Bearer ") for key in sent if key)
        request = json.loads(body)
        reply = self.server.answer(request)
        if isinstance(reply, Failure):
            headers, error = wire.failure(reply)
            return self._send(reply.status, json.dumps(error), headers)
        if not request.get("stream"):
            return self._send(200, json.dumps(wire.whole(request, reply)))
        events = "".join(map(_event, wire.stream(request, reply)))
        return self._send(200, events, {"Content-Type": "text/event-stream"})

    def do_GET(self):
        self._send(404, "{}")

    def _send(self, status, text, headers=()):
        headers = {"Content-Type": "application/json", **dict(headers)}
        with suppress(ConnectionError):  # the agent was stopped
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(text.encode())}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


@contextmanager
def scripted_model():
    with Model() as model:
        threading.Thread(target=model.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()
