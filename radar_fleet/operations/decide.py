"""The manager's decisions about a task. Each is one transaction, and needs no running loop.

`seen` is the token of the task as its maker was shown it; a task that has moved on is refused.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from anyio.to_thread import run_sync

from radar_fleet.errors import UsageError
from radar_fleet.gate.acceptance.validation import check_command
from radar_fleet.model import Task, parse_task_id
from radar_fleet.operations.control import stop_agents
from radar_fleet.operations.opening import check_fields, check_text, read_pinned
from radar_fleet.registry import attempts, decisions, tasks
from radar_fleet.registry.database import Reader
from radar_fleet.session import Session

_WHY = "Say why, for the record."


class Decided(NamedTuple):
    task: Task
    warnings: Sequence[str] = ()


class TaskEdit(NamedTuple):
    """None leaves a field as it is, and an empty text clears it."""

    goal: str | None = None
    accept: str | None = None
    agent: str | None = None
    model: str | None = None
    priority: int | None = None
    after: Sequence[str] | None = None
    locks: Sequence[str] | None = None
    may_change: Sequence[str] | None = None  # added to what the task has, unless it is empty
    with_files: Sequence[Path] | None = None  # added too; relative to the project's checkout

    def fields(self, task: Task) -> dict[str, Any]:
        plain = {"goal": self.goal, "accept": self.accept, "priority": self.priority}
        fields: dict[str, Any] = {name: value for name, value in plain.items() if value is not None}
        for name, value in (("agent", self.agent), ("model", self.model)):
            if value is not None:
                fields[name] = value or None
        if self.locks is not None:
            fields["locks"] = list(filter(None, self.locks))
        if self.may_change is not None:
            kept = task.may_change if self.may_change and all(self.may_change) else []
            fields["may_change"] = list(dict.fromkeys(filter(None, [*kept, *self.may_change])))
        return fields


async def edit(
    session: Session, number: int, wish: TaskEdit, reason: str | None, seen: str | None = None
) -> Decided:
    if wish == TaskEdit():
        raise UsageError("Nothing to change was given.", "`radar task edit -h` lists the options.")
    db = session.registry
    task = await tasks.get(db, number)
    project = await session.project(task.project)
    wanted = task._replace(**wish.fields(task))
    check_fields(session.config, wanted)
    pinned = await run_sync(read_pinned, project, wish.with_files or ())
    warnings = []
    if wish.accept is not None:
        paths = [*await tasks.pinned_paths(db, number), *(path for path, _ in pinned)]
        warnings = await run_sync(check_command, wanted.accept, project, wanted.may_change, paths)
    async with db.transaction() as tx:
        task = await _as_seen(tx, number, seen)
        if wish.after is not None:
            needs = [parse_task_id(name) for name in wish.after if name]
            task = await decisions.wait_for(tx, task, needs, session.who, reason)
        await decisions.edit(tx, task, wish.fields(task), session.who, reason, pinned)
    return await _once_stopped(session, number, warnings)


async def answer(session: Session, number: int, text: str, seen: str | None = None) -> Decided:
    check_text(text, "The answer", "Say what the agent should do.")
    async with session.registry.transaction() as tx:
        task = await _as_seen(tx, number, seen)
        return Decided(await decisions.answer(tx, task, session.who, text))


async def reopen(session: Session, number: int, reason: str, seen: str | None = None) -> Decided:
    check_text(reason, "The reason", _WHY)
    await session.project((await tasks.get(session.registry, number)).project)  # not removed
    async with session.registry.transaction() as tx:
        task = await _as_seen(tx, number, seen)
        return Decided(await decisions.reopen(tx, task, session.who, reason))


async def close(
    session: Session, number: int, evidence: str | None, seen: str | None = None
) -> Decided:
    async with session.registry.transaction() as tx:
        task = await _as_seen(tx, number, seen)
        return Decided(await decisions.close(tx, task, session.who, evidence))


async def cancel(session: Session, number: int, reason: str | None) -> Decided:
    async with session.registry.transaction() as tx:
        await decisions.cancel(tx, await tasks.get(tx, number), session.who, reason)
    return await _once_stopped(session, number)


async def override(session: Session, number: int, reason: str, seen: str | None = None) -> Decided:
    check_text(reason, "The reason", _WHY)
    async with session.registry.transaction() as tx:
        await decisions.override(tx, await _as_seen(tx, number, seen), session.who, reason)
    return await _once_stopped(session, number)


async def _as_seen(db: Reader, number: int, seen: str | None) -> Task:
    task = await tasks.get(db, number)
    decisions.check_seen(task, seen)
    return task


async def _once_stopped(session: Session, number: int, warnings: Sequence[str] = ()) -> Decided:
    """The task, after any agent that lost it has ended and its work has been brought in."""
    if any(attempt.task == number for attempt in await attempts.stopping(session.registry)):
        warnings = [*warnings, *await stop_agents(session)]
    return Decided(await tasks.get(session.registry, number), warnings)
