"""`radar logs`."""

import codecs
import json
from typing import Annotated, Any

import typer

from radar_fleet.cli.common import Json, TaskId, warn, with_session
from radar_fleet.cli.screen import new_page, print_page
from radar_fleet.cli.task_read import AttemptName
from radar_fleet.errors import UsageError
from radar_fleet.model import Attempt, parse_task_id
from radar_fleet.session import Session
from radar_fleet.system.terminal import plain
from radar_fleet.views.logs import attempts_of, raw_stream, step_stream


@with_session
async def logs(
    session: Session,
    task: TaskId,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on until the task rests.")
    ] = False,
    raw: Annotated[
        bool, typer.Option("--raw", help="The latest attempt's own stream, from its host.")
    ] = False,
    attempt: AttemptName = None,
    as_json: Json = False,
) -> None:
    """Show what a task's agents did, step by step.

    With --json, an array of steps; with --follow too, one object on each line.

    Example:
      radar logs T12 -f
    """
    if raw and as_json:
        raise UsageError("--raw prints what the agent printed, so it has no --json.", "Choose one.")
    found: list[dict[str, Any]] = []
    started = False
    wanted = attempts_of(session, parse_task_id(task), attempt, follow=follow, earlier=not raw)
    async for each in wanted:
        if raw:
            await _print_raw(session, each, follow)
        elif as_json:
            async for steps in step_stream(session, each, follow=follow):
                if follow:
                    print(*map(json.dumps, steps), sep="\n", flush=True)
                else:
                    found += steps
        else:
            await _print_steps(session, each, follow, gap=started)
        started = True
    if as_json and not follow:
        print(json.dumps(found))
    elif not started:
        warn(f"No agent has started on this task. `radar task show {task}` tells where it is.")


async def _print_raw(session: Session, attempt: Attempt, follow: bool) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    async for chunk in raw_stream(session, attempt, follow=follow):
        print(plain(decoder.decode(chunk)), end="", flush=True)


async def _print_steps(session: Session, attempt: Attempt, follow: bool, gap: bool) -> None:
    page = new_page()
    page.lines += [[]] * gap
    page.row((attempt.id, "bold"), (f"{attempt.agent} on {attempt.host}", ""))
    print_page(page)
    async for steps in step_stream(session, attempt, follow=follow):
        page = new_page()
        for step in steps:
            page.step(step)
        print_page(page)
