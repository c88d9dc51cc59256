"""What both dashboards show: tasks grouped by where they stand, in the same words and colours."""

from typing import NamedTuple

from radar_fleet.model import State
from radar_fleet.registry.database import Reader
from radar_fleet.registry.task_filter import TaskFilter
from radar_fleet.session import Session
from radar_fleet.views import Json
from radar_fleet.views.page import COLOURS
from radar_fleet.views.status import status
from radar_fleet.views.task_objects import task_objects
from radar_fleet.views.text import ago, attempt_facts, line, span, worker_line

REFRESH = 10.0  # seconds: ages grow, and a coordinator can die, without a write to the registry
NEEDS_SHOWN = 6
LAST_STEPS = 500
PATCH_LIMIT = 300_000  # bytes

PROGRESS = ("done", "gate", "working", "held")  # the groups that fill the bar, from the left

# The dashboards' names for the colours of a page, and the words that they colour their own way.
TONES = {
    "green": "good",
    "red": "bad",
    "yellow": "free",
    "blue": "live",
    "cyan": "accent",
    "dim": "muted",
}
_OWN_TONES = {
    **dict.fromkeys(("gate", "claimed", "verified", "closed"), "gate"),
    "done": "good",
    "running": "good",
    "stopped": "bad",
    "stalled": "free",
    "busy": "live",
}


class Group(NamedTuple):
    name: str
    title: str
    states: tuple[State, ...]

    async def size(self, db: Reader, search: str = "") -> int:
        return await TaskFilter(self.states, words=search).size(db)

    async def page(self, db: Reader, limit: int, offset: int = 0, search: str = "") -> list[Json]:
        """What is over comes latest first. The rest keeps its place, in the order of opening."""
        recent = self.name in ("done", "cancelled", "")
        found = await TaskFilter(self.states, words=search).page(db, limit, offset, 0, recent)
        return await task_objects(db, found)


EVERYTHING = Group("", "All", ())

GROUPS = {
    group.name: group
    for group in (
        Group("open", "Open", (State.OPEN,)),
        Group("working", "Working", (State.WORKING,)),
        Group("gate", "At the gate", (State.CLAIMED, State.VERIFIED)),
        Group("held", "Held", (State.BLOCKED, State.PARKED)),
        Group("done", "Done", (State.DONE,)),
        Group("cancelled", "Cancelled", (State.CANCELLED,)),
    )
}


async def dashboard(session: Session) -> Json:
    """The status under the current settings, or under the last good ones with their `problem`."""
    fleet = await status(session, NEEDS_SHOWN)
    counts = fleet["counts"]
    return fleet | {
        "problem": session.problem and str(session.problem),
        "groups": {name: sum(counts[s] for s in group.states) for name, group in GROUPS.items()},
        "mode": _mode(fleet),
    }


def badge(task: Json) -> str:
    """A task's state in one word. For a running attempt, that is its verdict."""
    live = task["running"]
    return str(task["label"] if not live else "stalled" if live["stalled"] else live["verdict"])


def standing(task: Json, now: float) -> str:
    """The one line that is most worth knowing about a task, after its state."""
    if live := task["running"]:
        who, age = f"{live['agent']} on {live['host']}", span(int(now - live["launched_at"]))
        return f"{who} · attempt {live['number']} of {live['cap']} · {age}"
    if task["landed"]:
        return f"{task['landed'][:7]} · {ago(task['landed_at'], now)}"
    if task["state"] == State.CLAIMED and not task["reason"]:
        return "its claim is yet to be checked"
    used = f"{task['attempts']} of {task['cap']} attempts used" if task["attempts"] else ""
    return line(task["question"] or task["reason"] or used, 200)


def attempt_line(attempt: Json) -> str:
    parts = [worker_line(attempt), *attempt_facts(attempt), *["charged"] * attempt["charged"]]
    if not attempt["ended_at"]:
        parts.append(f"{attempt['verdict']} ({attempt['source']})")
    return " · ".join(parts)


def record_line(check: Json) -> str:
    parts = [f"on {check['commit'][:7]}", span(check["duration"])]
    if check["exit_code"] is not None:
        parts.append(f"exit {check['exit_code']}")
    return " · ".join(parts + ["flaky"] * check["flaky"])


def tone(word: str) -> str:
    """The colour of a state, a verdict, a result or a group."""
    return _OWN_TONES.get(word) or TONES[COLOURS.get(word, "dim")]


def _mode(fleet: Json) -> str:
    if fleet["stop"]:
        return "stopped" if fleet["stop"] == "stop" else "draining"
    return "running" if fleet["driver"] else "not running"
