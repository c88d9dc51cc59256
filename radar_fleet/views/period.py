"""The stretch of time that a report covers, and the money and the time that went in it."""

import json
import time
from collections import Counter
from datetime import datetime, timedelta

from radar_fleet.config import Config
from radar_fleet.config.reading import parse_duration
from radar_fleet.errors import UsageError
from radar_fleet.registry import attempts, events, history
from radar_fleet.registry.database import Reader
from radar_fleet.views import Json

DAY = 24 * 3600
LONGEST_RUN = 7 * DAY
SHORTEST_LOSS = 30.0  # seconds worth a mention


async def default_since(db: Reader) -> float:
    """The last 24 hours, or from the start of the last run that had work if that is earlier."""
    since = time.time() - DAY
    worked = await events.last_at(db, "dispatched")
    if worked is None:
        return since
    started = await events.last_at(db, "run_started", worked) or worked
    return float(min(since, max(started, worked - LONGEST_RUN)))


def parse_since(text: str) -> float:
    """A duration ago ("12h"), the last such time of day ("22:00"), a date, or "all"."""
    text, now = text.strip(), datetime.now()
    if text.lower() == "all":
        return 0.0
    if (seconds := parse_duration(text)) is not None:
        return max(now.timestamp() - seconds, 0.0)
    try:
        if ":" in text and len(text) <= len("00:00"):
            then = datetime.combine(now, datetime.strptime(text, "%H:%M").time())
            return (then - timedelta(days=then > now)).timestamp()
        since = datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        fix = "Write it as 12h, 22:00, 2030-01-31, 2030-01-31T22:00 or all."
        raise UsageError(f"--since {text[:80]!r} is not a time.", fix) from None
    if since > now.timestamp():
        raise UsageError(f"--since {text} is in the future.", "Give a time that has passed.")
    return max(since, 0.0)


def _usage(sums: Json) -> Json:
    priced = sums.pop("priced")
    cost = round(sums["cost_usd"], 6) if priced else None
    return sums | {"cost_usd": cost, "unpriced": sums["attempts"] - priced}


async def spend(db: Reader, config: Config, since: float) -> Json:
    """Of the attempts launched from `since` on."""
    rows, budgets = await history.spend_by_agent(db, since), []
    for name, agent in config.agents.items():
        if agent.api:
            most, left, _ = await attempts.purse(db, name, agent.api.budget_usd)
            budgets.append({"agent": name, "spent_usd": most - left, "budget_usd": most})
    return {
        **_usage({name: sum(row[name] for row in rows) for name in history.SUMS}),
        "since": since,
        "agents": [_usage(dict(row)) for row in rows],
        "budgets": budgets,
    }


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
    return [{"what": what, "seconds": s} for what, s in lost.most_common() if s >= SHORTEST_LOSS]
