"""Time in which part of the fleet could not work."""

import json
from collections import Counter

from radar_fleet.registry.database import Reader
from radar_fleet.views import Json

SHORTEST = 30.0  # seconds worth a mention


async def sleeps(db: Reader, since: float, until: float) -> list[Json]:
    """When the coordinator's machine slept. It logs each sleep on waking."""
    rows = await db.all(
        "SELECT at - json_extract(data, '$.seconds'), at FROM events"
        " WHERE kind = 'slept' AND at >= ? ORDER BY at",
        since,
    )
    return [{"start": max(a, since), "end": min(b, until)} for a, b in rows if a < until]


async def lost_time(db: Reader, since: float, now: float) -> list[Json]:
    """Sleeps, pauses and outages, longest first. Time between runs is not lost."""
    lost: Counter[str] = Counter()
    lost["this machine slept"] = sum(s["end"] - s["start"] for s in await sleeps(db, since, now))
    out: dict[str, tuple[str, float, float]] = {}  # by resource: what, from, and until at most

    def back(resource: str, at: float) -> None:
        if resource in out:
            what, start, end = out.pop(resource)
            lost[what] += round(max(min(at, end) - start, 0))

    for at, kind, stored in await db.all(
        "SELECT at, kind, data FROM events WHERE at >= ?"
        " AND kind IN ('paused', 'resumed', 'host_down', 'host_up', 'run_ended') ORDER BY id",
        since,
    ):
        data = json.loads(stored or "{}")
        resource = data.get("resource") or data.get("host", "")
        for ended in list(out) if kind == "run_ended" else [resource]:
            back(ended, at)
        if kind == "paused":
            what = f"{resource} was paused ({data['fault'].replace('_', ' ')})"
            out[resource] = (what, at, data["until"] or now)
        elif kind == "host_down":
            out[resource] = (f"{resource} was unreachable", at, now)
    for resource in list(out):
        back(resource, now)
    return [{"what": what, "seconds": s} for what, s in lost.most_common() if s >= SHORTEST]
