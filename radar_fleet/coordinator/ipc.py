"""Having a step done: by the coordinator, which is this process if there is no other."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from radar_fleet import errors
from radar_fleet.registry import coordinator_lock
from radar_fleet.session import Session

if TYPE_CHECKING:
    from radar_fleet.coordinator.pipeline import Pipeline

Json = dict[str, Any]

_LINE_LIMIT = 64 << 20
_BINDING = 0.02  # seconds: a coordinator takes its lock a moment before it listens
_GONE = (OSError, anyio.EndOfStream, anyio.IncompleteRead, anyio.BrokenResourceError)


async def request(session: Session, step: str, **arguments: Any) -> Json:
    """Cancelling this cancels the step, whichever process is doing it."""
    home = session.config.home
    while True:
        with coordinator_lock.take(home) as is_ours:
            if is_ours:
                return await _coordinate(session, step, arguments)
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


async def _coordinate(session: Session, step: str, arguments: Json) -> Json:
    """Do the step here, and meanwhile those that other processes ask for."""
    # A command that only asks a running coordinator need not load one.
    from radar_fleet.coordinator.pipeline import open_pipeline
    from radar_fleet.coordinator.single_steps import perform

    async def serve(stream: SocketStream) -> None:
        async with stream:
            with suppress(*_GONE):
                await _answer(pipeline, partial(perform, pipeline, is_own=False), stream)

    with coordinator_lock.address(session.config.home) as path:
        listener = await anyio.create_unix_listener(path, mode=0o600)
    async with listener, open_pipeline(session) as pipeline:
        pipeline.group.start_soon(listener.serve, serve, pipeline.group)
        return await perform(pipeline, step, arguments, is_own=True)


async def _answer(
    pipeline: "Pipeline", perform: Callable[[str, Json], Awaitable[Json]], stream: SocketStream
) -> None:
    # Whoever connects has changed something, even if they ask for nothing.
    await pipeline.follow_config()
    pipeline.wake()
    pipeline.jobs.retry_now()
    asked = await _receive(stream)

    async def until_gone() -> None:
        with suppress(*_GONE):
            await stream.receive()
        group.cancel_scope.cancel()

    reply: Json | None = None
    async with anyio.create_task_group() as group:
        group.start_soon(until_gone)
        try:
            reply = {"result": await perform(asked["step"], asked["arguments"])}
        except Exception as caught:
            error = errors.first_error(caught)
            if not isinstance(error, errors.RadarError):
                await pipeline.jobs.report(f"{asked['step']} failed", error)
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
