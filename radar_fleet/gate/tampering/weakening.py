"""Telling a change that only adds tests from one that may leave the old ones weaker."""

import re
from collections import Counter

from radar_fleet.repo.objects import Change, objects
from radar_fleet.system.git import Git

# New tests need more names than the old ones did.
_IMPORT = re.compile(r"(import|use) |from \S+ import |(const|let|var) .*= require\(")
_TURNS_OFF = re.compile(
    r"(?i:\b(skip|xfail|ignore|exclude|deselect))|\.(only|todo)\b|\bx(it|test|describe)\("
    r"|^return;?$|exit\b|^def pytest_"
)


def may_weaken(git: Git, change: Change) -> bool:
    """Whether a line of the old file is gone, or a new one could turn tests off."""
    old, new = (_lines(objects(git).text(entry)) for entry in (change.old, change.new))
    ahead = iter(new)
    if not all(line in ahead for line in old):
        return True
    return any(map(_TURNS_OFF.search, Counter(new) - Counter(old)))


def _lines(text: str) -> list[str]:
    lines = (line.strip().rstrip(",") for line in text.splitlines())
    return [line for line in lines if line and not _IMPORT.match(line)]
