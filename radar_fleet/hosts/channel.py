"""Calls and pushed events over one stream to a resident worker."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator
from typing import Any

import anyio

from radar_fleet.config.settings import Host
from radar_fleet.errors import HostError
from radar_fleet.hosts import shipping, streams
from radar_fleet.hosts.event_checks import checked
from radar_fleet.protocol import Event
from radar_fleet.worker.boot import MARKER
from radar_fleet.worker.frames import Decoder, Message, encode

CALL_TIMEOUT = 120.0
START_TIMEOUT = 120.0
KEEPALIVE = 10.0
MISSED_KEEPALIVES = 4

_READ = 1 << 18
_NOISE_LIMIT = 1 << 20
_HELD_PACKS = 256

Reply = tuple[Message, bytes]


class CallFailed(HostError):
    """The worker could not do one thing. The link is still good."""


class Channel:
    def __init__(self, host: Host, stream: streams.Stream) -> None:
        self._host = host
        self._stream = stream
        self._numbers = itertools.count(1)
        self._calls: dict[int, asyncio.Future[Reply]] = {}
        self._events: list[Event] = []
        self._arrived = asyncio.Event()
        self._broken: HostError | None = None
        self._silent = 0
        self._said = b""
        self._stderr_ended = asyncio.Event()
        self.packs: dict[str, bytes] = {}  # the small ones, which came with their last events

    def send(self, call: str, blob: bytes = b"", /, **args: object) -> "asyncio.Future[Reply]":
        """Make a call without waiting. The worker takes calls in the order of sending."""
        self._check()
        number = next(self._numbers)
        self._write(encode({"id": number, "call": call, "args": args}, blob))
        self._check()
        reply = self._calls[number] = asyncio.get_running_loop().create_future()
        return reply

    async def wait(self, reply: "asyncio.Future[Reply]", timeout: float = 0) -> tuple[Any, bytes]:
        timeout = timeout or CALL_TIMEOUT
        with anyio.move_on_after(timeout):
            message, blob = await reply
            if "result" in message:
                return message["result"], blob
            self._check()
            cause, fix = message["error"]
            raise CallFailed(f"On {self._host.name}: {cause}", fix)
        raise self.fail(f"{self._host.name} did not answer within {timeout:g} s.")

    async def call(self, call: str, timeout: float = 0, /, **args: object) -> Any:
        return (await self.wait(self.send(call, **args), timeout))[0]

    async def read(self, attempt: str, name: str, offset: int) -> bytes:
        """A piece of the attempt's `log` or `pack`; nothing at its end."""
        return (await self.wait(self.send("read", attempt=attempt, name=name, offset=offset)))[1]

    def deliver(self, events: object) -> None:
        self._events += checked(events)
        self._arrived.set()

    async def receive(self) -> list[Event]:
        await anyio.lowlevel.checkpoint()
        while not self._events:
            self._check()
            self._arrived.clear()
            await self._arrived.wait()
        events, self._events = self._events, []
        return events

    def fail(self, cause: str, fix: str = "") -> HostError:
        """Break the link. Returns the first reason for that."""
        self._broken = self._broken or HostError(cause, fix or "Its attempts carry on without it.")
        self._arrived.set()
        for reply in self._calls.values():
            if not reply.done():
                reply.set_result(({}, b""))
        self._calls.clear()
        return HostError(self._broken.cause, self._broken.fix)

    def _check(self) -> None:
        if self._broken:
            raise HostError(self._broken.cause, self._broken.fix)

    def _write(self, data: bytes) -> None:
        try:
            self._stream.stdin.write(data)
        except OSError as error:
            self.fail(f"The link to {self._host.name} broke: {error}.")

    async def start_worker(self) -> None:
        self._write(shipping.boot_line(self._host))
        word, detail = await self._after_marker()
        if word == "send":
            archive = shipping.archive()
            self._write(b"%d\n%s" % (len(archive), archive))
            word, detail = await self._after_marker()
        if word == "unfit":
            cause = f"{self._host.name} has {detail}; the worker needs 3.10 or newer, on Linux."
            raise HostError(cause, "Install one, or name it with the host's `python` setting.")
        if word != "ready":
            cause = f"On {self._host.name}, the worker cannot write to {detail}."
            raise HostError(cause, "Free some space there, or change the host's `dir` setting.")

    async def _after_marker(self) -> tuple[str, str]:
        """The worker's next line. The host's shell may print anything before it."""
        seen = b""
        while b"\n" not in (rest := seen.partition(MARKER)[2]):
            data = await self._stream.stdout.read(_READ)
            seen = (seen + data)[-_NOISE_LIMIT:]
            if not data:
                with anyio.move_on_after(streams.CLOSE_TIMEOUT):
                    await self._stderr_ended.wait()
                raise streams.explain_exit(
                    self._host, (self._said or seen).decode(errors="replace")
                )
        word, _, detail = rest.partition(b"\n")[0].decode(errors="replace").partition(" ")
        return word, detail

    async def read_stderr(self) -> None:
        while data := await self._stream.stderr.read(_READ):
            self._said = (self._said + data)[-4096:]
        self._stderr_ended.set()

    async def read_frames(self) -> None:
        decoder = Decoder()
        try:
            while data := await self._stream.stdout.read(_READ):
                self._silent = 0
                for message, blob in decoder.feed(data):
                    self._take(message, blob)
        except HostError as error:
            self.fail(f"{self._host.name}: {error.cause}", error.fix)
        finally:
            self.fail(f"The link to {self._host.name} was closed.")

    def _take(self, message: Message, blob: bytes) -> None:
        if "events" in message:
            self.deliver(message["events"])
        elif isinstance(message.get("pack"), str):
            if len(self.packs) < _HELD_PACKS:
                self.packs[message["pack"]] = blob
        elif not _is_reply(message):
            raise HostError("It sent a message that answers nothing.")
        elif (reply := self._calls.pop(message["id"], None)) and not reply.done():
            reply.set_result((message, blob))

    async def keep_alive(self) -> None:
        """Counts its own turns, not the clock, so that a laptop's sleep is not a host's silence."""
        while self._silent < MISSED_KEEPALIVES:
            await anyio.sleep(KEEPALIVE)
            self._silent += 1
            if not self._broken:
                self._write(encode({"id": 0, "call": "ping", "args": {}}))
        self.fail(f"{self._host.name} has stopped answering.")


