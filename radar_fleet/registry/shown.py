"""Tying a decision to what its maker was shown: a task's goal, work and question at one moment."""

import hashlib
import json

from radar_fleet.errors import Refused
from radar_fleet.model import Task

_DECISIONS = tuple(f"radar task {verb} " for verb in ("done", "answer", "edit", "reopen"))


def token(task: Task) -> str:
    """Changes whenever there is something else to decide on."""
    work = (task.round, task.fence, task.commit_id, task.question)
    about = json.dumps([task.id, task.goal, task.accept_version, *work])
    return hashlib.sha256(about.encode()).hexdigest()[:8]


def check(task: Task, seen: str | None) -> None:
    """Refuse a decision that was made on an earlier state. None decides on the present one."""
    if seen not in (None, token(task)):
        cause = f"{task.name} has changed since it was shown to you, so nothing was decided."
        look = "question" if task.question else "diff"
        raise Refused(cause, f"Read its {look} again, and decide on that.", task=task.id)


def command(task: Task, fix: str | None = None) -> str | None:
    """The command to paste for a task. A decision holds only while the task is as it is now."""
    fix = fix or task.fix
    return f"{fix} --seen {token(task)}" if fix and fix.startswith(_DECISIONS) else fix
