"""What a command left behind in its tree: changes to tracked files, and the marks of pytest."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from radar_fleet.gate.checks.check_trees import CheckTree

_DIFF = ("diff", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules")
_COMPILED_BY_PYTEST = re.compile(r"-pytest-[^/]+\.pyc$")


class Traces(NamedTuple):
    """pytest compiles each test file before it imports it, and saves its cache last of all.

    Both happen however quiet it is, and wherever its output goes.
    """

    diffs: dict[str, str]  # by path
    pytest_began: int = 0  # the last time that it did, or 0
    pytest_ended: int = 0


def read(tree: CheckTree) -> Traces:
    written = tree.written()
    if not written:
        return Traces({})
    began = ended = 0
    for path in map(str, written):
        if "/site-packages/" in path:
            continue
        with suppress(OSError):
            if _COMPILED_BY_PYTEST.search(path):
                began = max(began, os.lstat(path).st_mtime_ns)
            elif path.endswith("/v/cache/nodeids"):
                ended = max(ended, os.lstat(path).st_mtime_ns)
    return Traces(diffs(tree), began, ended)


def diffs(tree: CheckTree) -> dict[str, str]:
    """How the tracked files differ from the commit."""
    paths = tree.git.paths(*_DIFF, "--name-only", "-z")
    if not paths:
        return {}
    patch = tree.git.run(*_DIFF).stdout.decode(errors="replace")
    by_heading: dict[str, str] = {}
    for part in re.split(r"^(?=diff --git )", patch, flags=re.M)[1:]:
        # A file that became a link has two parts.
        heading = part.partition("\n")[0]
        by_heading[heading] = by_heading.get(heading, "") + part
    return dict(zip(paths, by_heading.values(), strict=True))
