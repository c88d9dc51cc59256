"""Everything on record about one task."""

from collections.abc import Sequence

from radar_fleet.model import Task
from radar_fleet.registry import tasks
from radar_fleet.registry.database import Reader
from radar_fleet.registry.history import of_task
from radar_fleet.views import Json
from radar_fleet.views.attempt_objects import history
from radar_fleet.views.task_objects import label, task_objects

NEIGHBOURS = 100
EVENTS = 200


async def task_story(db: Reader, task_id: int) -> Json:
    task = await tasks.get(db, task_id)

    records = await of_task(db, task_id, "verifications")
    needed, dependents = await tasks.neighbours(db, task_id, NEIGHBOURS)
    (story,) = await task_objects(db, [task])
    return story | {
        "failure": task.failure,
        "commit": task.commit_id,
        "base": task.base,
        "record": task.record,
        "after": _in_brief(needed),
        "dependents": _in_brief(dependents),
        "history": await history(db, task_id),
        "claims": list(map(dict, await of_task(db, task_id, "claims"))),
        "verifications": [{**record, "flaky": bool(record["flaky"])} for record in records],
        "changes": list(map(dict, await of_task(db, task_id, "changes"))),
        "events": list(map(dict, await of_task(db, task_id, "events", EVENTS))),
    }


def _in_brief(others: Sequence[Task]) -> list[Json]:
    return [{"id": other.name, "title": other.title, "label": label(other)} for other in others]
