"""`radar task edit`, `answer`, `reopen`, `cancel` and `done`."""

from typing import Annotated

from typer import Argument, Option

from radar_fleet.cli.common import Json, Reason, TaskId, emit, or_stdin, warn_of
from radar_fleet.cli.task_new import After, Agent, Lock, MayChange, Model, With
from radar_fleet.errors import UsageError
from radar_fleet.model import State, parse_task_id
from radar_fleet.operations import decide
from radar_fleet.registry.coordinator_lock import coordinator_pid
from radar_fleet.session import Session
from radar_fleet.views.task_objects import task_object

Seen = Annotated[
    str | None, Option(metavar="TOKEN", help="Refuse if the task has changed since it showed this.")
]


async def edit(
    session: Session,
    task: TaskId,
    goal: Annotated[str | None, Option(metavar="TEXT", help="New goal, or - for stdin.")] = None,
    accept: Annotated[str | None, Option(metavar="CMD", help="A new command.")] = None,
    agent: Agent = None,
    model: Model = None,
    after: After = None,
    may_change: MayChange = None,
    with_files: With = None,
    lock: Lock = None,
    priority: Annotated[int | None, Option(metavar="N", help="Higher goes first.")] = None,
    reason: Reason = None,
    seen: Seen = None,
    as_json: Json = False,
) -> None:
    """Change a task. Old and new are kept, and new terms void its passes.

    A new goal, agent, model or --after stops a running agent, and the next starts from its work.
    --may-change and --with add to what the task has; --after and --lock replace it.
    An empty value, as in --after '', clears --agent, --model, --after, --may-change or --lock.

    Example:
      radar task edit T12 --may-change tests/test_prices.py
    """
    goal, accept, reason = or_stdin(goal, accept, reason)
    files = with_files and [file.absolute() for file in with_files]
    wish = decide.TaskEdit(goal, accept, agent, model, priority, after, lock, may_change, files)
    _tell(session, await decide.edit(session, parse_task_id(task), wish, reason, seen), as_json)


async def answer(
    session: Session,
    task: TaskId,
    text: Annotated[str, Argument(help="What the agent is told; - reads stdin.")],
    seen: Seen = None,
    as_json: Json = False,
) -> None:
    """Answer an agent's question, so that its task goes on.

    Example:
      radar task answer T12 "Round half up"
    """
    (text,) = or_stdin(text)
    _tell(session, await decide.answer(session, parse_task_id(task), text, seen), as_json)


async def reopen(
    session: Session,
    task: TaskId,
    reason: Annotated[str, Option(metavar="TEXT", help="Why; the agent is told too.")],
    seen: Seen = None,
    as_json: Json = False,
) -> None:
    """Grant a task another round of attempts, or turn down work that has passed.

    Example:
      radar task reopen T12 --reason "The fixture is fixed on main"
    """
    (reason,) = or_stdin(reason)
    _tell(session, await decide.reopen(session, parse_task_id(task), reason, seen), as_json)


async def cancel(
    session: Session, task: TaskId, reason: Reason = None, as_json: Json = False
) -> None:
    """Give a task up. A running agent is stopped, and its work is kept.

    Example:
      radar task cancel T12 --reason "No longer needed"
    """
    (reason,) = or_stdin(reason)
    _tell(session, await decide.cancel(session, parse_task_id(task), reason), as_json)


async def done(
    session: Session,
    task: TaskId,
    evidence: Annotated[
        str | None, Option(metavar="TEXT", help="What you checked, for the record.")
    ] = None,
    override: Annotated[
        bool, Option("--override", help="Close it without a pass. Nothing lands.")
    ] = False,
    reason: Reason = None,
    seen: Seen = None,
    as_json: Json = False,
) -> None:
    """Close a task that holds a current pass, so that its work lands.

    Example:
      radar task done T12 --evidence "Read the diff"
    """
    if override and reason is None:
        raise UsageError("An override is recorded with its reason.", "Pass --reason TEXT.")
    words = "\n".join(filter(None, or_stdin(reason, evidence)))
    if override:
        decided = await decide.override(session, parse_task_id(task), words, seen)
    else:
        decided = await decide.close(session, parse_task_id(task), words or None, seen)
    _tell(session, decided, as_json)


def _tell(session: Session, decided: decide.Decided, as_json: bool) -> None:
    task, warnings = decided
    told = task_object(task)
    state = "waiting for an answer" if told["label"] == "question" else told["label"]
    said = f"{task.name} is {state}."
    if told["fix"]:
        said += f" Next: {told['fix']}"
    elif not task.finished and not coordinator_pid(session.config.home):
        said += f" Next: radar {'integrate' if task.state is State.DONE else 'run'}"
    warn_of(warnings)
    emit(told, as_json, said)
