"""Noticing that the user has logged an agent in again, so that a run need not be told."""

import time
from contextlib import suppress

from radar_fleet.agents.catalog import TRAITS
from radar_fleet.coordinator.collect.links import Links
from radar_fleet.errors import HostError
from radar_fleet.model import Resource
from radar_fleet.registry import pauses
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
                code, _ = await connection.link.run(TRAITS[resource.agent].login_check, _TIMEOUT)
                self._seen[resource] = (time.monotonic() + every, code != 0)
                if failed and code == 0:
                    async with db.transaction() as tx:
                        await pauses.lift(tx, resource)
