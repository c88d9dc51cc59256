"""The full-text index: a cache of the memory folder, brought up to date before every use."""

import contextlib
import fcntl
import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import tenacity

from radar_fleet.errors import RadarError
from radar_fleet.memory.notes import memory_folder, parse_scope, read_note
from radar_fleet.memory.words import TOKENIZER, fold

T = TypeVar("T")

# File times are this coarse, so a file changed so recently may change again and keep its time.
_TICK_NS = 20_000_000
_UNSETTLED = 0

_SCHEMA = f"""
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS notes (
    id INTEGER PRIMARY KEY,
    path BLOB NOT NULL UNIQUE,
    changed INTEGER NOT NULL,
    project TEXT COLLATE NOCASE,
    has_paths INTEGER,
    problem TEXT,
    title TEXT, source TEXT, scope TEXT, text TEXT
);
CREATE INDEX IF NOT EXISTS listing ON notes (path, changed);
CREATE INDEX IF NOT EXISTS malformed ON notes (problem) WHERE problem IS NOT NULL;
CREATE INDEX IF NOT EXISTS path_scoped ON notes (project) WHERE has_paths;
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(title, text, tokenize = '{TOKENIZER}');
"""


def index_file(home: Path) -> Path:
    return home / "memory-index.db"


def query_index(home: Path, query: Callable[[sqlite3.Connection], T], empty: T) -> T:
    """What `query` finds in a current index, or `empty` if there are no notes."""
    folder = memory_folder(home)
    if not folder.is_dir():
        return empty

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(sqlite3.DatabaseError),
        before_sleep=lambda _: index_file(home).unlink(missing_ok=True),  # it is only a cache
        stop=tenacity.stop_after_attempt(2),
        reraise=True,
    )
    def attempt() -> T:
        with contextlib.closing(sqlite3.connect(index_file(home), timeout=60)) as db:
            db.executescript(_SCHEMA)
            _refresh(db, folder)
            return query(db)

    lock = os.open(folder, os.O_RDONLY)
    try:
        # Or a search with an older listing could drop a new note just before another looks for it.
        fcntl.flock(lock, fcntl.LOCK_EX)
        return attempt()
    except (sqlite3.DatabaseError, OSError) as error:
        cause = f"Cannot build the index {index_file(home)}: {error}."
        raise RadarError(cause, "Check that its folder is writable and has space.") from None
    finally:
        os.close(lock)


def _scan(folder: Path) -> dict[bytes, int]:
    """Each note's change time.

    An edit in place leaves its folder's time alone, so nothing less than a `stat` of every file
    is correct. The change time is used because, unlike the modification time, no tool can set it.
    """
    files: dict[bytes, int] = {}
    settled = time.time_ns() - _TICK_NS
    root = os.fsencode(folder) + b"/"
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(b".")]
        prefix = os.path.join(parent, b"").removeprefix(root)
        for name in names:
            if name.lower().endswith(b".md") and not name.startswith(b"."):
                try:
                    changed = os.stat(root + prefix + name).st_ctime_ns
                except OSError:
                    continue
                files[prefix + name] = changed if changed < settled else _UNSETTLED
    return files


def _refresh(db: sqlite3.Connection, folder: Path) -> None:
    files = _scan(folder)
    known = dict(db.execute("SELECT path, changed FROM notes"))
    stale = [name for name, at in files.items() if at == _UNSETTLED or known.get(name) != at]
    with db:
        for name in (*stale, *(known.keys() - files.keys())):
            gone = db.execute("DELETE FROM notes WHERE path = ? RETURNING id", (name,)).fetchall()
            db.executemany("DELETE FROM words WHERE rowid = ?", gone)
        for name in stale:
            _insert(db, folder, name, files[name])


def _insert(db: sqlite3.Connection, folder: Path, name: bytes, changed: int) -> None:
    try:
        note = read_note(folder, os.fsdecode(name))
    except RadarError as error:
        values = (name, changed, _storable(str(error)))
        db.execute("INSERT INTO notes (path, changed, problem) VALUES (?, ?, ?)", values)
        return
    scope = parse_scope(note.scope)
    title, source, scope_text, text = map(_storable, note[1:])
    row = db.execute(
        "INSERT INTO notes (path, changed, project, has_paths, title, source, scope, text)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (name, changed, scope.project, bool(scope.paths), title, source, scope_text, text),
    )
    # In Obsidian a note's file name is its title.
    heading = fold(f"{title} {name[:-3].decode(errors='replace')}")
    db.execute(
        "INSERT INTO words (rowid, title, text) VALUES (?, ?, ?)",
        (row.lastrowid, heading, fold(text)),
    )


def _storable(text: str) -> str:
    """File names need not be UTF-8, but SQLite's text must be."""
    return text.encode(errors="replace").decode()
