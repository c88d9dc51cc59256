"""Finding the task that each item of a list became, and what the list has changed since."""

import json
import zlib
from pathlib import Path
from typing import Any

from radar_fleet.backlog.document import is_made_up
from radar_fleet.backlog.items import FeatureList
from radar_fleet.model import NewTask, Options
from radar_fleet.registry import list_items
from radar_fleet.registry.database import Reader
from radar_fleet.registry.list_items import Digests, ItemLink

_ALIKE = 0.5  # the share of their words that two wordings of one item have in common
_MOST_PAIRS = 250_000


def digests(new: NewTask, after: tuple[str, ...]) -> Digests:
    """One for each field, so that an import keeps what `task edit` did to the others."""
    return {name: _digest(json.dumps(value)) for name, value in _fields(new, after).items()}


def changed_fields(new: NewTask, after: tuple[str, ...], link: ItemLink) -> list[str]:
    def is_same(name: str, value: Any) -> bool:
        if name not in link.imported:  # a field that radar has gained since
            return bool(value == NewTask._field_defaults.get(name))
        # Version 0.1.0 stored the digest of each value as Python spells it.
        return any(link.imported[name] == _digest(spell(value)) for spell in (json.dumps, repr))

    changed = [name for name, value in _fields(new, after).items() if not is_same(name, value)]
    # Only a list sets options, so the task itself still has those of the last import.
    return changed + ["options"] * (_given(new.options) != _given(link.task.options))


def _fields(new: NewTask, after: tuple[str, ...]) -> dict[str, Any]:
    pinned = [(path, zlib.crc32(content)) for path, content in new.pinned]
    fields = new._asdict() | {"after": after, "pinned": pinned}
    del fields["options"]
    return fields


def _given(options: Options | None) -> str:
    return json.dumps([value or None for value in options or Options()])


def _digest(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


async def find_links(db: Reader, features: FeatureList) -> dict[str, ItemLink]:
    """By the key that each item has now. Those of items that have left the list are included."""
    goals = {item.key: item.goal for item in features.items}
    links = await list_items.links(db, str(features.path)) or await _links_before_a_move(db, goals)
    gone = {
        key: link.task.goal
        for key, link in links.items()
        if key not in goals and not link.task.finished
    }
    new = {key: goal for key, goal in goals.items() if key not in links}
    for key, old in _reworded(gone, new).items():
        links[key] = links.pop(old)
    return links


async def _links_before_a_move(db: Reader, goals: dict[str, str]) -> dict[str, ItemLink]:
    for file in await list_items.files(db):
        if not Path(file).exists():
            links = await list_items.links(db, file)
            same = sum(goals.get(key) == link.task.goal for key, link in links.items())
            if 2 * same > len(links):
                return links
    return {}


def _reworded(gone: dict[str, str], new: dict[str, str]) -> dict[str, str]:
    """The earlier key of each new item that has no id and was only reworded. Values are goals."""
    before, after = (
        {key: set(goal.casefold().split()) for key, goal in goals.items() if is_made_up(key)}
        for goals in (gone, new)
    )
    if len(before) * len(after) > _MOST_PAIRS:
        pairs = list(zip(after, before, strict=False))
    else:
        pairs = [(key, old) for key in after for old in before]

    def likeness(pair: tuple[str, str]) -> float:
        one, other = after[pair[0]], before[pair[1]]
        return 2 * len(one & other) / (len(one) + len(other) or 1)

    found: dict[str, str] = {}
    taken = set()
    for key, old in sorted((p for p in pairs if likeness(p) >= _ALIKE), key=likeness, reverse=True):
        if key not in found and old not in taken:
            found[key] = old
            taken.add(old)
    return found
