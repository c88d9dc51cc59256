"""The loop's steps one at a time, as the commands of the same names ask for them."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import anyio

from radar_fleet import wording
from radar_fleet.coordinator.chores import clean_up
from radar_fleet.coordinator.chores.note_filing import file_notes
from radar_fleet.coordinator.dispatch.dispatch import Choice
from radar_fleet.coordinator.jobs import Action
from radar_fleet.coordinator.loop import Loop
from radar_fleet.coordinator.pipeline import Pipeline
from radar_fleet.errors import HostError, RadarError, Refused, first_error
from radar_fleet.model import Attempt, Job, State, Task
from radar_fleet.model.transitions import Transition
from radar_fleet.registry import attempts, fleet, outages, pauses
from radar_fleet.registry import tasks as stored

Json = dict[str, Any]

STOP_WAIT = 60.0  # seconds for hosts to be reached, and for their agents to end and be saved


async def perform(steps: Pipeline, step: str, arguments: Json, *, is_own: bool) -> Json:
    """`is_own`: this process took the lock for this step, and so leaves when it is done."""
    if step == "run":
        await (Loop(steps, **arguments).run() if is_own else _wait_for_rest(steps, **arguments))
        return {}
    result = await _STEPS[step](steps, **arguments)
    if is_own:
        await steps.inbox.store()
        await steps.lists.write_back()
        await file_notes(steps.session)
    return result


async def _wait_for_rest(steps: Pipeline, watch: bool, until: float | None, **_: bool) -> None:
    """A second run. Without an answer, it takes over when this coordinator leaves."""
    with anyio.move_on_after(until and until - time.time()):
        while watch or not steps.is_at_rest:
            await steps.jobs.progress().wait()


async def _once(steps: Pipeline, job: Job, action: Action) -> list[str]:
    """Do one of the run's jobs by hand. An outage ends only that job, and is returned in words."""
    db = steps.session.registry
    try:
        async with steps.jobs.alone(job):
            await action()
    except Exception as caught:
        error = first_error(caught)
        if isinstance(error, Refused) or not isinstance(error, RadarError | OSError):
            raise
        if not steps.is_looping:  # a run keeps its own record
            async with db.transaction() as tx:
                await outages.record(tx, job, str(error))
        return [f"{wording.failed_job(job)}, and the work is not charged: {error}"]
    async with db.transaction() as tx:
        await outages.end(tx, job)
    return []


async def _dispatch(steps: Pipeline, tasks: list[int], **choice: Any) -> Json:
    started = [await steps.dispatch_by_hand(task, Choice(**choice)) for task in tasks]
    # A host that cannot start an attempt says so at once.
    await _collect_arrived(steps)
    return {"attempts": [_described(attempt) for attempt in started]}


async def _collect(steps: Pipeline, wait: bool = False) -> Json:
    db, hosts = steps.session.registry, steps.links
    unsettled = await attempts.unsettled(db)
    await hosts.reach(attempt.host for attempt in unsettled)
    for name, connection in list(hosts.up.items()):
        cursors = {attempt.id: attempt.cursor for attempt in unsettled if attempt.host == name}
        with suppress(HostError):
            steps.inbox.add(name, await connection.link.peek(cursors))
    await steps.inbox.store()
    await _collect_arrived(steps)
    if wait:
        await _until_ended(steps, {attempt.id for attempt in unsettled})
    unreached = {name: str(problem) for name, problem in hosts.problems.items()}
    for name, (host, _) in list(steps.inbox.unfetched.items()):
        for outage in await _once(steps, Job("fetch", name), partial(hosts.collect, host, name)):
            unreached[host] = outage
    brought = [attempt.id for attempt in unsettled if attempt.id not in steps.inbox.unfetched]
    now = (await attempts.by_id(db, brought)).values()
    return {
        "collected": [_described(attempt) for attempt in now if attempt.state == "ended"],
        "running": [_described(attempt) for attempt in now if attempt.state != "ended"],
        "unreached": unreached,
    }


async def _collect_arrived(steps: Pipeline) -> None:
    for name in steps.links.with_endings():
        async with steps.jobs.alone(Job("collect", name)):
            await steps.links.collect(name)


