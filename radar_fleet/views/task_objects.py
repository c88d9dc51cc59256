"""Tasks as every face shows them, one by one or in lists."""

from collections.abc import Sequence

from radar_fleet import wording
from radar_fleet.config.reading import suggestion
from radar_fleet.errors import UsageError
from radar_fleet.model import State, Task, task_name
from radar_fleet.registry import outages, waiting
from radar_fleet.registry.database import Reader
from radar_fleet.registry.task_filter import STATES, TaskFilter
from radar_fleet.views import Json
from radar_fleet.views.attempt_objects import running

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
    reason, fix = wording.standing(task)
    return {
        "id": task.name,
        "project": task.project,
        "goal": task.goal,
        "accept": task.accept,
        "state": task.state.value,
        "attempts": task.charges,
        "reason": reason,
        "hold": task.hold and task.hold.as_json(),
        "kind": task.kind,
        "landed": task.landed,
        "title": task.title,
        "label": label(task),
        "cap": task.cap,
        "fix": fix,
        "seen": task.token,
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
    unstarted = [t.id for t in found if t.state is State.OPEN and t.waiting and not t.reason]
    names: dict[int, list[str]] = {}
    for task, needs, stuck in await waiting.prerequisites(db, unstarted) if unstarted else ():
        names.setdefault(task, []).append(task_name(needs) + (f" ({stuck})" if stuck else ""))
    for task, needed in names.items():
        objects[task]["reason"] = f"waits for {wording.some(needed)}"
    if unchecked := {t.name: t.id for t in found if t.state is State.CLAIMED and not t.hold}:
        for job, cause, _ in await outages.current(db):
            if job.subject in unchecked:
                objects[unchecked[job.subject]]["reason"] = f"{wording.failed_job(job)}: {cause}"
    if any(task.state is State.WORKING for task in found):
        for task, attempt in (await running(db)).items():
            if task in objects:
                objects[task]["running"] = attempt
    return list(objects.values())


async def list_tasks(
    db: Reader,
    *,
    states: Sequence[str] = (),
    project: str | None = None,
    search: str | None = None,
    limit: int | None = None,
    recent: bool = False,
    after: int = 0,
) -> list[Json]:
    """Tasks by id, or with the latest change first. Each word of `search` must be found."""
    for state in states:
        if state not in STATES:
            raise UsageError(f"{state!r} is not a state.", suggestion(state, STATES))
    found = await TaskFilter(states, project, search).page(db, limit, 0, after, recent)
    return await task_objects(db, found)
