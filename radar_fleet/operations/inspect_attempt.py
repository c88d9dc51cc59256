"""Looking at an attempt on its host. This takes no lock, and writes nothing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from radar_fleet.errors import HostError, RadarError
from radar_fleet.hosts.channel import CallFailed
from radar_fleet.hosts.link import Link, connect
from radar_fleet.model import Attempt
from radar_fleet.registry import attempts, fleet, tasks
from radar_fleet.session import Session


@asynccontextmanager
async def link_to(session: Session, attempt: Attempt) -> AsyncIterator[Link]:
    if (host := session.config.hosts.get(attempt.host)) is None:
        cause = f"{attempt.id} is on {attempt.host}, which is no longer configured."
        raise HostError(cause, f"Add it again with `radar host add {attempt.host}`.")
    fleet_id = await fleet.fleet_id(session.registry)
    async with connect(await session.host_in_use(host), fleet_id) as link:
        yield link


async def inspect(session: Session, number: int) -> dict[str, Any]:
    """The recovery record of the task's latest attempt. What cannot be seen is unknown."""
    db = session.registry
    task = await tasks.get(db, number)
    if not (history := await attempts.of_task(db, number)):
        raise RadarError(f"No agent has started on {task.name}.", "`radar run` starts one.")
    attempt = history[-1]
    about = {"task": task.name, "attempt": attempt.id, "agent": attempt.agent, "host": attempt.host}
    try:
        async with link_to(session, attempt) as link:
            record = await link.inspect(attempt.id, attempt.cursor)
    except HostError as error:
        record = {
            "incarnation": attempt.incarnation,
            "verdict": "unknown",
            "source": "failed probe" if isinstance(error, CallFailed) else "host unreachable",
            "endpoint": "unknown",
            "evidence": {},
            "queue": {"head": None, "cursor": attempt.cursor, "behind": None},
            "next_action": str(error),
            "restart_authorized": False,
        }
    if attempt.state == "ended":
        then = f"It has ended. `radar task show {task.name}` says what came of it."
        record |= {"verdict": "dead", "source": attempt.source, "next_action": then}
    return about | record
