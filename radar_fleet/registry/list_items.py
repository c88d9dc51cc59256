"""Which task each item of a feature list became, and what importing a list asks of tasks."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from radar_fleet.model import Task
from radar_fleet.registry import tasks
from radar_fleet.registry.database import Reader, Transaction

Digests = dict[str, int]  # of what the item said for each field, when it was last imported


class ItemLink(NamedTuple):
    task: Task
    imported: Digests


class StaleItem(NamedTuple):
    """An item whose task has changed since its file was last written."""

    key: str
    task: Task
    changes: int


async def files(db: Reader) -> list[str]:
    return await db.column("SELECT DISTINCT file FROM list_items")


async def links(db: Reader, file: str) -> dict[str, ItemLink]:
    """By each item's key, oldest task first."""
    rows = await db.all(
        f"SELECT {tasks.COLUMNS}, item, imported FROM list_items JOIN tasks ON id = task"
        " WHERE file = ? ORDER BY id",
        file,
    )
    return {row["item"]: ItemLink(tasks.from_row(row), json.loads(row["imported"])) for row in rows}


async def save_links(tx: Transaction, file: str, items: Mapping[str, tuple[int, Digests]]) -> None:
    """The file may say anything by now, so each item is due to be written back."""
    await tx.execute_many(
        "INSERT OR REPLACE INTO list_items (file, item, task, imported) VALUES (?, ?, ?, ?)",
        ((file, key, task, imported) for key, (task, imported) in items.items()),
    )


async def stale_files(db: Reader) -> list[Path]:
    return list(map(Path, await db.column("SELECT DISTINCT file FROM list_items WHERE stale")))


async def stale_in(db: Reader, file: Path) -> list[StaleItem]:
    rows = await db.all(
        f"SELECT {tasks.COLUMNS}, item, stale FROM list_items INDEXED BY list_items_stale"
        " JOIN tasks ON id = task WHERE stale AND file = ?",
        str(file),
    )
    return [StaleItem(row["item"], tasks.from_row(row), row["stale"]) for row in rows]


async def mark_written(tx: Transaction, items: Iterable[StaleItem]) -> None:
    """One that has changed again meanwhile stays stale."""
    update = "UPDATE list_items SET stale = 0 WHERE task = ? AND stale = ?"
    await tx.execute_many(update, ((item.task.id, item.changes) for item in items))


async def last_task(db: Reader) -> int:
    return int(await db.value("SELECT ifnull(max(id), 0) FROM tasks"))


async def drop_dependencies(tx: Transaction, ids: Iterable[int]) -> None:
    await tx.execute_many("DELETE FROM dependencies WHERE task = ?", ((task,) for task in ids))
