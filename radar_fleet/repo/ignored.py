"""What is no part of an agent's work: its edits to a feature list, and what the user ignores."""

import functools
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from radar_fleet.repo.merge import with_entries
from radar_fleet.repo.objects import objects
from radar_fleet.system.git import Git


def personal_ignores(checkout: Path) -> list[str]:
    """The user's ignore patterns that no commit carries, weakest first."""
    lines: list[str] = []
    for file in _ignore_files(checkout, int(time.monotonic())):
        with suppress(OSError):
            lines += file.read_text("utf-8-sig", errors="replace").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


@functools.lru_cache(maxsize=8)
def _ignore_files(checkout: Path, second: int) -> list[Path]:
    """A burst of launches asks git once."""
    git = Git(checkout)
    named = git.run("config", "--path", "core.excludesFile", check=False).stdout.rstrip(b"\n")
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    own = git.text("rev-parse", "--git-path", "info/exclude")
    return [checkout / (os.fsdecode(named) or settings / "git/ignore"), checkout / own]


def without_edits(git: Git, base: str, commit: str, paths: Sequence[str], ref: str) -> str | None:
    """`commit` with `paths` as they are on `base`, or None if it then changes nothing.

    A commit that had to be made is kept under `ref`.
    """
    changes = objects(git).changes(base, commit)
    edited = {change.path: change.old for change in changes if change.path in paths}
    if not edited:
        return commit
    if len(edited) == len(changes):
        return None
    kept = with_entries(git, commit, edited, base, "The work, without its edits to the list")
    git.run("update-ref", ref, kept)
    return kept
