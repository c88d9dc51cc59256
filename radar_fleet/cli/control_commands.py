"""`radar stop`, `go` and `recover`."""

from typing import Annotated

from typer import Argument, Option

from radar_fleet.cli.common import Json, TaskId, emit
from radar_fleet.errors import UsageError
from radar_fleet.model import parse_task_id
from radar_fleet.operations import control
from radar_fleet.session import Session

OneTask = Annotated[str | None, Argument(metavar="[T]", help="Only this task.")]


async def stop(
    session: Session,
    task: OneTask = None,
    drain: Annotated[
        bool, Option("--drain", help="Let running work finish and land; start nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Save and park all running work, and start nothing until `radar go`.

    Example:
      radar stop
    """
    if task and drain:
        raise UsageError("--drain is for the whole fleet.", "Leave out the task, or the option.")
    done = await control.stop(session, None if task is None else parse_task_id(task), drain)
    emit(done, as_json, done["text"])


async def go(session: Session, task: OneTask = None, as_json: Json = False) -> None:
    """Lift a STOP and every pause, and list what can continue.

    Example:
      radar go
    """
    done = await control.go(session, None if task is None else parse_task_id(task))
    emit(done, as_json, done["text"])


async def recover(session: Session, task: TaskId, as_json: Json = False) -> None:
    """End a task's attempt, save its tree and start again from there. It costs no attempt.

    Example:
      radar recover T12
    """
    done = await control.recover(session, parse_task_id(task))
    emit(done, as_json, done["text"])
