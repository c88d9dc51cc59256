"""Landings: who may join a train, the intent to move trunk, and how that intent ends."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from radar_fleet.errors import RadarError, Refused
from radar_fleet.model import Check, State, Task, holds
from radar_fleet.model.transitions import Transition
from radar_fleet.registry import attempts, fleet, tasks, work
from radar_fleet.registry.database import Reader, Registry, Transaction

_AMONG = "IN (SELECT value FROM json_each(?))"
_MEMBERS = "IN (SELECT task FROM landing_members WHERE landing = ?)"


class Intent(NamedTuple):
    id: int
    tip: str


async def passed(db: Reader, project: str) -> list[Task]:
    """Tasks that hold a pass and have yet to land. Of equal priority, the first to pass leads."""
    where = f"state IN ('verified', 'done') AND project = ? AND {tasks.UNFINISHED}"
    return await tasks.select(db, f"{where} ORDER BY priority DESC, alone = '[]', record", project)


async def on_their_way(db: Reader, project: str) -> dict[int, float]:
    """Tasks that are being worked on or verified, each with when that began."""
    where = f"state IN ('working', 'claimed') AND project = ? AND {tasks.UNFINISHED}"
    rows = await db.all(f"SELECT id, updated_at FROM tasks WHERE {where}", project)
    return {row["id"]: row["updated_at"] for row in rows}


async def must_leave(db: Reader, project: str, longest: int) -> bool:
    """Whether the next train is full, or a member keeps another task from starting."""
    return bool(
        await db.value(
            "SELECT count(*) >= ? OR max(locks <> '[]' OR alone <> '[]'"
            " OR EXISTS (SELECT 1 FROM dependencies WHERE needs = tasks.id)) FROM tasks"
            f" WHERE state IN ('verified', 'done') AND project = ? AND {tasks.UNFINISHED}"
            " AND hold ISNULL",
            *(longest, project),
        )
    )


async def pass_of(db: Reader, task: Task) -> Check:
    (row,) = await db.all(
        "SELECT result, command, commit_id, tree, exit_code, duration, output, flaky"
        " FROM verifications WHERE id = ?",
        task.record,
    )
    return Check(*row)


async def reserved_paths(db: Reader, project: str) -> dict[str, int]:
    """Paths on which a task that keeps conflicting goes first, each with that task."""
    rows = await db.all(
        "SELECT value, tasks.id FROM tasks, json_each(alone)"
        f" WHERE state IN ('working', 'claimed') AND project = ? AND {tasks.UNFINISHED}",
        project,
    )
    return {row["value"]: row["id"] for row in rows}


async def last_landed(db: Reader, project: str, count: int) -> list[Task]:
    where = "project = ? AND landed NOTNULL ORDER BY landed_at DESC, id DESC LIMIT ?"
    return await tasks.select(db, where, project, count)


async def reverted_by(db: Reader, members: Collection[Task]) -> dict[int, int]:
    """For each member that is a revert, the task that it undoes."""
    query = f"SELECT task, old FROM changes WHERE kind = 'revert' AND task {_AMONG}"
    return {task: int(old) for task, old in await db.all(query, [task.id for task in members])}


async def check_not_reverted(db: Reader, landed: Task) -> None:
    reverts = "SELECT task FROM changes WHERE kind = 'revert' AND old = CAST(? AS TEXT)"
    where = f"id IN ({reverts}) AND state <> 'cancelled' AND override ISNULL"
    for revert in await tasks.select(db, where, landed.id):
        fix = f"`radar task show {revert.name}` says how that went."
        raise Refused(f"{revert.name} already reverts {landed.name}.", fix, task=landed.id)


async def intend(
    tx: Transaction, project: str, old: str, tip: str, members: Sequence[tuple[Task, str]]
) -> Intent | None:
    """Commit to landing each task as its commit. None if any has changed, or under STOP."""
    seen = [task for task, _ in members]
    now = await tasks.by_id(tx, [task.id for task in seen])
    # A pass belongs to one commit and one acceptance version, and the schema keeps it so.
    holds = all(
        now[task.id].record == task.record
        and now[task.id].state in (task.state, State.DONE)
        and not now[task.id].finished
        for task in seen
    )
    if not holds or await fleet.latch(tx) == "stop":
        return None
    landing = await tx.insert("landings", project=project, old=old, tip=tip, at=tx.now)
    await tx.execute_many(
        "INSERT INTO landing_members VALUES (?, ?, ?)",
        ((landing, task.id, commit) for task, commit in members),
    )
    await tx.execute(f"UPDATE tasks SET landing = ? WHERE id {_MEMBERS}", landing, landing)
    return Intent(landing, tip)


async def open_intent(db: Reader, project: str) -> Intent | None:
    row = await db.one(
        "SELECT id, tip FROM landings WHERE project = ? AND state = 'intended'", project
    )
    return Intent(*row) if row else None


async def complete(tx: Transaction, intent: Intent) -> None:
    """Trunk holds the intent's tip."""
    await tx.execute("UPDATE landings SET state = 'landed' WHERE id = ?", intent.id)
    members = "SELECT task, commit_id FROM landing_members WHERE landing = ?"
    for number, commit in await tx.all(members, intent.id):
        task = await tasks.get(tx, number)
        text = f"landed as {commit[:12]}"
        tx.log("landed", text, number, task.attempt, commit=commit, tip=intent.tip)
        await _land(tx, task, Transition.LAND, commit, record=task.record)


