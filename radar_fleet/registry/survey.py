"""What there is to do, at a cost that does not grow with history."""

import json
from typing import NamedTuple

from radar_fleet.model import Attempt
from radar_fleet.registry import attempts
from radar_fleet.registry.database import Reader
from radar_fleet.registry.fleet import Latch
from radar_fleet.registry.tasks import UNFINISHED

_CLAIMS = 64  # verified at once; each that ends makes room for the next


class Survey(NamedTuple):
    latch: Latch | None
    ready: bool  # a task could be dispatched
    stale_lists: bool
    unfiled_notes: bool
    held_up: bool  # something waits for a change that only a fresh look at git would show
    claimed: list[int]
    landing: list[str]  # projects with work that has passed
    unsettled: list[Attempt]


async def survey(db: Reader) -> Survey:
    ((latch, ready, lists, notes, held_up, claimed, landing),) = await db.all(
        f"""SELECT latch,
        EXISTS (SELECT 1 FROM tasks INDEXED BY tasks_ready WHERE state = 'open' AND waiting = 0),
        EXISTS (SELECT 1 FROM list_items INDEXED BY list_items_stale WHERE stale),
        EXISTS (SELECT 1 FROM notes INDEXED BY notes_unfiled CROSS JOIN tasks ON tasks.id = task
            WHERE NOT filed AND landed NOTNULL),
        EXISTS (SELECT 1 FROM projects WHERE behind NOTNULL)
            OR EXISTS (SELECT 1 FROM pauses WHERE project <> '' AND host = '')
            OR EXISTS (SELECT 1 FROM tasks WHERE state IN ('verified', 'done') AND {UNFINISHED}),
        (SELECT json_group_array(id) FROM (SELECT id FROM tasks
            WHERE state = 'claimed' AND {UNFINISHED} LIMIT {_CLAIMS})),
        (SELECT json_group_array(DISTINCT project) FROM tasks
            WHERE state IN ('verified', 'done') AND {UNFINISHED})
        FROM fleet"""
    )
    unsettled = await attempts.unsettled(db)
    claimed, landing = json.loads(claimed), json.loads(landing)
    return Survey(latch, ready, lists, notes, held_up, claimed, landing, unsettled)
