"""Attempts: taking the lease on a task, fencing it off, and reading them back."""

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from radar_fleet import wording
from radar_fleet.errors import Refused
from radar_fleet.model import RUNG, Attempt, Purse, State, Task
from radar_fleet.model.transitions import Transition
from radar_fleet.protocol import StopReason
from radar_fleet.registry import fleet, tasks, work
from radar_fleet.registry.database import Reader, Row, Transaction
from radar_fleet.registry.quick_reads import TITLE

COLUMNS = ", ".join(Attempt._fields)


class Plan(NamedTuple):
    """Who is to work on a task, where, and from what."""

    agent: str
    host: str
    base: str
    start: str
    model: str | None = None
    conflicts: Sequence[str] = ()
    resumes: str | None = None
    allowance: float | None = None
    change: str | None = None


def from_row(row: Row) -> Attempt:
    """The attempt in a row of `COLUMNS`."""
    return Attempt(*row[: len(Attempt._fields)])._replace(conflicts=json.loads(row["conflicts"]))


async def select(db: Reader, where: str, *values: Any) -> list[Attempt]:
    rows = await db.all(f"SELECT {COLUMNS} FROM attempts WHERE {where}", *values)
    return [from_row(row) for row in rows]


async def get(db: Reader, attempt: str) -> Attempt:
    (found,) = await select(db, "id = ?", attempt)
    return found


async def by_id(db: Reader, ids: Sequence[str]) -> dict[str, Attempt]:
    found = await select(db, "id IN (SELECT value FROM json_each(?))", ids)
    return {attempt.id: attempt for attempt in found}


async def of_task(db: Reader, task: int) -> list[Attempt]:
    return await select(db, "task = ? ORDER BY fence", task)


def first_agent(task: Task, history: Sequence[Attempt]) -> str:
    """The agent that had most of the first charged attempts of the task's round."""
    charged = [a.agent for a in history if a.charged and a.round == task.round][:RUNG]
    return max(charged, key=charged.count)


async def unsettled(db: Reader) -> list[Attempt]:
    """Attempts whose end the registry has not seen: the live ones and the fenced ones."""
    return await select(db, "state <> 'ended'")


async def unsettled_on(db: Reader, host: str) -> list[Attempt]:
    return await select(db, "host = ? AND state <> 'ended'", host)


async def all_live(db: Reader) -> list[Attempt]:
    return await select(db, "state = 'live'")


async def live_with_last_step(db: Reader) -> list[tuple[Attempt, Row]]:
    """The row also has the `title` and `tries` of the attempt's task, and its last `step`."""
    rows = await db.all(
        f"""SELECT live.*, {TITLE} AS title, json_extract(options, '$.tries') AS tries,
            (SELECT text FROM steps WHERE attempt = live.id AND steps.kind <> 'result'
            ORDER BY seq DESC LIMIT 1) AS step
        FROM (SELECT {COLUMNS} FROM attempts WHERE state = 'live') AS live
        CROSS JOIN tasks ON tasks.id = task ORDER BY task"""
    )
    return [(from_row(row), row) for row in rows]


async def last_ended(db: Reader, agent: str, host: str, limit: int) -> list[Attempt]:
    where = "agent = ? AND host = ? AND state = 'ended' ORDER BY launched_at DESC LIMIT ?"
    return await select(db, where, agent, host, limit)


async def recent_or_unfinished(db: Reader, since: float) -> list[str]:
    return await db.column(
        "SELECT id FROM attempts WHERE launched_at > ? UNION SELECT attempts.id FROM tasks"
        f" JOIN attempts ON task = tasks.id"
        f" WHERE tasks.state <> 'cancelled' AND {tasks.UNFINISHED}",
        since,
    )


async def first_launch(db: Reader) -> float | None:
    at: float | None = await db.value("SELECT min(launched_at) FROM attempts")
    return at


async def answers_for(db: Reader, task: Task) -> bool:
    """Whether an attempt made the task's work to the present command, and was not stopped."""
    if task.attempt is None:
        return False
    attempt = await get(db, task.attempt)
    was_cut_short = attempt.outcome in ("stopped", "question", "fenced")
    edited_at = await tasks.last_change_at(db, task.id, "accept", "with")
    return not was_cut_short and edited_at <= attempt.launched_at


async def purse(db: Reader, agent: str, budget: float) -> Purse:
    # An attempt that ran and never said what it cost counts as having spent its whole share.
    ((spent, promised),) = await db.all(
        "SELECT total(ifnull(cost_usd, iif(state = 'ended' AND started_at, allowance, 0))),"
        " total(iif(state = 'ended', 0, max(allowance - ifnull(cost_usd, 0), 0)))"
        " FROM attempts WHERE agent = ? AND allowance NOTNULL",
        agent,
    )
    return Purse(budget, budget - spent, budget - spent - promised)


