"""A small scheduler: each job runs by itself, and one that fails is tried again until it works."""

import math
import sqlite3
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.abc import TaskGroup
from tenacity import AsyncRetrying, RetryCallState, wait_exponential_jitter

from radar_fleet import wording
from radar_fleet.coordinator.patience import Patience
from radar_fleet.errors import RadarError, UnexplainedOutage, first_error
from radar_fleet.model import Job
from radar_fleet.registry import outages
from radar_fleet.registry.database import Registry

Action = Callable[[], Awaitable[object]]

_WAIT = wait_exponential_jitter(multiplier=0.5, max=60, jitter=0.125)


class Jobs:
    """`version` rises whenever something may have become possible. A job runs once per version."""

    def __init__(self, group: TaskGroup, registry: Registry) -> None:
        self.version = 0
        self.next_wake = math.inf  # Unix time
        self._group = group
        self._registry = registry
        # Running, or waiting to be tried again. Its event cuts that wait short.
        self._started: dict[Job, anyio.Event] = {}
        self._ran: set[Job] = set()  # at this version
        self._running: dict[Job, anyio.Event] = {}
        self._failing: dict[Job, tuple[float, BaseException]] = {}  # since when, and with what
        self._progress = anyio.Event()

    def wake(self) -> None:
        self.version += 1
        self._ran.clear()
        self.signal_progress()

    def wake_at(self, when: float) -> None:
        self.next_wake = min(when, self.next_wake)
        self.signal_progress()

    def wake_if_due(self, now: float) -> None:
        if self.next_wake <= now:
            self.next_wake = math.inf
            self.wake()

    def progress(self) -> anyio.Event:
        """Set at the next wake or end of a job. Take it before reading what you wait on."""
        return self._progress

    def signal_progress(self) -> None:
        """Have waiters look again, though the registry has not changed."""
        self._progress.set()
        self._progress = anyio.Event()

    def retry_now(self, only: Job | None = None) -> None:
        """Cut short the wait before the next try, as something may be mended or newly possible."""
        for job, hurry in self._started.items():
            if only in (None, job):
                hurry.set()

    def is_running(self, job: Job) -> bool:
        return job in self._running or (job in self._started and job not in self._failing)

    def is_failing(self, job: Job) -> bool:
        return job in self._failing

    def has_work(self, patience: Patience, now: float) -> bool:
        """Whether a job is running, or has failed and is still worth waiting for."""
        return any(map(self.is_running, (*self._started, *self._running))) or any(
            now < patience.ends(since, briefly=_is_unexplained(error))
            for job, (since, error) in self._failing.items()
            if job.step != "chore"
        )

    def start(self, job: Job, action: Action, *, again: bool = False) -> None:
        """Start a job, unless it is under way, or has seen this version and is not `again`."""
        if job in self._started or (job in self._ran and not again):
            return
        self._started[job] = anyio.Event()
        self._ran.add(job)
        self._group.start_soon(self._see_through, job, action)

    @asynccontextmanager
    async def alone(self, job: Job) -> AsyncIterator[None]:
        """Be this job, once any other that is running as it has ended."""
        while job in self._running:
            await self._running[job].wait()
        self._running[job] = anyio.Event()
        try:
            yield
        finally:
            self._running.pop(job).set()
            self.signal_progress()

    async def report(self, doing: str, error: BaseException) -> None:
        """Put an error on record without letting it, or a full disk, end the run."""
        error = first_error(error)
        with suppress(sqlite3.Error, OSError):
            trace = "".join(traceback.format_exception(error))
            await self._registry.log("error", f"{doing}: {_words(error)}", trace=trace)

    async def _see_through(self, job: Job, action: Action) -> None:
        async def note_failure(state: RetryCallState) -> None:
            if state.outcome and (error := state.outcome.exception()):
                await self._failed(job, first_error(error))

        async def sleep(seconds: float) -> None:
            with anyio.move_on_after(seconds):
                await self._started[job].wait()
            self._started[job] = anyio.Event()

        retrying = AsyncRetrying(sleep, wait=_WAIT, before_sleep=note_failure)
        try:
            async for attempt in retrying:
                with attempt:
                    async with self.alone(job):
                        await action()
                        await self._worked(job)
        finally:
            del self._started[job]
            self.signal_progress()

    async def _failed(self, job: Job, error: BaseException) -> None:
        since, before = self._failing.get(job, (time.time(), None))
        self._failing[job] = since, error
        if before and _words(before) == _words(error):
            return
        if job.step == "chore" or _is_a_bug(error):
            await self.report(wording.failed_job(job), error)
        else:
            with suppress(sqlite3.Error, OSError):
                async with self._registry.transaction() as tx:
                    await outages.record(tx, job, _words(error))

    async def _worked(self, job: Job) -> None:
        if job in self._failing:
            async with self._registry.transaction() as tx:
                await outages.end(tx, job)
            del self._failing[job]
            self.wake()


def _is_a_bug(error: BaseException) -> bool:
    if isinstance(error, sqlite3.OperationalError):
        return error.sqlite_errorcode == sqlite3.SQLITE_ERROR
    return not isinstance(error, RadarError | OSError)


def _is_unexplained(error: BaseException) -> bool:
    return isinstance(error, UnexplainedOutage) or _is_a_bug(error)


def _words(error: BaseException) -> str:
    return str(error) if isinstance(error, RadarError) else f"{type(error).__name__}: {error}"
