"""Time in which part of the fleet could not work."""

import json
from collections import Counter

from radar_fleet.registry import events
from radar_fleet.registry.database import Reader
from radar_fleet.views import Json

SHORTEST = 30.0  # seconds worth a mention


async def sleeps(db: Reader, since: float, until: float) -> list[Json]:
    """When the coordinator's machine slept. It logs each sleep on waking."""
    woke = await events.since(db, since, "slept")
    rows = [(row["at"] - json.loads(row["data"])["seconds"], row["at"]) for row in woke]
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

    kinds = ("paused", "resumed", "host_down", "host_up", "outage_ended", "run_ended")
    for row in await events.since(db, since, *kinds):
        at, kind, data = row["at"], row["kind"], json.loads(row["data"] or "{}")
        resource = data.get("resource") or data.get("host", "")
        for ended in list(out) if kind == "run_ended" else [resource]:
            back(ended, at)
        if kind == "paused":
            what = f"{resource} was paused ({data['fault'].replace('_', ' ')})"
            out[resource] = (what, at, data["until"] or now)
        elif kind == "host_down":
            out[resource] = (f"{resource} was unreachable", at, now)
        elif kind == "outage_ended":
            lost[data["what"]] += round(data["seconds"])
    for resource in list(out):
        back(resource, now)
    return [{"what": what, "seconds": s} for what, s in lost.most_common() if s >= SHORTEST]
