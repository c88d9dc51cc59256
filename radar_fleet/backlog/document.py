"""Finding the items in a list's text, and the names they go by, whatever tool wrote it."""

import functools
import hashlib
import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from radar_fleet.config.bounded import parse_json, parse_toml
from radar_fleet.errors import RadarError
from radar_fleet.system.files import read_text

SIZE_LIMIT = 16 * 1024 * 1024
ITEM_LIMIT = 50_000

ID = ("id", "featureid", "storyid", "taskid")
NAME = ("name", "title", "feature", "summary")
DESCRIPTION = ("description", "goal", "desc", "task", "story")

_ITEMS = ("features", "userstories", "stories", "tasks", "task", "items", "tests", "requirements")
_FORMS = "A list is a JSON array of objects, an object that holds one, or TOML [[task]] tables."


@functools.lru_cache(maxsize=1024)
def plain(word: str) -> str:
    """One spelling for dependsOn, depends_on and Depends-On."""
    return "".join(filter(str.isalnum, word)).lower()


class Fields:
    """An object of the list, whose keys are looked up by their plain spelling."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values
        self._keys = {plain(key): key for key in values}

    def key(self, *names: str) -> str | None:
        """The first of `names` that is present, as the file spells it."""
        return next((self._keys[name] for name in names if name in self._keys), None)

    def find(self, *names: str) -> tuple[str, Any]:
        """The first of `names` that has a value, and that value."""
        for key in filter(None, map(self._keys.get, names)):
            value = self.values[key]
            if (value.strip() if isinstance(value, str) else value) not in (None, "", []):
                return key, value
        return names[0], None

    def get(self, *names: str) -> Any:
        return self.find(*names)[1]


class Document(NamedTuple):
    text: str
    is_toml: bool
    settings: Fields
    holder: str | None  # the key of the items; None for a bare array
    items: list[Fields]

    def keys(self) -> list[str]:
        """What each item is known by from one import to the next: its id, or else its words."""
        keys = []
        seen: Counter[str] = Counter()
        for item in self.items:
            if (given := item.get(*ID)) is not None:
                keys.append(str(given).strip())
                continue
            words = " ".join(f"{item.get(*NAME)} {item.get(*DESCRIPTION, 'prompt')}".split())
            words = unicodedata.normalize("NFC", words)
            digest = hashlib.sha256(words.encode(errors="replace")).hexdigest()[:12]
            seen[digest] += 1
            keys.append(f"#{digest}.{seen[digest]}")
        return keys


def is_made_up(key: str) -> bool:
    """Whether `Document.keys` made this key from an item's words."""
    return re.fullmatch(r"#[0-9a-f]{12}\.[0-9]+", key) is not None


def read_document(path: Path) -> Document:
    text = read_text(path, SIZE_LIMIT)
    is_toml = path.suffix.lower() == ".toml"
    try:
        data = parse_toml(text) if is_toml else parse_json(text)
    except ValueError as error:
        cause = f"{path} is not valid {'TOML' if is_toml else 'JSON'}: {error}."
        raise RadarError(cause, "Correct it, then import it again.") from None
    settings, holder, items = Fields({}), None, data
    if isinstance(data, dict):
        settings = Fields(data)
        holder = _holder(settings)
        items = data[holder] if holder is not None else None
    if not items or not isinstance(items, list):
        raise RadarError(f"{path} holds no items.", _FORMS)
    if len(items) > ITEM_LIMIT:
        raise RadarError(f"{path} is over the limit of {ITEM_LIMIT:,} items.", "Split it.")
    if odd := [str(at) for at, item in enumerate(items, 1) if not isinstance(item, dict)]:
        raise RadarError(f"{path} has items that are not objects: {', '.join(odd[:20])}.", _FORMS)
    return Document(text, is_toml, settings, holder, [Fields(item) for item in items])


def _holder(top: Fields) -> str | None:
    arrays = {
        plain(key): key
        for key, value in top.values.items()
        if isinstance(value, list) and any(isinstance(item, dict) for item in value)
    }
    known = [arrays[name] for name in _ITEMS if name in arrays]
    return known[0] if known else next(iter(arrays.values())) if len(arrays) == 1 else None
