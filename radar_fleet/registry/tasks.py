"""Reading tasks, opening them, and the one way in which their states change."""

import json
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from radar_fleet.errors import RadarError, Refused
from radar_fleet.model import NewTask, Options, State, Task, task_name
from radar_fleet.model.holds import Hold
from radar_fleet.model.transitions import Transition
from radar_fleet.registry.database import Reader, Row, Transaction

COLUMNS = ", ".join(Task._fields)
UNFINISHED = "landed ISNULL AND override ISNULL"

# Naming the projects lets the index of landed tasks serve.
LANDED_SINCE = "project IN (SELECT name FROM projects) AND landed NOTNULL AND landed_at >= ?"
_LISTS = ("may_change", "locks", "alone", "marks")


def from_row(row: Row) -> Task:
    """The task in a row of `COLUMNS`."""
    values = dict(zip(Task._fields, row, strict=False))
    values.update({name: json.loads(values[name]) for name in _LISTS})
    values.update(state=State(values["state"]), options=Options(**json.loads(values["options"])))
    values["hold"] = values["hold"] and Hold.from_json(json.loads(values["hold"]))
    return Task(**values)


async def select(db: Reader, where: str, *values: Any) -> list[Task]:
    rows = await db.all(f"SELECT {COLUMNS} FROM tasks WHERE {where}", *values)
    return [from_row(row) for row in rows]


async def get(db: Reader, task: int) -> Task:
    for found in await select(db, "id = ?", task):
        return found
    raise RadarError(f"There is no task {task_name(task)}.", "`radar task list` shows them all.")


async def by_id(db: Reader, ids: Sequence[int]) -> dict[int, Task]:
    found = await select(db, "id IN (SELECT value FROM json_each(?))", ids)
    return {task.id: task for task in found}


async def in_states(db: Reader, *states: State) -> list[Task]:
    """Tasks that have neither landed nor been overridden, most urgent first."""
    marks = ", ".join("?" * len(states))
    where = f"state IN ({marks}) AND {UNFINISHED} ORDER BY priority DESC, id"
    return await select(db, where, *states)


async def ready(db: Reader, limit: int, offset: int = 0) -> list[Task]:
    """Open tasks whose dependencies have landed, most urgent first."""
    where = "state = 'open' AND waiting = 0 ORDER BY priority DESC, id LIMIT ? OFFSET ?"
    return await select(db, where, limit, offset)


async def waits_for(db: Reader, task: int) -> list[Task]:
    needs = "SELECT needs FROM dependencies WHERE task = ?"
    return await select(db, f"id IN ({needs}) AND {UNFINISHED} ORDER BY id", task)


async def neighbours(db: Reader, task: int, limit: int) -> tuple[list[Task], list[Task]]:
    """The first of the tasks that it comes after, and of those that come after it."""
    where = "id IN (SELECT {} FROM dependencies WHERE {} = ? ORDER BY 1 LIMIT ?) ORDER BY id"
    needed = await select(db, where.format("needs", "task"), task, limit)
    return needed, await select(db, where.format("task", "needs"), task, limit)


async def landed_since(db: Reader, since: float, limit: int) -> list[Task]:
    """The latest, in the order of their landing."""
    latest = f"SELECT id FROM tasks WHERE {LANDED_SINCE} ORDER BY landed_at DESC LIMIT ?"
    return await select(db, f"id IN ({latest}) ORDER BY landed_at, id", since, limit)


async def held_locks(db: Reader) -> dict[str, int]:
    """Each lock that a task between dispatch and landing holds, with that task."""
    under_way = f"state IN ('working', 'claimed', 'verified', 'done') AND {UNFINISHED}"
    holders = await select(db, f"{under_way} AND (locks <> '[]' OR alone <> '[]')")
    return {lock: task.id for task in holders for lock in task.exclusive}


async def answers(db: Reader, task: int) -> list[tuple[str, str]]:
    """Each question that its agents asked, with the answer."""
    query = "SELECT old, new FROM changes WHERE task = ? AND kind = 'answer' ORDER BY id"
    return [(question, answer) for question, answer in await db.all(query, task)]


async def feedback(db: Reader, task: int) -> list[str]:
    """The reason for each time that it was reopened, oldest first."""
    query = "SELECT reason FROM changes WHERE task = ? AND kind = 'reopen' ORDER BY id"
    return await db.column(query, task)


async def last_change_at(db: Reader, task: int, *kinds: str) -> float:
    """When a change of one of these kinds was last recorded, or 0."""
    where = "task = ? AND kind IN (SELECT value FROM json_each(?))"
    return await db.value(f"SELECT max(at) FROM changes WHERE {where}", task, kinds) or 0


async def pinned_paths(db: Reader, task: int) -> list[str]:
    return await db.column("SELECT path FROM pinned_files WHERE task = ?", task)


async def pinned_files(db: Reader, task: int) -> dict[str, bytes]:
    rows = await db.all("SELECT path, content FROM pinned_files WHERE task = ?", task)
    return {row["path"]: row["content"] for row in rows}


