"""Keeping a link to each host, and on each new link adopting the attempts that it holds."""

import math
import time
from collections.abc import Iterable
from typing import NamedTuple, NoReturn

import anyio
from anyio.abc import TaskGroup
from tenacity import AsyncRetrying, wait_exponential_jitter

from radar_fleet.config import Host
from radar_fleet.coordinator.collect.inbox import Inbox
from radar_fleet.coordinator.dispatch.dispatch import FleetState
from radar_fleet.coordinator.dispatch.launch import describe
from radar_fleet.coordinator.dispatch.placement import RECONNECT_MOST, REFRESH, HostState
from radar_fleet.coordinator.jobs import Jobs
from radar_fleet.errors import GitError, HostError, RadarError, first_error
from radar_fleet.hosts.link import Link, connect
from radar_fleet.hosts.streams import HostKeyError
from radar_fleet.model import Attempt
from radar_fleet.registry import attempts, fleet
from radar_fleet.session import Session
from radar_fleet.system.files import is_disk_full

SOUND_LINK = 5.0  # seconds: the loss of one that lasted this long is no reason to wait longer
_WAIT = wait_exponential_jitter(multiplier=0.25, max=RECONNECT_MOST, jitter=0.06)


class Connection(NamedTuple):
    link: Link
    group: TaskGroup  # a failure in it ends the link, and the next link starts with adoption
    since: float
    stopped: set[str]  # attempts whose stop was sent over it


