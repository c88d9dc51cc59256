"""What agents did, step by step, and what happened in the fleet."""

from radar_fleet.model import task_name
from radar_fleet.registry import agent_steps, attempts
from radar_fleet.registry.database import Reader, Row
from radar_fleet.registry.events import page
from radar_fleet.views import Json
from radar_fleet.views.attempt_objects import title


async def steps(
    db: Reader, task: int, *, after: tuple[str, int] | None = None, limit: int = 500
) -> list[Json]:
    """The first steps past `after`, an attempt and a step's number, or else the task's last."""
    names = [attempt.id for attempt in await attempts.of_task(db, task)]
    found: list[Row] = []
    if after is None:
        for name in reversed(names):
            found[:0] = await agent_steps.last(db, name, limit - len(found))
    else:
        first, seq = after
        for name in names[names.index(first) if first in names else 0 :]:
            found += await agent_steps.after(
                db, name, seq if name == first else 0, limit - len(found)
            )
    return list(map(dict, found))


async def events(db: Reader, *, after: int | None = None, limit: int = 50) -> list[Json]:
    """The first events past the id `after`, or else the last. Oldest first."""
    return [
        dict(row)
        | {"task": row["task"] and task_name(row["task"]), "title": title(row["title"] or "")}
        for row in await page(db, after, limit)
    ]
