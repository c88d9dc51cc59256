"""Running a command on a commit: the only source of evidence."""

import fcntl
import hashlib
import itertools
import os
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from radar_fleet.config import Config, Project
from radar_fleet.errors import GitError, Outage
from radar_fleet.gate.checks.check_run import Observed, Order, ProjectChecks, bounded
from radar_fleet.gate.checks.comparison import Comparison
from radar_fleet.gate.checks.recent_runs import RecentRuns
from radar_fleet.gate.checks.slots import Need, Slots
from radar_fleet.model import Check
from radar_fleet.repo import objects
from radar_fleet.repo.store import store_of
from radar_fleet.system.files import remove_tree

FOLDER = "checks"


class Checker:
    def __init__(self, config: Config) -> None:
        self.config = config
        self._slots = Slots(lambda: self.config.verify_slots)
        self._projects: dict[Path, ProjectChecks] = {}
        self._locks: list[int] = []
        self._recent = RecentRuns()
        # Checks hold their threads for minutes, and must not use up those of the rest.
        self._threads = anyio.CapacityLimiter(float("inf"))

    async def run(
        self,
        project: Project,
        commit: str,
        command: str,
        *,
        base: str | None = None,
        watched: Collection[str] | None = None,
        env: Mapping[str, str] | None = None,
        setup: str | None = None,
        set_up_again: bool = False,
    ) -> Check:
        """With a `base`, a pass must also hold up against what the command does there.

        Its runners must get as far, and it may change no other tracked file, or none of those
        that are `watched`.
        """
        order = Order(project, commit, command, env or {}, setup, set_up_again)
        run = await self._confirmed(order, await self._run(order, "shared"))
        check = run.check
        if check.result != "pass" or base is None or base == commit:
            return check
        try:
            objection = await self._objection(order, run, base, watched)
        except (Outage, GitError) as error:
            return order.error(f"Could not compare with the base: {error}", "outage", check.tree)
        if objection is None:
            return check
        return check._replace(
            result="fail", flaky=False, output=bounded(f"{check.output}\nradar: {objection}")
        )

    async def on_base(
        self,
        project: Project,
        commit: str,
        command: str,
        *,
        env: Mapping[str, str] | None = None,
        setup: str | None = None,
        background: bool = False,
    ) -> Check:
        """How the command does before any work. A recent run on the same tree will do.

        A `background` check waits for all others, and starts over if one needs its slot.
        """
        order = Order(project, commit, command, env or {}, setup)
        try:
            run = await self._recall(order, "background" if background else "shared")
        except GitError as error:
            return order.error(str(error), "outage")
        run = run if background else await self._confirmed(order, run)
        return run.check._replace(commit=commit)

    async def _objection(
        self, order: Order, run: Observed, base: str, watched: Collection[str] | None
    ) -> str | None:
        async def observe(commit: str, command: str) -> Observed:
            found = await self._recall(order._replace(commit=commit, command=command), "shared")
            # Work may mend a base whose setup is broken. That base just shows nothing.
            if found.check.trouble == "outage":
                raise Outage(found.check.output)
            return found

        comparison = Comparison(self._store(order), run, base, observe)
        silent, key = self._recent.silent, order.key
        objection = (
            await comparison.lost_tests()
            or await comparison.early_exit(may_be_silent=key in silent)
            or await comparison.rewrites(watched)
        )
        if not (objection or run.shown.conclusions):
            silent.add(key)
        return objection

    async def _recall(self, order: Order, need: Need) -> Observed:
        tree = await run_sync(self._store(order).tree_of, order.commit)
        # Nobody waits for a background run, which may be kept from its slot for long.
        async with self._recent.alone(order, tree, need):
            return self._recent.get(order, tree) or await self._run(order, need, unless_known=tree)

    async def _confirmed(self, order: Order, run: Observed) -> Observed:
        """A red that company or a suspend may have caused is run again alone."""
        while run.check.result == "fail" and run.disturbed:
            run = await self._run(order, "alone")
            run = run._replace(check=run.check._replace(flaky=run.check.result == "pass"))
        return run

    async def _run(self, order: Order, need: Need, unless_known: str = "") -> Observed:
        while True:  # a background turn may be cut short
            async with self._slots.take(need) as turn:
                if known := self._recent.get(order, unless_known):
                    return known
                try:
                    checks = self._checks_of(order.project)
                except OSError as error:
                    return Observed(order.error(f"Could not check: {error}", "outage"))
                job = partial(checks.check, self.config, turn.slot, order)
                run = await run_sync(job, limiter=self._threads)
                run = run._replace(disturbed=run.disturbed or turn.crowded)
                self._recent.add(order, run)
                return run

    def _store(self, order: Order) -> objects.Objects:
        return objects.objects(store_of(self.config, order.project))

    def _checks_of(self, project: Project) -> ProjectChecks:
        if project.path not in self._projects:
            name = hashlib.sha256(bytes(project.path)).hexdigest()[:8]
            # Another process, such as `radar doctor`, may be checking the same project.
            for copy in itertools.count():
                folder = self.config.home.resolve() / FOLDER / f"{name}-{copy}"
                if (held := _lock(folder)) is not None:
                    self._locks.append(held)
                    self._projects[project.path] = ProjectChecks(folder)
                    break
        return self._projects[project.path]

    async def aclose(self) -> None:
        """The trees stay, for the next run."""
        self._projects.clear()
        while self._locks:
            os.close(self._locks.pop())
        await run_sync(objects.close_all)


def remove_trees(home: Path) -> int:
    """Delete the trees and setup results that no process is using. Counts projects."""
    removed = 0
    for folder in (home / FOLDER).glob("*"):
        if (held := _lock(folder)) is not None:
            try:
                remove_tree(folder)
                removed += 1
            finally:
                os.close(held)
    return removed


def _lock(folder: Path) -> int | None:
    """A descriptor that keeps other processes out of `folder`, unless one is in it."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor
