"""`radar logs` and `inspect`: what a task's agents did, and are doing."""

import codecs
import json
from typing import Annotated, Any

from typer import Option

from radar_fleet.cli.common import AttemptName, Json, TaskId, print_json, warn
from radar_fleet.cli.screen import printed_page
from radar_fleet.errors import UsageError
from radar_fleet.model import Attempt, parse_task_id
from radar_fleet.operations import inspect_attempt
from radar_fleet.session import Session
from radar_fleet.system.terminal import plain
from radar_fleet.views.inspection_page import inspection_page
from radar_fleet.views.logs import attempts_of, raw_stream, step_stream


async def logs(
    session: Session,
    task: TaskId,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the task rests.")] = False,
    raw: Annotated[
        bool, Option("--raw", help="The latest attempt's own stream, from its host.")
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
        print_json(found)
    elif not started:
        warn(f"No agent has started on this task. `radar task show {task}` tells where it is.")


async def _print_raw(session: Session, attempt: Attempt, follow: bool) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    async for chunk in raw_stream(session, attempt, follow=follow):
        print(plain(decoder.decode(chunk)), end="", flush=True)


async def _print_steps(session: Session, attempt: Attempt, follow: bool, gap: bool) -> None:
    with printed_page() as page:
        page.lines += [[]] * gap
        page.row((attempt.id, "bold"), (f"{attempt.agent} on {attempt.host}", ""))
    async for steps in step_stream(session, attempt, follow=follow):
        with printed_page() as page:
            for step in steps:
                page.step(step)


async def inspect(session: Session, task: TaskId, as_json: Json = False) -> None:
    """Look at a task's agent on its host, and change nothing.

    Example:
      radar inspect T12
    """
    record = await inspect_attempt.inspect(session, parse_task_id(task))
    if as_json:
        print_json(record)
    else:
        with printed_page() as page:
            inspection_page(page, record)
