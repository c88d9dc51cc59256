"""Reading the log of events. `Transaction.log` writes it."""

from collections.abc import AsyncIterator, Sequence

import anyio

from radar_fleet.registry.database import Reader, Row
from radar_fleet.registry.quick_reads import TITLE

_OF_KINDS = "kind IN (SELECT value FROM json_each(?))"
# Events that need no action, but that a reader of the night should know of.
_NOTICED = (
    "overridden",
    "salvaged",
    "excused",
    "notify_failed",
    "unconfined",
    "quarantined",
    "refused",
)


async def changes(
    db: Reader, every: float = 0.25, at_least: float | None = None
) -> AsyncIterator[None]:
    """Yields at once, whenever any process has written, and `at_least` once in so many seconds."""
    seen, last = None, 0.0
    while True:
        (now,) = await db.all("SELECT data_version, total_changes() FROM pragma_data_version")
        if tuple(now) != seen or (at_least and anyio.current_time() - last >= at_least):
            seen, last = tuple(now), anyio.current_time()
            yield
        await anyio.sleep(every)


async def last_id(db: Reader) -> int:
    return await db.value("SELECT max(id) FROM events") or 0


async def last_at(db: Reader, kind: str, until: float = float("inf")) -> float | None:
    query = "SELECT max(at) FROM events WHERE kind = ? AND at <= ?"
    at: float | None = await db.value(query, kind, until)
    return at


async def between(db: Reader, after: int, last: int, kinds: Sequence[str]) -> list[Row]:
    """By their ids. The plus keeps SQLite from walking all events of these kinds instead."""
    query = f"SELECT * FROM events WHERE id > ? AND id <= ? AND +{_OF_KINDS}"
    return await db.all(query, after, last, kinds)


async def since(db: Reader, start: float, *kinds: str) -> list[Row]:
    query = f"SELECT * FROM events WHERE {_OF_KINDS} AND at >= ? ORDER BY id"
    return await db.all(query, kinds, start)


async def page(db: Reader, after: int, limit: int) -> list[Row]:
    """The first events past the id `after`."""
    return await db.all(
        f"SELECT events.id, at, events.kind, task, events.attempt, text, {TITLE} AS title"
        " FROM events LEFT JOIN tasks ON tasks.id = task WHERE events.id > ? ORDER BY 1 LIMIT ?",
        *(after, limit),
    )


async def errors_of_last_run(db: Reader) -> list[str]:
    """The latest first."""
    query = "SELECT text FROM events WHERE kind = 'error' AND at >= ? ORDER BY at DESC LIMIT 100"
    return await db.column(query, await last_at(db, "run_started") or 0)


async def notices(db: Reader, start: float, limit: int) -> list[Row]:
    # A refusal with no attempt answered somebody's command, and they saw it then.
    rows = await db.all(
        f"SELECT task, text FROM events WHERE {_OF_KINDS} AND at >= ?"
        " AND (kind <> 'refused' OR attempt NOTNULL)"
        " GROUP BY task, text ORDER BY max(id) DESC LIMIT ?",
        *(_NOTICED, start, limit),
    )
    return rows[::-1]
