"""What agents did, step by step, and what happened in the fleet."""

from radar_fleet.model import task_name
from radar_fleet.registry import agent_steps, attempts
from radar_fleet.registry.database import Reader, Row
from radar_fleet.registry.events import page
from radar_fleet.views import Json
from radar_fleet.views.attempt_objects import title


async def steps(db: Reader, task: int, limit: int) -> list[Json]:
    """The task's last steps, over all of its attempts."""
    found: list[Row] = []
    for attempt in reversed(await attempts.of_task(db, task)):
        found[:0] = await agent_steps.last(db, attempt.id, limit - len(found))
    return list(map(dict, found))


async def events(db: Reader, after: int, limit: int) -> list[Json]:
    """The first events past the id `after`."""
    return [
        dict(row)
        | {"task": row["task"] and task_name(row["task"]), "title": title(row["title"] or "")}
        for row in await page(db, after, limit)
    ]
