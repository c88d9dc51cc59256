"""`radar memory`: adding, listing and searching notes."""

import sys
from typing import Annotated

from typer import Argument, Option

from radar_fleet.cli.common import Json, emit, print_json, say, warn
from radar_fleet.config import radar_home
from radar_fleet.memory import search as searching
from radar_fleet.memory.notes import SIZE_LIMIT, add_note

InProject = Annotated[
    str | None, Option(metavar="P", help="Only this project's notes and the global ones.")
]


def add(
    text: Annotated[list[str], Argument(help="The note, or - to read it from stdin.")],
    scope: Annotated[
        str, Option(help="global, a project (shop), or paths in one (shop:src/billing).")
    ] = "global",
    source: Annotated[str, Option(help="Where it comes from.")] = "by hand",
    as_json: Json = False,
) -> None:
    """Keep a decision or a lesson for the agents whose work it bears on.

    Example:
      radar memory add "Prices are whole cents, never floats" --scope shop:src/billing
    """
    note = " ".join(text)
    if note == "-":
        note = sys.stdin.buffer.read(SIZE_LIMIT + 1).decode("utf-8-sig", errors="replace")
    path = add_note(radar_home(), note, source=source, scope=scope)
    emit({"path": str(path)}, as_json, f"Saved {path}")


def list_notes(project: InProject = None, as_json: Json = False) -> None:
    """List the notes.

    Example:
      radar memory list --project shop
    """
    found = searching.list_notes(radar_home(), project)
    _show(found, "", as_json, "No notes yet. `radar memory add TEXT` adds one.")


def search(
    words: Annotated[list[str], Argument(help="Punctuation in them is only text.")],
    local: Annotated[
        bool, Option("--local", help="Search this machine's notes (the default).")
    ] = True,
    project: InProject = None,
    limit: Annotated[int, Option(min=1, max=100_000, help="The most to show.")] = 10,
    as_json: Json = False,
) -> None:
    """Find notes, best first, whatever their letter case or accents.

    Example:
      radar memory search --local rounding of prices
    """
    sought = " ".join(words)
    found = searching.search_notes(radar_home(), sought, project, limit)
    _show(found, sought, as_json, "No note matches.")


def _show(found: searching.Found, sought: str, as_json: bool, if_none: str) -> None:
    for problem in found.malformed:
        warn(f"Skipped a note: {problem}")
    notes = [searching.describe(note, sought) for note in found.notes]
    if as_json:
        print_json(notes)
    else:
        entry = "{path}  [{scope}; {source}]\n  {snippet}"
        say("\n".join(map(entry.format_map, notes)) or if_none)
