"""The lines at the end of a landed commit that say which task it is, and finding them again."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from radar_fleet.model import Task
from radar_fleet.system.git import Git

TASK = "Radar-Task"

_LIKE_OURS = re.compile(r"^[ \t]*Radar-[\w-]*[ \t]*:.*\n?", re.IGNORECASE | re.MULTILINE)


def for_task(task: Task, registry: str) -> str:
    name, *rest = _identity(task, registry)
    return "\n".join([name, f"Radar-Record: {task.record}", *rest, ""])


def _identity(task: Task, registry: str) -> tuple[str, ...]:
    """A teammate has a T1 too, and a registry restored from a backup gives out its ids again."""
    opened = datetime.fromtimestamp(task.opened_at, UTC).isoformat(timespec="microseconds")
    return f"{TASK}: {task.name}", f"Radar-Registry: {registry}", f"Radar-Opened: {opened}"


def dropped_from(text: str) -> str:
    return _LIKE_OURS.sub("", text)


def landed_on(
    git: Git, heads: Sequence[str], known: str | None, tasks: Sequence[Task], registry: str
) -> list[tuple[Task, str]]:
    """Those of `tasks` that have a commit in `heads` and above `known`, each with that commit."""
    if not tasks:
        return []
    # Without this bound, a project's whole history would be read until its first landing.
    since = int(min(task.opened_at for task in tasks)) - 30 * 24 * 3600
    commits = git.paths(
        *("log", "-z", "--reverse", "--format=%H%n%B", "--ignore-missing", f"--max-age={since}"),
        *("-F", f"--grep=Radar-Registry: {registry}", *heads, *([f"^{known}"] if known else [])),
    )
    wanted = {_identity(task, registry): task for task in tasks}
    found = []
    for commit, *lines in (text.split("\n") for text in commits):
        ours = (f"{TASK}: ", "Radar-Registry: ", "Radar-Opened: ")
        if task := wanted.pop(tuple(line for line in lines if line.startswith(ours)), None):
            found.append((task, commit))
    return found
