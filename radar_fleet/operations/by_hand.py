"""Moving tasks on by hand: the loop's steps one at a time, and waiting for what comes of them."""

from collections.abc import Iterable, Sequence
from typing import Any

import anyio
from anyio.to_thread import run_sync

from radar_fleet.coordinator.ipc import request
from radar_fleet.errors import RadarError
from radar_fleet.model import State, Task
from radar_fleet.operations import runs
from radar_fleet.operations.doctor.laptop_checks import require_laptop
from radar_fleet.operations.opening import check_agent
from radar_fleet.registry import tasks as stored
from radar_fleet.registry.coordinator_lock import coordinator_pid
from radar_fleet.registry.events import changes
from radar_fleet.session import Session

Json = dict[str, Any]

_COLLECT_EVERY = 1.0  # seconds: with no run, nothing writes to the registry until we collect


async def look_up(session: Session, tasks: Iterable[int]) -> list[Task]:
    """The tasks as they stand now, each once and oldest first."""
    return [await stored.get(session.registry, task) for task in sorted(set(tasks))]


async def dispatch(
    session: Session,
    task: int,
    changed: str | None = None,
    agent: str | None = None,
    host: str | None = None,
) -> Json:
    """Start one attempt, and describe it."""
    await run_sync(require_laptop, session.config)
    if agent is not None:
        check_agent(session.config, agent)
    if host is not None and host not in session.config.hosts:
        raise RadarError(f"There is no host {host}.", "`radar host list` shows them.")
    choices = {"who": session.who, "agent": agent, "host": host, "changed": changed}
    attempt: Json = (await request(session, "dispatch", tasks=[task], **choices))["attempts"][0]
    return attempt


async def collect(session: Session, wait: bool = False) -> Json:
    return await request(session, "collect", wait=wait)


async def verify(session: Session, tasks: Sequence[int]) -> Json:
    await run_sync(require_laptop, session.config)
    return await request(session, "verify", tasks=list(tasks))


async def integrate(session: Session, tasks: Sequence[int] = ()) -> Json:
    await run_sync(require_laptop, session.config)
    return await request(session, "integrate", tasks=list(tasks))


async def collect_garbage(session: Session) -> Json:
    return await request(session, "gc")


async def ensure_run(session: Session) -> Json:
    """Start a run in the background, unless one is under way."""
    if coordinator_pid(session.config.home):
        return {"message": "A run is under way, and takes up new tasks by itself."}
    warnings = await runs.check(session, watch=False)
    started = await runs.detach(session.config, watch=False, until=None)
    said = "Running in the background (pid {pid}), with its output in {log}.".format(**started)
    return {"message": said, "warnings": warnings}


async def wait_for(session: Session, task: int, seconds: float) -> None:
    """Until the task lands or needs the user. With no run, until its agent ends."""
    with anyio.move_on_after(seconds):
        while await _will_move(session, task):
            with anyio.move_on_after(_COLLECT_EVERY):
                writes = changes(session.registry, every=0.05)
                await anext(writes)  # which comes at once
                await anext(writes)


async def _will_move(session: Session, task: int) -> bool:
    is_running = coordinator_pid(session.config.home) is not None
    now = await stored.get(session.registry, task)
    if is_running:
        in_review = (await session.project(now.project)).deliver == "review"
        is_held = now.state is State.VERIFIED and (in_review or now.hold)
        return not (now.finished or is_held or now.state in (State.BLOCKED, State.PARKED))
    if now.state is State.WORKING:
        await collect(session)
    return (await stored.get(session.registry, task)).state is State.WORKING
