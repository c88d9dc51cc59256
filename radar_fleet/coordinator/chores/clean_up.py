"""Freeing disk. Records, quarantined trees and work that has not landed are never removed."""

import time
from functools import partial
from typing import Any

from anyio.to_thread import run_sync

from radar_fleet.coordinator.driver import Driver
from radar_fleet.errors import GitError, HostError
from radar_fleet.gate.checks.checker import remove_trees
from radar_fleet.registry import stores
from radar_fleet.registry.tasks import UNFINISHED
from radar_fleet.repo import upkeep
from radar_fleet.repo.store import store_of

DAY = 24 * 3600
LOGS_KEPT = 7 * DAY  # after an attempt's launch, and for as long as its task is unfinished
SNAPSHOTS_KEPT = 30 * DAY  # after their task has landed


async def collect_garbage(driver: Driver) -> dict[str, Any]:
    await driver.hosts.reach(driver.config.hosts)
    hosts = await _on_hosts(driver)
    return {
        "hosts": hosts,
        "unreached": {name: str(problem) for name, problem in driver.hosts.problems.items()},
        "check_trees": await run_sync(remove_trees, driver.config.home),
        "snapshots": await clean_stores(driver, only_if_due=False),
    }


async def daily(driver: Driver) -> None:
    """Once a day, clean the stores and the hosts that are linked anyway."""
    last = await driver.registry.value(
        "SELECT ifnull((SELECT max(at) FROM events WHERE kind = 'gc'),"
        " (SELECT min(launched_at) FROM attempts))"
    )
    if last and last < time.time() - DAY and driver.hosts.up:
        await _on_hosts(driver)
        await clean_stores(driver, only_if_due=True)


async def clean_stores(driver: Driver, *, only_if_due: bool) -> int:
    """Prune old snapshots and repack. Returns how many snapshots went."""
    pruned = 0
    for name, project in (await driver.session.projects(removed_too=True)).items():
        store = store_of(driver.config, project)
        if not store.path.exists():
            continue
        old = await stores.landed_before(driver.registry, name, time.time() - SNAPSHOTS_KEPT)
        try:
            pruned += await run_sync(upkeep.prune, store, old)
            await run_sync(partial(upkeep.repack, store, only_if_due=only_if_due))
        except GitError as error:
            await driver.report(("cleaning the store of", name), error)
    return pruned


async def _on_hosts(driver: Driver) -> dict[str, dict[str, int]]:
    keep = await driver.registry.column(
        "SELECT id FROM attempts WHERE launched_at > ? UNION SELECT attempts.id FROM tasks"
        f" JOIN attempts ON task = tasks.id WHERE tasks.state <> 'cancelled' AND {UNFINISHED}",
        time.time() - LOGS_KEPT,
    )
    freed = {}
    for name, connection in list(driver.hosts.up.items()):
        try:
            freed[name] = await connection.link.gc(keep)
        except HostError as error:
            await driver.report(("cleaning", name), error)
    await driver.registry.log("gc", "old logs and idle trees were removed from the hosts")
    return freed
