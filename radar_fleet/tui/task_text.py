"""The four ways to read a task, as lines for the pager."""

from collections.abc import Awaitable, Callable, Iterator
from itertools import groupby

from rich.text import Text

from radar_fleet.coordinator.session import Session
from radar_fleet.model import parse_task_id
from radar_fleet.system.terminal import visible
from radar_fleet.tui.look import styled, toned
from radar_fleet.tui.pager import Line
from radar_fleet.views import Json
from radar_fleet.views.board import LAST_STEPS, PATCH_LIMIT, attempt_line, record_line
from radar_fleet.views.diff import diff_lines, task_diff
from radar_fleet.views.steps import steps
from radar_fleet.views.text import clock, count, line, plain, size_line

_STEP_STYLES = {"tool": "live", "result": "muted", "info": "muted", "error": "bad"}
_DIFF_STYLES = {"file": "bold", "meta": "muted", "hunk": "live", "add": "good", "remove": "bad"}


def _beside(lead: Text, text: str, style: str = "") -> Iterator[Line]:
    blank = Text(" " * len(lead))
    for number, row in enumerate(plain(text).rstrip().split("\n")):
        yield Line(row, style, blank if number else lead)


def _field(name: str, text: str | None, style: str = "") -> list[Line]:
    return list(_beside(styled((f"{name:<10} ", "muted")), text, style)) if text else []


def _heading(text: str) -> list[Line]:
    return [Line(), Line(line(text), "bold")]


def _proof(task: Json, attempt: str | None) -> Iterator[Line]:
    for claim in task["claims"]:
        if claim["attempt"] == attempt:
            yield from _field("Claim", claim["text"], "italic")
    for check in task["verifications"]:
        if check["attempt"] == attempt:
            lead = styled(("Evidence   ", "muted"), toned(check["result"], 6))
            yield Line(f"{check['purpose']} {record_line(check)}", "", lead)


async def story(session: Session, task: Json) -> list[Line]:
    lines = [
        *_field("Goal", task["goal"]),
        *_field("Accept", task["accept"], "accent"),
        *_field("Question", task["question"], "free"),
        *_field("Reason", None if task["question"] else task["reason"], "free"),
        *_field("Next", task["fix"], "accent"),
        *_field("Landed", task["landed"], "good"),
        *_field("Marks", ", ".join(task["marks"]), "free"),
    ]
    for name, others in (("After", task["after"]), ("Before", task["dependents"])):
        lines += _field(name, ", ".join(f"{other['id']} ({other['label']})" for other in others))
    for attempt in task["history"]:
        lines += _heading(f"Attempt {attempt['attempt']}")
        lines += _field("Ran", attempt_line(attempt))
        lines += _field("Changed", attempt["change"])
        lines += _proof(task, attempt["attempt"])
        lines += _field("Outcome", attempt["outcome"], attempt["tone"])
        lines += _field("", (attempt["failure"] or attempt["detail"] or "").partition("\n")[0])
    if outside := list(_proof(task, None)):
        lines += [*_heading("Outside any attempt"), *outside]
    for change in task["changes"]:
        lines += _heading(f"Decision: {change['kind']}, by {change['who']}, {clock(change['at'])}")
        for name, key in (("From", "old"), ("To", "new"), ("Because", "reason")):
            lines += _field(name, change[key])
    lines += _heading("Events")
    for event in task["events"]:
        lines += _field(clock(event["at"]), line(event["text"]))
    return lines


async def log(session: Session, task: Json) -> list[Line]:
    found = await steps(session.registry, parse_task_id(task["id"]), limit=LAST_STEPS)
    lines = []
    if len(found) == LAST_STEPS:
        lines.append(Line(f"`radar logs {task['id']}` prints the steps before these.", "muted"))
    for attempt, its_steps in groupby(found, lambda step: str(step["attempt"])):
        lines += _heading(f"Attempt {attempt}")[not lines :]
        for step in its_steps:
            lead = styled((f"{clock(step['at'])}  ", "muted"))
            lines += _beside(lead, step["text"], _STEP_STYLES.get(step["kind"], ""))
    return lines or [Line("No agent has reported a step yet.", "muted")]


async def diff(session: Session, task: Json) -> list[Line]:
    change = await task_diff(session, parse_task_id(task["id"]), limit=PATCH_LIMIT)
    if not change["commit"]:
        return [Line("There is no work yet.", "muted")]
    files = count(len(change["files"]), "file")
    lines = [Line(f"{files} · {size_line(change)} · {change['commit'][:12]}", "muted")]
    for kind, text in diff_lines(change["patch"]):
        lines += [Line()] * (kind == "file") + [Line(visible(text), _DIFF_STYLES.get(kind, ""))]
    if change["truncated"]:
        lines += _heading(f"The diff goes on. `radar task diff {task['id']}` prints all of it.")
    return lines


async def evidence(session: Session, task: Json) -> list[Line]:
    lines: list[Line] = []
    for check in reversed(task["verifications"]):
        of = f" of {check['attempt']}" if check["attempt"] else ""
        about = f"{check['purpose']}{of} {record_line(check)}"
        lines.append(Line(about, "bold", toned(check["result"], 6)))
        lines += _beside(styled(("    $ ", "muted")), check["command"], "accent")
        lines += [*_beside(Text(" " * 6), check["output"]), Line()]
    return lines or [Line("No check has run yet.", "muted")]


TABS: dict[str, Callable[[Session, Json], Awaitable[list[Line]]]] = {
    "story": story,
    "log": log,
    "diff": diff,
    "evidence": evidence,
}
