"""Collecting: objects and refs first, then claim and cursor in one transaction, then the host."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import cast

import anyio
from anyio import to_thread

from radar_fleet.coordinator.chores.disk_space import is_for_want_of_room
from radar_fleet.coordinator.collect import faults
from radar_fleet.coordinator.dispatch import budget
from radar_fleet.coordinator.driver import Driver
from radar_fleet.errors import GitError
from radar_fleet.hosts.link import Link
from radar_fleet.model import Attempt, Task, candidate_ref, salvage_ref
from radar_fleet.protocol import Ending, Event
from radar_fleet.registry import attempts, endings, keeper_events, tasks
from radar_fleet.registry.database import Transaction
from radar_fleet.repo.ignored import without_edits

# Routine events from all hosts share one transaction this often. An ending never waits.
GATHER = 0.25
FETCH_TRIES = 3


class Inbox:
    """Events that have arrived and are not in the registry yet. The hosts still hold them all."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.endings: dict[str, dict[str, Event]] = defaultdict(dict)  # by host, then attempt
        self.heard: set[str] = set()  # attempts with a sign of life since leases last looked
        self._routine: list[Event] = []
        self._acknowledged: list[str] = []  # recorded with the next batch: a repeat does no harm
        self._arrived = anyio.Event()

    def add(self, host: str, events: Iterable[Event]) -> None:
        for event in events:
            self.heard.add(event["attempt"])
            if event["kind"] == "ended":
                self.endings[host][event["attempt"]] = event
                self.driver.stir()
            else:
                self._routine.append(event)
                self._arrived.set()

    async def keep_storing(self) -> None:
        while True:
            await self._arrived.wait()
            await anyio.sleep(GATHER)
            self._arrived = anyio.Event()
            try:
                await self.store()
            except Exception as error:
                await self.driver.report("storing events", error)
                await anyio.sleep(5)
                self._arrived.set()

    async def store(self) -> None:
        if self._routine or self._acknowledged:
            async with self._transaction():
                pass

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[Transaction]:
        """A transaction that starts with all routine events, so no ending overtakes its own."""
        events: list[Event] = []
        try:
            async with self.driver.registry.transaction() as tx:
                events, self._routine = self._routine, []
                await keeper_events.take(tx, events)
                told, self._acknowledged = self._acknowledged, []
                await attempts.acknowledged(tx, told)
                if any(event["kind"] == "usage" for event in events):
                    for agent in self.driver.config.agents:
                        await budget.enforce(tx, self.driver.config, agent)
                yield tx
        except BaseException:
            self._routine[:0] = events
            raise

    async def collect(self, host: str, link: Link) -> None:
        """Settle every attempt that has ended on this host."""
        while waiting := dict(self.endings[host]):
            known = await attempts.by_id(self.driver.registry, list(waiting))
            new = [a for a in known.values() if keeper_events.is_news(a, waiting[a.id])]
            owners = await tasks.by_id(self.driver.registry, [attempt.task for attempt in new])
            candidates = await self._fetch(link, [(a, owners[a.task]) for a in new], waiting)
            async with self._transaction() as tx:
                # Read again: a cancel or a replacement may have fenced one off meanwhile.
                known = await attempts.by_id(tx, list(waiting))
                for name, candidate in candidates.items():
                    if keeper_events.is_news(known[name], waiting[name]):
                        project = owners[known[name].task].project
                        await self._settle(tx, known[name], project, waiting[name], candidate)
                known = await attempts.by_id(tx, list(waiting))
            await self.acknowledge(link, known.values())
            for name in waiting:
                del self.endings[host][name]

    async def acknowledge(self, link: Link, known: Iterable[Attempt]) -> None:
        """Let the host reuse the trees of attempts whose work and ending the laptop holds."""
        driver = self.driver
        held = [each for each in known if each.state == "ended" and not each.uncollected]
        for attempt in held:
            if attempt.commit_id and attempt.stop in ("fence", "cancel"):
                task = await tasks.get(driver.registry, attempt.task)
                git = driver.git(await driver.session.project(task.project))
                ref = salvage_ref(attempt.id)
                await to_thread.run_sync(git.run, "update-ref", ref, attempt.commit_id)
        if held:
            await link.acknowledge([attempt.id for attempt in held])
            self._acknowledged += [attempt.id for attempt in held]
            self._arrived.set()
            if not driver.is_looping:
                await self.store()

    async def _fetch(
        self, link: Link, ended: Sequence[tuple[Attempt, Task]], events: dict[str, Event]
    ) -> dict[str, str | GitError | None]:
        """For each attempt, the commit to go on with, or why its snapshot cannot be had."""
        found: dict[str, str | GitError | None] = {}
        by_project: dict[str, dict[str, str]] = defaultdict(dict)
        for attempt, task in ended:
            found[attempt.id] = commit = events[attempt.id]["data"]["commit"]
            if commit:
                by_project[task.project][attempt.id] = commit
        projects = await self.driver.session.projects()
        for project, commits in by_project.items():
            git = self.driver.git(projects[project])
            try:
                await link.fetch(commits, git)
            except GitError:
                # One bad snapshot must not hold up those that came with it.
                for name, commit in commits.items():
                    for tried in range(1, FETCH_TRIES + 1):
                        try:
                            await link.fetch({name: commit}, git)
                            break
                        except GitError as error:
                            if is_for_want_of_room(error, git.path):
                                raise
                            if tried == FETCH_TRIES:
                                found[name] = error
        for attempt, task in ended:
            if task.options.ignored and isinstance(commit := found[attempt.id], str):
                git = self.driver.git(projects[task.project])
                found[attempt.id] = await to_thread.run_sync(
                    without_edits,
                    *(git, attempt.base, commit, task.options.ignored, candidate_ref(attempt.id)),
                )
        return found

    async def _settle(
        self,
        tx: Transaction,
        attempt: Attempt,
        project: str,
        event: Event,
        candidate: str | GitError | None,
    ) -> None:
        config = self.driver.config
        ending = await faults.with_breaker(tx, attempt, cast(Ending, event["data"]))
        if isinstance(candidate, GitError):
            await endings.strand(tx, attempt, event, ending, candidate.cause)
            return
        task = await endings.settle(tx, attempt, event, ending, candidate)
        if attempt.state == "live":
            await faults.pause_for(tx, config, attempt, project, ending)
        cut_short = ending["outcome"] == "stopped" or ending["fault"] == "budget"
        await budget.after_ending(tx, config, attempt, task, cut_short)