class Links:
    def __init__(self, session: Session, jobs: Jobs, inbox: Inbox, group: TaskGroup) -> None:
        self.up: dict[str, Connection] = {}
        self.problems: dict[str, RadarError] = {}
        self.connecting: set[str] = set()  # on their first try
        self.lost_at: dict[str, float] = {}  # reached by this process, and down since then
        self._session = session
        self._db = session.registry
        self._jobs = jobs
        self._inbox = inbox
        self._group = group
        self._launching: list[str] = []
        self._linked_at: dict[str, float] = {}
        self._tended: dict[str, tuple[Host, anyio.CancelScope]] = {}
        self._another_up = anyio.Event()

    def state(self) -> FleetState:
        hosts = {name: self._state_of(name) for name in self._tended}
        arriving = (name for host in self.up for name in self._inbox.endings[host])
        unfetched = set(self._inbox.unfetched)
        return FleetState(hosts, {*self._launching, *arriving, *unfetched}, unfetched)

    def _state_of(self, name: str) -> HostState:
        if connection := self.up.get(name):
            link, is_connecting = connection.link, name in self.connecting
            is_moving = link.host.dir != self._tended[name][0].dir
            return HostState(link.facts, connection.since, is_connecting, is_moving=is_moving)
        problem, is_connecting = self.problems.get(name), name in self.connecting
        needs_user = isinstance(problem, HostKeyError)
        said = str(problem) if problem else None
        return HostState(None, self.lost_at.get(name), is_connecting, said, needs_user)

    def tend(self, names: Iterable[str]) -> None:
        """Keep links to these hosts from now on."""
        for name in names:
            host = self._session.config.hosts.get(name)
            if host is None:
                fix = f"Add it again with `radar host add {name}`."
                self.problems[name] = HostError(f"The host {name} is no longer configured.", fix)
            elif name not in self._tended:
                self._tended[name] = host, anyio.CancelScope()
                self.connecting.add(name)
                self._group.start_soon(self._tend, *self._tended[name])

    def drop_changed(self) -> None:
        """End the links that new settings have outdated. Their attempts work on."""
        for name, (old, _) in list(self._tended.items()):
            new = self._session.config.hosts.get(name)
            if not new or new._replace(slots=old.slots, drain=old.drain) != old:
                self._drop(name)

    def _drop(self, name: str) -> None:
        if tended := self._tended.pop(name, None):
            tended[1].cancel()
        self.up.pop(name, None)
        self.connecting.discard(name)

    async def reach(self, names: Iterable[str]) -> None:
        """Return once each of these hosts is up, or has failed."""
        names = set(names)
        self.tend(names)
        while self.connecting & names:
            await self._jobs.progress().wait()

    def send(self, attempt: Attempt) -> None:
        """Launch in the background. With no link, the next one finds the attempt and does."""
        if connection := self.up.get(attempt.host):
            connection.group.start_soon(self.launch, connection.link, attempt)

    async def launch(self, link: Link, attempt: Attempt) -> None:
        self._launching.append(attempt.id)
        try:
            await link.launch(*await describe(self._session, attempt))
        except (RadarError, OSError) as error:
            if isinstance(error, HostError) or is_disk_full(error):
                raise  # the next link tries again
            # The laptop could not put the launch together, so the host has started nothing.
            fix = None if isinstance(error, GitError | OSError) else "radar doctor"
            self._inbox.end_unstarted(attempt, "setup", str(error), fix)
        finally:
            self._launching.remove(attempt.id)

    def send_stops(self, unsettled: Iterable[Attempt]) -> None:
        for attempt in unsettled:
            connection = self.up.get(attempt.host)
            if attempt.stop and connection and attempt.id not in connection.stopped:
                connection.stopped.add(attempt.id)
                connection.group.start_soon(connection.link.stop, attempt.id, attempt.stop)

    def with_endings(self) -> list[str]:
        return [name for name in self.up if self._inbox.endings[name]]

    async def collect(self, host: str, unfetched: str | None = None) -> None:
        """Settle the attempts that have ended on a host, or one that could not be fetched."""
        if (connection := self.up.get(host)) is None:
            self._inbox.unfetched.pop(unfetched or "", None)  # the next link brings it again
            return
        try:
            if unfetched:
                await self._inbox.fetch_again(connection.link, unfetched)
            else:
                await self._inbox.collect(connection.link)
        except HostError:
            connection.group.cancel_scope.cancel()
            await anyio.sleep(0.01)  # for the link to be taken down
            return
        is_moving = self.up.get(host) is connection and self._state_of(host).is_moving
        if is_moving and not await attempts.unsettled_on(self._db, host):
            self._drop(host)
            self._jobs.wake()

    async def _tend(self, host: Host, scope: anyio.CancelScope) -> None:
        with scope:
            while True:  # the waits start afresh after each link that lasted
                await AsyncRetrying(self._sleep, wait=_WAIT)(self._use, host)

    async def _sleep(self, seconds: float) -> None:
        """When one host comes back, the laptop's own network has often come back with it."""
        with anyio.move_on_after(seconds):
            await self._another_up.wait()
            await anyio.sleep(0.25)

    async def _use(self, host: Host) -> None:
        """Hold one link until it is lost. Raises unless it lasted."""
        error: BaseException = HostError(f"The link to {host.name} broke.")
        try:
            await self._hold(await self._session.host_in_use(host))
        except Exception as caught:
            error = first_error(caught)
        lasted = time.time() - self._linked_at.pop(host.name, math.inf)
        await self._lost(host.name, error)
        if lasted < SOUND_LINK:
            raise error

    async def _hold(self, host: Host) -> None:
        name, fleet_id = host.name, await fleet.fleet_id(self._db)
        async with connect(host, fleet_id) as link, anyio.create_task_group() as group:
            # Visible before the attempts are read, so that none dispatched meanwhile is missed.
            self.up[name] = connection = Connection(link, group, time.time(), set())
            try:
                await self._adopt(link)
                async with self._db.transaction() as tx:
                    await fleet.host_reached(tx, name, link.facts)
                    await fleet.use_folder(tx, name, host.dir)
                    if self.problems.pop(name, None):
                        tx.log("host_up", f"{name} is reachable again", host=name)
                self.lost_at.pop(name, None)
                self._linked_at[name] = time.time()
                self.connecting.discard(name)
                self._another_up.set()
                self._another_up = anyio.Event()
                self._jobs.wake()
                group.start_soon(_keep_facts_fresh, link)
                while True:
                    self._inbox.add(name, await link.receive())
            finally:
                if self.up.get(name) is connection:
                    del self.up[name]
                    self.lost_at.setdefault(name, time.time())

    async def _adopt(self, link: Link) -> None:
        name = link.host.name
        # An ending that is left from the last link is collected while this one is being made.
        ending = set(self._inbox.endings[name])
        mine = await attempts.unsettled_on(self._db, name)
        unknown = await link.follow({attempt.id: attempt.cursor for attempt in mine})
        for attempt in (a for a in mine if a.id in unknown and a.id not in ending):
            if attempt.stop:
                await link.stop(attempt.id, attempt.stop)
                self._inbox.end_unstarted(attempt, None, "It was stopped before it started.")
            elif attempt.cursor:
                detail = f"{name} no longer has the attempt."
                self._inbox.end_unstarted(attempt, "host_lost", detail)
            else:
                await self.launch(link, attempt)
        self.send_stops(attempt for attempt in mine if attempt.id not in unknown)
        held = {*await link.unacknowledged(), *await attempts.unacknowledged(self._db, name)}
        await self._inbox.acknowledge(link, list(held))

    async def _lost(self, name: str, error: BaseException) -> None:
        if not isinstance(error, RadarError):
            if name not in self.problems:
                await self._jobs.report(f"the link to {name} failed", error)
            error = HostError(f"The link to {name} failed: {error}", "Run `radar doctor`.")
        known = self.problems.get(name)
        self.problems[name] = error
        if known is None or known.cause != error.cause:
            try:
                async with self._db.transaction() as tx:
                    await fleet.host_failed(tx, name, error)
                    if known is None:
                        tx.log("host_down", str(error), host=name)
            except Exception as failure:
                await self._jobs.report(f"the loss of {name} could not be recorded", failure)
        self.connecting.discard(name)
        self._jobs.wake()


async def _keep_facts_fresh(link: Link) -> NoReturn:
    while True:
        await anyio.sleep(REFRESH)
        await link.refresh()
