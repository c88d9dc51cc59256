"""The full-text index: a cache of the memory folder, brought up to date before every use."""

import contextlib
import fcntl
import marshal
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
_DOT = ord(".")

_SCHEMA = f"""
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS listing (files BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS notes (
    id INTEGER PRIMARY KEY,
    path BLOB NOT NULL UNIQUE,
    project TEXT COLLATE NOCASE,
    has_paths INTEGER,
    problem TEXT,
    title TEXT, source TEXT, scope TEXT, text TEXT
);
CREATE INDEX IF NOT EXISTS malformed ON notes (problem) WHERE problem IS NOT NULL;
CREATE INDEX IF NOT EXISTS path_scoped ON notes (project) WHERE has_paths;
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(title, text, tokenize = '{TOKENIZER}');
"""


def index_file(home: Path) -> Path:
    return home / "memory-index.db"


def query_index(home: Path, query: Callable[[sqlite3.Connection], T], empty: T) -> T:
    """What `query` finds in a current index, or `empty` if there are no notes."""
    if not memory_folder(home).is_dir():
        return empty
    folder = os.open(memory_folder(home), os.O_RDONLY)
    try:
        # Or a search with an older listing could drop a new note just before another looks for it.
        fcntl.flock(folder, fcntl.LOCK_EX)
        return _query_alone(home, query, empty)
    finally:
        os.close(folder)


def _query_alone(home: Path, query: Callable[[sqlite3.Connection], T], empty: T) -> T:
    files = _scan(memory_folder(home))
    if not files:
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
            _refresh(db, memory_folder(home), files)
            return query(db)

    try:
        return attempt()
    except (sqlite3.DatabaseError, OSError) as error:
        cause = f"Cannot build the index {index_file(home)}: {error}."
        raise RadarError(cause, "Check that its folder is writable and has space.") from None


def _scan(folder: Path) -> dict[bytes, int]:
    """Each note's change time.

    An edit in place leaves its folder's time alone, so nothing less than a `stat` of every file
    is correct. The change time is used because, unlike the modification time, no tool can set it.
    """
    files: dict[bytes, int] = {}
    settled = time.time_ns() - _TICK_NS
    waiting = [b""]
    while waiting:
        prefix = waiting.pop()
        path = os.fsencode(folder) + b"/" + prefix
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            for name in os.listdir(path):
                if name[0] == _DOT:
                    continue
                if name[-3:].lower() == b".md":
                    try:
                        changed = os.stat(name, dir_fd=descriptor).st_ctime_ns
                    except OSError:
                        continue
                    files[prefix + name] = changed if changed < settled else _UNSETTLED
                elif os.path.isdir(path + name) and not os.path.islink(path + name):
                    waiting.append(prefix + name + b"/")
    return files


def _refresh(db: sqlite3.Connection, folder: Path, files: dict[bytes, int]) -> None:
    # Version 2 has no back-references, so equal listings give equal bytes.
    listing = marshal.dumps(files, 2)
    same = db.execute("SELECT 1 FROM listing WHERE files = ?", (listing,)).fetchall()
    if same and _UNSETTLED not in files.values():
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        rows = db.execute("SELECT files FROM listing").fetchall()
        known: dict[bytes, int] = marshal.loads(rows[0][0]) if rows else {}
        stale = [name for name, at in files.items() if at == _UNSETTLED or known.get(name) != at]
        for name in (*stale, *(known.keys() - files.keys())):
            gone = db.execute("DELETE FROM notes WHERE path = ? RETURNING id", (name,)).fetchall()
            db.executemany("DELETE FROM words WHERE rowid = ?", gone)
        for name in stale:
            _insert(db, folder, name)
        db.execute("DELETE FROM listing")
        db.execute("INSERT INTO listing VALUES (?)", (listing,))


def _insert(db: sqlite3.Connection, folder: Path, name: bytes) -> None:
    try:
        note = read_note(folder, os.fsdecode(name))
    except RadarError as error:
        problem = _storable(str(error))
        db.execute("INSERT INTO notes (path, problem) VALUES (?, ?)", (name, problem))
        return
    scope = parse_scope(note.scope)
    title, source, scope_text, text = map(_storable, note[1:])
    row = db.execute(
        "INSERT INTO notes (path, project, has_paths, title, source, scope, text)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        (name, scope.project, bool(scope.paths), title, source, scope_text, text),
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