async def _until_ended(steps: Pipeline, names: Collection[str]) -> None:
    """Or until their hosts are lost, or their work is found not to be fetchable."""
    while True:
        progress = steps.jobs.progress()
        left = [a for a in await attempts.unsettled(steps.session.registry) if a.id in names]
        if not any(a.host in steps.links.up and a.id not in steps.inbox.unfetched for a in left):
            return
        steps.links.send_stops(left)
        await _collect_arrived(steps)
        await progress.wait()


async def _settle(steps: Pipeline) -> Json:
    stopping = await attempts.stopping(steps.session.registry)
    with anyio.move_on_after(STOP_WAIT):
        await steps.links.reach(attempt.host for attempt in stopping)
        await _until_ended(steps, {attempt.id for attempt in stopping})
    unreached = defaultdict(list)
    for attempt in await attempts.stopping(steps.session.registry):
        unreached[attempt.host].append(attempt.id)
    return {"unreached": unreached}


async def _recover(steps: Pipeline, attempt: str, who: str) -> Json:
    await _settle(steps)
    async with steps.session.registry.transaction() as tx:
        old = await attempts.get(tx, attempt)
        task = await stored.get(tx, old.task)
        if old.state == "live":
            await attempts.fence_off(tx, task, "fence")
            task = await stored.move(tx, task, Transition.INTERRUPT)
            tx.log("recovered", f"{old.host} did not answer, so {attempt} is fenced off", task.id)
    saved = "its work is saved" if old.state == "ended" else f"{old.host} keeps its work for now"
    said = f"{attempt} has ended, and {saved}."
    if task.state is State.OPEN and not steps.is_looping:
        try:
            await steps.dispatch_by_hand(task.id, Choice(who))
        except RadarError as error:
            said += f" {error}"
    if new := await attempts.live(steps.session.registry, task.id):
        said += f" {new.id} goes on with {new.agent} on {new.host}."
    return {"recovered": attempt, "started": new and new.id, "text": said}


async def _verify(steps: Pipeline, tasks: list[int] | None = None) -> Json:
    db = steps.session.registry
    chosen = [await stored.get(db, task) for task in tasks or ()]
    for task in chosen:
        if task.state is not State.CLAIMED and not task.record:
            fix = "`radar collect` brings in finished work." if task.state is State.WORKING else ""
            fix = fix or f"Run `{wording.standing(task).fix or f'radar dispatch {task.name}'}`."
            raise Refused(
                f"{task.name} is {task.state}, with no claim to verify.", fix, task=task.id
            )
    chosen = chosen or await stored.in_states(db, State.CLAIMED)
    rechecks: Json = {}
    failed: list[str] = []

    async def one(task: Task) -> None:
        if task.landed:
            rechecks[task.name] = (await steps.verifier.recheck(task))._asdict()
        failed.extend(await _once(steps, Job("verify", task.name), partial(steps.verify, task.id)))
        if task.attempt and task.base and not task.landed:
            await steps.baselines.record(task.id, task.base)

    async with anyio.create_task_group() as group:
        for task in chosen:
            group.start_soon(one, task)
    return {"tasks": [task.id for task in chosen], "rechecks": rechecks, "outages": failed}


async def _integrate(steps: Pipeline, tasks: list[int] | None = None) -> Json:
    db = steps.session.registry
    async with db.transaction() as tx:
        await fleet.obey_latch(tx, starting=False)
        chosen: Sequence[Task] = [await stored.get(tx, task) for task in tasks or ()]
        for task in chosen:
            if not task.record:
                cause = f"{task.name} is {task.state} and has no current pass, so it cannot land."
                raise Refused(cause, f"See `radar task show {task.name}`.", task=task.id)
    chosen = chosen or await stored.in_states(db, State.VERIFIED, State.DONE)
    obstacles: list[tuple[str, str | None]] = []

    async def land(project: str, only: set[int]) -> None:
        await steps.branches.prepare(project)
        await steps.integrator.land(project, only)

    for name in await steps.session.projects():
        only = {task.id for task in chosen if task.project == name}
        if only or not tasks:
            failed = await _once(steps, Job("land", name), partial(land, name, only))
            obstacles += [(outage, "radar run") for outage in failed]
    after = (await stored.by_id(db, [task.id for task in chosen])).values()
    obstacles += [(behind.why, behind.fix) for behind in await fleet.projects_behind(db)]
    paused = await pauses.active(db)
    obstacles += [(p.reason, p.fix) for p in paused if p.resource.project and not p.resource.host]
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
    "gc": lambda steps: clean_up.collect_garbage(steps.session, steps.links),
}
