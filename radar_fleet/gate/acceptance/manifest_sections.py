"""Putting back the parts of a manifest that steer tests, and leaving its dependencies alone."""

import configparser
import copy
import io
import json
import posixpath
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from radar_fleet.config.bounded import parse_json, parse_toml

Table = dict[str, Any]


class _Format(NamedTuple):
    load: Callable[[str], Table]
    dump: Callable[[Table], str]
    steering: str  # matches the dotted keys to put back


def _dump_toml(table: Table) -> str:
    import tomlkit  # takes over 20 ms, and few runs need it

    return tomlkit.dumps(table)


def _load_ini(text: str) -> Table:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _dump_ini(table: Table) -> str:
    parser, text = configparser.ConfigParser(interpolation=None), io.StringIO()
    parser.read_dict(table)
    parser.write(text)
    return text.getvalue()


_FORMATS = {
    "pyproject.toml": _Format(
        parse_toml,
        _dump_toml,
        r"tool\.(pytest|coverage|tox|ruff|mypy|pyright|poe|taskipy|hatch\.envs|pdm\.scripts)"
        r"|(project\.entry-points|tool\.poetry\.plugins)\.pytest11|project\.scripts\.pytest",
    ),
    "setup.cfg": _Format(_load_ini, _dump_ini, r"(tool:pytest|coverage:|tox:|flake8|mypy).*"),
    "package.json": _Format(
        lambda text: parse_json(text or "{}"),
        json.dumps,
        r"scripts\..+|jest|mocha|ava|vitest|tap|c8|nyc|eslintConfig|config|workspaces",
    ),
    "Cargo.toml": _Format(
        parse_toml,
        _dump_toml,
        r"test|package\.autotests|lib\.(test|doctest|harness)|profile\.(test|dev)|lints"
        r"|workspace\.(members|default-members|exclude)",
    ),
}
_HOOK = re.compile(r"^(pre|post)(?!pare$)")
_LIFECYCLE = ("install", "prepare", "dependencies")  # scripts that npm runs by itself
_GROWS = ("workspaces", "workspace.members", "test")  # lists that honest work adds to


def has_sections(path: str) -> bool:
    return posixpath.basename(path) in _FORMATS


def put_back(path: str, old: str, new: str) -> str:
    """`new` with the steering parts of `old`. One that cannot be read is put back whole."""
    form = _FORMATS[posixpath.basename(path)]
    try:
        before, after = form.load(old), form.load(new)
        restored = _restored(before, copy.deepcopy(after), re.compile(form.steering), "")
    except (ValueError, TypeError, AttributeError, RecursionError, configparser.Error):
        return old
    return new if restored == after else form.dump(restored)


def _restored(old: Table, new: Table, steering: re.Pattern[str], prefix: str) -> Table:
    for key in [*new, *(key for key in old if key not in new)]:
        name, before, after = prefix + key, old.get(key), new.get(key)
        if not steering.fullmatch(name):
            if isinstance(before or after, dict) and isinstance(after or {}, dict):
                inner = _restored(before or {}, after or {}, steering, f"{name}.")
                new.update({key: inner} if inner or key in new else {})
        elif name in _GROWS and isinstance(after, list) and _only_grew(before or [], after):
            continue
        elif key in old:
            new[key] = before
        # A new npm script runs only if it is asked for, unless it hooks onto another.
        elif prefix != "scripts." or _HOOK.sub("", key) in (*old, *_LIFECYCLE):
            del new[key]
    return new


def _only_grew(before: list[Any], after: list[Any]) -> bool:
    added = [item for item in after if item not in before]
    # A Cargo test target that is spelt out can be switched off or pointed at another file.
    harmless = all(isinstance(item, str) and not item.startswith("!") for item in added)
    return harmless and all(item in after for item in before)