async def open_tasks(tx: Transaction, new: Sequence[NewTask]) -> list[int]:
    """Store tasks whose commands have been checked. Their ids are consecutive."""
    first = 1 + await tx.value("SELECT ifnull(max(id), 0) FROM tasks")
    numbered = list(enumerate(new, first))
    given = ("project", "goal", "accept", "agent", "model", "priority", "may_change", "locks")
    await tx.execute_many(
        f"INSERT INTO tasks (id, opened_at, updated_at, options, {', '.join(given)})"
        f" VALUES (?, ?, ?, ?{', ?' * len(given)})",
        ((task, tx.now, tx.now, n.options or {}, *attrgetter(*given)(n)) for task, n in numbered),
    )
    await add_dependencies(tx, ((task, needs) for task, n in numbered for needs in n.after))
    await pin_files(tx, ((task, *file) for task, n in numbered for file in n.pinned))
    for task, _ in numbered:
        tx.log("opened", "opened", task)
    return [task for task, _ in numbered]


async def add_dependencies(tx: Transaction, pairs: Iterable[tuple[int, int]]) -> None:
    """Each pair is a task and one that it needs."""
    await tx.execute_many(
        "INSERT INTO dependencies (task, needs) VALUES (?, ?) ON CONFLICT DO NOTHING", pairs
    )


async def set_dependencies(tx: Transaction, task: int, needs: Sequence[int]) -> None:
    await tx.execute("DELETE FROM dependencies WHERE task = ?", task)
    await add_dependencies(tx, ((task, other) for other in needs))
    circular = await tx.value(
        "WITH RECURSIVE needed(id) AS (SELECT needs FROM dependencies WHERE task = ?"
        " UNION SELECT needs FROM dependencies JOIN needed ON task = needed.id)"
        " SELECT 1 FROM needed WHERE id = ?",
        task,
        task,
    )
    if circular:
        cause = f"{task_name(task)} would wait for itself."
        raise Refused(cause, "Leave out the task that depends on it.", task=task)


async def pin_files(tx: Transaction, files: Iterable[tuple[int, str, bytes]]) -> None:
    await tx.execute_many(
        "INSERT OR REPLACE INTO pinned_files (task, path, content) VALUES (?, ?, ?)", files
    )


async def move(
    tx: Transaction, task: Task, why: Transition, to: State | None = None, **fields: Any
) -> Task:
    """Change a task's state. Unless `fields` say otherwise, it then has no pass and no hold."""
    to = to or why.targets[0]
    if task.state not in why.sources or to not in why.targets:
        raise AssertionError(f"{why.name} cannot take {task.name} from {task.state} to {to}")
    cleared = dict.fromkeys(("resume", "hold", "reason", "record"))
    return await _write(tx, task, cleared | fields | {"state": to})


async def update(tx: Transaction, task: Task, **fields: Any) -> Task:
    """Write `fields` to a task that was read in this transaction, and return it as it now is."""
    assert "state" not in fields, "a state changes only by a transition"
    return await _write(tx, task, fields)


async def add_mark(tx: Transaction, task: Task, mark: str) -> Task:
    return task if mark in task.marks else await update(tx, task, marks=[*task.marks, mark])


async def _write(tx: Transaction, task: Task, fields: dict[str, Any]) -> Task:
    assignments = "".join(f", {name} = ?" for name in fields)
    write = f"UPDATE tasks SET updated_at = ?{assignments} WHERE id = ? RETURNING {COLUMNS}"
    (row,) = await tx.all(write, tx.now, *fields.values(), task.id)
    return from_row(row)


async def say_why_stuck(
    tx: Transaction, stuck: Iterable[tuple[int, Hold | None, str | None]]
) -> None:
    """Give open tasks that cannot start a hold, or else a reason."""
    await tx.execute_many(
        "UPDATE tasks SET hold = ?, reason = ?, updated_at = ? WHERE id = ? AND state = 'open'",
        ((hold, reason, tx.now, task) for task, hold, reason in stuck),
    )


async def forget_why_stuck(tx: Transaction) -> None:
    """The next dispatch says it again, of the tasks for which it still holds."""
    await tx.execute("UPDATE tasks SET hold = NULL WHERE state = 'open' AND hold NOTNULL")


async def unchanged(db: Reader, seen: Task) -> Task | None:
    """The task now, if what was checked about `seen` still holds for it."""
    task = await get(db, seen.id)
    # Closing a verified task changes nothing that a check was about.
    states = {task.state, seen.state}
    same_state = len(states) == 1 or states == {State.VERIFIED, State.DONE}
    work = ("fence", "commit_id", "accept_version", "landed", "override")
    return task if same_state and all(getattr(task, f) == getattr(seen, f) for f in work) else None


async def strike(tx: Transaction, task: Task, kind: str) -> int:
    """Count one more mishap of this kind in the task's round, and return the count."""
    count: int = await tx.value(
        "INSERT INTO strikes VALUES (?, ?, 1)"
        " ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count",
        task.id,
        kind,
    )
    return count


async def record_change(
    tx: Transaction,
    task: Task,
    kind: str,
    who: str,
    *,
    old: Any = None,
    new: Any = None,
    reason: str | None = None,
) -> None:
    change = {"kind": kind, "old": old, "new": new, "reason": reason, "who": who}
    await tx.insert("changes", task=task.id, at=tx.now, **change)
