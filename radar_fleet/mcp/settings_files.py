"""Editing another program's JSON, TOML or YAML settings, and keeping the rest of them."""

import io
import json
import re
from collections.abc import Callable, MutableMapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from ruamel.yaml import YAML
from tomlkit.exceptions import TOMLKitError

from radar_fleet.config.bounded import parse_json, within_limits
from radar_fleet.config.bounded_yaml import parse_yaml
from radar_fleet.errors import RadarError

HOOK_MODULE = "radar_fleet.cli.hook"

Table = MutableMapping[str, Any]


class Setting(NamedTuple):
    keys: tuple[str, ...]
    value: Any  # a list holds our items of a list that the user shares
    is_ours: bool = True  # else it is set when ours are removed


def load(path: Path, text: str) -> tuple[Table, Callable[[], str]]:
    """The file's settings, and a function that gives its text once they have been changed."""
    reader = {".json": _json, ".toml": _toml, ".yaml": _yaml}[path.suffix]
    try:
        data, dump = reader(text)
    except (ValueError, TOMLKitError) as error:
        raise unusable(path, str(error)) from None
    if not isinstance(data, MutableMapping):
        raise unusable(path, "it is not a table of settings")
    return data, dump


def unusable(path: Path, why: str) -> RadarError:
    return RadarError(f"Cannot edit {path}: {why}.", "Nothing was changed. Mend it and try again.")


def _json(text: str) -> tuple[Any, Callable[[], str]]:
    data = parse_json(text.strip() or "{}")
    indent = found[1] if (found := re.search(r"\n([ \t]+)\S", text)) else "  "
    return data, lambda: json.dumps(data, indent=indent, ensure_ascii=False) + "\n"


def _toml(text: str) -> tuple[Any, Callable[[], str]]:
    document = tomlkit.parse(within_limits(text))
    return document, document.as_string


def _yaml(text: str) -> tuple[Any, Callable[[], str]]:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 100_000
    if re.search(r"(?m)^( *)\S.*:\n\1 +- ", text):
        yaml.indent(sequence=4, offset=2)
    data = parse_yaml(text, yaml)
    comments, data = (text, {}) if data is None else ("", data)

    def dump() -> str:
        yaml.dump(data, stream := io.StringIO())
        return "\n".join(filter(None, (comments, stream.getvalue())))

    return data, dump


def is_our_hook(item: Any) -> bool:
    return HOOK_MODULE in str(item)


def put(data: Table, setting: Setting) -> bool:
    """Whether anything changed. Raises TypeError if the user's settings have another shape."""
    *parents, key = setting.keys
    for parent in parents:
        if data.get(parent) is None:
            data[parent] = {}
        if not isinstance(data := data[parent], MutableMapping):
            raise TypeError(f"{parent} is not a table")
    now = data.get(key)
    if not isinstance(setting.value, list) or now is None:
        if now == setting.value:
            return False
        data[key] = setting.value
        return True
    if not isinstance(now, list):
        raise TypeError(f"{key} is not a list")
    ours = _ours(now, setting.value)
    if [now[at] for at in ours] == setting.value:
        return False
    # Ours stay in their place, as Codex knows each hook by its position.
    for at in reversed(ours):
        del now[at]
    for at, item in enumerate(setting.value, ours[0] if ours else len(now)):
        now.insert(at, item)
    return True


def take(data: Any, keys: Sequence[str], value: Any) -> bool:
    """Remove a setting, and the tables that this leaves empty. Whether it was there."""
    key, *rest = keys
    if not isinstance(data, MutableMapping) or key not in data:
        return False
    now = data[key]
    if rest:
        found = take(now, rest, value)
    elif isinstance(value, list):
        ours = _ours(now, value) if isinstance(now, list) else []
        for at in reversed(ours):
            del now[at]
        found = bool(ours)
    else:
        found, now = True, None
    if found and not now and key in data:
        del data[key]
    return found


def _ours(items: list[Any], wanted: list[Any]) -> list[int]:
    return [at for at, item in enumerate(items) if item in wanted or is_our_hook(item)]
