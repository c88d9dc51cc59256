"""Keeping a project's trunk, the user's branch and the registry in step."""

import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial

import anyio
from anyio.to_thread import run_sync

from radar_fleet import wording
from radar_fleet.config import Project
from radar_fleet.coordinator.chores.disk_space import crowded
from radar_fleet.coordinator.jobs import Jobs
from radar_fleet.coordinator.land import reconcile
from radar_fleet.coordinator.verify.gate_commands import Gate, by_command, not_passing, rechecked
from radar_fleet.coordinator.verify.verdicts import is_outage
from radar_fleet.errors import GitError, Outage, ProjectPaused, RadarError, Refused
from radar_fleet.gate.checks.checker import Checker
from radar_fleet.model import Check, Job, Pause, Purpose, Resource, Task
from radar_fleet.registry import fleet, landings, pauses, work
from radar_fleet.registry.database import Reader, Registry
from radar_fleet.repo.store import store_of
from radar_fleet.repo.trunk import Heads, Trunk
from radar_fleet.session import Session

FAULT = "trunk"

RETRY_AFTER = 60.0  # for a signature or a push that failed: both can take long to say no
_FRESH = 2.0  # seconds

Record = tuple[Task | None, Purpose, Check]


class Branches:
    """Each project's `Line`, and the jobs that keep it up to date."""

    def __init__(self, session: Session, jobs: Jobs, checker: Checker) -> None:
        self._session = session
        self._jobs = jobs
        self._checker = checker
        self._lines: dict[tuple[object, ...], Line] = {}

    def of(self, project: Project) -> "Line":
        key = (project.name, project.path, project.branch)
        if key not in self._lines:
            trunk = Trunk(store_of(self._session.config, project), project.branch or "")
            self._lines[key] = Line(self._session.registry, self._checker, trunk, project)
        self._lines[key].project = project
        return self._lines[key]

    async def base(self, project: Project) -> str:
        """The trunk commit that new work starts from, with the user's commits taken in."""
        return await self.of(project).take_in()

    def known_base(self, project: Project) -> str | None:
        """The same without waiting, as taking commits in may need a gate. None starts that."""

        async def read() -> None:
            with suppress(ProjectPaused, Refused):
                await self.base(await self._session.project(project.name))
                self._jobs.wake()

        if (base := self.of(project).known_tip()) is None:
            self._jobs.start(Job("read", project.name), read, again=True)
        return base

    def refresh(self, project: str) -> None:
        self._jobs.start(Job("publish", project), partial(self.prepare, project))

    async def prepare(self, project: str) -> None:
        """Settle a landing that was cut short, pause or resume the project, and publish."""
        line = self.of(await self._session.project(project))
        try:
            await line.take_in()
            await line.publish()
        except (ProjectPaused, Refused):
            return
        except GitError:
            # A checkout that is gone for good must not keep every run waiting.
            if not await run_sync(line.trunk.is_published):
                raise


