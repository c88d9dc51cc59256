"""Which task each item of a list became, and what the item said at the time."""

import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from radar_fleet.backlog.items import FeatureList
from radar_fleet.backlog.matching import reworded
from radar_fleet.model import NewTask, Task
from radar_fleet.registry import tasks
from radar_fleet.registry.database import Reader, Transaction

Digests = dict[str, int]


class ItemLink(NamedTuple):
    task: Task
    imported: Digests


def digests(new: NewTask, after: tuple[str, ...]) -> Digests:
    """One for each field, so that an import changes only what was changed in the list."""
    fields: dict[str, Any] = {**new._asdict(), "after": after}
    if new.options and new.options.preface:
        fields["options"] = new.options._replace(preface=str(_digest(new.options.preface)))
    fields["pinned"] = [(path, zlib.crc32(content)) for path, content in new.pinned]
    return {name: _digest(repr(value)) for name, value in fields.items()}


def _digest(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


async def find_links(db: Reader, features: FeatureList) -> dict[str, ItemLink]:
    """By the key that each item has now. Those of items that have left the list are included."""
    goals = {item.key: item.goal for item in features.items}
    links = await _links(db, str(features.path)) or await _links_before_a_move(db, goals)
    gone = {
        key: link.task.goal
        for key, link in links.items()
        if key not in goals and not link.task.finished
    }
    new = {key: goal for key, goal in goals.items() if key not in links}
    for key, old in reworded(gone, new).items():
        links[key] = links.pop(old)
    return links


async def _links(db: Reader, file: str) -> dict[str, ItemLink]:
    rows = await db.all(
        f"SELECT {tasks.COLUMNS}, item, imported FROM list_items JOIN tasks ON id = task"
        " WHERE file = ? ORDER BY id",
        file,
    )
    return {row["item"]: ItemLink(tasks.from_row(row), json.loads(row["imported"])) for row in rows}


async def _links_before_a_move(db: Reader, goals: dict[str, str]) -> dict[str, ItemLink]:
    for file in await db.column("SELECT DISTINCT file FROM list_items"):
        if not Path(file).exists():
            links = await _links(db, file)
            same = sum(goals.get(key) == link.task.goal for key, link in links.items())
            if 2 * same > len(links):
                return links
    return {}


async def save_links(tx: Transaction, path: Path, links: dict[str, tuple[int, Digests]]) -> None:
    """The file may say anything by now, so each item is due to be written back."""
    await tx.execute_many(
        "INSERT OR REPLACE INTO list_items (file, item, task, imported) VALUES (?, ?, ?, ?)",
        ((str(path), key, task, json.dumps(imported)) for key, (task, imported) in links.items()),
    )
