"""Having a step done: by the process that drives the fleet, or by this one if none does."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from radar_fleet import errors
from radar_fleet.registry import coordinator_lock
from radar_fleet.session import Session

if TYPE_CHECKING:
    from radar_fleet.coordinator.driver import Driver

Json = dict[str, Any]

_LINE_LIMIT = 64 << 20
_BINDING = 0.02  # seconds: a driver takes its lock a moment before it listens
_GONE = (OSError, anyio.EndOfStream, anyio.IncompleteRead, anyio.BrokenResourceError)


async def request(session: Session, step: str, **arguments: Any) -> Json:
    """Cancelling this cancels the step, whichever process is doing it."""
    home = session.config.home
    while True:
        with coordinator_lock.driver_lock(home) as is_ours:
            if is_ours:
                from radar_fleet.coordinator.single_steps import perform

                async with _driving(session) as driver:
                    return await perform(driver, step, arguments, is_own=True)
        with suppress(*_GONE):
            with coordinator_lock.address(home) as path:
                stream = await anyio.connect_unix(path)
            async with stream:
                await _send(stream, {"step": step, "arguments": arguments})
                reply = await _receive(stream)
            if "error" in reply:
                kind, cause, fix = reply["error"]
                raise getattr(errors, kind, errors.RadarError)(cause, fix)
            result: Json = reply["result"]
            return result
        await anyio.sleep(_BINDING)


@asynccontextmanager
async def _driving(session: Session) -> AsyncIterator["Driver"]:
    from radar_fleet.coordinator.driver import drive

    with coordinator_lock.address(session.config.home) as path:
        listener = await anyio.create_unix_listener(path, mode=0o600)
    async with listener, drive(session) as driver:

        async def serve(stream: SocketStream) -> None:
            async with stream:
                with suppress(*_GONE):
                    await _answer(driver, stream)

        driver.group.start_soon(listener.serve, serve, driver.group)
        yield driver


async def _answer(driver: "Driver", stream: SocketStream) -> None:
    from radar_fleet.coordinator.driver import first_error
    from radar_fleet.coordinator.single_steps import perform

    # Whoever connects has changed something, even if they ask for nothing.
    await driver.follow_config()
    driver.wake()
    asked = await _receive(stream)

    async def until_gone() -> None:
        with suppress(*_GONE):
            await stream.receive()
        group.cancel_scope.cancel()

    reply: Json | None = None
    async with anyio.create_task_group() as group:
        group.start_soon(until_gone)
        try:
            reply = {
                "result": await perform(driver, asked["step"], asked["arguments"], is_own=False)
            }
        except Exception as caught:
            error = first_error(caught)
            if not isinstance(error, errors.RadarError):
                await driver.report(asked["step"], error)
                error = errors.RadarError(f"The running coordinator could not do that: {error}")
            reply = {"error": [type(error).__name__, error.cause, error.fix]}
        group.cancel_scope.cancel()
    if reply:
        await _send(stream, reply)


async def _send(stream: SocketStream, message: Json) -> None:
    await stream.send(json.dumps(message).encode() + b"\n")


async def _receive(stream: SocketStream) -> Json:
    line = await BufferedByteReceiveStream(stream).receive_until(b"\n", _LINE_LIMIT)
    message: Json = json.loads(line)
    return message
