"""The loop's steps, one at a time and by hand, with the checks that come before each."""

from collections.abc import Sequence
from typing import Any

from anyio.to_thread import run_sync

from radar_fleet.coordinator.ipc import request
from radar_fleet.errors import RadarError
from radar_fleet.operations.opening import check_agent
from radar_fleet.session import Session

Json = dict[str, Any]


async def dispatch(
    session: Session,
    task: int,
    changed: str | None = None,
    agent: str | None = None,
    host: str | None = None,
) -> Json:
    """Start one attempt, and describe it."""
    await _require_laptop(session)
    if agent is not None:
        check_agent(session.config, agent)
    if host is not None and host not in session.config.hosts:
        raise RadarError(f"There is no host {host}.", "`radar host list` shows them.")
    choices = {"who": session.who, "agent": agent, "host": host, "changed": changed}
    attempt: Json = (await request(session, "dispatch", tasks=[task], **choices))["attempts"][0]
    return attempt


async def verify(session: Session, tasks: Sequence[int]) -> Json:
    await _require_laptop(session)
    return await request(session, "verify", tasks=list(tasks))


async def integrate(session: Session, tasks: Sequence[int] = ()) -> Json:
    await _require_laptop(session)
    return await request(session, "integrate", tasks=list(tasks))


async def _require_laptop(session: Session) -> None:
    from radar_fleet.operations.doctor.laptop_checks import require_laptop

    await run_sync(require_laptop, session.config)
