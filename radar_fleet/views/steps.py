"""What agents did, step by step, and what happened in the fleet."""

from radar_fleet.model import task_name
from radar_fleet.registry.database import Reader
from radar_fleet.views import Json
from radar_fleet.views.attempt_objects import TITLE, title


async def steps(
    db: Reader, task: int, *, after: tuple[str, int] | None = None, limit: int = 500
) -> list[Json]:
    """The first steps past `after`, an attempt and a step's number, or else the task's last."""
    attempts = await db.column("SELECT id FROM attempts WHERE task = ? ORDER BY fence", task)
    query = "SELECT attempt, seq, at, kind, text FROM steps WHERE attempt = ? AND seq > ?"
    found: list[Json] = []
    if after is None:
        for attempt in reversed(attempts):
            rows = await db.all(
                f"{query} ORDER BY seq DESC LIMIT ?", attempt, 0, limit - len(found)
            )
            found += map(dict, rows)
        return found[::-1]
    first, seq = after
    for attempt in attempts[attempts.index(first) if first in attempts else 0 :]:
        past = seq if attempt == first else 0
        rows = await db.all(f"{query} ORDER BY seq LIMIT ?", attempt, past, limit - len(found))
        found += map(dict, rows)
    return found


async def events(db: Reader, *, after: int | None = None, limit: int = 50) -> list[Json]:
    """The first events past the id `after`, or else the last. Oldest first."""
    rows = await db.all(
        f"SELECT events.id, at, kind, task, events.attempt, text, {TITLE} AS title"
        " FROM events LEFT JOIN tasks ON tasks.id = task WHERE events.id > ?"
        f" ORDER BY events.id {'DESC' if after is None else 'ASC'} LIMIT ?",
        *(after or 0, limit),
    )
    return [
        dict(row)
        | {"task": row["task"] and task_name(row["task"]), "title": title(row["title"] or "")}
        for row in (rows[::-1] if after is None else rows)
    ]
