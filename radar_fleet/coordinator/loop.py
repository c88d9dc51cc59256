"""The run: start each step as soon as it can do something, until none can."""

import sqlite3
import time
from contextlib import suppress
from functools import partial

import anyio

from radar_fleet.coordinator.chores import clean_up
from radar_fleet.coordinator.chores.disk_space import DiskSpace
from radar_fleet.coordinator.chores.keep_awake import MAY_SLEEP, Awake
from radar_fleet.coordinator.chores.logins import LoginWatch
from radar_fleet.coordinator.chores.note_filing import file_notes
from radar_fleet.coordinator.chores.notify import Notifier
from radar_fleet.coordinator.collect.leases import Leases, Tick
from radar_fleet.coordinator.patience import Patience
from radar_fleet.coordinator.pipeline import Pipeline
from radar_fleet.model import Job, task_name
from radar_fleet.registry import attempts, fleet, outages, pauses, tasks
from radar_fleet.registry.survey import Survey, survey

_LAST_WORDS = 30.0  # seconds for writing lists and notifying as a run ends


class Loop:
    """Nothing here polls: a pass follows an event, a job's end or a time that was asked for."""

    def __init__(
        self, pipeline: Pipeline, watch: bool, until: float | None, keep_trying: bool
    ) -> None:
        self._steps = pipeline
        self._session, self._jobs, self._links = pipeline.session, pipeline.jobs, pipeline.links
        self._db = self._session.registry
        self._watch, self._until = watch, until
        seconds = float("inf") if keep_trying else self._session.config.give_up_after
        self._patience = Patience(time.time(), seconds)
        self._leases = Leases(_steady_clock())
        self._awake = Awake()
        self._disks = DiskSpace(self._session)
        self._logins = LoginWatch(self._session, self._links)
        self._notifier = Notifier(self._session)
        self._work: Survey
        self._surveyed = -1  # the version of the jobs that `_work` shows
        self._warned_of_sleep = False

    async def run(self) -> None:
        await self._begin()
        self._work = await survey(self._db)
        self._steps.is_looping = True
        try:
            while await self._turn():
                pass
        finally:
            self._steps.is_looping = False
            self._awake.keep(False)
            with anyio.move_on_after(_LAST_WORDS, shield=True), suppress(sqlite3.Error, OSError):
                await self._steps.inbox.store()
                await self._steps.lists.write_back()
                await self._db.log("run_ended", "the run ended")
                await self._notifier.notify()

    async def _begin(self) -> None:
        try:
            await self._db.back_up()
        except (sqlite3.Error, OSError) as error:
            await self._jobs.report("the backup failed", error)
        async with self._db.transaction() as tx:
            tx.log("run_started", "a run started")
            await fleet.tick(tx)
            await pauses.lift_those_for_the_user(tx)
            await outages.forget_all(tx)
            await tasks.forget_why_stuck(tx)
        await self._disks.has_changed()
        await self._publish_each_project()
        # The last coordinator may have died before it could tell these hosts what it holds.
        untold = await attempts.hosts_to_tell(self._db)
        self._jobs.start(Job("chore", "reaching the hosts"), partial(self._links.reach, untold))

    async def _publish_each_project(self) -> None:
        if not self._disks.full_since:
            for name in await self._session.projects():
                self._steps.branches.refresh(name)

    async def _turn(self) -> bool:
        """One pass, and the wait after it. False once the run is over."""
        jobs, lease = self._jobs, self._session.config.lease
        jobs.wake_if_due(time.time())
        try:
            if self._leases.due_in(lease, _steady_clock()) <= 0:
                await self._tick()
            if await self._disks.has_changed():
                jobs.wake()
                await self._publish_each_project()
            while self._surveyed != (version := jobs.version):
                async with self._db.snapshot() as db:
                    self._work, self._surveyed = await survey(db), version
        except sqlite3.OperationalError as error:
            await jobs.report("the registry could not be read", error)
            await anyio.sleep(1)
            return True
        self._start_collecting(self._work)
        if not self._disks.full_since:
            self._start_steps(self._work)
        has_work = self._has_work(self._work, time.time())
        self._awake.keep(has_work)
        self._steps.set_at_rest(not has_work)
        left = self._until - time.time() if self._until else float("inf")
        if not (has_work or self._watch) or left <= 0:
            return False
        next_tick = self._leases.due_in(lease, _steady_clock())
        with anyio.move_on_after(min(next_tick, jobs.next_wake - time.time(), left)):
            await jobs.progress().wait()
        return True

    async def _tick(self) -> None:
        inbox = self._steps.inbox
        heard = {*inbox.heard, *self._links.state().in_transit}  # no keeper beats in transit
        inbox.heard.clear()
        leased = [attempt.id for attempt in self._work.unsettled if not attempt.lapsed]
        tick = self._leases.tick(self._session.config.lease, _steady_clock(), leased, heard)
        self._steps.group.start_soon(self._record, tick)
        if tick.slept:  # nothing was tried meanwhile
            self._patience = self._patience._replace(run_started=time.time())
        await self._steps.follow_config()
        # The user may have committed, or cleared what was in the way of publishing.
        if self._work.held_up or self._steps.dispatcher.tasks_wait:
            self._jobs.wake()
            await self._publish_each_project()
        if self._awake.may_sleep and not self._warned_of_sleep:
            await self._db.log("may_sleep", MAY_SLEEP)
            self._warned_of_sleep = True
        self._jobs.start(Job("chore", "checking logins"), self._logins.recheck, again=True)
        cleaning = partial(clean_up.daily, self._session, self._links)
        self._jobs.start(Job("chore", "cleaning up"), cleaning, again=True)

    async def _record(self, tick: Tick) -> None:
        try:
            async with self._db.transaction() as tx:
                await fleet.tick(tx)
                if tick.slept:
                    asleep = f"the coordinator was asleep for {tick.slept:,.0f} s"
                    tx.log("slept", f"{asleep}, and verified nothing", seconds=tick.slept)
                for name in set(tick.silent) - self._steps.inbox.heard:
                    await attempts.lapse(tx, name)
        except Exception as error:
            await self._jobs.report("leases could not be recorded", error)

    def _start_collecting(self, work: Survey) -> None:
        links, start = self._links, self._jobs.start
        links.tend({attempt.host for attempt in work.unsettled})
        links.send_stops(work.unsettled)
        for host in links.with_endings():
            start(Job("collect", host), partial(links.collect, host), again=True)
        for attempt, (host, _) in self._steps.inbox.unfetched.items():
            start(Job("fetch", attempt), partial(links.collect, host, attempt), again=True)

    def _start_steps(self, work: Survey) -> None:
        steps, start = self._steps, self._jobs.start
        if work.latch is None and (work.ready or any(a.lapsed for a in work.unsettled)):
            start(Job("dispatch"), partial(steps.dispatch, self._patience))
        else:
            steps.dispatcher.tasks_wait = False
        if work.latch != "stop":
            for task in work.claimed:
                start(Job("verify", task_name(task)), partial(steps.verify, task))
            for project in work.landing:
                start(Job("land", project), partial(steps.integrator.land, project))
        if work.stale_lists:
            start(Job("chore", "writing the lists"), steps.lists.write_back)
        if work.unfiled_notes:
            start(Job("chore", "filing notes"), partial(file_notes, self._session))
        if any(self._session.config.notify):
            start(Job("chore", "notifying"), self._notifier.notify)

    def _has_work(self, work: Survey, now: float) -> bool:
        links = self._links
        at_work = [a for a in work.unsettled if a.id not in self._steps.inbox.unfetched]
        linked = any(a.host in links.up or a.host in links.connecting for a in at_work)
        if linked or work.latch == "stop":
            return linked
        awaited = {
            name
            for name, host in links.state().hosts.items()
            if host.since and not host.needs_user and now < self._patience.ends(host.since)
        }
        may_return = any(a.state == "live" and (not a.lapsed or a.host in awaited) for a in at_work)
        if full_since := self._disks.full_since:
            # What landed as the disk filled may be yet to be published.
            waits = self._disks.ever_had_room or bool(work.ready or work.claimed or work.landing)
            waits = waits and now < self._patience.ends(full_since)
        else:
            waits = self._steps.dispatcher.tasks_wait
        return may_return or waits or self._jobs.has_work(self._patience, now)


def _steady_clock() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)
