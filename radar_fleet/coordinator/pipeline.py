"""The steps of a task's way, built once and joined up. The run and single steps both use them."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.abc import TaskGroup

from radar_fleet.coordinator.chores.list_write_back import ListWriter
from radar_fleet.coordinator.collect.inbox import Inbox
from radar_fleet.coordinator.collect.links import Links
from radar_fleet.coordinator.dispatch.dispatch import Choice, Dispatcher
from radar_fleet.coordinator.jobs import Jobs
from radar_fleet.coordinator.land.branches import Branches
from radar_fleet.coordinator.land.integrate import Integrator
from radar_fleet.coordinator.patience import Patience
from radar_fleet.coordinator.verify.baseline import Baselines
from radar_fleet.coordinator.verify.verify import Verifier
from radar_fleet.errors import first_error
from radar_fleet.gate.checks.checker import Checker
from radar_fleet.model import Attempt, Job
from radar_fleet.registry import tasks
from radar_fleet.session import Session


class Pipeline:
    def __init__(self, session: Session, group: TaskGroup) -> None:
        self.session = session
        self.group = group
        self.is_looping = False
        self.is_at_rest = False  # it is looping, and nothing can move
        self._problem = str(session.problem or "")  # with the settings, as last told

        self.jobs = jobs = Jobs(group, session.registry)
        self.checker = checker = Checker(session.config)
        self.branches = Branches(session, jobs, checker)
        self.baselines = Baselines(session, jobs, checker)

        self.dispatcher = Dispatcher(session, jobs, self.branches.known_base)
        self.inbox = Inbox(session, jobs)
        self.links = Links(session, jobs, self.inbox, group)
        self.verifier = Verifier(session, checker, self.baselines, self.branches.base)
        self.integrator = Integrator(session, jobs, checker, self.branches)
        self.lists = ListWriter(session.registry)

    async def dispatch(self, patience: Patience) -> None:
        hosts = self.session.config.hosts.values()
        self.links.tend(host.name for host in hosts if not host.drain)
        for attempt in await self.dispatcher.fill_slots(self.links.state, patience):
            self.links.send(attempt)
            if attempt.fence == 1:
                self.baselines.start(attempt.task, attempt.base)

    async def dispatch_by_hand(self, number: int, choice: Choice) -> Attempt:
        task = await self.dispatcher.refuse_unless_ready(number, choice)
        project = await self.session.project(task.project)
        hosts = [choice.host] if choice.host else project.hosts or self.session.config.hosts
        await self.links.reach(hosts)
        base = await self.branches.base(project)
        async with self.jobs.alone(Job("dispatch")):
            attempt = await self.dispatcher.start_one(task, choice, base, self.links.state())
        if connection := self.links.up.get(attempt.host):
            await self.links.launch(connection.link, attempt)
        return attempt

    async def verify(self, number: int) -> None:
        await self.verifier.verify(number)
        # New work does not sit out the wait of a landing that another task's outage made fail.
        if (task := await tasks.get(self.session.registry, number)).record:
            self.jobs.retry_now(Job("land", task.project))

    async def follow_config(self) -> None:
        """Take up changed settings. A problem with them is told once, as it appears."""
        self.session.reload_config()  # which a view in this process may have done already
        told, self._problem = self._problem, str(self.session.problem or "")
        if self._problem not in ("", told):
            with suppress(sqlite3.Error, OSError):
                await self.session.registry.log("settings", self._problem)
        if self.checker.config == self.session.config:
            return
        self.checker.config = self.session.config
        self.links.drop_changed()
        self.wake()

    def wake(self) -> None:
        self.is_at_rest = False
        self.jobs.wake()

    def set_at_rest(self, is_at_rest: bool) -> None:
        if self.is_at_rest != is_at_rest:
            self.is_at_rest = is_at_rest
            self.jobs.signal_progress()


@asynccontextmanager
async def open_pipeline(session: Session) -> AsyncIterator[Pipeline]:
    """For the holder of the coordinator's lock. Leaving ends its jobs; attempts work on."""
    try:
        async with anyio.create_task_group() as group:
            pipeline = Pipeline(session, group)
            group.start_soon(pipeline.inbox.keep_storing)
            session.registry.on_events.append(pipeline.wake)
            try:
                yield pipeline
            finally:
                session.registry.on_events.remove(pipeline.wake)
                group.cancel_scope.cancel()
    except BaseExceptionGroup as errors:
        raise first_error(errors) from None
    finally:
        with anyio.move_on_after(10, shield=True):
            await pipeline.checker.aclose()
