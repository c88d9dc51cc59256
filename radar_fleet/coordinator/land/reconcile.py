"""Bringing the registry in line with a project's store, after a crash or a restored backup."""

from anyio.to_thread import run_sync

from radar_fleet.coordinator.lost_work import without_lost_work
from radar_fleet.model import State
from radar_fleet.registry import fleet, landings, stores
from radar_fleet.registry.database import Registry
from radar_fleet.repo import trailers, upkeep
from radar_fleet.repo.objects import objects
from radar_fleet.repo.trunk import Heads, Trunk


async def settle_intent(db: Registry, project: str, trunk: Trunk) -> None:
    if intent := await landings.open_intent(db, project):
        landed = await run_sync(trunk.holds, intent.tip)
        async with db.transaction() as tx:
            await (landings.complete if landed else landings.void)(tx, intent)


async def with_store(db: Registry, project: str, trunk: Trunk, heads: Heads) -> None:
    """Learn of landings and attempt ids that the registry has forgotten, and of lost work."""
    store, unlanded = trunk.store, await stores.unlanded(db, project)
    last = next((task.landed for task in await landings.last_landed(db, project, 1)), None)
    search = (store, [heads.trunk, heads.main], last, unlanded, await fleet.fleet_id(db))
    found = await run_sync(trailers.landed_on, *search)
    trees = [await run_sync(objects(store).tree_of, commit) for _, commit in found]
    spent = await run_sync(upkeep.spent_fences, store.home)
    async with db.transaction() as tx:
        for (task, commit), tree in zip(found, trees, strict=True):
            await landings.rediscover(tx, task, commit, tree)
        await stores.skip_fences(tx, spent)
    moving = [task for task in unlanded if task.state in (State.OPEN, State.CLAIMED)]
    await without_lost_work(db, store, moving)
