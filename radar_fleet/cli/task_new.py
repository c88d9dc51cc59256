"""`radar task new`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from radar_fleet.cli.common import Json, ProjectName, emit, or_stdin, warn_of
from radar_fleet.model import NewTask, parse_task_id
from radar_fleet.operations import opening
from radar_fleet.registry.coordinator_lock import coordinator_pid
from radar_fleet.session import Session
from radar_fleet.views.task_objects import task_object

Agent = Annotated[str | None, Option(metavar="A", help="The agent that goes first.")]
Model = Annotated[str | None, Option(metavar="M", help="That agent's model.")]
After = Annotated[list[str] | None, Option(metavar="T", help="A task that must land first.")]
MayChange = Annotated[
    list[str] | None,
    Option(metavar="GLOB", help="Existing tests or their settings that the work may change."),
]
With = Annotated[
    list[Path] | None,
    Option("--with", metavar="FILE", help="An uncommitted file that lands with the work."),
]
Lock = Annotated[
    list[str] | None, Option(metavar="NAME", help="Tasks that share a lock take turns.")
]


async def new(
    session: Session,
    goal: Annotated[str, Option(metavar="TEXT", help="What to do; - reads stdin.")],
    accept: Annotated[str, Option(metavar="CMD", help="Bash that exits with 0 once it is done.")],
    project: ProjectName = None,
    agent: Agent = None,
    model: Model = None,
    after: After = None,
    may_change: MayChange = None,
    with_files: With = None,
    lock: Lock = None,
    priority: Annotated[int, Option(metavar="N", help="Higher goes first.")] = 0,
    as_json: Json = False,
) -> None:
    """Open a task: a goal, and the command that proves it is met.

    --after, --may-change, --with and --lock can each be given several times.

    Example:
      radar task new --goal "Round prices half up" --accept "pytest tests/test_prices.py"
    """
    goal, accept = or_stdin(goal, accept)
    wanted = NewTask(
        project or "",
        goal,
        accept,
        agent,
        model,
        after=tuple(map(parse_task_id, after or ())),
        may_change=tuple(may_change or ()),
        locks=tuple(lock or ()),
        priority=priority,
    )
    files = [file.absolute() for file in with_files or ()]
    task, warnings = await opening.open_task(session, wanted, files)
    warn_of(warnings)
    then = "The run takes it up." if coordinator_pid(session.config.home) else "Next: radar run"
    emit(task_object(task), as_json, f"{task.name} is open in {task.project}. {then}")
