"""`radar task list`, `show` and `diff`."""

import json
import sys
from typing import Annotated, Any

from typer import Option

from radar_fleet.cli.common import All, AttemptName, Json, TaskId, print_json, warn
from radar_fleet.cli.screen import has_colour, printed_page
from radar_fleet.model import parse_task_id
from radar_fleet.operations.project_names import require_project
from radar_fleet.session import Session
from radar_fleet.system.terminal import visible
from radar_fleet.views import task_objects
from radar_fleet.views.page import Span, coloured, paint
from radar_fleet.views.story import task_story
from radar_fleet.views.story_page import story_page
from radar_fleet.views.text import count

BATCH = 2000  # tasks held at once, so that memory stays flat


async def list_tasks(
    session: Session,
    states: Annotated[
        list[str] | None,
        Option("--state", metavar="S", help="Only this state, or `landed`. Repeatable."),
    ] = None,
    project: Annotated[str | None, Option(metavar="P", help="Only this project.")] = None,
    search: Annotated[
        str | None, Option(metavar="WORDS", help="Words in the goal or the command.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List tasks, oldest first.

    Example:
      radar task list --state blocked
    """
    await require_project(session, project)
    several = not project and len(await session.projects()) > 1
    wanted = [state.strip().lower() for given in states or () for state in given.split(",")]
    last = 0
    while batch := await task_objects.list_tasks(
        session.registry, states=wanted, project=project, search=search, limit=BATCH, after=last
    ):
        if as_json:
            print(", " if last else "[", json.dumps(batch)[1:-1], sep="", end="")
        else:
            with printed_page() as page:
                page.table([_row(task, several) for task in batch])
        last = parse_task_id(batch[-1]["id"])
    if as_json:
        print("]" if last else "[]")
    elif not last:
        filtered = wanted or project or search
        warn("No task matches." if filtered else "No tasks yet. `radar task new` opens one.")


def _row(task: dict[str, Any], several: bool) -> list[Span]:
    if task["landed"]:
        note = task["landed"][:8]
    elif running := task["running"]:
        note = f"{running['agent']} on {running['host']}"
    else:
        note = task["question"] or task["reason"] or ""
    return [
        (task["id"], "bold"),
        coloured(task["label"]),
        (task["project"] * several, "dim"),
        (f"{task['attempts']}/{task['cap']}", "" if task["attempts"] else "dim"),
        (task["title"], ""),
        (note, "dim"),
    ]


async def show(session: Session, task: TaskId, whole: All = False, as_json: Json = False) -> None:
    """Tell a task's story: each attempt, its claim beside the evidence, and what changed.

    Example:
      radar task show T12
    """
    async with session.registry.snapshot() as db:
        story = await task_story(db, parse_task_id(task))
    if as_json:
        print_json(story)
    else:
        with printed_page() as page:
            story_page(page, story, whole=whole)


async def diff(
    session: Session,
    task: TaskId,
    attempt: AttemptName = None,
    stat: Annotated[bool, Option("--stat", help="Only the files and their sizes.")] = False,
    as_json: Json = False,
) -> None:
    """Show a task's latest work, or what it landed, as a diff.

    Example:
      radar task diff T12 --stat
    """
    # `task list` and `task show` start sooner without git.
    from radar_fleet.views.diff import DIFF_STYLES, diff_lines, task_diff

    limit = 0 if stat else None
    found = await task_diff(session, parse_task_id(task), attempt=attempt, limit=limit)
    if as_json:
        print_json(found)
    elif not found["files"]:
        warn(f"{found['task']} has no changes to show.")
    elif stat:
        _print_stat(found)
    else:
        # A return that ends a line moves nothing, and `git apply` needs it.
        patch = "\r\n".join(map(visible, found["patch"].split("\r\n")))
        if has_colour():
            rows = (paint(row, DIFF_STYLES.get(kind, "")) for kind, row in diff_lines(patch))
            sys.stdout.writelines(f"{row}\n" for row in rows)
        else:
            sys.stdout.write(patch)


def _print_stat(found: dict[str, Any]) -> None:
    def row(size: dict[str, Any], name: Span) -> list[Span]:
        if size["added"] is None:
            return [("binary", "dim"), ("", ""), name]
        return [(f"+{size['added']}", "green"), (f"-{size['removed']}", "red"), name]

    files = found["files"]
    total = row(found, (f"in {count(len(files), 'file')}", "bold"))
    with printed_page() as page:
        page.table([*(row(file, (file["path"], "")) for file in files), total])
