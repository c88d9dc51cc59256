"""Choosing the notes that an agent should read before it acts."""

import math
import re
import sqlite3
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from radar_fleet.memory.index import query_index
from radar_fleet.memory.notes import StoredNote, parse_scope
from radar_fleet.memory.search import COLUMNS, notes_from, ranked
from radar_fleet.memory.words import COMMON, TOKENIZER, fold, phrase, words
from radar_fleet.protocol import Note

# The least cosine between the words of a note and of a task. One shared word is enough for two
# sentences of ten telling words each; longer texts must share more.
RELATED = 0.1

_CANDIDATES = 40
_MOST_WORDS = 200
_READ = 20_000  # characters of a task or a note that are compared
_SHORTEST_EXCERPT = 200
_COMMON_WORDS = frozenset(COMMON.split())


def recall(home: Path, project: str, text: str, budget: int) -> list[Note]:
    """The notes that bear on `text`, best first, in at most `budget` characters.

    They are the global ones and those of `project`, which may be empty.
    """
    chosen: list[Note] = []
    nothing: list[StoredNote] = []
    seen = set()
    for note in query_index(home, lambda db: _relevant(db, project, text[:_READ]), nothing):
        # One long note must leave room for the others.
        space = min(budget, max(budget // 2, _SHORTEST_EXCERPT * 5)) - len(note.title)
        if note.text in seen or space < min(len(note.text), _SHORTEST_EXCERPT):
            continue
        seen.add(note.text)
        excerpt = note.text if len(note.text) <= space else note.text[: space - 1] + "…"
        chosen.append({"title": note.title, "text": excerpt})
        budget -= len(note.title) + len(excerpt)
    return chosen


def format_notes(notes: Sequence[Note]) -> str:
    """A Markdown list. A title that is only the note's first line is not repeated."""
    entries = (
        note["text"]
        if note["text"].lstrip("# ").startswith(note["title"].rstrip("…"))
        else f"{note['title']}: {note['text']}"
        for note in notes
    )
    return "\n".join("- " + entry.replace("\n", "\n  ") for entry in entries)


def _relevant(db: sqlite3.Connection, project: str, text: str) -> list[StoredNote]:
    paths = {path.removeprefix("./").rstrip(".") for path in re.findall(r"[\w./-]+", text)}
    scoped = db.execute(f"SELECT {COLUMNS} FROM notes WHERE has_paths AND project = ?", (project,))
    named = [note for note in notes_from(scoped) if _covers(note, paths)]

    telling = [w for w in dict.fromkeys(words(text)) if w not in _COMMON_WORDS and not w.isdigit()]
    match = " OR ".join(map(phrase, telling[:_MOST_WORDS]))
    # No project has the name "/", which leaves the global notes.
    candidates = [
        note
        for note in ranked(db, match, project or "/", _CANDIDATES)
        if _near_its_paths(note, telling)
    ]
    if not candidates:
        return named
    task, *others = _weights(db, [text, *(f"{n.title}\n{n.text[:_READ]}" for n in candidates)])
    return named + [
        note
        for note, other in zip(candidates, others, strict=True)
        if sum(weight * other.get(stem, 0) for stem, weight in task.items()) >= RELATED
    ]


def _covers(note: StoredNote, paths: set[str]) -> bool:
    patterns = [path.removeprefix("./").rstrip("/") for path in parse_scope(note.scope).paths]
    return any(
        fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*")
        for pattern in patterns
        for path in paths
    )


def _near_its_paths(note: StoredNote, telling: list[str]) -> bool:
    """A note on src/billing may bear on a task that says "billing", and on no other."""
    paths = parse_scope(note.scope).paths
    return not paths or not set(words(" ".join(paths))).isdisjoint(telling)


def _weights(db: sqlite3.Connection, texts: list[str]) -> list[dict[str, float]]:
    """Each text as a unit vector over the stems of its telling words, by the index's stemmer."""
    db.executescript(f"""
        PRAGMA temp_store = MEMORY;
        CREATE VIRTUAL TABLE temp.texts USING fts5(text, tokenize = '{TOKENIZER}');
        CREATE VIRTUAL TABLE temp.stems USING fts5vocab(texts, instance);
    """)
    rows = enumerate(map(fold, [*texts, COMMON]))
    db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", rows)
    vectors: list[dict[str, float]] = [{} for _ in range(len(texts) + 1)]
    for text, stem, count in db.execute("SELECT doc, term, count(*) FROM stems GROUP BY 1, 2"):
        vectors[text][stem] = 1 + math.log(count)
    common = vectors.pop()
    units = []
    for vector in vectors:
        kept = {s: weight for s, weight in vector.items() if s not in common and not s.isdigit()}
        length = math.hypot(*kept.values())
        units.append({stem: weight / length for stem, weight in kept.items()})
    return units
