"""The words for holds and outages. Every face, notification and list file takes them from here."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from radar_fleet.model import FREE_RETRIES, Job, Task, holds, task_name
from radar_fleet.system.patterns import exactly

_PATHS_NAMED = 20


class Words(NamedTuple):
    reason: str | None
    fix: str | None  # the command to paste


def some(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def quoted_command(command: str) -> str:
    line, more, _ = command.strip().partition("\n")
    return f"`{line[:100]}{'...' if more or len(line) > 100 else ''}`"


def standing(task: Task) -> Words:
    """Why the task is where it is, and what moves it on if it waits for the user."""
    return of_hold(task, task.hold) if task.hold else Words(task.reason, None)


def of_hold(task: Task, hold: holds.Hold) -> Words:
    name = task.name
    seen = f"--seen {task.token}"  # a decision holds only while the task is as it is now
    reopen = f"radar task reopen {name} --reason 'try again' {seen}"
    match hold:
        case holds.Question(agent, text):
            return Words(f"{agent} asks: {text}", f"radar task answer {name} 'YOUR ANSWER' {seen}")
        case holds.AttemptsUsed(last):
            return Words(f"All {task.cap} attempts failed. The last: {last}", reopen)
        case holds.FreeRetriesUsed(last):
            return Words(f"{FREE_RETRIES} tries came to nothing, none charged: {last}", reopen)
        case holds.FilesToAllow(paths):
            # Both ways out are named, as pasting the command unread would land a cheat.
            choice = (
                f"Read `radar task diff {name}`. If that is wrong, run"
                f" `radar task reopen {name} --reason TEXT`; if it is right, allow it."
            )
            flags = (w for path in paths[:_PATHS_NAMED] for w in ("--may-change", exactly(path)))
            allow = shlex.join(["radar", "task", "edit", name, *flags])
            return Words(f"{finding(hold)} {choice}", f"{allow} {seen}")
        case holds.BreaksLandedWork(tasks):
            return Words(finding(hold), " ".join(["radar task retire", *map(task_name, tasks)]))
        case holds.RevertFailed(failure):
            return Words(failure, f"radar task cancel {name}")
        case holds.WorkRefused() | holds.WorkUnusable() | holds.CannotCheck():
            return Words(finding(hold), reopen)
        case holds.WorkMissing(commit):
            return Words(
                f"The work of {name} ({commit}) is missing from the project's store.", reopen
            )
        case holds.FilterFailed(cause):
            ways_out = (
                "Reopening the task then filters the same work again."
                " To send the work back to its agent, cancel the task before you reopen it."
            )
            return Words(f"{cause} {ways_out}", reopen)
        case holds.Edited():
            when = f"after all {task.cap} attempts were used"
            when = when if task.charges >= task.cap else "while it was blocked"
            return Words(f"It was edited {when}.", reopen)
        case holds.Review():
            reason = f"It waits for your review: see `radar task diff {name}`."
            return Words(reason, f"radar task done {name} --evidence reviewed {seen}")
        case holds.RedCheck(command):
            reason = (
                f"The project's check {quoted_command(command)} fails on trunk without it, "
                "so only work that turns the check green can land."
            )
            new = ("--project", task.project, "--goal", "Make the check pass", "--accept", command)
            return Words(reason, f"radar task new {shlex.join(new)}")
        case holds.Stopped(had_started):
            reason = "stopped, with its work saved" if had_started else "stopped by hand"
            return Words(reason, f"radar go {name}")
        case holds.BudgetSpent(agent):
            return Words(f"the budget of {agent} is spent; its work is saved", f"radar go {name}")
        case holds.CannotStart(reason, fix) | holds.Worded(reason, fix):
            return Words(reason, fix)
    raise AssertionError(hold)


def finding(hold: holds.Hold) -> str:
    """What is wrong with the work. An agent is told this before the user has to be."""
    match hold:
        case holds.ChangedTests(paths, command):
            own = f"the work's own version of {some(paths, _PATHS_NAMED)}"
            return f"{quoted_command(command)} passes only with {own}."
        case holds.WeakenedTests(paths):
            return f"The code passes now, but {some(paths, _PATHS_NAMED)} may still be weakened."
        case holds.ConflictMarkers(paths):
            return f"Conflict markers are left in {some(paths, _PATHS_NAMED)}."
        case holds.ScreenedFiles(paths, why):
            more = f", and {len(paths) - 1} more like it" if len(paths) > 1 else ""
            return f"{paths[0]} {why}{more}."
        case holds.BreaksLandedWork(tasks, command):
            names = some([task_name(task) for task in tasks])
            return f"It breaks landed work ({names}): {quoted_command(command)} fails."
        case holds.WorkRefused(attempt, host, cause):
            return f"The work of {attempt} stays on {host}, as it cannot be fetched: {cause}"
        case holds.WorkUnusable(cause):
            return f"Its work cannot be used: {cause}"
        case holds.CannotCheck(command, cause):
            return f"{quoted_command(command)} could not be run: {cause}"
    raise AssertionError(hold)


def failed_job(job: Job) -> str:
    """What could not be done during an outage."""
    return _FAILED_JOBS[job.step].format(job.subject)


_FAILED_JOBS = {
    "dispatch": "tasks could not be started",
    "carry over": "the earlier work on {} could not be read",
    "collect": "finished work could not be collected from {}",
    "fetch": "the work of {} could not be fetched",
    "verify": "{} could not be checked",
    "land": "work could not land in {}",
    "read": "the repository of {} could not be read",
    "publish": "landed work could not be published in {}",
    "chore": "{} failed",
}
