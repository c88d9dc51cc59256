"""Seeing to it that work lands only in the form that the user's git filters give it."""

from anyio.to_thread import run_sync

from radar_fleet.gate.filtering import (
    Unfilterable,
    Unfiltered,
    apply_filters,
    is_outdated,
    may_change_filters,
)
from radar_fleet.model import State, Task, candidate_ref, holds
from radar_fleet.registry import tasks, work
from radar_fleet.registry.database import Registry
from radar_fleet.repo.filters import FilterError
from radar_fleet.repo.globs import matcher
from radar_fleet.repo.store import Store
from radar_fleet.repo.train import Train


async def filtered(
    db: Registry, store: Store, task: Task, given: str
) -> tuple[Task | None, dict[str, str]]:
    """The task with its work filtered, unless it has moved on, and the paths that hold it up."""
    assert task.base and task.commit_id
    ref = candidate_ref(f"{task.name}.filtered")
    raw = Unfiltered(task.base, given, task.commit_id, ref, is_users=task.attempt is None)
    try:
        commit, held = await run_sync(
            apply_filters, store, store.project.path, raw, matcher(task.may_change)
        )
    except (FilterError, Unfilterable) as error:
        async with db.transaction() as tx:
            if current := await tasks.unchanged(tx, task):
                if isinstance(error, FilterError):
                    await work.block(
                        tx, current, holds.FilterFailed(str(error)), resume=State.CLAIMED
                    )
                else:
                    current = await tasks.update(tx, current, failure=error.cause)
                    await work.block(tx, current, holds.WorkUnusable(str(error)))
        return None, {}
    if commit == task.commit_id:
        return task, held
    async with db.transaction() as tx:
        current = await tasks.unchanged(tx, task)
        return current and await tasks.update(tx, current, commit_id=commit), held


async def turn_back_outdated(db: Registry, store: Store, train: Train) -> bool:
    """Send back the first work whose files need other filters on trunk. False if none does."""
    made = [(task.base, task.commit_id) for task in train.members if task.base and task.commit_id]
    since = {*made, *((base, train.base) for base, _ in made)}
    if not await run_sync(lambda: any(may_change_filters(store, *pair) for pair in since)):
        return False
    for task, parent, commit, _ in train.cars:
        if not (task.attempt and task.base and task.commit_id):
            continue
        changes = (task.base, task.commit_id), (parent, commit)
        if await run_sync(is_outdated, store, store.project.path, *changes):
            failure = (
                "The git filters for its files have changed since the work began."
                " The work is now on the new base, and needs no other change."
            )
            async with db.transaction() as tx:
                if current := await tasks.unchanged(tx, task):
                    await work.send_back(tx, current, None, failure, charge=False)
            return True
    return False