async def _land(tx: Transaction, task: Task, how: Transition, commit: str, **fields: Any) -> None:
    landed = {"landed": commit, "landed_at": tx.now, "landing": None, "alone": []}
    task = await tasks.move(tx, task, how, State.DONE, **landed, **fields)
    for number in (await reverted_by(tx, [task])).values():
        undone, mark = await tasks.get(tx, number), f"reverted by {task.name}"
        await tasks.update(tx, task, retired=True)
        await tasks.update(tx, undone, retired=True, marks=[*undone.marks, mark])
        tx.log("reverted", mark, number)


async def rediscover(tx: Transaction, task: Task, commit: str, tree: str) -> None:
    """Trunk holds this task as `commit`, and the registry, restored from a backup, did not know."""
    task = await tasks.get(tx, task.id)
    await attempts.fence_off(tx, task, "fence")
    said = "This pass is known only from the task's commit on trunk. Its own record was lost."
    check = Check("pass", task.accept, commit, tree, 0, 0, said)
    task = task._replace(attempt=None)
    record = await work.add_record(tx, task.project, task, "candidate", check)
    made = work.made(None, None, commit)
    made["marks"] = ["found on trunk after the registry was restored"]
    tx.log("landed", f"had already landed as {commit[:12]}", task.id, commit=commit, tip=commit)
    await _land(
        tx, task, Transition.REDISCOVER, commit, record=record, failure=None, override=None, **made
    )


async def void(tx: Transaction, intent: Intent) -> None:
    """Trunk never moved. The members keep their passes, for the next train."""
    await tx.execute("UPDATE landings SET state = 'void' WHERE id = ?", intent.id)
    await tx.execute(f"UPDATE tasks SET landing = NULL WHERE id {_MEMBERS}", intent.id)


async def hold(db: Registry, seen: Task, why: holds.Hold | None, reason: str | None = None) -> None:
    """Say why a task that has passed does not land yet: a hold, or what else it waits for."""
    if (seen.hold, seen.reason) == (why, reason):
        return
    async with db.transaction() as tx:
        if (task := await tasks.unchanged(tx, seen)) and task.state is seen.state:
            task = await tasks.update(tx, task, hold=why, reason=reason)
            if why or reason:
                work.log_hold(tx, "held", task)


async def excuse(tx: Transaction, landed: Task) -> None:
    """Report, once, that a landed task's command fails on trunk through no member's fault."""
    mark = "its command has since failed on trunk"
    task = await tasks.get(tx, landed.id)
    if mark not in task.marks:
        await tasks.add_mark(tx, task, mark)
        tx.log("excused", "its command fails on trunk, so nobody is blamed for that", task.id)


async def retire(tx: Transaction, task: Task, who: str, reason: str | None) -> Task:
    """Stop a landed task's command from gating, and free the tasks that it blocked."""
    if not task.landed:
        cause = f"{task.name} has not landed, so its command gates nobody else."
        raise Refused(cause, f"To drop it, run `radar task cancel {task.name}`.", task=task.id)
    if task.retired:
        return task
    await tasks.record_change(tx, task, "retire", who, old=task.accept, reason=reason)
    tx.log("retired", f"its command was retired by {who}", task.id)
    for blocked in await tasks.in_states(tx, State.BLOCKED):
        if isinstance(blocked.hold, holds.BreaksLandedWork) and task.id in blocked.hold.tasks:
            tx.log("claimed", f"up for verification again, as {task.name} is retired", blocked.id)
            await tasks.move(tx, blocked, Transition.RETIRE)
    return await tasks.update(tx, task, retired=True)


async def set_behind(tx: Transaction, project: str, why: RadarError | None) -> None:
    """Why landed work is not on the user's branch, or its remote, yet. None: it is."""
    cause, fix = (why.cause, why.fix) if why else (None, None)
    if await tx.value(
        "UPDATE projects SET behind = ?, behind_fix = ? WHERE name = ? AND behind IS NOT ?"
        " RETURNING 1",
        *(cause, fix, project, cause),
    ):
        text = cause or f"{project} has caught up with its landed work"
        tx.log("behind" if why else "published", text, project=project, fix=fix)