class Line:
    """Every move of one project's branches goes through here, one at a time."""

    def __init__(
        self, registry: Registry, checker: Checker, trunk: Trunk, project: Project
    ) -> None:
        self.registry = registry
        self.trunk = trunk
        self.project = project
        self._checker = checker
        self._just_read: tuple[str, float] = ("", 0)  # a tip, and until when it can be trusted
        self._turn = anyio.Lock(fast_acquire=True)
        self._pushing = anyio.Lock(fast_acquire=True)
        self._in_doubt = True  # the registry may not know all that the store does
        self._may_be_paused = True
        self._signs = False
        self._failed: dict[Hashable, tuple[RadarError, float]] = {}
        self._pushed: tuple[str, str] | None = None

    async def take_in(self) -> str:
        async with self._turn:
            tip = (await self._heads()).trunk
            if self.trunk.unmoved() is None:  # as when the user has radar/landed checked out
                self._just_read = tip, time.monotonic() + _FRESH
            return tip

    def known_tip(self) -> str | None:
        """What `take_in` would return, if that is plain without asking git."""
        if self._in_doubt or self._may_be_paused or not self._signs:
            return None
        if heads := self.trunk.unmoved():
            return heads.trunk
        tip, until = self._just_read
        return tip if time.monotonic() < until else None

    async def land(
        self, old: str, tip: str, members: Sequence[tuple[Task, str]], records: Sequence[Record]
    ) -> bool:
        """Move trunk to a tip that passed the gate. False if anything it rested on has changed."""
        async with self._turn:
            has_moved = (await self._heads()).trunk != old
            return not has_moved and await self._move(old, tip, members, records)

    async def publish(self) -> None:
        """Bring the user's branch, and its remote if they asked, up to trunk where that is safe."""
        behind: RadarError | None = None
        async with self._turn:
            if await fleet.latch(self.registry) == "stop":
                return
            heads = await self._heads()
            if heads.main != heads.trunk:
                # On a full disk, git would leave the user's files cut short.
                if crowded([self.project.path]):
                    return
                try:
                    await run_sync(self.trunk.publish, heads)
                except GitError as error:
                    behind = error
        behind = behind or await self._push(heads.trunk)
        async with self.registry.transaction() as tx:
            await landings.set_behind(tx, self.project.name, behind)
        if behind and not behind.fix:
            raise behind  # the checkout is away, and this is tried again

    async def pause(self, error: RadarError) -> ProjectPaused:
        resource = Resource(project=self.project.name)
        self._may_be_paused = True
        async with self.registry.transaction() as tx:
            if await self._paused_for(tx) not in (None, error.cause):
                await pauses.lift(tx, resource)
            await pauses.pause(tx, Pause(resource, FAULT, error.cause, error.fix, tx.now, None))
        return ProjectPaused(error.cause, error.fix)

    async def cannot_sign(self, error: RadarError) -> ProjectPaused:
        self._signs = False
        self._failed["signing"] = (error, time.monotonic() + RETRY_AFTER)
        return await self.pause(error)

    async def _paused_for(self, db: Reader) -> str | None:
        ours = (Resource(project=self.project.name), FAULT)
        found = [p.reason for p in await pauses.active(db) if (p.resource, p.fault) == ours]
        return found[0] if found else None

    async def _heads(self) -> Heads:
        try:
            if self._in_doubt:
                await reconcile.settle_intent(self.registry, self.project.name, self.trunk)
            heads = self.trunk.unmoved() or await run_sync(self.trunk.take_in)
            if self._in_doubt:
                await reconcile.with_store(self.registry, self.project.name, self.trunk, heads)
                self._in_doubt = False
            if not self._signs:
                await self._try_seldom("signing", self.trunk.prove_signing, heads.trunk)
                self._signs = True
            while heads.diverged:
                await self._join(heads)
                heads = await run_sync(self.trunk.take_in)
        except RadarError as error:
            if isinstance(error, Refused) or not error.fix:
                raise  # STOP, or git's own trouble, which is tried again
            raise await self.pause(error) from None
        if self._may_be_paused:
            async with self.registry.transaction() as tx:
                if await self._paused_for(tx):
                    await pauses.lift(tx, Resource(project=self.project.name))
            self._may_be_paused = False
        return heads

    async def _try_seldom(self, key: Hashable, action: Callable[..., None], *on: str) -> None:
        self._raise_known(key)
        try:
            await run_sync(action, *on)
        except RadarError as error:
            self._failed[key] = (error, time.monotonic() + RETRY_AFTER)
            raise

    def _raise_known(self, key: Hashable) -> None:
        error, until = self._failed.get(key, (None, 0))
        if error and time.monotonic() < until:
            raise error.with_traceback(None)

    async def _move(
        self, old: str, tip: str, members: Sequence[tuple[Task, str]], records: Sequence[Record]
    ) -> bool:
        name = self.project.name
        with anyio.CancelScope(shield=True):
            async with self.registry.transaction() as tx:
                intent = await landings.intend(tx, name, old, tip, members)
                if intent is None:
                    return False
                for task, purpose, check in records:
                    await work.add_record(tx, name, task, purpose, check)
            self._in_doubt, self._just_read = True, ("", 0)
            await run_sync(self.trunk.advance, old, tip)
            async with self.registry.transaction() as tx:
                await landings.complete(tx, intent)
            self._in_doubt = False
        return True

    async def _join(self, heads: Heads) -> None:
        """Merge the user's commits with unpublished work. Main will move there, so it is gated."""
        gate = Gate(self._checker, self.trunk.store, self.project)
        landed = by_command(await rechecked(self.registry, self.project))
        commands = (*filter(None, [gate.check]), *landed)
        self._raise_known((heads, commands))
        await fleet.obey_latch(self.registry, starting=False)
        tip = await run_sync(self.trunk.join, heads)
        results = await gate.run(tip, commands, base=heads.main)
        reds = not_passing(results)
        on_trunk = await gate.run(heads.trunk, [each for each in reds if each != gate.check])
        excused = {command for command, check in on_trunk.items() if check.result == "fail"}
        records: list[Record] = [
            (None, "check" if command == gate.check else "recheck", check)
            for command, check in results.items()
        ]
        broken = next((command for command in reds if command not in excused), None)
        if broken is None:
            if (await run_sync(self.trunk.take_in)) == heads:
                await self._move(heads.trunk, tip, [], records)
            return
        if is_outage(reds[broken]):
            raise Outage(reds[broken].output[-600:])
        async with self.registry.transaction() as tx:
            await work.add_record(tx, self.project.name, *records[list(results).index(broken)])
        said = "fail" if reds[broken].result == "fail" else "cannot be checked with"
        why = f"{said} {wording.quoted_command(broken.script)} once merged with landed work"
        error = await run_sync(self.trunk.cannot_join, heads, why)
        # A result stands until one of the branches moves; a failure to check is tried again.
        wait = float("inf") if reds[broken].result == "fail" else RETRY_AFTER
        self._failed[heads, commands] = (error, time.monotonic() + wait)
        raise error

    async def _push(self, commit: str) -> RadarError | None:
        remote = self.project.push
        async with self._pushing:
            if remote is None or self._pushed == (remote, commit):
                return None
            # The user's own commits go along with landed work, but never by themselves.
            last = await landings.last_landed(self.registry, self.project.name, 1)
            if not last:
                return None
            landed = last[0].landed or commit
            try:
                await self._try_seldom(("push", remote), self.trunk.push, remote, commit, landed)
            except RadarError as error:
                return error
            self._pushed = (remote, commit)
        return None
