"""Keeping a link to each host, and on each new link adopting the attempts that it holds."""

import math
import time
from collections.abc import Iterable
from typing import NamedTuple

import anyio
from anyio.abc import TaskGroup

from radar_fleet.config import Host
from radar_fleet.coordinator.backoff import backoff
from radar_fleet.coordinator.collect.inbox import Inbox
from radar_fleet.coordinator.dispatch.launch import describe
from radar_fleet.coordinator.driver import Driver, first_error
from radar_fleet.errors import HostError, RadarError
from radar_fleet.hosts.events import LAST, bare_ending
from radar_fleet.hosts.link import Link, connect
from radar_fleet.model import Attempt
from radar_fleet.protocol import Event, Fault
from radar_fleet.registry import attempts, fleet
from radar_fleet.system.files import is_disk_full

REFRESH = 20.0  # seconds between looks at a host's free memory and disk
RECONNECT_MOST = 30.0
SOUND_LINK = 5.0  # seconds: the loss of one that lasted this long is no reason to wait longer

_UNTOLD = "host = ? AND unacknowledged"


class Connection(NamedTuple):
    link: Link
    group: TaskGroup  # a failure in it ends the link, and the next link starts with adoption
    since: float
    stopped: set[str]  # attempts whose stop was sent over it


class Hosts:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.inbox = Inbox(driver)
        self.up: dict[str, Connection] = {}
        self.problems: dict[str, RadarError] = {}
        self.connecting: set[str] = set()  # on their first try
        self.lost_at: dict[str, float] = {}  # reached by this driver, and down since then
        self._launching: list[str] = []
        self._linked_at: dict[str, float] = {}
        self._tended: dict[str, tuple[Host, anyio.CancelScope]] = {}
        self._another_up = anyio.Event()
        driver.group.start_soon(self.inbox.keep_storing)

    def tend(self, names: Iterable[str]) -> None:
        """Keep links to these hosts from now on."""
        for name in names:
            host = self.driver.config.hosts.get(name)
            if host is None:
                fix = f"Add it again with `radar host add {name}`."
                self.problems[name] = HostError(f"The host {name} is no longer configured.", fix)
            elif name not in self._tended:
                self._tended[name] = host, anyio.CancelScope()
                self.connecting.add(name)
                self.driver.group.start_soon(self._tend, *self._tended[name])

    def drop_changed(self) -> None:
        """End the links that new settings have outdated. Their attempts work on."""
        for name, (old, scope) in list(self._tended.items()):
            new = self.driver.config.hosts.get(name)
            if not new or new._replace(slots=old.slots, drain=old.drain) != old:
                scope.cancel()
                del self._tended[name]
                self.up.pop(name, None)
                self.connecting.discard(name)

    async def reach(self, names: Iterable[str]) -> None:
        """Return once each of these hosts is up, or has failed."""
        names = set(names)
        self.tend(names)
        while self.connecting & names:
            await self.driver.next_stir().wait()

    def send(self, attempt: Attempt) -> None:
        """Launch in the background. With no link, the next one finds the attempt and does."""
        if connection := self.up.get(attempt.host):
            connection.group.start_soon(self.launch, connection.link, attempt)

    async def launch(self, link: Link, attempt: Attempt) -> None:
        self._launching.append(attempt.id)
        try:
            await link.launch(*await describe(self.driver, attempt))
        except RadarError as error:
            if isinstance(error, HostError) or is_disk_full(error):
                raise  # the next link tries again
            # The laptop could not put the launch together, so the host has started nothing.
            self._end_unknown(attempt, "setup", str(error))
        finally:
            self._launching.remove(attempt.id)

    def in_transit(self) -> set[str]:
        """Attempts whose repository is on its way out, or whose work is on its way back."""
        return {*self._launching, *(name for host in self.up for name in self.inbox.endings[host])}

    def send_stops(self, unsettled: Iterable[Attempt]) -> None:
        for attempt in unsettled:
            connection = self.up.get(attempt.host)
            if attempt.stop and connection and attempt.id not in connection.stopped:
                connection.stopped.add(attempt.id)
                connection.group.start_soon(connection.link.stop, attempt.id, attempt.stop)

    def with_endings(self) -> list[str]:
        return [name for name, endings in self.inbox.endings.items() if endings and name in self.up]

    async def collect(self, name: str) -> None:
        if connection := self.up.get(name):
            try:
                await self.inbox.collect(name, connection.link)
            except HostError:
                connection.group.cancel_scope.cancel()
                await anyio.sleep(0.01)  # for the link to be taken down

    async def _tend(self, host: Host, scope: anyio.CancelScope) -> None:
        failures = 0
        with scope:
            while True:
                try:
                    await self._hold(host)
                    error: BaseException = HostError(f"The link to {host.name} broke.")
                except Exception as caught:
                    error = first_error(caught)
                was_sound = time.time() - self._linked_at.pop(host.name, math.inf) > SOUND_LINK
                failures = 1 if was_sound else failures + 1
                await self._lost(host.name, error)
                # When one host comes back, the laptop's own network has often come back with it.
                with anyio.move_on_after(backoff(failures, first=0.25, most=RECONNECT_MOST)):
                    await self._another_up.wait()
                    await anyio.sleep(0.25)

    async def _hold(self, host: Host) -> None:
        registry = self.driver.registry
        fleet_id = await fleet.fleet_id(registry)
        async with connect(host, fleet_id) as link, anyio.create_task_group() as group:
            # Visible before the attempts are read, so that none dispatched meanwhile is missed.
            self.up[host.name] = connection = Connection(link, group, time.time(), set())
            try:
                await self._adopt(host.name, connection)
                async with registry.transaction() as tx:
                    await fleet.host_reached(tx, host.name, link.facts)
                    if self.problems.pop(host.name, None):
                        tx.log("host_up", f"{host.name} is reachable again", host=host.name)
                self.lost_at.pop(host.name, None)
                self._linked_at[host.name] = time.time()
                self.connecting.discard(host.name)
                self._another_up.set()
                self._another_up = anyio.Event()
                self.driver.wake()
                group.start_soon(self._refresh, link)
                while True:
                    self.inbox.add(host.name, await link.receive())
            finally:
                if self.up.get(host.name) is connection:
                    del self.up[host.name]
                    self.lost_at.setdefault(host.name, time.time())

    async def _adopt(self, name: str, connection: Connection) -> None:
        link, registry = connection.link, self.driver.registry
        mine = await attempts.select(registry, "host = ? AND state <> 'ended'", name)
        unknown = await link.follow({attempt.id: attempt.cursor for attempt in mine})
        for attempt in (attempt for attempt in mine if attempt.id in unknown):
            if attempt.stop:
                await link.stop(attempt.id, attempt.stop)
                self._end_unknown(attempt, None, "It was stopped before it started.")
            elif attempt.cursor:
                self._end_unknown(attempt, "host_lost", f"{name} no longer has the attempt.")
            else:
                await self.launch(link, attempt)
        self.send_stops(attempt for attempt in mine if attempt.id not in unknown)
        held = await attempts.by_id(registry, await link.unacknowledged())
        held |= {a.id: a for a in await attempts.select(registry, _UNTOLD, name)}
        await self.inbox.acknowledge(link, held.values())

    async def _refresh(self, link: Link) -> None:
        while True:
            await anyio.sleep(REFRESH)
            link.facts = await link.refresh()

    async def _lost(self, name: str, error: BaseException) -> None:
        if not isinstance(error, RadarError):
            if name not in self.problems:
                await self.driver.report(("the link to", name), error)
            error = HostError(f"The link to {name} failed: {error}", "Run `radar doctor`.")
        known = self.problems.get(name)
        self.problems[name] = error
        if known is None or known.cause != error.cause:
            try:
                async with self.driver.registry.transaction() as tx:
                    await fleet.host_failed(tx, name, error)
                    if known is None:
                        tx.log("host_down", str(error), host=name)
            except Exception as failure:
                await self.driver.report(("recording the loss of", name), failure)
        self.connecting.discard(name)
        self.driver.wake()

    def _end_unknown(self, attempt: Attempt, fault: Fault | None, detail: str) -> None:
        """End an attempt that its host is known not to be running."""
        event = Event(
            attempt=attempt.id,
            incarnation=attempt.incarnation,
            fence=attempt.fence,
            seq=LAST,
            at=time.time(),
            kind="ended",
            data=dict(bare_ending(fault, detail)),
        )
        self.inbox.add(attempt.host, [event])
