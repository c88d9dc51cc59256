"""Choosing who rides the next train, and when it leaves."""

import time
from collections.abc import Collection

import anyio

from radar_fleet.config import Project
from radar_fleet.coordinator.jobs import Jobs
from radar_fleet.model import Job, State, Task, holds, task_name
from radar_fleet.registry import fleet, landings
from radar_fleet.registry.database import Registry

LONGEST = 64  # members: finding the red one costs two gates for each doubling

# A gate costs up to `recheck` commands however few ride, so a train waits for work that is about
# to pass. It leaves as soon as there is none, or when its patience is spent.
_ABOUT_TO_END = 1.0  # seconds after its start for which an agent's attempt counts as such work
_PATIENCE = 5.0
_PATIENCE_IN_CHECKS = 10  # on top of that, in runs of the first member's command
_MOST_PATIENCE = 120.0

_EARLY = "It lands once the tasks that it comes after have landed."


async def passengers(db: Registry, project: Project, only: Collection[int] | None) -> list[Task]:
    """The tasks that may land now. Those that wait for a review are told so."""
    if await fleet.latch(db) == "stop":
        return []
    ready = []
    for task in await landings.passed(db, project.name):
        # What no attempt made is the user's own: a submission or a revert.
        is_unread = project.deliver == "review" and task.state is State.VERIFIED and task.attempt
        if bool(is_unread) != isinstance(task.hold, holds.Review):
            await landings.hold(db, task, holds.Review() if is_unread else None)
        # A claim that trunk already does what an item asks for has nothing to land too early.
        is_early = not is_unread and task.waiting and task.commit_id != task.base
        if is_early:
            await landings.hold(db, task, None, _EARLY)
        if not (is_unread or is_early) and (only is None or task.id in only):
            ready.append(task)
    return ready


async def wait_for_company(db: Registry, jobs: Jobs, project: Project, first: Task) -> None:
    took = (await landings.pass_of(db, first)).duration
    patience = min(_PATIENCE + _PATIENCE_IN_CHECKS * took, _MOST_PATIENCE)
    with anyio.move_on_after(patience - max(time.time() - first.updated_at, 0)):
        while True:
            progress = jobs.progress()
            coming = await landings.on_their_way(db, project.name)
            being_verified = any(jobs.is_running(Job("verify", task_name(task))) for task in coming)
            left = min(max(coming.values(), default=0) - time.time(), 0) + _ABOUT_TO_END
            if not being_verified and left <= 0:
                return
            if await landings.must_leave(db, project.name, LONGEST):
                return
            with anyio.move_on_after(None if being_verified else left):
                await progress.wait()
