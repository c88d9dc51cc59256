"""Stopping work, letting it go on, and restarting an attempt. Each result has a `text`."""

from typing import Any

from radar_fleet.coordinator.ipc import request
from radar_fleet.errors import Refused
from radar_fleet.model import State, Task, holds
from radar_fleet.model.transitions import Transition
from radar_fleet.registry import attempts, decisions, fleet, pauses, tasks, work
from radar_fleet.registry.coordinator_lock import coordinator_pid
from radar_fleet.registry.database import Transaction
from radar_fleet.session import Session
from radar_fleet.wording import some

_LISTED = 12


async def stop(session: Session, number: int | None = None, drain: bool = False) -> dict[str, Any]:
    """Stop one task, or set the latch. It holds from here on, whichever hosts can be reached."""
    async with session.registry.transaction() as tx:
        if number is not None:
            await _stop_task(tx, await tasks.get(tx, number))
        elif not (drain and await fleet.latch(tx) == "stop"):
            await fleet.set_latch(tx, "drain" if drain else "stop")
            tx.log("stop", f"{'a drain' if drain else 'STOP'} was set by {session.who}")
            for attempt in [] if drain else await attempts.all_live(tx):
                await attempts.ask_to_stop(tx, attempt, "stop")
    unreached = await _see_stops_through(session)
    parked = await tasks.in_states(session.registry, State.PARKED)
    names = [task.name for task in parked if number in (None, task.id)]
    latched = "Running work may finish; nothing new starts." if drain else "STOP is set."
    said = [] if number else [latched]
    said += [f"Parked, with all work saved: {some(names, _LISTED)}."] if names else []
    said += _not_stopped(unreached)
    said.append(f"`radar go{f' T{number}' if number else ''}` lets the work continue.")
    latch = await fleet.latch(session.registry)
    return {"stop": latch, "parked": names, "unreached": unreached, "text": "\n".join(said)}


async def _stop_task(tx: Transaction, task: Task) -> None:
    decisions.check_undecided(task)
    if attempt := await attempts.live(tx, task.id):
        await attempts.ask_to_stop(tx, attempt, "stop")
    elif task.state in Transition.PARK.sources:
        await work.park(tx, task, holds.Stopped(had_started=False))
    elif task.state is not State.PARKED:
        raise Refused(f"{task.name} is {task.state}, so there is nothing to stop.", task=task.id)


async def stop_agents(session: Session) -> list[str]:
    """Stop the agents that have lost their tasks, run or no run. Returns warnings."""
    return _not_stopped(await _see_stops_through(session))


async def _see_stops_through(session: Session) -> dict[str, list[str]]:
    """Returns, by host, the attempts that were asked to stop and are not known to have."""
    if not await attempts.stopping(session.registry):
        return {}
    unreached: dict[str, list[str]] = (await request(session, "settle"))["unreached"]
    return unreached


def _not_stopped(unreached: dict[str, list[str]]) -> list[str]:
    return [
        f"Could not stop {some(left, _LISTED)} on {host}, which is told when it is next reached."
        for host, left in unreached.items()
    ]


async def go(session: Session, number: int | None = None) -> dict[str, Any]:
    async with session.registry.transaction() as tx:
        if number is not None:
            await tasks.get(tx, number)
        else:
            await fleet.set_latch(tx, None)
            await pauses.lift_all(tx)
            tx.log("go", f"{session.who} said go")
        parked = [t for t in await tasks.in_states(tx, State.PARKED) if number in (None, t.id)]
        for task in parked:
            await work.unpark(tx, task)
        reprieved = await attempts.take_back_stops(tx, number)
        if number is not None and not (parked or reprieved):
            raise Refused(f"T{number} is not parked.", f"See `radar task show T{number}`.")
        latch = await fleet.latch(tx)
        moving = await tasks.in_states(tx, State.WORKING, State.CLAIMED, State.VERIFIED, State.DONE)
        ready = await tasks.ready(tx, -1)
    names = [task.name for task in sorted([*moving, *ready]) if number in (None, task.id)]
    said = [f"Can continue: {some(names, _LISTED)}." if names else "No task is ready to continue."]
    if latch:
        said.append("STOP is still set; `radar go` lifts it.")
    elif names and not coordinator_pid(session.config.home):
        said.append("Next: radar run")
    return {"stop": latch, "can_continue": names, "text": "\n".join(said)}


async def recover(session: Session, number: int) -> dict[str, Any]:
    """The user's authority to end an attempt that may be hung, and start a new incarnation."""
    async with session.registry.transaction() as tx:
        task = await tasks.get(tx, number)
        if (attempt := await attempts.live(tx, number)) is None:
            cause = f"{task.name} is {task.state}, so it has no attempt to recover."
            raise Refused(cause, f"See `radar task show {task.name}`.", task=number)
        await fleet.obey_latch(tx, starting=True)
        await tasks.record_change(tx, task, "recover", session.who, old=attempt.id)
        await tasks.update(tx, task, change=f"{session.who} had {attempt.id} recovered")
        await attempts.ask_to_stop(tx, attempt, "recover")
    return await request(session, "recover", attempt=attempt.id, who=session.who)
