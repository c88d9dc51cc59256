"""Tasks as every face shows them, one by one or in lists."""

import json
from collections.abc import Sequence
from typing import Any

from radar_fleet.config.reading import suggestion
from radar_fleet.errors import UsageError
from radar_fleet.model import State, Task, task_name
from radar_fleet.registry import shown, tasks
from radar_fleet.registry.database import Reader
from radar_fleet.views import Json

_NAMED = 5  # prerequisites that a reason lists

_ACTIONS = {
    State.OPEN: ["stop", "cancel"],
    State.WORKING: ["recover", "stop", "cancel"],
    State.CLAIMED: ["stop", "cancel"],
    State.VERIFIED: ["done", "reopen", "cancel"],
    State.DONE: ["reopen", "cancel"],
    State.BLOCKED: ["reopen", "cancel"],
    State.PARKED: ["go", "cancel"],
    State.CANCELLED: ["reopen"],
}

_FILTERS = {
    **{state.value: f"(state = '{state}' AND {tasks.UNFINISHED})" for state in State},
    "done": "state = 'done'",
    "landed": "landed NOTNULL",
}


def label(task: Task) -> str:
    """The state in one word, where `done`, `open` and `blocked` would leave a reader guessing."""
    if task.state is State.DONE:
        return "landed" if task.landed else "overridden" if task.override else "closed"
    if task.state is State.BLOCKED and task.question:
        return "question"
    return "waiting" if task.state is State.OPEN and task.waiting else task.state.value


def _actions(task: Task) -> list[str]:
    if task.landed or task.landing:
        return []
    return ["answer"] * bool(task.question) + _ACTIONS[task.state]


def task_object(task: Task) -> Json:
    return {
        "id": task.name,
        "project": task.project,
        "goal": task.goal,
        "accept": task.accept,
        "state": task.state.value,
        "attempts": task.charges,
        "reason": task.reason,
        "landed": task.landed,
        "title": task.title,
        "label": label(task),
        "cap": task.cap,
        "fix": shown.command(task),
        "seen": shown.token(task),
        "question": task.question,
        "agent": task.agent,
        "model": task.model,
        "priority": task.priority,
        "may_change": task.may_change,
        "locks": task.locks,
        "marks": task.marks,
        "override": task.override,
        "retired": bool(task.retired),
        "opened_at": task.opened_at,
        "updated_at": task.updated_at,
        "landed_at": task.landed_at,
        "actions": _actions(task),
    }


async def task_objects(db: Reader, found: Sequence[Task]) -> list[Json]:
    """With what only other rows know: what a task waits for, and who works on it."""
    objects = {task.id: task_object(task) | {"running": None} for task in found}
    if waiting := [t.id for t in found if t.state is State.OPEN and t.waiting and not t.reason]:
        for task, names in (await _prerequisites(db, waiting)).items():
            more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
            objects[task]["reason"] = f"waits for {', '.join(names[:_NAMED])}{more}"
    if any(task.state is State.WORKING for task in found):
        from radar_fleet.views.attempt_objects import running

        for task, attempt in (await running(db)).items():
            if task in objects:
                objects[task]["running"] = attempt
    return list(objects.values())


async def _prerequisites(db: Reader, waiting: list[int]) -> dict[int, list[str]]:
    """For each task, those that it still waits for: first the ones that will not move unaided."""
    rows = await db.all(
        "SELECT task, needs, state, state IN ('blocked', 'parked', 'cancelled') AS stuck"
        " FROM json_each(?) CROSS JOIN dependencies ON task = value"
        f" CROSS JOIN tasks ON tasks.id = needs WHERE {tasks.UNFINISHED}"
        " ORDER BY stuck DESC, needs",
        json.dumps(waiting),
    )
    names: dict[int, list[str]] = {}
    for task, needs, state, stuck in rows:
        names.setdefault(task, []).append(task_name(needs) + (f" ({state})" if stuck else ""))
    return names


def _where(states: Sequence[str], project: str | None, search: str | None) -> tuple[str, list[Any]]:
    terms, values = ["1"], []
    for state in states:
        if state not in _FILTERS:
            raise UsageError(f"{state!r} is not a state.", suggestion(state, _FILTERS))
    if states:
        terms.append(f"({' OR '.join(_FILTERS[state] for state in dict.fromkeys(states))})")
    if project:
        terms.append("project = ?")
        values.append(project)
    for word in (search or "").split()[:20]:
        pattern = word[:200].replace("!", "!!").replace("%", "!%").replace("_", "!_")
        fields = ("goal", "accept", "project")
        matches = " OR ".join(f"{field} LIKE ? ESCAPE '!'" for field in fields)
        terms.append(f"('T' || id = upper(?) OR {matches})")
        values += [word, *[f"%{pattern}%"] * len(fields)]
    return " AND ".join(terms), values


async def list_tasks(
    db: Reader,
    *,
    states: Sequence[str] = (),
    project: str | None = None,
    search: str | None = None,
    limit: int | None = None,
    offset: int = 0,
    recent: bool = False,
    after: int = 0,
) -> list[Json]:
    """Tasks by id, or with the latest change first. Each word of `search` must be found."""
    where, values = _where(states, project, search)
    where += f" AND id > {after:d}" if after else ""
    order = "updated_at DESC, id DESC" if recent else "id"
    page = (-1 if limit is None else limit, offset)
    found = await tasks.select(db, f"{where} ORDER BY {order} LIMIT ? OFFSET ?", *values, *page)
    return await task_objects(db, found)


async def count_tasks(
    db: Reader, *, states: Sequence[str] = (), project: str | None = None, search: str | None = None
) -> int:
    where, values = _where(states, project, search)
    return int(await db.value(f"SELECT count(*) FROM tasks WHERE {where}", *values))
