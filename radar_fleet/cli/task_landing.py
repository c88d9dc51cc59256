"""`radar task checkout`, `submit`, `revert` and `retire`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from radar_fleet.cli.common import NEEDS_YOU, Json, Reason, TaskId, emit, or_stdin, warn_of
from radar_fleet.model import State, Task, parse_task_id
from radar_fleet.operations import by_hand, own_work
from radar_fleet.session import Session
from radar_fleet.views.attempt_objects import find_attempt
from radar_fleet.views.task_objects import task_object


async def checkout(
    session: Session,
    task: TaskId,
    attempt: Annotated[
        str | None, Option(metavar="N", help="That attempt's work, not the latest.")
    ] = None,
    path: Annotated[
        Path | None, Option(metavar="DIR", help="By default, beside your checkout.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Put a task's work on a new branch in a new worktree, to look at or to mend.

    Example:
      radar task checkout T12
    """
    (found,) = await by_hand.look_up(session, [parse_task_id(task)])
    chosen = await find_attempt(session.registry, found, attempt) if attempt else None
    folder, branch, commit = await own_work.check_out(session, found, chosen, path)
    lines = [f"The work of {chosen.id if chosen else found.name} is in {folder}, on {branch}."]
    if not found.finished:
        lines.append(
            f"To hand it back, commit there and run `radar task submit {found.name} {branch}`."
        )
    lines.append(f"`git worktree remove {shlex.quote(str(folder))}` removes the folder.")
    about = {"task": found.name, "path": str(folder), "branch": branch, "commit": commit}
    emit(about, as_json, "\n".join(lines))


async def submit(
    session: Session,
    task: TaskId,
    ref: Annotated[str, Argument(metavar="REF", help="A branch, tag or commit of yours.")],
    as_json: Json = False,
) -> int:
    """Put your own fix for a task through the gate, and land it if it passes.

    Example:
      radar task submit T12 my-fix
    """
    claimed, warnings = await own_work.submit(session, parse_task_id(task), ref)
    warn_of(warnings)
    return _report(await own_work.through_the_gate(session, claimed), as_json)


async def revert(
    session: Session, task: TaskId, reason: Reason = None, as_json: Json = False
) -> int:
    """Undo a landed task with a new commit, which has to pass the gate.

    Example:
      radar task revert T12 --reason "It rounds the wrong way"
    """
    (reason,) = or_stdin(reason)
    claimed = await own_work.revert(session, parse_task_id(task), reason)
    return _report(await own_work.through_the_gate(session, claimed), as_json)


async def retire(
    session: Session,
    tasks: Annotated[list[str], Argument(metavar="T...", help="Tasks that have landed.")],
    reason: Reason = None,
    as_json: Json = False,
) -> None:
    """Stop a landed task's command from gating later work. Tasks that it blocked can continue.

    Example:
      radar task retire T3 --reason "T12 replaces that endpoint"
    """
    (reason,) = or_stdin(reason)
    retired = await own_work.retire(session, [parse_task_id(task) for task in tasks], reason)
    said = "\n".join(f"{task.name}'s command no longer gates landings." for task in retired)
    emit([task_object(task) for task in retired], as_json, said)


def _report(task: Task, as_json: bool) -> int:
    shown = task_object(task)
    if task.landed:
        said = f"landed as {task.landed[:12]}."
    elif task.resume == State.OPEN and task.charges >= task.cap:
        said = f"did not pass. {task.failure}\nNext: {shown['fix']}"
    elif task.hold:
        said = f"has not landed. {shown['reason']}\nNext: {shown['fix']}"
    elif task.state is State.OPEN:
        said = f"did not pass, and is open again. {task.failure}"
    else:
        said = f"is {task.state}, not landed. `radar status` says why."
    emit(shown, as_json, f"{task.name} {said}")
    return 0 if task.landed else NEEDS_YOU if task.hold else 1
