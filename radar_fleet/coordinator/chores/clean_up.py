"""Freeing disk. Records, quarantined trees and work that has not landed are never removed."""

import time
from functools import partial
from typing import Any

from anyio.to_thread import run_sync

from radar_fleet.coordinator.collect.links import Links
from radar_fleet.errors import GitError, HostError
from radar_fleet.gate.checks.checker import remove_trees
from radar_fleet.registry import agent_steps, attempts, events, stores
from radar_fleet.repo import upkeep
from radar_fleet.repo.store import store_of
from radar_fleet.session import Session

DAY = 24 * 3600
LOGS_KEPT = 7 * DAY  # after an attempt's launch, and for as long as its task is unfinished
SNAPSHOTS_KEPT = 30 * DAY  # after their task has landed


async def collect_garbage(session: Session, links: Links) -> dict[str, Any]:
    await links.reach(session.config.hosts)
    hosts = await _on_hosts(session, links)
    return {
        "hosts": hosts,
        "unreached": {name: str(problem) for name, problem in links.problems.items()},
        "check_trees": await run_sync(remove_trees, session.config.home),
        "snapshots": await clean_stores(session, only_if_due=False),
    }


async def daily(session: Session, links: Links) -> None:
    """Once a day, clean the stores and the hosts that are linked anyway."""
    db = session.registry
    last = await events.last_at(db, "gc") or await attempts.first_launch(db)
    if last and last < time.time() - DAY and links.up:
        await _on_hosts(session, links)
        await clean_stores(session, only_if_due=True)


async def clean_stores(session: Session, *, only_if_due: bool) -> int:
    """Prune old steps and snapshots, and repack. Returns how many snapshots went."""
    async with session.registry.transaction() as tx:
        await agent_steps.drop_old(tx, tx.now - SNAPSHOTS_KEPT)
    pruned = 0
    for name, project in (await session.projects(removed_too=True)).items():
        store = store_of(session.config, project)
        if not store.path.exists():
            continue
        old = await stores.landed_before(session.registry, name, time.time() - SNAPSHOTS_KEPT)
        try:
            pruned += await run_sync(upkeep.prune, store, old)
            await run_sync(partial(upkeep.repack, store, only_if_due=only_if_due))
        except GitError as error:
            await session.registry.log("error", f"The store of {name} was not cleaned: {error}")
    return pruned


async def _on_hosts(session: Session, links: Links) -> dict[str, dict[str, int]]:
    keep = await attempts.recent_or_unfinished(session.registry, time.time() - LOGS_KEPT)
    freed = {}
    for name, connection in list(links.up.items()):
        try:
            freed[name] = await connection.link.gc(keep)
        except HostError as error:
            await session.registry.log("error", f"{name} was not cleaned: {error}")
    await session.registry.log("gc", "old logs and idle trees were removed from the hosts")
    return freed
