"""Noticing that the user has logged an agent in again, so that a run need not be told."""

import time
from contextlib import suppress

from radar_fleet.agents.catalog import TRAITS
from radar_fleet.config import Host
from radar_fleet.coordinator.collect.links import Links
from radar_fleet.coordinator.dispatch import probe_launch
from radar_fleet.errors import HostError
from radar_fleet.hosts.link import connect
from radar_fleet.model import Resource
from radar_fleet.registry import fleet, pauses
from radar_fleet.session import Session

_EVERY = 120.0  # seconds; less under a short lease
_TIMEOUT = 30.0


class LoginWatch:
    def __init__(self, session: Session, links: Links) -> None:
        self._session = session
        self._links = links
        self._seen: dict[Resource, tuple[float, bool]] = {}  # when it is next due, and if it failed

    async def recheck(self) -> None:
        """An expired login can still look good, so only a check that turns green counts."""
        db, every = self._session.registry, min(_EVERY, self._session.config.lease / 5)
        for pause in await pauses.active(db):
            resource, connection = pause.resource, self._links.up.get(pause.resource.host)
            due, failed = self._seen.get(resource, (0, False))
            if pause.fault != "logged_out" or not connection or due > time.monotonic():
                continue
            with suppress(HostError):
                works = await self._is_logged_in(resource.agent, connection.link.host)
                self._seen[resource] = (time.monotonic() + every, not works)
                if failed and works:
                    async with db.transaction() as tx:
                        await pauses.lift(tx, resource)

    async def _is_logged_in(self, agent: str, host: Host) -> bool:
        config, fleet_id = self._session.config, await fleet.fleet_id(self._session.registry)
        check = TRAITS[agent].login_check
        with probe_launch.empty_repository() as (git, commit):
            launch = probe_launch.as_agent(config, host, agent, check, commit, _TIMEOUT)
            async with connect(probe_launch.unqueued(host), fleet_id) as link:
                await link.launch(launch, git)
                return bool((await probe_launch.until(link, launch))["data"]["exit_code"] == 0)
