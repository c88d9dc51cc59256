"""Choosing who rides the next train, and when it leaves."""

import time
from collections.abc import Collection

import anyio

from radar_fleet.config import Project
from radar_fleet.coordinator.driver import Driver
from radar_fleet.model import State, Task
from radar_fleet.registry import fleet, landings

LONGEST = 64  # members: finding the red one costs two gates for each doubling

# A gate costs up to `recheck` commands however few ride, so a train waits for work that is about
# to pass. It leaves as soon as there is none, or when its patience is spent.
_ABOUT_TO_END = 1.0  # seconds after its start for which an agent's attempt counts as such work
_PATIENCE = 5.0
_PATIENCE_IN_CHECKS = 10  # on top of that, in runs of the first member's command
_MOST_PATIENCE = 120.0

_EARLY = "It lands once the tasks that it comes after have landed."


async def passengers(driver: Driver, project: Project, only: Collection[int] | None) -> list[Task]:
    """The tasks that may land now. Those that wait for a review are told so."""
    if await fleet.latch(driver.registry) == "stop":
        return []
    passed = await landings.passed(driver.registry, project.name)
    if project.deliver == "review":
        # What no attempt made is the user's own: a submission or a revert.
        unread = [task for task in passed if task.state is State.VERIFIED and task.attempt]
        for task in unread:
            fix = f"radar task done {task.name} --evidence reviewed"
            if task.fix != fix:
                async with driver.registry.transaction() as tx:
                    reason = f"It waits for your review: see `radar task diff {task.name}`."
                    await landings.hold(tx, task, reason, fix)
        passed = [task for task in passed if task not in unread]
    # A claim that trunk already does what an item asks for has nothing to land too early.
    early = [task for task in passed if task.waiting and task.commit_id != task.base]
    for task in early:
        if task.reason != _EARLY:
            async with driver.registry.transaction() as tx:
                await landings.hold(tx, task, _EARLY)
    passed = [task for task in passed if task not in early]
    return [task for task in passed if only is None or task.id in only]


async def wait_for_company(driver: Driver, project: Project, first: Task) -> None:
    db = driver.registry
    took = (await landings.pass_of(db, first)).duration
    patience = min(_PATIENCE + _PATIENCE_IN_CHECKS * took, _MOST_PATIENCE)
    with anyio.move_on_after(patience - max(time.time() - first.updated_at, 0)):
        while True:
            stir = driver.next_stir()
            coming = await landings.on_their_way(db, project.name)
            being_verified = any(driver.is_running(("verify", task)) for task in coming)
            left = min(max(coming.values(), default=0) - time.time(), 0) + _ABOUT_TO_END
            if not being_verified and left <= 0:
                return
            if await landings.must_leave(db, project.name, LONGEST):
                return
            with anyio.move_on_after(None if being_verified else left):
                await stir.wait()
