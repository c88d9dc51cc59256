"""`radar task edit`, `answer`, `reopen`, `cancel` and `done`."""

from typing import Annotated

import typer

from radar_fleet.cli.common import Json, Reason, TaskId, emit, with_session
from radar_fleet.cli.task_new import After, Agent, Lock, MayChange, Model, With
from radar_fleet.errors import UsageError
from radar_fleet.model import State, Task, parse_task_id
from radar_fleet.operations import control, decide
from radar_fleet.operations.pinned_files import read_pinned
from radar_fleet.registry import tasks
from radar_fleet.registry.coordinator_lock import driver_pid
from radar_fleet.session import Session
from radar_fleet.views.task_objects import label, task_object


@with_session
async def edit(
    session: Session,
    task: TaskId,
    goal: Annotated[str | None, typer.Option(metavar="TEXT", help="A new goal.")] = None,
    accept: Annotated[str | None, typer.Option(metavar="CMD", help="A new command.")] = None,
    agent: Agent = None,
    model: Model = None,
    after: After = None,
    may_change: MayChange = None,
    with_files: With = None,
    lock: Lock = None,
    priority: Annotated[int | None, typer.Option(metavar="N", help="Higher goes first.")] = None,
    reason: Reason = None,
    as_json: Json = False,
) -> None:
    """Change a task. Old and new are kept, and new terms void its passes.

    --may-change and --with add to what the task has; --after and --lock replace it.
    An empty value, as in --after '', clears --agent, --model, --after, --may-change or --lock.

    Example:
      radar task edit T12 --may-change tests/test_prices.py
    """
    old = await tasks.get(session.registry, parse_task_id(task))
    fields: dict[str, object] = {"goal": goal, "accept": accept, "priority": priority}
    fields = {name: value for name, value in fields.items() if value is not None}
    fields |= {n: v or None for n, v in (("agent", agent), ("model", model)) if v is not None}
    if lock:
        fields["locks"] = list(filter(None, lock))
    if may_change:
        kept = [] if "" in may_change else old.may_change
        fields["may_change"] = list(dict.fromkeys(filter(None, [*kept, *may_change])))
    if not (fields or with_files or after):
        raise UsageError("Nothing to change was given.", "`radar task edit -h` lists the options.")
    pinned = read_pinned(await session.project(old.project), with_files or ())
    needs = [parse_task_id(name) for name in after if name] if after else None
    _tell(session, await decide.edit(session, old.id, fields, reason, pinned, needs), as_json)


@with_session
async def answer(
    session: Session,
    task: TaskId,
    text: Annotated[str, typer.Argument(help="What the agent is told.")],
    as_json: Json = False,
) -> None:
    """Answer an agent's question, so that its task goes on.

    Example:
      radar task answer T12 "Round half up"
    """
    _tell(session, await decide.answer(session, parse_task_id(task), text), as_json)


@with_session
async def reopen(
    session: Session,
    task: TaskId,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why; the agent is told too.")],
    as_json: Json = False,
) -> None:
    """Grant a task another round of attempts, or turn down work that has passed.

    Example:
      radar task reopen T12 --reason "The fixture is fixed on main"
    """
    _tell(session, await decide.reopen(session, parse_task_id(task), reason), as_json)


@with_session
async def cancel(
    session: Session, task: TaskId, reason: Reason = None, as_json: Json = False
) -> None:
    """Give a task up. A running agent is stopped, and its work is kept.

    Example:
      radar task cancel T12 --reason "No longer needed"
    """
    cancelled = await decide.cancel(session, parse_task_id(task), reason)
    _tell(
        session, cancelled, as_json, *control.not_stopped(await control.see_stops_through(session))
    )


@with_session
async def done(
    session: Session,
    task: TaskId,
    evidence: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What you checked, for the record.")
    ] = None,
    override: Annotated[
        bool, typer.Option("--override", help="Close it without a pass. Nothing lands.")
    ] = False,
    reason: Reason = None,
    as_json: Json = False,
) -> None:
    """Close a task that holds a current pass, so that its work lands.

    Example:
      radar task done T12 --evidence "Read the diff"
    """
    number = parse_task_id(task)
    if not override:
        return _tell(session, await decide.close(session, number, evidence or reason), as_json)
    if reason is None:
        raise UsageError("An override is recorded with its reason.", "Pass --reason TEXT.")
    closed = await decide.override(session, number, reason)
    unreached = await control.see_stops_through(session)
    return _tell(session, closed, as_json, *control.not_stopped(unreached))


def _tell(session: Session, task: Task, as_json: bool, *more: str) -> None:
    said = f"{task.name} is {label(task)}."
    if task.fix:
        said += f" Next: {task.fix}"
    elif not task.finished and not driver_pid(session.config.home):
        said += f" Next: radar {'integrate' if task.state is State.DONE else 'run'}"
    emit(task_object(task), as_json, "\n".join([said, *more]))
