"""Reads for hooks and shell completion, which must start fast and never fail or migrate."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

FILE = "registry.db"
# The start of a task's goal, without reading all of a long one into Python.
TITLE = "substr(ltrim(goal, char(9, 10, 13, 32)), 1, 300)"


def project_at(home: Path, checkout: Path) -> str | None:
    rows = _read(home, "SELECT name FROM projects WHERE path = ?", str(checkout))
    return rows[0][0] if rows else None


def tasks_starting(home: Path, typed: str, limit: int) -> list[tuple[int, str]]:
    """Ids and titles. Tasks that have not landed come first."""
    where = "instr('T' || id, ?) = 1 ORDER BY landed NOTNULL, id DESC LIMIT ?"
    return _read(home, f"SELECT id, {TITLE} FROM tasks WHERE {where}", typed, limit)


def _read(home: Path, query: str, *values: Any) -> list[Any]:
    address = f"{(home / FILE).absolute().as_uri()}?mode=rw"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as db:
        return db.execute(query, values).fetchall()
    return []
