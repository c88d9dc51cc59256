"""An attempt's log as a stream. Reading from a host consumes nothing and writes nothing."""

from collections.abc import AsyncIterator

import anyio

from radar_fleet.model import Attempt, State
from radar_fleet.operations.inspect_attempt import link_to
from radar_fleet.registry import agent_steps, attempts, tasks
from radar_fleet.registry.coordinator_lock import coordinator_pid
from radar_fleet.registry.events import changes
from radar_fleet.session import Session
from radar_fleet.views import Json
from radar_fleet.views.attempt_objects import find_attempt

BATCH = 1000
PAUSE = 0.25  # between looks at a host

_MOVING = (State.OPEN, State.WORKING, State.CLAIMED)


async def attempts_of(
    session: Session, task_id: int, only: str | None, *, follow: bool, earlier: bool
) -> AsyncIterator[Attempt]:
    """The task's latest attempt, after any `earlier` ones, and those to come if they can."""
    db = session.registry
    task = await tasks.get(db, task_id)
    if only:
        yield await find_attempt(db, task, only)
        return
    fence = 0 if earlier else task.fence - 1
    async for _ in changes(db, at_least=1):
        # Others may start, and the run may end, while one attempt is being shown.
        while later := [each for each in await attempts.of_task(db, task_id) if each.fence > fence]:
            fence = later[0].fence
            yield later[0]
        is_run = coordinator_pid(session.config.home)
        task = await tasks.get(db, task_id)
        rests = task.state not in _MOVING or (task.fence and not is_run)
        if not follow or (rests and task.fence <= max(fence, 0)):
            return


async def step_stream(
    session: Session, attempt: Attempt, *, follow: bool
) -> AsyncIterator[list[Json]]:
    """Batches of steps. With no coordinator to bring the latest in, they come from the host."""
    db, seq = session.registry, 0
    async for _ in changes(db, at_least=1):
        is_run = coordinator_pid(
            session.config.home
        )  # first, as one that leaves has stored all it had
        attempt = await attempts.get(db, attempt.id)
        while rows := await agent_steps.after(db, attempt.id, seq, BATCH):
            seq = rows[-1]["seq"]
            yield [dict(row) for row in rows]
        if attempt.state != "live":
            return
        if not is_run:
            break
        if not follow:
            return
    seq = max(seq, attempt.cursor)
    async with link_to(session, attempt) as link:
        while True:
            events = await link.peek({attempt.id: seq})
            seq = events[-1]["seq"] if events else seq
            if steps := [
                {"attempt": attempt.id, "seq": event["seq"], "at": event["at"], **event["data"]}
                for event in events
                if event["kind"] == "step" and event["incarnation"] == attempt.incarnation
            ]:
                yield steps
            if events[-1]["kind"] == "ended" if events else not follow:
                return
            await anyio.sleep(0 if events else PAUSE)


async def raw_stream(session: Session, attempt: Attempt, *, follow: bool) -> AsyncIterator[bytes]:
    offset, cursor = 0, attempt.cursor
    last = not follow or attempt.state == "ended"
    async with link_to(session, attempt) as link:
        while True:
            while chunk := await link.log(attempt.id, offset):
                offset += len(chunk)
                yield chunk
            if last:
                return
            await anyio.sleep(PAUSE)
            if events := await link.peek({attempt.id: cursor}):
                cursor, last = events[-1]["seq"], events[-1]["kind"] == "ended"
            last = last or (await attempts.get(session.registry, attempt.id)).state == "ended"
