"""The loop's steps one at a time, as the commands of the same names ask for them."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

import anyio

from radar_fleet.coordinator.chores import clean_up
from radar_fleet.coordinator.chores.list_write_back import write_back
from radar_fleet.coordinator.chores.note_filing import file_notes
from radar_fleet.coordinator.dispatch.dispatch import dispatch_one
from radar_fleet.coordinator.driver import Driver
from radar_fleet.coordinator.land.branches import prepare
from radar_fleet.coordinator.land.integrate import land
from radar_fleet.coordinator.loop import Loop
from radar_fleet.coordinator.verify import baseline, verify
from radar_fleet.errors import HostError, RadarError, Refused
from radar_fleet.model import CHECK_ERRORS, Attempt, State, Task
from radar_fleet.registry import attempts, fleet, work
from radar_fleet.registry import tasks as stored

Json = dict[str, Any]

STOP_WAIT = 60.0  # seconds for hosts to be reached, and for their agents to end and be saved


async def perform(driver: Driver, step: str, arguments: Json, *, is_own: bool) -> Json:
    """`is_own`: this process took the lock for this step, and so leaves when it is done."""
    if step == "run":
        return await _run(driver, is_own, **arguments)
    result = await _STEPS[step](driver, **arguments)
    if is_own:
        await write_back(driver)
        await file_notes(driver)
    return result


async def _run(driver: Driver, is_own: bool, watch: bool, until: float | None) -> Json:
    if is_own:
        return await Loop(driver, watch, until).run()
    # Without an answer, the caller takes over when this driver leaves.
    with anyio.move_on_after(until and until - time.time()):
        while watch or not driver.is_at_rest:
            await driver.next_stir().wait()
    return {}


async def _dispatch(
    driver: Driver,
    tasks: list[int],
    who: str = "radar",
    agent: str | None = None,
    host: str | None = None,
    changed: str | None = None,
) -> Json:
    started = [await dispatch_one(driver, task, who, agent, host, changed) for task in tasks]
    # A host that cannot start an attempt says so at once.
    await _collect_arrived(driver)
    return {"attempts": [_described(attempt) for attempt in started]}


async def _collect(driver: Driver, wait: bool = False) -> Json:
    db, hosts = driver.registry, driver.hosts
    unsettled = await attempts.unsettled(db)
    await hosts.reach(attempt.host for attempt in unsettled)
    for name, connection in list(hosts.up.items()):
        cursors = {attempt.id: attempt.cursor for attempt in unsettled if attempt.host == name}
        with suppress(HostError):
            hosts.inbox.add(name, await connection.link.peek(cursors))
    await hosts.inbox.store()
    await _collect_arrived(driver)
    if wait:
        await _until_ended(driver, {attempt.id for attempt in unsettled})
    now = (await attempts.by_id(db, [attempt.id for attempt in unsettled])).values()
    return {
        "collected": [_described(attempt) for attempt in now if attempt.state == "ended"],
        "running": [_described(attempt) for attempt in now if attempt.state != "ended"],
        "unreached": {name: str(problem) for name, problem in hosts.problems.items()},
    }


async def _collect_arrived(driver: Driver) -> None:
    for name in driver.hosts.with_endings():
        async with driver.alone(("collect", name)):
            await driver.hosts.collect(name)


async def _until_ended(driver: Driver, names: Collection[str]) -> None:
    """Or until their hosts are lost."""
    while True:
        stir = driver.next_stir()
        left = [a for a in await attempts.unsettled(driver.registry) if a.id in names]
        if not any(attempt.host in driver.hosts.up for attempt in left):
            return
        driver.hosts.send_stops(left)
        await _collect_arrived(driver)
        await stir.wait()


async def _settle(driver: Driver) -> Json:
    stopping = await attempts.stopping(driver.registry)
    with anyio.move_on_after(STOP_WAIT):
        await driver.hosts.reach(attempt.host for attempt in stopping)
        await _until_ended(driver, {attempt.id for attempt in stopping})
    unreached = defaultdict(list)
    for attempt in await attempts.stopping(driver.registry):
        unreached[attempt.host].append(attempt.id)
    return {"unreached": unreached}


async def _recover(driver: Driver, attempt: str, who: str) -> Json:
    await _settle(driver)
    async with driver.registry.transaction() as tx:
        old = (await attempts.by_id(tx, [attempt]))[attempt]
        task = await stored.get(tx, old.task)
        if old.state == "live":
            await attempts.fence_off(tx, task, "fence")
            task = await work.move(tx, task, State.OPEN)
            tx.log("recovered", f"{old.host} did not answer, so {attempt} is fenced off", task.id)
    saved = "its work is saved" if old.state == "ended" else f"{old.host} keeps its work for now"
    said = f"{attempt} has ended, and {saved}."
    if task.state is State.OPEN and not driver.is_looping:
        try:
            await dispatch_one(driver, task.id, who, None, None, None)
        except RadarError as error:
            said += f" {error}"
    if new := await attempts.live(driver.registry, task.id):
        said += f" {new.id} goes on with {new.agent} on {new.host}."
    return {"recovered": attempt, "started": new and new.id, "text": said}


async def _verify(driver: Driver, tasks: list[int] | None = None) -> Json:
    db = driver.registry
    chosen = [await stored.get(db, task) for task in tasks or ()]
    for task in chosen:
        if task.state is not State.CLAIMED and not task.record:
            fix = "`radar collect` brings in finished work." if task.state is State.WORKING else ""
            fix = fix or f"Run `{task.fix or f'radar dispatch {task.name}'}`."
            raise Refused(
                f"{task.name} is {task.state}, with no claim to verify.", fix, task=task.id
            )
    chosen = chosen or await stored.in_states(db, State.CLAIMED)
    rechecks: Json = {}

    async def one(task: Task) -> None:
        if task.landed:
            rechecks[task.name] = (await verify.recheck(driver, task))._asdict()
        for _ in range(CHECK_ERRORS):
            async with driver.alone(("verify", task.id)):
                if (task := await stored.get(db, task.id)).state is State.CLAIMED:
                    with suppress(verify.Unchecked):
                        await verify.verify(driver, task)

    async with anyio.create_task_group() as group:
        for task in chosen:
            group.start_soon(one, task)
            if task.attempt and task.base and not task.landed:
                group.start_soon(baseline.record, driver, task, task.base)
    return {"tasks": [task.id for task in chosen], "rechecks": rechecks}


async def _integrate(driver: Driver, tasks: list[int] | None = None) -> Json:
    db = driver.registry
    async with db.transaction() as tx:
        await fleet.obey_latch(tx, starting=False)
        chosen: Sequence[Task] = [await stored.get(tx, task) for task in tasks or ()]
        for task in chosen:
            if not task.record:
                cause = f"{task.name} is {task.state} and has no current pass, so it cannot land."
                raise Refused(cause, f"See `radar task show {task.name}`.", task=task.id)
    chosen = chosen or await stored.in_states(db, State.VERIFIED, State.DONE)
    for project in (await driver.session.projects()).values():
        only = {task.id for task in chosen if task.project == project.name}
        if only or not tasks:
            async with driver.alone(("land", project.name)):
                await prepare(driver, project)
                await land(driver, project, only)
    after = (await stored.by_id(db, [task.id for task in chosen])).values()
    obstacles = await db.all(
        "SELECT behind, behind_fix FROM projects WHERE behind NOTNULL UNION ALL"
        " SELECT reason, fix FROM pauses WHERE project <> '' AND host = ''"
    )
    return {
        "tasks": [task.id for task in after],
        "landed": [task.name for task in after if task.landed],
        "obstacles": [f"{why}\nNext: {fix}" for why, fix in obstacles],
    }


def _described(attempt: Attempt) -> Json:
    told = {name: getattr(attempt, name) for name in ("agent", "host", "number", "outcome")}
    return {"attempt": attempt.id, "task": f"T{attempt.task}", **told}


_STEPS: dict[str, Callable[..., Awaitable[Json]]] = {
    "dispatch": _dispatch,
    "collect": _collect,
    "settle": _settle,
    "recover": _recover,
    "verify": _verify,
    "integrate": _integrate,
    "gc": clean_up.collect_garbage,
}
