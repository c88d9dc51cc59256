"""Counting tasks by state, in a time that does not grow with history."""

from radar_fleet.model import State
from radar_fleet.registry.database import Reader
from radar_fleet.registry.tasks import LANDED_SINCE, UNFINISHED


async def tally(db: Reader, since: float | None = None) -> dict[str, int]:
    """Tasks in each state, with `done` also split into `landed`, `closed` and `overridden`.

    With `since`, those that were finished before then are left out.
    """
    counts = dict.fromkeys((*(state.value for state in State), "landed"), 0)
    for state, landed, tasks in await db.all("SELECT state, landed, tasks FROM totals"):
        counts["landed" if landed else state] += tasks
    closed = await db.value(f"SELECT count(*) FROM tasks WHERE state = 'done' AND {UNFINISHED}")
    counts |= {"closed": closed, "overridden": counts["done"] - closed}
    if since is not None:
        decided = "id IN (SELECT task FROM events WHERE kind = ? AND at >= ?)"
        for name, where, *values in (
            ("landed", LANDED_SINCE),
            ("cancelled", f"+state = 'cancelled' AND {decided}", "cancelled"),
            ("overridden", f"override NOTNULL AND {decided}", "overridden"),
        ):
            query = f"SELECT count(*) FROM tasks WHERE {where}"
            counts[name] = await db.value(query, *values, since)
    counts["done"] = counts["landed"] + closed + counts["overridden"]
    counts["total"] = sum(counts[state] for state in State) - counts["cancelled"]
    return counts


def unfinished(counts: dict[str, int]) -> int:
    return counts["total"] - counts["landed"] - counts["overridden"]


def headline(counts: dict[str, int]) -> str:
    return f"{counts['landed']:,} of {counts['total']:,} landed"
