"""Listing notes, and searching them for a person's words."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from radar_fleet.memory.index import query_index
from radar_fleet.memory.notes import StoredNote
from radar_fleet.memory.words import fold, phrase, words

COLUMNS = "path, notes.title, source, scope, notes.text"

_MOST_WORDS = 64
_SNIPPET_WORDS = 24
_SNIPPET_LENGTH = 240
_IN_PROJECT = "(:project IS NULL OR project IS NULL OR project = :project)"


class Found(NamedTuple):
    notes: list[StoredNote]
    malformed: list[str]  # one message for each file that could not be read as a note


def list_notes(home: Path, project: str | None = None) -> Found:
    def query(db: sqlite3.Connection) -> Found:
        sql = f"SELECT {COLUMNS} FROM notes WHERE problem IS NULL AND {_IN_PROJECT} ORDER BY path"
        return Found(notes_from(db.execute(sql, {"project": project})), _malformed(db))

    return query_index(home, query, Found([], []))


def search_notes(home: Path, text: str, project: str | None = None, limit: int = 10) -> Found:
    """The notes with all the words of `text`, or failing that with any; best first."""
    phrases = [phrase(word) for word in text.split() if words(word)][:_MOST_WORDS]

    def query(db: sqlite3.Connection) -> Found:
        notes = ranked(db, " AND ".join(phrases), project, limit)
        if not notes and len(phrases) > 1:
            notes = ranked(db, " OR ".join(phrases), project, limit)
        return Found(notes, _malformed(db))

    return query_index(home, query, Found([], []))


def ranked(db: sqlite3.Connection, match: str, project: str | None, limit: int) -> list[StoredNote]:
    if not match:
        return []
    sql = f"""SELECT {COLUMNS} FROM words CROSS JOIN notes ON id = words.rowid
        WHERE words MATCH :match AND {_IN_PROJECT} ORDER BY bm25(words, 3, 1), path LIMIT :limit"""
    return notes_from(db.execute(sql, {"match": match, "project": project or None, "limit": limit}))


def notes_from(rows: Iterable[tuple[Any, ...]]) -> list[StoredNote]:
    return [StoredNote(path.decode(errors="replace"), *rest) for path, *rest in rows]


def describe(note: StoredNote, sought: str = "") -> dict[str, str]:
    """A note as JSON, with the stretch of its text around the first word that was sought."""
    # The index matches other endings of a word too.
    stems = [word[: max(4, len(word) - 3)] for word in words(sought)[:_MOST_WORDS]]
    pieces = note.text.split()
    hits = (i for i, piece in enumerate(pieces) if any(stem in fold(piece) for stem in stems))
    start = max(0, min(next(hits, 0) - 6, len(pieces) - _SNIPPET_WORDS)) if stems else 0
    shown = " ".join(pieces[start : start + _SNIPPET_WORDS])
    cut = start + _SNIPPET_WORDS < len(pieces) or len(shown) > _SNIPPET_LENGTH
    snippet = ("…" if start else "") + shown[:_SNIPPET_LENGTH] + ("…" if cut else "")
    return {**note._asdict(), "snippet": snippet}


def _malformed(db: sqlite3.Connection) -> list[str]:
    rows = db.execute("SELECT problem FROM notes WHERE problem IS NOT NULL ORDER BY problem")
    return [problem for (problem,) in rows]
