"""What the one process that drives the fleet holds: links, the checker and its running jobs."""

import sqlite3
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
from anyio.abc import TaskGroup

from radar_fleet.config import Config, Project
from radar_fleet.coordinator.backoff import backoff
from radar_fleet.errors import RadarError
from radar_fleet.gate.checks.checker import Checker
from radar_fleet.repo.store import store_of
from radar_fleet.session import Session
from radar_fleet.system.files import is_disk_full
from radar_fleet.system.git import Git

if TYPE_CHECKING:
    from radar_fleet.coordinator.collect.links import Hosts

T = TypeVar("T")

PATIENCE = 5  # failures in a row after which a job no longer keeps a run going


class Driver:
    """`version` rises whenever something may have become possible. Jobs run once per version."""

    def __init__(self, session: Session, group: TaskGroup) -> None:
        self.session = session
        self.registry = session.registry
        self.group = group
        self.checker = Checker(session.config)
        self.version = 0
        self.is_looping = False
        self.is_at_rest = False  # it is looping, and nothing can move
        self.failures: Counter[Hashable] = Counter()
        self.retry_at: dict[Hashable, float] = {}
        self._running: dict[Hashable, anyio.Event] = {}
        self._ran: set[Hashable] = set()  # at this version
        self._stirred = anyio.Event()
        self._gits: dict[object, Git] = {}
        self._kept: dict[Hashable, Any] = {}

    @property
    def config(self) -> Config:
        return self.session.config

    @property
    def busy(self) -> bool:
        return bool(self._running)

    @cached_property
    def hosts(self) -> "Hosts":
        from radar_fleet.coordinator.collect.links import Hosts

        return Hosts(self)

    def git(self, project: Project) -> Git:
        if project.path not in self._gits:
            self._gits[project.path] = store_of(self.config, project)
        return self._gits[project.path]

    async def follow_config(self) -> None:
        """Take up changed settings. A problem with them is told once, as it appears."""
        told = str(self.session.problem)
        differs = self.session.reload_config()
        if (problem := self.session.problem) and str(problem) != told:
            with suppress(sqlite3.Error, OSError):
                await self.registry.log("settings", str(problem))
        if not differs:
            return
        self.checker.config = self.config
        self.hosts.drop_changed()
        self.wake()

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        """A step's own state, made on first use and kept while this driver lives."""
        if key not in self._kept:
            self._kept[key] = make()
        kept: T = self._kept[key]
        return kept

    def wake(self) -> None:
        self.version += 1
        self.is_at_rest = False
        self._ran.clear()
        self.stir()

    def wake_at(self, when: float) -> None:
        """Look again at this Unix time."""
        self.retry_at["timer"] = min(when, self.retry_at.get("timer", when))
        self.stir()

    def wake_if_due(self) -> None:
        now = time.time()
        if due := [key for key, when in self.retry_at.items() if when <= now]:
            for key in due:
                del self.retry_at[key]
            self.wake()

    @property
    def will_retry(self) -> bool:
        return any(0 < self.failures[key] < PATIENCE for key in self.retry_at)

    def next_stir(self) -> anyio.Event:
        """Set at the next wake or end of a job. Take it before reading what you wait on."""
        return self._stirred

    def stir(self) -> None:
        """Have waiters look again, though the registry has not changed."""
        self._stirred.set()
        self._stirred = anyio.Event()

    @asynccontextmanager
    async def alone(self, key: Hashable) -> AsyncIterator[None]:
        """Be the job `key`, once any that is running has ended."""
        while key in self._running:
            await self._running[key].wait()
        self._running[key] = anyio.Event()
        try:
            yield
        finally:
            self._finish(key)

    def is_running(self, key: Hashable) -> bool:
        return key in self._running

    def rest(self, key: Hashable) -> None:
        """Have a job tried again, after a wait that grows each time."""
        self.failures[key] += 1
        self.retry_at[key] = time.time() + backoff(self.failures[key], first=0.5, most=60)

    def spawn(
        self,
        key: Hashable,
        job: Callable[..., Awaitable[object]],
        *args: object,
        again: bool = False,
    ) -> None:
        """Start a job, unless it is running, rests, or has seen this version and is not `again`."""
        if key in self._running or key in self.retry_at or (key in self._ran and not again):
            return
        self._ran.add(key)
        self._running[key] = anyio.Event()
        self.group.start_soon(self._contain, key, job, args)

    async def _contain(
        self, key: Hashable, job: Callable[..., Awaitable[object]], args: tuple[object, ...]
    ) -> None:
        try:
            await job(*args)
            if key not in self.retry_at:
                self.failures.pop(key, None)
        except Exception as error:
            self.rest(key)
            if self.failures[key] == 1:
                await self.report(key, error)
            if is_disk_full(first_error(error)):
                self.failures[key] = min(self.failures[key], PATIENCE - 1)
        finally:
            self._finish(key)

    def _finish(self, key: Hashable) -> None:
        self._running.pop(key).set()
        self.stir()

    async def report(self, key: Hashable, error: BaseException) -> None:
        """Put an error on record without letting it, or a full disk, end the loop."""
        error = first_error(error)
        doing = " ".join(map(str, key)) if isinstance(key, tuple) else str(key)
        said = str(error) if isinstance(error, RadarError) else f"{type(error).__name__}: {error}"
        import traceback

        with suppress(sqlite3.Error, OSError):
            trace = "".join(traceback.format_exception(error))
            await self.registry.log("error", f"{doing} failed: {said}", trace=trace)


def first_error(error: BaseException) -> BaseException:
    """The error itself, out of the groups that task groups wrap it in."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


@asynccontextmanager
async def drive(session: Session) -> AsyncIterator[Driver]:
    """A driver for the holder of the lock. Leaving ends its jobs; attempts work on."""
    try:
        async with anyio.create_task_group() as group:
            driver = Driver(session, group)
            session.registry.on_events.append(driver.wake)
            try:
                yield driver
            finally:
                session.registry.on_events.remove(driver.wake)
                group.cancel_scope.cancel()
    except BaseExceptionGroup as errors:
        raise first_error(errors) from None
    finally:
        with anyio.move_on_after(10, shield=True):
            await driver.checker.aclose()
