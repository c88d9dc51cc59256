"""Changing the configuration file while keeping its comments, order and line ends."""

import fcntl
import os
import re
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, Table

from radar_fleet.config.bounded import parse_toml, within_limits
from radar_fleet.config.reading import parse_config, text_of
from radar_fleet.config.settings import Config
from radar_fleet.errors import RadarError
from radar_fleet.system.files import replace_file

_REMOVED = f"removed-{os.urandom(8).hex()}"  # marks the header of a table that is to go

_TEMPLATE = """\
# radar's settings. None is required, and docs/configuration.md lists them all.
# `radar project add` and `radar host add` write here too, and keep your comments.

# agent_order = ["claude", "codex"]   # the first agent, then the one that takes over
# verify_slots = 4                    # checks at once on this machine
# verify_timeout = "20m"
# deadline = "2h"                     # for each attempt

# [agents.mine]                       # any other agent: bash runs it, with the brief on stdin
# command = "my-agent --yes"
"""


def create_config(home: Path) -> bool:
    """Write a file of comments, unless there is a file. Returns whether it did."""
    file = Config(home).file
    with exclusive(home):
        return not file.exists() and replace_file(file, _TEMPLATE.encode())


@contextmanager
def edit_config(home: Path) -> Iterator[tomlkit.TOMLDocument]:
    """Yield the file's document, and save it if the result is a usable configuration."""
    with exclusive(home), _edit_file(Config(home).file, home) as document:
        yield document


def drop_entry(home: Path, section: str, name: str) -> None:
    """Remove a table on purpose: from the file and from its last good copy."""
    with exclusive(home):
        for file in filter(Path.exists, (Config(home).file, Config(home).last_good_file)):
            with _edit_file(file, home) as document:
                remove_entry(document, section, name)


@contextmanager
def _edit_file(file: Path, home: Path) -> Iterator[tomlkit.TOMLDocument]:
    saved = text_of(file)
    # tomlkit ends the lines it adds with LF, so a CRLF file is edited as LF and turned back.
    line_end = "\r\n" if "\r\n" in saved else "\n"
    before = saved.replace("\r\n", "\n")
    try:
        document = tomlkit.parse(within_limits(before))
    except (TOMLKitError, ValueError) as error:
        raise RadarError(f"{file} is not valid TOML: {error}.", "Correct that line.") from None
    yield document
    after = re.sub(rf"(?m)^.*{_REMOVED}\n?", "", document.as_string())
    try:
        parse_config(after, home)
    except RadarError as error:
        parse_config(before, home)  # A problem that was already there is reported as such.
        problems = error.cause.partition("\n")[2] or error.cause
        cause = f"That change would break {file}:\n{problems}"
        raise RadarError(cause, "Nothing was changed.") from None
    if after != before or not file.exists():
        try:
            replace_file(file, after.replace("\n", line_end).encode())
        except OSError as error:
            raise _unwritable(file, error) from None


def with_entries(text: str, home: Path, entries: Iterable[tuple[str, str]]) -> str:
    document = tomlkit.parse(text)
    for section, name in entries:
        restore_entry(document, home, section, name)
    return document.as_string()


def restore_entry(document: tomlkit.TOMLDocument, home: Path, section: str, name: str) -> None:
    """Bring back a table that has vanished, so that changing one of its keys keeps the others."""
    kept = parse_toml(text_of(Config(home).last_good_file)).get(section, {})
    if name in kept and name not in document.get(section, {}):
        set_entry(document, section, name, kept[name])


def set_entry(
    document: tomlkit.TOMLDocument, section: str, name: str, values: Mapping[str, Any]
) -> None:
    """Create or update `[section.name]`. A value of None removes its key."""
    entries = document.setdefault(section, tomlkit.table(is_super_table=True))
    if not isinstance(entries, MutableMapping) or not isinstance(entries.get(name, {}), Mapping):
        raise RadarError(f"The setting {section}.{name} must be a table.", "Correct the file.")
    if name not in entries:
        # A header among dotted keys would take in the settings that follow it.
        dotted = any(key and key.key == section and key.is_dotted() for key, _ in document.body)
        inline = dotted or isinstance(entries, InlineTable)
        entry = tomlkit.inline_table() if inline else tomlkit.table()
        entry.update({key: value for key, value in values.items() if value is not None})
        entries[name] = entry
        return
    for key, value in values.items():
        if value is None:
            entries[name].pop(key, None)
        elif entries[name].get(key) != value:
            entries[name][key] = value


def remove_entry(document: tomlkit.TOMLDocument, section: str, name: str) -> None:
    """Comments stay: tomlkit counts those above the next table as part of this one."""
    entries = document.get(section, {})
    entry = entries.get(name)
    if isinstance(entry, Table) and not entry.is_super_table():
        for key in list(entry):
            del entry[key]
        entry.comment(_REMOVED)
    else:
        entries.pop(name, None)


@contextmanager
def exclusive(home: Path) -> Iterator[None]:
    """Lock the folder rather than the file, which each save replaces."""
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(home, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise _unwritable(home, error) from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _unwritable(path: Path, error: OSError) -> RadarError:
    return RadarError(f"Cannot write {path}: {error.strerror}.", "Nothing was changed.")