def _is_reply(message: Message) -> bool:
    match message:
        case {"id": int(), "result": _} | {"id": int(), "error": [str(), str()]}:
            return True
    return False


def _stream_to(host: Host) -> contextlib.AbstractAsyncContextManager[streams.Stream]:
    if host.is_local:
        return streams.process_stream(shipping.worker_argv(host))
    if host.transport == "openssh":
        return streams.process_stream([*streams.ssh_argv(host), shipping.worker_command(host)])
    # asyncssh takes over 100 ms to import, which the other two transports need not pay.
    from radar_fleet.hosts.ssh import ssh_stream

    return ssh_stream(host, shipping.worker_command(host))


@contextlib.asynccontextmanager
async def open_channel(host: Host) -> AsyncIterator[Channel]:
    raised = None
    async with _stream_to(host) as stream, anyio.create_task_group() as group:
        channel = Channel(host, stream)
        group.start_soon(channel.read_stderr)
        try:
            with anyio.move_on_after(START_TIMEOUT) as starting:
                await channel.start_worker()
            if starting.cancelled_caught:
                cause = f"The worker on {host.name} did not start within {START_TIMEOUT:g} s."
                raise HostError(cause, "See that the shell's start-up files there ask nothing.")
            group.start_soon(channel.read_frames)
            group.start_soon(channel.keep_alive)
            yield channel
        except Exception as error:
            raised = error  # and raised again outside, where no group wraps it
        finally:
            channel.fail(f"The link to {host.name} was closed.")
            group.cancel_scope.cancel()
    if raised:
        raise raised
