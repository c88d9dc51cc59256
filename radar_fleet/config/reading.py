"""Reading the configuration file, with every problem in it reported at once."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from radar_fleet.agents.environment import is_paid_key
from radar_fleet.config.bounded import parse_toml
from radar_fleet.config.settings import LOCAL, Config, Host
from radar_fleet.errors import RadarError
from radar_fleet.model import BUILT_IN_AGENTS
from radar_fleet.system.files import read_text

SIZE_LIMIT = 1024 * 1024
NUMBER_LIMIT = 10**15  # of any setting, with room for the nines that people write for "no limit"
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
NAME_RULE = "must be at most 64 letters, digits, dots, dashes and underscores"

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"


def radar_home() -> Path:
    return Path(os.environ.get("RADAR_HOME") or "~/.radar").expanduser().absolute()


def parse_duration(text: str) -> float | None:
    """Seconds in "90s", "20m" or "1h30m"; None if it is no duration."""
    text = text.strip().lower()
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_DURATION_PART, text))


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of `known`, or else all of them."""
    known = list(known)
    if near := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean {near[0]}?"
    return f"Known: {', '.join(known) or 'none'}."


def load_config(home: Path | None = None) -> Config:
    home = home or radar_home()
    return parse_config(text_of(Config(home).file), home)


def text_of(file: Path) -> str:
    return read_text(file, SIZE_LIMIT) if file.exists() else ""


def parse_config(text: str, home: Path) -> Config:
    file = Config(home).file
    try:
        table = parse_toml(text)
    except ValueError as error:
        raise RadarError(f"{file} is not valid TOML: {error}.", "Correct that line.") from None
    reader = _SettingsReader(home)
    config: Config = reader.record(Config, table, "", home=home)
    if problems := reader.problems or list(_problems_between(config)):
        listed = "".join(f"\n  {problem}" for problem in problems)
        raise RadarError(f"{file} has settings that cannot be used:{listed}", "Correct the file.")
    hosts = dict(config.hosts) or {LOCAL: Host(LOCAL)}
    for name, host in hosts.items():
        if host.is_local and "dir" not in table.get("hosts", {}).get(name, {}):
            hosts[name] = host._replace(dir=str(home / "worker"))
    return config._replace(hosts=hosts)


def _problems_between(config: Config) -> Iterator[str]:
    agents = list(dict.fromkeys([*BUILT_IN_AGENTS, *config.agents]))
    for name in config.agent_order:
        if name not in agents:
            yield f"agent_order: there is no agent {name}. {suggestion(name, agents)}"
    for name, agent in config.agents.items():
        if not agent.command and name not in BUILT_IN_AGENTS:
            built_in = ", ".join(BUILT_IN_AGENTS)
            yield f"agents.{name}: needs a command, as it is not one of {built_in}."
        for key in filter(is_paid_key, agent.env):
            if not agent.command and not (agent.api and agent.api.key_env == key):
                yield f"agents.{name}.env.{key}: a paid key needs a budget. Name it in `api`."
        for path in agent.keep:
            if not path.startswith(("/", "~/")):
                yield f"agents.{name}.keep: {path!r} must start with / or ~/."
    hosts = list(config.hosts) or [LOCAL]
    for name, project in config.projects.items():
        for host in project.hosts:
            if host not in hosts:
                yield f"projects.{name}.hosts: there is no host {host}. {suggestion(host, hosts)}"


class _SettingsReader:
    """Turns TOML values into the types that the settings declare."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.problems: list[str] = []

    def record(self, kind: Any, table: dict[str, Any], where: str, **given: Any) -> Any:
        keys = [key for key in kind._fields if key not in given]
        for key, value in table.items():
            if key in keys:
                given[key] = self.value(kind.__annotations__[key], value, where + key)
            else:
                self.problems.append(f"{where}{key}: unknown key. {suggestion(key, keys)}")
        for key in keys:
            if key not in given and key not in kind._field_defaults:
                given[key] = self.reject(where + key, "is missing")
        return kind(**given)

    def value(self, kind: Any, value: Any, where: str) -> Any:
        origin, args = get_origin(kind), get_args(kind)
        if origin in (Union, UnionType):
            return self.value(args[0], value, where)
        if origin is Literal:
            if str(value).lower() in args:
                return value.lower()
            return self.reject(where, "must be " + " or ".join(f'"{word}"' for word in args))
        if origin is tuple:
            if not isinstance(value, list):
                return self.reject(where, 'must be a list, such as ["a", "b"]')
            return tuple(self.value(args[0], item, where) for item in value)
        if origin is Mapping or hasattr(kind, "_fields"):
            if not isinstance(value, dict):
                return self.reject(where, "must be a table")
            if origin is None:
                return self.record(kind, value, f"{where}.")
            return {key: self.entry(args[1], key, item, where) for key, item in value.items()}
        if origin is Annotated or kind in (int, float):
            return self.number(args or (kind,), value, where)
        if kind is bool:
            return value if isinstance(value, bool) else self.reject(where, "must be true or false")
        if not isinstance(value, str) or "\0" in value:
            return self.reject(where, "must be text in quotes")
        return self.home / os.path.expanduser(value) if kind is Path else value

    def entry(self, kind: Any, name: str, value: Any, where: str) -> Any:
        where = f"{where}.{name}"
        if kind is str:
            if not re.fullmatch(r"[A-Za-z_]\w*", name):
                return self.reject(where, "is not a variable's name")
            return self.value(str, str(value) if type(value) is int else value, where)
        if not NAME.fullmatch(name):
            return self.reject(where, f"this name {NAME_RULE}")
        if not isinstance(value, dict):
            return self.reject(where, "must be a table")
        return self.record(kind, value, f"{where}.", name=name)

    def number(self, marks: tuple[Any, ...], value: Any, where: str) -> Any:
        if "duration" in marks:
            value = parse_duration(value) if isinstance(value, str) else None
            wanted = 'a duration such as "90s", "20m" or "2h"'
        else:
            wanted = "a whole number" if marks[0] is int else "a number"
        if type(value) not in (int, marks[0]):
            return self.reject(where, f"must be {wanted}")
        if not value <= NUMBER_LIMIT:  # nor is nan
            unit = " seconds" * ("duration" in marks)
            return self.reject(where, f"is over the limit of {NUMBER_LIMIT:,}{unit}")
        if value < 0 or (value == 0 and "zero allowed" not in marks):
            return self.reject(where, "must be above zero")
        return value

    def reject(self, where: str, problem: str) -> Any:
        self.problems.append(f"{where}: {problem}.")
