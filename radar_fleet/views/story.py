"""Everything on record about one task."""

from radar_fleet.registry import tasks
from radar_fleet.registry.database import Reader
from radar_fleet.views import Json
from radar_fleet.views.attempt_objects import history
from radar_fleet.views.task_objects import label, task_objects

NEIGHBOURS = 100
EVENTS = 200


async def task_story(db: Reader, task_id: int) -> Json:
    task = await tasks.get(db, task_id)

    async def rows(columns: str, table: str, limit: int = -1) -> list[Json]:
        query = f"SELECT {columns} FROM {table} WHERE task = ? ORDER BY id DESC LIMIT ?"
        return [dict(row) for row in reversed(await db.all(query, task_id, limit))]

    async def neighbours(theirs: str, ours: str) -> list[Json]:
        ids = f"SELECT {theirs} FROM dependencies WHERE {ours} = ? ORDER BY 1 LIMIT {NEIGHBOURS}"
        found = await tasks.select(db, f"id IN ({ids}) ORDER BY id", task_id)
        return [{"id": other.name, "title": other.title, "label": label(other)} for other in found]

    records = await rows(
        'id, attempt, purpose, result, command, commit_id AS "commit", tree, accept_version,'
        " exit_code, duration, output, flaky, at",
        "verifications",
    )
    (story,) = await task_objects(db, [task])
    return story | {
        "failure": task.failure,
        "commit": task.commit_id,
        "base": task.base,
        "record": task.record,
        "after": await neighbours("needs", "task"),
        "dependents": await neighbours("task", "needs"),
        "history": await history(db, task_id),
        "claims": await rows("attempt, text, at", "claims"),
        "verifications": [record | {"flaky": bool(record["flaky"])} for record in records],
        "changes": await rows("kind, old, new, reason, who, at", "changes"),
        "events": await rows("at, kind, attempt, text", "events", EVENTS),
    }
