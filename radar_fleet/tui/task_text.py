"""The four ways to read a task. Each reads its view, and returns what writes it at any width."""

from collections.abc import Awaitable, Callable
from itertools import groupby

from radar_fleet.model import parse_task_id
from radar_fleet.session import Session
from radar_fleet.system.terminal import visible
from radar_fleet.tui.pager import Writer
from radar_fleet.views import Json
from radar_fleet.views.board import LAST_STEPS, PATCH_LIMIT, record_line
from radar_fleet.views.diff import DIFF_STYLES, diff_lines, task_diff
from radar_fleet.views.page import Page, coloured
from radar_fleet.views.steps import steps
from radar_fleet.views.story_page import PURPOSES, story_page
from radar_fleet.views.text import count, size_line


def note(text: str, style: str = "dim") -> Writer:
    return lambda page: page.text(text, style)


async def story(session: Session, task: Json) -> Writer:
    def write(page: Page) -> None:
        story_page(page, task)
        del page.lines[: 1 if page.lines[1] else 2]  # its heading, which the screen has

    return write


async def log(session: Session, task: Json) -> Writer:
    found = await steps(session.registry, parse_task_id(task["id"]), limit=LAST_STEPS)

    def write(page: Page) -> None:
        if len(found) == LAST_STEPS:
            page.text(f"`radar logs {task['id']}` prints the steps before these.", "dim")
        for attempt, its_steps in groupby(found, lambda step: str(step["attempt"])):
            page.heading(attempt)
            for step in its_steps:
                page.step(step)

    return write if found else note("No agent has reported a step yet.")


async def diff(session: Session, task: Json) -> Writer:
    change = await task_diff(session, parse_task_id(task["id"]), limit=PATCH_LIMIT)

    def write(page: Page) -> None:
        files = count(len(change["files"]), "file")
        page.row((files, "bold"), (size_line(change), ""), (change["commit"][:12], "dim"))
        for kind, text in diff_lines(change["patch"]):
            if kind == "file":
                page.gap()
            page.lines.append([(visible(text).expandtabs(4), DIFF_STYLES.get(kind, ""))])
        if change["truncated"]:
            page.heading("The diff goes on.", f"`radar task diff {task['id']}` prints all of it.")

    return write if change["commit"] else note("There is no work yet.")


async def evidence(session: Session, task: Json) -> Writer:
    def write(page: Page) -> None:
        for check in reversed(task["verifications"]):
            subject = PURPOSES.get(check["purpose"], check["purpose"])
            page.gap()
            page.row(
                coloured(check["result"]),
                (check["attempt"] or "", "bold"),
                (subject, "bold"),
                (record_line(check), "dim"),
            )
            page.command(check["command"], 2)
            if check["output"].strip():
                page.quote(check["output"], 2)

    return write if task["verifications"] else note("No check has run yet.")


TABS: dict[str, Callable[[Session, Json], Awaitable[Writer]]] = {
    "story": story,
    "log": log,
    "diff": diff,
    "evidence": evidence,
}
