"""The manager's decisions about a task. Each is one transaction, and needs no driver."""

from collections.abc import Mapping, Sequence
from typing import Any

from radar_fleet.gate.acceptance.validation import check_command
from radar_fleet.model import Task
from radar_fleet.operations.opening import check_fields, check_text
from radar_fleet.registry import decisions, tasks
from radar_fleet.session import Session

_WHY = "Say why, for the record."


async def edit(
    session: Session,
    number: int,
    fields: Mapping[str, Any],
    reason: str | None = None,
    pinned: Sequence[tuple[str, bytes]] = (),
    after: Sequence[int] | None = None,
) -> Task:
    db = session.registry
    wanted = (await tasks.get(db, number))._replace(**fields)
    check_fields(session.config, wanted)
    if "accept" in fields:
        paths = [*await tasks.pinned_paths(db, number), *(path for path, _ in pinned)]
        check_command(
            wanted.accept, await session.project(wanted.project), wanted.may_change, paths
        )
    async with db.transaction() as tx:
        if after is not None:
            await decisions.wait_for(tx, await tasks.get(tx, number), after, session.who)
        task = await tasks.get(tx, number)
        return await decisions.edit(tx, task, fields, session.who, reason, pinned)


async def answer(session: Session, number: int, text: str) -> Task:
    check_text(text, "The answer", "Say what the agent should do.")
    async with session.registry.transaction() as tx:
        return await decisions.answer(tx, await tasks.get(tx, number), session.who, text)


async def reopen(session: Session, number: int, reason: str) -> Task:
    check_text(reason, "The reason", _WHY)
    async with session.registry.transaction() as tx:
        return await decisions.reopen(tx, await tasks.get(tx, number), session.who, reason)


async def cancel(session: Session, number: int, reason: str | None) -> Task:
    async with session.registry.transaction() as tx:
        return await decisions.cancel(tx, await tasks.get(tx, number), session.who, reason)


async def close(session: Session, number: int, evidence: str | None) -> Task:
    async with session.registry.transaction() as tx:
        return await decisions.close(tx, await tasks.get(tx, number), session.who, evidence)


async def override(session: Session, number: int, reason: str) -> Task:
    check_text(reason, "The reason", _WHY)
    async with session.registry.transaction() as tx:
        return await decisions.override(tx, await tasks.get(tx, number), session.who, reason)
