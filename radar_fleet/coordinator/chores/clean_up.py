"""Freeing disk. Snapshots, records and quarantined trees are never removed."""

import time
from typing import Any

from anyio.to_thread import run_sync

from radar_fleet.coordinator.driver import Driver
from radar_fleet.errors import HostError
from radar_fleet.gate.checks.checker import remove_trees
from radar_fleet.registry.tasks import UNFINISHED

DAY = 24 * 3600
LOGS_KEPT = 7 * DAY  # after an attempt's launch, and for as long as its task is unfinished


async def collect_garbage(driver: Driver) -> dict[str, Any]:
    await driver.hosts.reach(driver.config.hosts)
    hosts = await _on_hosts(driver)
    return {
        "hosts": hosts,
        "unreached": {name: str(problem) for name, problem in driver.hosts.problems.items()},
        "check_trees": await run_sync(remove_trees, driver.config.home),
    }


async def daily(driver: Driver) -> None:
    """Clean the hosts that are linked anyway, if a day has passed since the last time."""
    last = await driver.registry.value(
        "SELECT ifnull((SELECT max(at) FROM events WHERE kind = 'gc'),"
        " (SELECT min(launched_at) FROM attempts))"
    )
    if last and last < time.time() - DAY and driver.hosts.up:
        await _on_hosts(driver)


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
