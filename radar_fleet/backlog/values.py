"""Typed values from the objects of a list."""

import math
import re
from typing import Any

from radar_fleet.backlog.document import Fields, plain
from radar_fleet.config.reading import suggestion

# Only keys that can mean nothing but a command. `verify`, `test` and `acceptance` often hold prose.
_COMMAND = (
    "accept",
    *(
        kind + ending
        for kind in ("acceptance", "accept", "verify", "verification", "validation", "test", "")
        for ending in ("command", "commands", "cmd")
    ),
)
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def prose(value: Any) -> str:
    text = "; ".join(map(str, value.values())) if isinstance(value, dict) else str(value)
    return _NOT_TEXT.sub("", text).replace("\r\n", "\n").strip()


class Values:
    """Typed values from one object. A wrong one is recorded as a problem and read as absent."""

    def __init__(self, fields: Fields, label: str, problems: list[str]) -> None:
        self.fields = fields
        self.label = label
        self.problems = problems

    def reject(self, key: str, problem: str) -> None:
        self.problems.append(f"{self.label}: {key} {problem}.")

    def only(self, known: tuple[str, ...], tolerated: tuple[str, ...]) -> None:
        allowed = {*map(plain, known), *tolerated}
        self.problems.extend(
            f"{self.label}: unknown key {key}. {suggestion(key, known)}"
            for key in self.fields.values
            if plain(key) not in allowed
        )

    def text(self, *names: str) -> str | None:
        key, value = self.fields.find(*names)
        return None if value is None else self._text(key, value)

    def texts(self, *names: str) -> tuple[str, ...]:
        key, value = self.fields.find(*names)
        if value is None:
            return ()
        values = value if isinstance(value, list) else [value]
        return tuple(filter(None, (self._text(key, value) for value in values)))

    def _text(self, key: str, value: Any) -> str | None:
        if type(value) not in (str, int, float) or _NOT_TEXT.search(text := str(value)):
            self.reject(key, "must be text")
            return None
        return text.replace("\r\n", "\n").strip() or None

    def command(self) -> str | None:
        commands = self.texts(*_COMMAND)
        if len(commands) > 1:
            # Each starts at the root, and an `a; b` or a comment in one cannot hide another's red.
            return " && ".join(f"(\n{command}\n)" for command in commands)
        return commands[0] if commands else None

    def flag(self, name: str) -> bool:
        key, value = self.fields.find(name)
        if value is not None and (value := str(value).lower()) not in ("true", "false"):
            self.reject(key, "must be true or false")
        return bool(value == "true")

    def number(self, name: str, least: float = -math.inf) -> float | None:
        key, value = self.fields.find(name)
        if value is None:
            return None
        if re.fullmatch(r"-?[0-9]{1,9}(\.[0-9]*)?", str(value)) and float(value) >= least:
            return float(value)
        self.reject(key, "must be a number" + (f", {least} or more" if least >= 0 else ""))
        return None
