"""The run: start each step as soon as it can do something, until none can."""

import sqlite3
import time
from contextlib import suppress
from typing import Any, NamedTuple

import anyio

from radar_fleet.config import Project
from radar_fleet.coordinator.chores import clean_up, logins
from radar_fleet.coordinator.chores.disk_space import Room
from radar_fleet.coordinator.chores.keep_awake import MAY_SLEEP, Awake
from radar_fleet.coordinator.chores.list_write_back import write_back
from radar_fleet.coordinator.chores.note_filing import file_notes
from radar_fleet.coordinator.chores.notify import notify
from radar_fleet.coordinator.collect.faults import HORIZON
from radar_fleet.coordinator.collect.leases import Leases
from radar_fleet.coordinator.dispatch.dispatch import fill_slots
from radar_fleet.coordinator.driver import Driver
from radar_fleet.coordinator.land import branches
from radar_fleet.coordinator.land.integrate import land
from radar_fleet.coordinator.verify import baseline
from radar_fleet.coordinator.verify.verify import Unchecked, verify
from radar_fleet.model import Attempt, State
from radar_fleet.registry import attempts, fleet, pauses, tasks
from radar_fleet.registry.survey import Survey, survey

_LAST_WORDS = 30.0  # seconds for publishing and notifying as a run ends


class _View(NamedTuple):
    version: int
    work: Survey
    unsettled: list[Attempt]


class Loop:
    """Nothing here polls: a pass follows an event, a job's end or a time that was asked for."""

    def __init__(self, driver: Driver, watch: bool, until: float | None) -> None:
        self.driver, self.db, self.hosts = driver, driver.registry, driver.hosts
        self.watch, self.until = watch, until
        self.leases = Leases(driver)
        self.awake = Awake()
        self.room = Room(driver)
        self._view: _View | None = None
        self._warned_of_sleep = False
        self._tasks_wait = False  # for a slot, a limit's reset or a host that may come back

    async def run(self) -> dict[str, Any]:
        await self._begin()
        self.driver.is_looping = True
        try:
            while await self._turn():
                pass
        finally:
            self.driver.is_looping = False
            self.awake.keep(False)
            with anyio.move_on_after(_LAST_WORDS, shield=True), suppress(sqlite3.Error, OSError):
                await self._end()
        return {}

    async def _begin(self) -> None:
        try:
            await self.db.back_up()
        except (sqlite3.Error, OSError) as error:
            await self.driver.report("the backup", error)
        async with self.db.transaction() as tx:
            tx.log("run_started", "a run started")
            await fleet.tick(tx)
            await pauses.lift_those_for_the_user(tx)
            await tasks.forget_why_stuck(tx)
        await self.room.find_disks()
        await self.room.look()
        await self._each_project()
        # The last driver may have died before it could tell these hosts what it holds.
        self.driver.spawn("acknowledging", self.hosts.reach, await attempts.hosts_to_tell(self.db))

    async def _end(self) -> None:
        await self.hosts.inbox.store()
        await write_back(self.driver)
        await self.db.log("run_ended", "the run ended")
        await notify(self.driver)

    async def _each_project(self) -> None:
        if self.room.lacks:
            return
        for project in (await self.driver.session.projects()).values():
            self.driver.spawn(("publishing", project.name), self._publish, project)

    async def _turn(self) -> bool:
        """One pass, and the wait after it. False once the run is over."""
        driver = self.driver
        driver.wake_if_due()
        try:
            if self.leases.due_in <= 0:
                await self._tick()
            if await self.room.look():
                await self._each_project()
            while self._view is None or self._view.version != driver.version:
                self._view = await self._look()
        except sqlite3.OperationalError as error:
            await driver.report("reading the registry", error)
            await anyio.sleep(1)
            return True
        self._start_jobs(self._view)
        has_work = self._has_work(self._view)
        self.awake.keep(has_work)
        if driver.is_at_rest == has_work:
            driver.is_at_rest = not has_work
            driver.stir()
        if not (has_work or self.watch) or (self.until and time.time() >= self.until):
            return False
        times = [*driver.retry_at.values(), *filter(None, [self.until])]
        with anyio.move_on_after(min([self.leases.due_in, *(at - time.time() for at in times)])):
            await driver.next_stir().wait()
        return True

    async def _look(self) -> _View:
        async with self.db.snapshot() as db:
            return _View(self.driver.version, await survey(db), await attempts.unsettled(db))

    async def _tick(self) -> None:
        driver = self.driver
        self.leases.tick(self._view.unsettled if self._view else [])
        await driver.follow_config()
        await self.room.find_disks()
        # The user may have committed, or cleared what was in the way of publishing.
        if self._view and (self._view.work.held_up or self._tasks_wait):
            driver.wake()
            await self._each_project()
        if self.awake.may_sleep and not self._warned_of_sleep:
            await self.db.log("may_sleep", MAY_SLEEP)
            self._warned_of_sleep = True
        driver.spawn("logins", logins.recheck, driver, again=True)
        driver.spawn("clean-up", clean_up.daily, driver, again=True)

    def _start_jobs(self, view: _View) -> None:
        driver, work = self.driver, view.work
        self.hosts.tend({attempt.host for attempt in view.unsettled})
        self.hosts.send_stops(view.unsettled)
        for name in self.hosts.with_endings():
            driver.spawn(("collect", name), self.hosts.collect, name, again=True)
        if self.room.lacks:
            # What landed as the disk filled may be yet to be published.
            self._tasks_wait = self.room.ever_had or bool(
                work.ready or work.claimed or work.landing
            )
            return
        if work.latch is None and (work.ready or any(a.lapsed for a in view.unsettled)):
            driver.spawn("dispatch", self._dispatch, view.unsettled)
        else:
            self._tasks_wait = False
        if work.latch != "stop":
            for task in work.claimed:
                driver.spawn(("verify", task), self._verify, task)
            for name in work.landing:
                driver.spawn(("land", name), self._land, name)
        if work.stale_lists:
            driver.spawn("writing the lists", write_back, driver)
        if work.unfiled_notes:
            driver.spawn("filing notes", file_notes, driver)
        if driver.config.notify.urls or driver.config.notify.command:
            driver.spawn("notifying", notify, driver)

    def _has_work(self, view: _View) -> bool:
        hosts = self.hosts
        linked = any(a.host in hosts.up or a.host in hosts.connecting for a in view.unsettled)
        if view.work.latch == "stop":
            return linked
        may_return = any(
            attempt.state == "live"
            and (not attempt.lapsed or hosts.lost_at.get(attempt.host, 0) + HORIZON > time.time())
            for attempt in view.unsettled
        )
        driver = self.driver
        return linked or may_return or driver.busy or driver.will_retry or self._tasks_wait

    async def _dispatch(self, unsettled: list[Attempt]) -> None:
        self._tasks_wait = False
        self._tasks_wait = await fill_slots(self.driver, unsettled)

    async def _verify(self, number: int) -> None:
        task = await tasks.get(self.db, number)
        if task.state is not State.CLAIMED:
            return
        if task.attempt and task.base:
            baseline.start(self.driver, task, task.base)
        try:
            await verify(self.driver, task)
        except Unchecked:
            self.driver.rest(("verify", number))

    async def _land(self, name: str) -> None:
        try:
            await land(self.driver, await self.driver.session.project(name))
        except Unchecked:
            self.driver.rest(("land", name))

    async def _publish(self, project: Project) -> None:
        await branches.prepare(self.driver, project)
