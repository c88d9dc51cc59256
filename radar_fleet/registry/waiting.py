"""Finding the tasks that wait for the user, in a time that does not grow with history."""

import json
from collections.abc import Sequence
from typing import Literal

from radar_fleet.model import Task, holds
from radar_fleet.registry import tasks
from radar_fleet.registry.database import Reader

Category = Literal["blocked", "review", "held", "stranded", "parked"]

# ?1 names the projects whose work waits for a review.
_IN_REVIEW = "state = 'verified' AND project IN (SELECT value FROM json_each(?1))"
_WHERE: dict[Category, str] = {
    "blocked": "state = 'blocked'",
    "review": _IN_REVIEW,
    "held": "state IN ('claimed', 'verified', 'done') AND json_extract(hold, '$.kind') <> 'review'"
    f" AND NOT ({_IN_REVIEW})",
    "stranded": "state = 'cancelled' AND EXISTS (SELECT 1 FROM dependencies "
    "CROSS JOIN tasks AS other ON other.id = task WHERE needs = tasks.id AND other.state = 'open')",
    "parked": "state = 'parked'",
}


async def number_of(db: Reader, category: Category, reviewed: Sequence[str]) -> int:
    query = f"SELECT count(*) FROM tasks WHERE {_WHERE[category]} AND {tasks.UNFINISHED} LIMIT ?2"
    return int(await db.value(query, reviewed, 1))


async def first_of(
    db: Reader, category: Category, reviewed: Sequence[str], limit: int
) -> list[Task]:
    where = f"{_WHERE[category]} AND {tasks.UNFINISHED} ORDER BY project, id LIMIT ?2"
    return await tasks.select(db, where, reviewed, limit)


async def cannot_start(db: Reader, limit: int) -> list[tuple[holds.CannotStart, int]]:
    """Each reason for which open tasks cannot start, with how many they are."""
    rows = await db.all(
        "SELECT hold, count(*) FROM tasks INDEXED BY tasks_stuck"
        " WHERE state = 'open' AND hold NOTNULL GROUP BY hold LIMIT ?",
        limit,
    )
    found = ((holds.Hold.from_json(json.loads(hold)), number) for hold, number in rows)
    return [(hold, number) for hold, number in found if isinstance(hold, holds.CannotStart)]


async def any_ready(db: Reader, *, unless_held: bool) -> bool:
    query = "SELECT 1 FROM tasks INDEXED BY tasks_ready WHERE state = 'open' AND waiting = 0"
    return bool(await db.value(f"{query}{' AND hold ISNULL' * unless_held} LIMIT 1"))


async def held_up_by(db: Reader, task: int, limit: int) -> list[int]:
    """The tasks that come after this one, directly or not."""
    return await db.column(
        """WITH RECURSIVE held(id) AS (SELECT ?1 UNION SELECT task FROM held
            CROSS JOIN dependencies ON needs = held.id CROSS JOIN tasks ON tasks.id = task
            WHERE state NOT IN ('cancelled', 'done') LIMIT ?2 + 1)
        SELECT id FROM held WHERE id <> ?1 ORDER BY id""",
        *(task, limit),
    )


async def prerequisites(db: Reader, waiting: Sequence[int]) -> list[tuple[int, int, str | None]]:
    """Each task with one that it waits for, and that one's state if it will not move unaided."""
    rows = await db.all(
        f"""SELECT task, needs,
            iif(state IN ('blocked', 'parked', 'cancelled'), state, NULL) AS stuck
        FROM json_each(?) CROSS JOIN dependencies ON task = value
        CROSS JOIN tasks ON tasks.id = needs WHERE {tasks.UNFINISHED}
        ORDER BY stuck ISNULL, needs""",
        waiting,
    )
    return [(task, needs, stuck) for task, needs, stuck in rows]
