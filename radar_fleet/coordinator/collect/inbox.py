"""Collecting: objects and refs first, then claim and cursor in one transaction, then the host."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import cast

import anyio
from anyio.to_thread import run_sync

from radar_fleet.coordinator.collect import faults
from radar_fleet.coordinator.dispatch import budget
from radar_fleet.coordinator.jobs import Jobs
from radar_fleet.errors import HostError, RadarError
from radar_fleet.hosts.event_checks import LAST
from radar_fleet.hosts.link import Link
from radar_fleet.hosts.transfer import BadSnapshot
from radar_fleet.model import Attempt, Resource, Task, candidate_ref, salvage_ref
from radar_fleet.protocol import Ending, Event, Fault, bare_ending
from radar_fleet.registry import attempts, endings, keeper_events, pauses, tasks
from radar_fleet.registry.database import Transaction
from radar_fleet.repo.ignored import without_edits
from radar_fleet.repo.store import Store, store_of
from radar_fleet.session import Session

# Routine events from all hosts share one transaction this often. An ending never waits.
GATHER = 0.25


class Inbox:
    """Events that have arrived and are not in the registry yet. The hosts still hold them all."""

    def __init__(self, session: Session, jobs: Jobs) -> None:
        self.endings: dict[str, dict[str, Event]] = defaultdict(dict)  # by host, then attempt
        self.unfetched: dict[str, tuple[str, Event]] = {}  # by attempt: its host and its ending
        self.heard: set[str] = set()  # attempts with a sign of life since leases last looked
        self._session = session
        self._db = session.registry
        self._jobs = jobs
        self._routine: list[Event] = []
        self._arrived = anyio.Event()

    def add(self, host: str, events: Iterable[Event]) -> None:
        for event in events:
            self.heard.add(event["attempt"])
            if event["kind"] == "ended":
                self.endings[host][event["attempt"]] = event
                self._jobs.signal_progress()
            else:
                self._routine.append(event)
                self._arrived.set()

    def end_unstarted(
        self, attempt: Attempt, fault: Fault | None, detail: str, fix: str | None = None
    ) -> None:
        """End an attempt that its host is known not to be running."""
        event = Event(
            attempt=attempt.id,
            incarnation=attempt.incarnation,
            fence=attempt.fence,
            seq=LAST,
            at=time.time(),
            kind="ended",
            data={**bare_ending(fault, detail), "fix": fix},
        )
        self.add(attempt.host, [event])

    async def keep_storing(self) -> None:
        while True:
            await self._arrived.wait()
            await anyio.sleep(GATHER)
            self._arrived = anyio.Event()
            try:
                await self.store()
            except Exception as error:
                await self._jobs.report("events could not be stored", error)
                await anyio.sleep(5)
                self._arrived.set()

    async def store(self) -> None:
        if self._routine:
            async with self._transaction():
                pass

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[Transaction]:
        """A transaction that starts with all routine events, so no ending overtakes its own."""
        events: list[Event] = []
        try:
            async with self._db.transaction() as tx:
                events, self._routine = self._routine, []
                await keeper_events.take(tx, events)
                if any(event["kind"] == "usage" for event in events):
                    await budget.enforce(tx, self._session.config)
                yield tx
        except BaseException:
            self._routine[:0] = events
            raise

    async def collect(self, link: Link) -> None:
        """Settle every attempt that has ended on this host, or set it aside as unfetched."""
        arrived = self.endings[link.host.name]
        while arrived:
            name, event = next(iter(arrived.items()))
            try:
                await self._take_in(link, event)
            except HostError:
                raise
            except (RadarError, OSError):  # so that it holds up no other
                self.unfetched[name] = link.host.name, event
            del arrived[name]

    async def fetch_again(self, link: Link, attempt: str) -> None:
        if attempt in self.unfetched:
            await self._take_in(link, self.unfetched[attempt][1])
            del self.unfetched[attempt]

    async def _take_in(self, link: Link, event: Event) -> None:
        name = event["attempt"]
        attempt = (await attempts.by_id(self._db, [name])).get(name)
        if attempt and keeper_events.is_news(attempt, event):
            commit = event["data"]["commit"]
            candidate = commit and await self._fetch(link, attempt, commit)
            async with self._transaction() as tx:
                # Read again: a cancel or a replacement may have fenced it off meanwhile.
                if keeper_events.is_news(attempt := await attempts.get(tx, name), event):
                    await self._settle(tx, attempt, event, candidate)
        await self.acknowledge(link, [name])

    async def _fetch(self, link: Link, attempt: Attempt, commit: str) -> str | BadSnapshot | None:
        """The commit to go on with, or why git refuses it."""
        task = await tasks.get(self._db, attempt.task)
        store = await self._store_of(task)
        try:
            await link.fetch_snapshot(attempt.id, commit, store)
        except BadSnapshot as error:
            return error
        if not (ignored := task.options.ignored):
            return commit
        ref = candidate_ref(attempt.id)
        return await run_sync(without_edits, store, attempt.base, commit, ignored, ref)

    async def _settle(
        self, tx: Transaction, attempt: Attempt, event: Event, candidate: str | BadSnapshot | None
    ) -> None:
        config, ending = self._session.config, cast(Ending, event["data"])
        if isinstance(candidate, BadSnapshot):
            await endings.strand(tx, attempt, event, ending, candidate.cause)
            return
        if ending["outcome"] == "crashed":
            before = await attempts.last_ended(tx, attempt.agent, attempt.host, faults.BREAKER)
            ending = faults.with_breaker(attempt, ending, before)
        task = await endings.settle(tx, attempt, event, ending, candidate)
        used = Resource(attempt.agent, attempt.host, task.project)
        if attempt.state == "live" and (resource := faults.at_fault(used, ending)):
            times, host = await pauses.times_paused(tx, resource), config.hosts.get(attempt.host)
            await pauses.pause(tx, faults.pause_for(resource, ending, host, times, tx.now))
        elif attempt.state == "live":
            await pauses.forget_ended(tx, used)
        cut_short = ending["outcome"] == "stopped" or ending["fault"] == "budget"
        await budget.after_ending(tx, config, attempt, task, cut_short)

    async def acknowledge(self, link: Link, names: Sequence[str]) -> None:
        """Let the host reuse the trees of attempts whose work and ending the laptop holds."""
        known = (await attempts.by_id(self._db, names)).values()
        held = {each.id: each for each in known if each.state == "ended" and not each.uncollected}
        for attempt in held.values():
            if attempt.commit_id and attempt.stop in ("fence", "cancel"):
                store = await self._store_of(await tasks.get(self._db, attempt.task))
                await run_sync(store.set_refs, {salvage_ref(attempt.id): attempt.commit_id})
        if held:
            await link.acknowledge(list(held))
            async with self._db.transaction() as tx:
                await attempts.acknowledged(tx, list(held))

    async def _store_of(self, task: Task) -> Store:
        projects = await self._session.projects(removed_too=True)
        return store_of(self._session.config, projects[task.project])
