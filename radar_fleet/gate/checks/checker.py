"""Running a command on a commit: the only source of evidence."""

import hashlib
import itertools
import os
from collections.abc import Collection, Mapping
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from radar_fleet.config import Config, Project
from radar_fleet.errors import GitError, Outage
from radar_fleet.gate.checks import check_trees
from radar_fleet.gate.checks.check_run import Observed, Order, ProjectChecks, bounded
from radar_fleet.gate.checks.checkout import copied_files, project_env
from radar_fleet.gate.checks.comparison import Comparison
from radar_fleet.gate.checks.recent_runs import RecentRuns
from radar_fleet.gate.checks.slots import Need, Slots
from radar_fleet.model import Check
from radar_fleet.repo import objects
from radar_fleet.repo.store import store_of
from radar_fleet.system.files import remove_tree

__all__ = ["Checker", "copied_files", "project_env", "remove_trees"]

FOLDER = "checks"


class Checker:
    def __init__(self, config: Config) -> None:
        self.config = config
        self._slots = Slots(lambda: self.config.verify_slots)
        self._benches: dict[Path, ProjectChecks] = {}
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
        confirm: bool = True,
        background: bool = False,
        set_up_again: bool = False,
    ) -> Check:
        """With a `base`, a pass must also hold up against what the command does there.

        Its runners must get as far, and it may change no other tracked file, or none of those
        that are `watched`. With `confirm`, a red that company or a suspend may have caused is
        run again alone. A `background` check waits for all others, and starts over if one needs
        its slot.
        """
        order = Order(commit, command, env or {}, setup, set_up_again)
        first, in_doubt = await self._run(project, order, "background" if background else "shared")
        run = first
        while run.check.result == "fail" and in_doubt and confirm:
            run, in_doubt = await self._run(project, order, "alone")
        check = run.check._replace(
            flaky=first.check.result == "fail" and run.check.result == "pass"
        )
        if check.result != "pass" or base is None or base == commit:
            return check
        try:
            objection = await self._objection(project, order, run, base, watched)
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
        """How the command does before any work. A recent run on the same tree will do."""
        order = Order(commit, command, env or {}, setup)
        need: Need = "background" if background else "shared"
        try:
            run = await self._recall(project, order, need, confirm=not background)
        except GitError as error:
            return order.error(str(error), "outage")
        return run.check._replace(commit=commit)

    async def _objection(
        self,
        project: Project,
        order: Order,
        run: Observed,
        base: str,
        watched: Collection[str] | None,
    ) -> str | None:
        async def observe(commit: str, command: str) -> Observed:
            other = Order(commit, command, order.env, order.setup)
            found = await self._recall(project, other, "shared")
            # Work may mend a base whose setup is broken. That base just shows nothing.
            if found.check.trouble == "outage":
                raise Outage(found.check.output)
            return found

        comparison = Comparison(self._store(project), run, base, observe)
        silent, key = self._recent.silent, self._recent.key(project, order)
        objection = (
            await comparison.lost_tests()
            or await comparison.early_exit(may_be_silent=key in silent)
            or await comparison.rewrites(watched)
        )
        if not (objection or run.shown.conclusions):
            silent.add(key)
        return objection

    async def _recall(
        self, project: Project, order: Order, need: Need, *, confirm: bool = False
    ) -> Observed:
        tree = await run_sync(self._store(project).tree_of, order.commit)
        # Nobody waits for a background run, which may be kept from its slot for long.
        async with self._recent.alone(project, order, tree, need):
            if known := self._recent.get(project, order, tree):
                return known
            run, in_doubt = await self._run(project, order, need, unless_known=tree)
            while run.check.result == "fail" and in_doubt and confirm:
                run, in_doubt = await self._run(project, order, "alone")
            return run

    async def _run(
        self, project: Project, order: Order, need: Need, unless_known: str = ""
    ) -> tuple[Observed, bool]:
        """The run, and whether it had company or was suspended."""
        while True:
            async with self._slots.take(need, order.commit) as turn:
                if known := self._recent.get(project, order, unless_known):
                    return known, False
                try:
                    bench = self._bench(project)
                except OSError as error:
                    return Observed(order.error(f"Could not check: {error}", "outage")), False
                enclosure = bench.enclosure(self.config, project)
                run = await run_sync(
                    bench.check, enclosure, turn.slot, order, limiter=self._threads
                )
                self._recent.add(project, order, run)
                return run, run.slept or turn.crowded

    def _store(self, project: Project) -> objects.Objects:
        return objects.objects(store_of(self.config, project))

    def _bench(self, project: Project) -> ProjectChecks:
        if project.path not in self._benches:
            name = hashlib.sha256(bytes(project.path)).hexdigest()[:8]
            # Another process, such as `radar doctor`, may be checking the same project.
            for copy in itertools.count():
                folder = self.config.home.resolve() / FOLDER / f"{name}-{copy}"
                if (held := check_trees.lock(folder)) is not None:
                    self._locks.append(held)
                    self._benches[project.path] = ProjectChecks(folder)
                    break
        return self._benches[project.path]

    async def aclose(self) -> None:
        """The trees stay, for the next run."""
        self._benches.clear()
        while self._locks:
            os.close(self._locks.pop())
        await run_sync(objects.close_all)


def remove_trees(home: Path) -> int:
    """Delete the trees and setup results that no process is using. Counts projects."""
    removed = 0
    for folder in (home / FOLDER).glob("*"):
        if (held := check_trees.lock(folder)) is not None:
            try:
                remove_tree(folder)
                removed += 1
            finally:
                os.close(held)
    return removed
