"""The fleet as it is now."""

import time
from collections import Counter

from radar_fleet.model import Pause, Resource
from radar_fleet.registry import fleet, pauses
from radar_fleet.registry.coordinator_lock import coordinator_pid
from radar_fleet.registry.tally import headline, tally
from radar_fleet.session import Session
from radar_fleet.views import Json
from radar_fleet.views.attempt_objects import running
from radar_fleet.views.needs import needs_you
from radar_fleet.views.period import DAY, spend


async def overview(session: Session, since: float | None, limit: int | None) -> Json:
    """What the status and the report both open with."""
    db = session.registry
    session.reload_config()
    counts = await tally(db, since)
    live = list((await running(db)).values())
    latch, tick_at = await fleet.latch(db), await fleet.last_tick(db)
    pid = coordinator_pid(session.config.home)
    return {
        "now": time.time(),
        "headline": headline(counts),
        "counts": counts,
        "stop": latch,
        "driver": None if pid is None else {"pid": pid, "tick_at": tick_at},
        **await needs_you(session, counts, live, limit),
        "running": live,
    }


async def status(session: Session, limit: int | None = 20, since: float | None = None) -> Json:
    """`limit` bounds the tasks that need the user. `since` leaves older work out of the counts."""
    found = await overview(session, since, limit)
    paused = await pauses.active(session.registry)
    return found | {
        "hosts": await _hosts(session, found, paused),
        "pauses": [pause._asdict() | {"resource": str(pause.resource)} for pause in paused],
        "spend": await spend(session.registry, session.config, (found["now"] - DAY) // 3600 * 3600),
    }


async def _hosts(session: Session, found: Json, paused: list[Pause]) -> list[Json]:
    seen = await fleet.known_hosts(session.registry)
    busy = Counter(attempt["host"] for attempt in found["running"])
    resources = {pause.resource for pause in paused}
    hosts = []
    for name in dict.fromkeys([*session.config.hosts, *busy]):
        host, row = session.config.hosts.get(name), seen[name]
        if row.problem:
            state = "down"
        elif Resource(host=name) in resources:
            state = "paused"
        elif host is None or host.drain:
            state = "draining"
        else:
            # Only a coordinator holds a link, so without one nobody knows.
            state = "up" if row.reached_at and found["driver"] else "unknown"
        hosts.append(
            {
                "name": name,
                "state": state,
                "slots": host.slots if host else 0,
                "running": busy[name],
                "agents": row.agents,
                "problem": row.problem,
                "reached_at": row.reached_at,
            }
        )
    return hosts
