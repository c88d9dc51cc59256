"""What the shell offers for a task's id."""

import sqlite3
from contextlib import closing, suppress

from radar_fleet.config import radar_home
from radar_fleet.model import task_name
from radar_fleet.registry.database import FILE
from radar_fleet.views.attempt_objects import TITLE, title
from radar_fleet.views.text import line

OFFERED = 50


def task_ids(typed: str) -> list[tuple[str, str]]:
    """The tasks whose ids start so, those that have not landed first, each with its title."""
    address = f"{(radar_home() / FILE).absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as db:
        rows = db.execute(
            f"SELECT id, {TITLE} FROM tasks WHERE instr('T' || id, ?) = 1"
            f" ORDER BY landed NOTNULL, id DESC LIMIT {OFFERED}",
            [typed],
        )
        return [(task_name(task), _inert(title(goal))) for task, goal in rows]
    return []


def _inert(words: str) -> str:
    """zsh is handed a description as source code, so only letters and digits go in it."""
    return line("".join(c if c.isalnum() else " " for c in words), 60)
