"""The resident worker: one process per link. It keeps no state that the disk does not have."""

import contextlib
import gc
import os
import select
import time
from collections.abc import Callable

from radar_fleet.errors import RadarError
from radar_fleet.protocol import HostSettings
from radar_fleet.worker import machine
from radar_fleet.worker.following import Follower
from radar_fleet.worker.forks import collect_forks, fork
from radar_fleet.worker.frames import Decoder, Message, encode
from radar_fleet.worker.layout import Layout
from radar_fleet.worker.requests import Requests, Slow

_SWEEP = 1.0
_QUIET = 15.0  # seconds without a word, after which a ping is overdue
_ABANDONED = 600.0
_READ = 1 << 20
_UNASKED_PING_REPLY = encode({"id": 0, "result": None})


def serve() -> None:
    """Answer on standard input and output until the link ends. Keepers outlive it."""
    worker = _Worker()
    try:
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            worker.serve()
    finally:
        if worker.follower:
            worker.follower.close()
    os._exit(0)


def _reply(number: int, work: Callable[[], object]) -> bytes | Slow:
    try:
        result = work()
        if isinstance(result, Slow):
            return result
        if isinstance(result, bytes):
            return encode({"id": number, "result": None}, result)
        return encode({"id": number, "result": result})
    except RadarError as error:
        return encode({"id": number, "error": [error.cause, error.fix]})
    except Exception as error:
        return encode({"id": number, "error": [f"{type(error).__name__}: {error}", ""]})


class _Worker:
    def __init__(self) -> None:
        self._link = os.dup(1)
        os.dup2(2, 1)  # so that no stray print can break a frame
        self._slow: dict[int, tuple[int, bytearray]] = {}  # by pipe: the request and its reply
        self._requests: Requests | None = None
        self.follower: Follower | None = None

    def serve(self) -> None:
        decoder = Decoder()
        heard = swept = probed = time.monotonic()
        while True:
            follower = self.follower
            bells = [follower.bell] if follower and follower.bell is not None else []
            timeout = _SWEEP if follower and follower.busy else _QUIET
            ready = select.select([0, *bells, *self._slow], [], [], timeout)[0]
            now = time.monotonic()
            for descriptor in ready:
                if descriptor == 0:
                    if not (data := os.read(0, _READ)):
                        return
                    heard = now
                    for message, blob in decoder.feed(data):
                        self._answer(message, blob)
                elif follower and descriptor in bells:
                    follower.answer_bell(descriptor)
                else:
                    self._relay(descriptor)
            if now - heard >= _ABANDONED:
                return
            if now - max(heard, probed) >= _QUIET:
                # Only a write reveals a link that the laptop gave up while the network was down.
                probed = now
                self._write(_UNASKED_PING_REPLY)
            if follower and now - swept >= _SWEEP:
                swept = now
                follower.sweep()
                collect_forks()

    def _write(self, frame: bytes | bytearray) -> None:
        rest = memoryview(frame)
        while rest:
            rest = rest[os.write(self._link, rest) :]

    def _answer(self, message: Message, blob: bytes) -> None:
        number, name = message["id"], message["call"]
        args = {**message["args"], "blob": blob} if blob else message["args"]
        owner = self if name == "hello" else self._requests
        reply = _reply(number, lambda: getattr(owner, name)(**args))
        if isinstance(reply, Slow):
            self._fork(number, reply)
        else:
            self._write(reply)

    def hello(self, settings: HostSettings) -> object:
        layout = Layout(settings)
        layout.create()
        settings["dir"] = str(layout.root)
        os.chdir(layout.root)
        if settings["path"] is not None:
            os.environ["PATH"] = ":".join(map(os.path.expanduser, settings["path"].split(":")))
        elif not settings["local"]:
            os.environ["PATH"] = machine.terminal_path()
        os.environ.setdefault("PATH", os.defpath)
        self.follower = Follower(layout, self._write)
        self._requests = Requests(layout, self.follower)
        gc.freeze()  # keepers then share these pages for good
        return self._requests.facts()

    def _fork(self, number: int, slow: Slow) -> None:
        heard, told = os.pipe()

        def answer() -> None:
            reply = _reply(number, slow.work)
            assert isinstance(reply, bytes)
            with open(told, "wb") as pipe:
                pipe.write(reply + b".")

        with slow.file or contextlib.nullcontext():
            fork(answer, told, *([slow.file.fileno()] if slow.file else []))
        os.close(told)
        self._slow[heard] = (number, bytearray())

    def _relay(self, pipe: int) -> None:
        number, reply = self._slow[pipe]
        if data := os.read(pipe, _READ):
            reply += data
            return
        del self._slow[pipe]
        os.close(pipe)
        if reply.endswith(b"}."):
            self._write(reply[:-1])
        else:
            self._write(
                encode({"id": number, "error": ["The process that did it was killed.", ""]})
            )
