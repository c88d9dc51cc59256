"""Noticing that the user has logged an agent in again, so that a run need not be told."""

import time
from contextlib import suppress

from radar_fleet.agents.catalog import TRAITS
from radar_fleet.coordinator.driver import Driver
from radar_fleet.errors import HostError
from radar_fleet.model import Resource
from radar_fleet.registry import pauses

_EVERY = 120.0  # seconds; less under a short lease
_TIMEOUT = 30.0


async def recheck(driver: Driver) -> None:
    """An expired login can still look good, so only a check that turns from red to green counts."""
    seen: dict[Resource, tuple[float, bool]] = driver.keep("logins", dict)
    every = min(_EVERY, driver.config.lease / 5)
    for pause in await pauses.active(driver.registry):
        resource, connection = pause.resource, driver.hosts.up.get(pause.resource.host)
        due, failed = seen.get(resource, (0, False))
        if pause.fault != "logged_out" or not connection or due > time.monotonic():
            continue
        with suppress(HostError):
            code, _ = await connection.link.run(TRAITS[resource.agent].login_check, _TIMEOUT)
            seen[resource] = (time.monotonic() + every, code != 0)
            if failed and code == 0:
                async with driver.registry.transaction() as tx:
                    await pauses.lift(tx, resource)
