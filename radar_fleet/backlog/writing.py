"""Writing state back into a list, changing no byte but those of the values that changed."""

import codecs
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import tenacity
import tomlkit

from radar_fleet.backlog.document import Document, Fields, read_document
from radar_fleet.backlog.states import Stage, Vocabulary
from radar_fleet.errors import RadarError
from radar_fleet.system.files import replace_file

_ERROR_TAIL = 4000
_GAP = re.compile(r"[\s,:]*")
_TABLE = re.compile(r"(?m)^(?=[ \t]*\[\[)")
_CONTENT = re.compile(r"\s*[^#\s]|.*(\"{3}|'{3})")
_DECODER = json.JSONDecoder()

Changes = dict[int, dict[str, Any]]  # by the item's position


class Progress(NamedTuple):
    stage: Stage
    attempts: int = 0
    last_error: str | None = None


class _EditedMeanwhile(RadarError):
    """Somebody saved the list between our reading and our writing."""


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(_EditedMeanwhile),
    stop=tenacity.stop_after_attempt(5),
    reraise=True,
)
def write_progress(path: Path, progress: Mapping[str, Progress]) -> None:
    """Set the state of the items with these keys, in the file as it is now.

    Raises RadarError or OSError, with the file untouched, if it cannot be read or written.
    """
    document = read_document(path)
    if not (changes := _changes(document, progress)):
        return
    edited = (_edit_toml if document.is_toml else _edit_json)(document, changes)
    with path.open("rb") as file:
        mark = codecs.BOM_UTF8 if file.read(3) == codecs.BOM_UTF8 else b""
    if not replace_file(path, mark + edited.encode(), expected=mark + document.text.encode()):
        fix = "Its states will be written with the next change."
        raise _EditedMeanwhile(f"{path} keeps changing.", fix)


def _changes(document: Document, progress: Mapping[str, Progress]) -> Changes:
    vocabulary = Vocabulary(document)
    changes = {}
    for position, (key, item) in enumerate(zip(document.keys(), document.items, strict=True)):
        if key in progress:
            wanted = vocabulary.changes(item, progress[key].stage)
            if not document.is_toml and item.key("state"):
                wanted |= _counters(item, progress[key])
            if differing := {k: v for k, v in wanted.items() if item.values.get(k) != v}:
                changes[position] = differing
    return changes


def _counters(item: Fields, progress: Progress) -> dict[str, Any]:
    """Agentum's two, which are left out for as long as they have their defaults."""
    error = progress.last_error[-_ERROR_TAIL:] if progress.last_error else None
    values = {"attempts": progress.attempts, "last_error": error}
    return {key: value for key, value in values.items() if value or key in item.values}


def _edit_toml(document: Document, changes: Changes) -> str:
    lines = document.text.replace("\r\n", "\n")
    # tomlkit needs a millisecond for each table, so it is given only those that change.
    top, *tables = _TABLE.split(lines)
    if len(tables) == len(document.items):
        for position, values in changes.items():
            tables[position] = _edit_tables(tables[position], document, {0: values})
        edited = "".join((top, *tables))
    else:
        edited = _edit_tables(lines, document, changes)
    return edited.replace("\n", "\r\n") if "\r\n" in document.text else edited


def _edit_tables(text: str, document: Document, changes: Changes) -> str:
    # New keys go before the blank lines and comments that lead up to the next table.
    lines = text.splitlines(keepends=True)
    end = max(at for at, line in enumerate(lines, 1) if _CONTENT.match(line))
    try:
        tables: Any = tomlkit.parse("".join(lines[:end]))
    except tomlkit.exceptions.TOMLKitError as error:
        raise RadarError(f"The list cannot be edited: {error}.", "Simplify that line.") from None
    for position, values in changes.items():
        tables[document.holder][position].update(values)
    return tomlkit.dumps(tables) + "".join(lines[end:])


def _edit_json(document: Document, changes: Changes) -> str:
    text = document.text
    array = len(text) - len(text.lstrip())
    if document.holder is not None:
        array = _members(text, array)[document.holder][1]
    starts = [start for start, _ in _values(text, array)]
    edits = []
    for position, values in changes.items():
        members = _members(text, starts[position])
        last_key, _, end = max(members.values())
        before = text[starts[position] : last_key]
        indent = before[len(before.rstrip()) :]
        for key, value in values.items():
            encoded = json.dumps(value)
            if key in members:
                edits.append((*members[key][1:], encoded))
            else:
                edits.append((end, end, f",{indent}{json.dumps(key)}: {encoded}"))
    pieces: list[str] = []
    at = 0
    for start, end, replacement in sorted(edits):
        pieces += (text[at:start], replacement)
        at = end
    return "".join((*pieces, text[at:]))


def _values(text: str, opening: int) -> list[tuple[int, int]]:
    """Where each value of the array at `opening` starts and ends; of an object, each key too."""
    spans, at = [], opening + 1
    while (gap := _GAP.match(text, at)) and text[gap.end()] not in "]}":
        at = _DECODER.raw_decode(text, gap.end())[1]
        spans.append((gap.end(), at))
    return spans


def _members(text: str, opening: int) -> dict[str, tuple[int, int, int]]:
    """For each key of the object at `opening`: where it starts, and its value's start and end."""
    spans = _values(text, opening)
    return {
        json.loads(text[key[0] : key[1]]): (key[0], *value)
        for key, value in zip(spans[::2], spans[1::2], strict=True)
    }
