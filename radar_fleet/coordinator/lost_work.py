"""Setting aside the tasks whose work the store no longer holds, so that they hold up nobody."""

from collections.abc import Sequence

from anyio.to_thread import run_sync

from radar_fleet.model import Task
from radar_fleet.registry import stores
from radar_fleet.registry.database import Registry
from radar_fleet.repo import upkeep
from radar_fleet.repo.store import Store


async def without_lost_work(db: Registry, store: Store, tasks: Sequence[Task]) -> list[Task]:
    """The tasks whose work is whole. The others are blocked."""
    lost = await run_sync(upkeep.lost_work, store, tasks)
    for task in lost:
        async with db.transaction() as tx:
            await stores.lose_work(tx, task)
    return [task for task in tasks if task not in lost]