async def unacknowledged(db: Reader, host: str) -> list[str]:
    return await db.column("SELECT id FROM attempts WHERE host = ? AND unacknowledged", host)


async def stopping(db: Reader) -> list[Attempt]:
    return await select(db, "state <> 'ended' AND stop NOTNULL")


async def hosts_to_tell(db: Reader) -> list[str]:
    """Those that still hold the tree of an attempt whose work the laptop has."""
    return await db.column("SELECT DISTINCT host FROM attempts WHERE unacknowledged")


async def acknowledged(tx: Transaction, ids: Sequence[str]) -> None:
    update = "UPDATE attempts SET unacknowledged = 0 WHERE id = ? AND unacknowledged"
    await tx.execute_many(update, ((name,) for name in ids))


async def live(db: Reader, task: int) -> Attempt | None:
    return next(iter(await select(db, "task = ? AND state = 'live'", task)), None)


async def may_start(db: Reader, task: Task) -> bool:
    if task.state is State.WORKING and (holder := await live(db, task.id)):
        return holder.is_lost
    return task.state is State.OPEN and not task.waiting


async def check_can_start(db: Reader, task: Task) -> None:
    if await may_start(db, task):
        return
    if holder := await live(db, task.id):
        cause, fix = f"is already with {holder.agent} on {holder.host}", "See `radar status`."
    elif task.state is not State.OPEN:
        reason, command = wording.standing(task)
        cause = f"is {task.state}" + (f" ({reason.rstrip('.')})" if reason else "")
        fix = f"Run `{command}`." if command else "Only an open task can be dispatched."
    else:
        needed = ", ".join(other.name for other in await tasks.waits_for(db, task.id))
        cause, fix = f"waits for {needed}", "Land those first."
    raise Refused(f"{task.name} {cause}.", fix, task=task.id)


async def start(tx: Transaction, task: Task, plan: Plan, who: str = "radar") -> Attempt | None:
    """Give the task to a new attempt, in place of any that is lost. None if too many have been."""
    await fleet.obey_latch(tx, starting=True)
    await check_can_start(tx, task)
    if task.state is State.WORKING:
        await fence_off(tx, task, "fence")
        task = await work.count_free_retry(tx, task, "Its host went silent for a whole lease.")
        if task.state is State.BLOCKED:
            return None
    task = await tasks.move(tx, task, Transition.DISPATCH, fence=task.fence + 1, change=None)
    if plan.change:
        await tasks.record_change(tx, task, "retry", who, new=plan.change)
    name = f"{task.name}.{task.fence}"
    place = {"task": task.id, "fence": task.fence, "round": task.round, "number": task.charges + 1}
    fields = plan._asdict() | place | {"incarnation": os.urandom(8).hex()}
    await tx.insert("attempts", id=name, launched_at=tx.now, **fields)
    attempt = await get(tx, name)
    text = f"attempt {attempt.number} of {task.cap} goes to {plan.agent} on {plan.host}"
    tx.log("dispatched", text, task.id, attempt.id)
    return attempt


async def fence_off(tx: Transaction, task: Task, reason: StopReason) -> None:
    """Take the lease from the task's live attempt. It is then stopped, and its work salvaged."""
    await tx.execute(
        "UPDATE attempts SET state = 'fenced', stop = ? WHERE task = ? AND state = 'live'",
        *(reason, task.id),
    )


async def ask_to_stop(tx: Transaction, attempt: Attempt, reason: StopReason) -> None:
    await tx.execute("UPDATE attempts SET stop = ? WHERE id = ?", reason, attempt.id)
    tx.log("stopping", f"asked to stop ({reason})", attempt.task, attempt.id)


async def take_back_stops(tx: Transaction, task: int | None) -> bool:
    """Of one task, or of all. An attempt whose host had heard ends all the same, unparked."""
    asked = "state = 'live' AND stop = 'stop' AND task = ifnull(?, task)"
    return bool(await tx.all(f"UPDATE attempts SET stop = NULL WHERE {asked} RETURNING 1", task))


async def lapse(tx: Transaction, attempt: str) -> None:
    """Nothing was heard for a whole lease. The attempt keeps its fence until it is replaced."""
    for task, host in await tx.all(
        "UPDATE attempts SET lapsed = 1, verdict = 'unknown', source = 'lease ran out'"
        " WHERE id = ? AND state <> 'ended' AND NOT lapsed RETURNING task, host",
        attempt,
    ):
        tx.log("lapsed", f"no word from {host} for a whole lease", task, attempt)
