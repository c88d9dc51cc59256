"""What the registry knows about each project's store, and what it learns back from one."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from radar_fleet.model import Task, holds
from radar_fleet.registry import attempts, tasks, work
from radar_fleet.registry.database import BUSY_TIMEOUT, Reader, Transaction
from radar_fleet.registry.quick_reads import FILE


class Recorded(NamedTuple):
    """The commits of one project that the registry names."""

    snapshots: dict[str, str]  # by attempt
    starts: dict[str, str]  # of the attempts that are still at work
    latest: dict[int, str]  # each task's work
    commits: set[str]  # all work that was ever handed in or checked
    tip: str | None  # of the last landing
    intended: str | None  # the tip of a landing that was cut short
    predates_store: bool


def _read(home: Path, query: str, *values: object) -> list[Any]:
    """Stores are used from threads, which cannot share the session's connection."""
    if not (home / FILE).exists():
        return []
    with closing(sqlite3.connect(home / FILE, BUSY_TIMEOUT)) as db:
        return db.execute(query, values).fetchall()


def store_name(home: Path, project: str, path: Path) -> str:
    """As in `fleet.save_project`, a project is known by its name, or else by its path."""
    query = "SELECT store FROM projects WHERE name = ?1 OR path = ?2 ORDER BY name <> ?1"
    rows = _read(home, query, project, str(path))
    return str(rows[0][0] if rows else project)


def recorded(home: Path, store: str) -> Recorded:
    def rows(columns: str, table: str, rest: str = "") -> list[Any]:
        ours = "project = (SELECT name FROM projects WHERE store = ?)"
        return _read(home, f"SELECT {columns} FROM {table} WHERE {ours} {rest}", store)

    attempts = "attempts AS a JOIN tasks ON tasks.id = a.task"
    snapshots = dict(rows("a.id, a.commit_id", attempts, "AND a.commit_id NOTNULL"))
    starts = dict(rows("a.id, a.start", attempts, "AND a.state <> 'ended'"))
    latest = dict(rows("id, commit_id", "tasks", "AND commit_id NOTNULL"))
    others = [
        *rows("commit_id", "verifications", "AND purpose = 'candidate'"),
        *rows("new", "changes JOIN tasks ON tasks.id = task", "AND changes.kind = 'submit'"),
    ]
    tips = {row[0]: row[1] for row in rows("state, tip, max(id)", "landings", "GROUP BY state")}
    return Recorded(
        snapshots,
        starts,
        latest,
        {*snapshots.values(), *latest.values(), *(row[0] for row in others if row[0])},
        tips.get("landed"),
        tips.get("intended"),
        bool(_read(home, "SELECT 1 FROM projects WHERE store = ? AND predates_store", store)),
    )


async def unlanded(db: Reader, project: str) -> list[Task]:
    return await tasks.select(db, "project = ? AND landed ISNULL", project)


async def landed_before(db: Reader, project: str, when: float) -> list[Task]:
    return await tasks.select(db, "project = ? AND landed NOTNULL AND landed_at < ?", project, when)


async def skip_fences(tx: Transaction, spent: Mapping[int, int]) -> None:
    """Never again give out an attempt id that a store knows. `spent` is each task's highest."""
    known = {row["id"]: row["fence"] for row in await tx.all("SELECT id, fence FROM tasks")}
    for task, fence in spent.items():
        if task not in known:
            await tx.execute("INSERT OR REPLACE INTO spent_fences VALUES (?, ?)", task, fence)
        elif known[task] < fence:
            await tx.execute("UPDATE tasks SET fence = ? WHERE id = ?", fence, task)
            tx.log("restored", f"attempt ids up to T{task}.{fence} are in use already", task)


async def lose_work(tx: Transaction, seen: Task) -> None:
    """The store no longer holds the task's work. Reopening the task starts it afresh."""
    if task := await tasks.unchanged(tx, seen):
        await attempts.fence_off(tx, task, "fence")
        task = await work.block(tx, task, holds.WorkMissing(task.commit_id or ""))
        await tasks.update(tx, task, base=None, commit_id=None, attempt=None)
