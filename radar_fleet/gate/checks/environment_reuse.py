"""With no `setup`: when the checkout's environments serve a commit, and when they would lie."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from radar_fleet.config.bounded import parse_json, parse_toml
from radar_fleet.environment import provision
from radar_fleet.gate.acceptance import layouts
from radar_fleet.gate.checks.checkout import Checkout, NeedsUser

NEEDS_SETUP = "The project needs a `setup`"

_MANIFESTS = {
    "python": re.compile(r"(pyproject\.toml|setup\.(py|cfg)|Pipfile|requirements.*\.txt)$"),
    "node": re.compile(r"(^|/)package\.json$"),
}
_DEPENDENCY_KEY = re.compile(r"dependenc|^(overrides|resolutions|workspaces|sources)$", re.I)
_REQUIRES = re.compile(r"\w+_requires?\s*=\s*(\[[^]]*\]|\{[^}]*\}|(?:\n[ \t]+.*)+|.*)")
_SLACK = 2.0  # seconds by which an installer may write its lockfile after its packages


class Reuse(NamedTuple):
    borrowed: list[str]
    setup: str | None
    fallback: list[str] | None  # what would serve if that setup fails
    is_stale: bool = False  # the fallback may lack what the lockfile names


def plan(checkout: Checkout, tree: Path, tracked: Sequence[str]) -> Reuse:
    """`tracked` holds the tree's manifests."""
    borrowed: list[str] = []
    fallback: list[str] = []
    commands: list[str] = []
    needed = is_stale = False
    for kind, manifest in _MANIFESTS.items():
        owned = [name for name in checkout.environments if _kind(name) == kind]
        names = [name for name in owned if provision.is_vacant(tree, name)]
        folders = sorted({"", *map(posixpath.dirname, owned)})
        installs = [
            f"(cd {shlex.quote(folder)} && {command})" if folder else command
            for folder in folders
            if (command := provision.installer(kind, tree / folder))
        ]
        files = [
            path
            for path in sorted({*tracked, *checkout.manifests})
            if manifest.search(path) or posixpath.basename(path) in provision.INSTALLERS[kind]
            if not layouts.is_test(path)
        ]
        differing = [path for path in files if _read(tree / path) != _read(checkout.path / path)]
        why = next(_objections(checkout.path, tree, names, differing), None) if names else None
        if why and not installs:
            fix = f'Add one, such as setup = "{_EXAMPLES[kind]}", to the project in config.toml.'
            raise NeedsUser(f"{NEEDS_SETUP}: {why}, so {names[-1]} cannot be borrowed.", fix)
        is_behind = bool(installs and names) and _is_behind(checkout.path, names, files)
        if installs and (why or differing or not names or is_behind):
            is_stale = is_stale or is_behind
            commands += installs
            fallback += names
            needed = needed or bool(why or not names)
        else:
            borrowed += names
    return Reuse(borrowed, " && ".join(commands) or None, None if needed else fallback, is_stale)


_EXAMPLES = {
    "python": "python3 -m venv .venv && .venv/bin/pip install -e . pytest",
    "node": "npm install",
}


def _kind(environment: str) -> str:
    return "node" if posixpath.basename(environment) == "node_modules" else "python"


def _read(path: Path) -> str:
    # A commit's link could name any file of the user's, or a device.
    if path.is_symlink() or not path.is_file():
        return ""
    return path.read_text("utf-8-sig", errors="replace")


def _objections(
    checkout: Path, tree: Path, names: Sequence[str], differing: Sequence[str]
) -> Iterator[str]:
    for path in differing:
        if _dependencies(path, _read(tree / path)) != _dependencies(path, _read(checkout / path)):
            yield f"the dependencies in {path} are not those of the checkout"
    for name in names:
        if copy := installed_copy(checkout / name, checkout):
            yield f"tests would import the installed copy of {copy}, not the work"


def _dependencies(path: str, text: str) -> object:
    with suppress(ValueError):
        if path.endswith(("package.json", "pyproject.toml")):
            parse = parse_json if path.endswith(".json") and text else parse_toml
            return dict(_declared(parse(text), ()))
    if path.endswith(("setup.py", "setup.cfg")):
        return _REQUIRES.findall(text)
    return sorted(filter(None, (line.partition(" #")[0].strip() for line in text.splitlines())))


def _declared(table: object, keys: tuple[str, ...]) -> Iterator[tuple[object, object]]:
    for key, value in table.items() if isinstance(table, dict) else ():
        if not _DEPENDENCY_KEY.search(key):
            yield from _declared(value, (*keys, key))
        elif value:
            yield (*keys, key), sorted(map(str, value)) if isinstance(value, list) else value


def installed_copy(environment: Path, checkout: Path) -> str | None:
    """A package of the checkout that is installed in a Python environment, and not editable."""
    for record in environment.glob("lib/python*/site-packages/*.dist-info/direct_url.json"):
        with suppress(ValueError, LookupError, OSError):
            origin = json.loads(record.read_bytes())
            source = Path(unquote(origin["url"]).removeprefix("file://"))
            is_own = "dir_info" in origin or source.parent.name == "dist"
            is_editable = origin.get("dir_info", {}).get("editable")
            if is_own and not is_editable and source.is_relative_to(checkout):
                return record.parent.name.partition("-")[0]
    return None


def _is_behind(checkout: Path, names: Sequence[str], files: Sequence[str]) -> bool:
    """Landed work changes the checkout's lockfile, and installs nothing there."""
    patterns = ("lib/python*/site-packages", ".package-lock.json", ".modules.yaml", ".yarn-*")
    stamps = [checkout / name for name in names]
    stamps += [path for top in stamps for pattern in patterns for path in top.glob(pattern)]
    installed = max(path.stat().st_mtime for path in stamps)
    locks = [checkout / path for path in files if path.endswith(provision.LOCKFILES)]
    return any(path.exists() and path.stat().st_mtime > installed + _SLACK for path in locks)
