"""Running a command on a commit: the only source of evidence."""

import hashlib
import itertools
import os
from collections.abc import Mapping
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from radar_fleet.config import Config, Project
from radar_fleet.gate.checks import check_trees
from radar_fleet.gate.checks.check_run import Order, ProjectChecks
from radar_fleet.gate.checks.checkout import copied_files, project_env
from radar_fleet.gate.checks.slots import Need, Slots
from radar_fleet.model import Check
from radar_fleet.repo import objects
from radar_fleet.system.files import remove_tree

__all__ = ["Checker", "copied_files", "project_env", "remove_trees"]

FOLDER = "checks"


class Checker:
    def __init__(self, config: Config) -> None:
        self.config = config
        self._slots = Slots(lambda: self.config.verify_slots)
        self._benches: dict[Path, ProjectChecks] = {}
        self._locks: list[int] = []
        # Checks hold their threads for minutes, and must not use up those of the rest.
        self._threads = anyio.CapacityLimiter(float("inf"))

    async def run(
        self,
        project: Project,
        commit: str,
        command: str,
        *,
        env: Mapping[str, str] | None = None,
        setup: str | None = None,
        confirm: bool = True,
        background: bool = False,
        set_up_again: bool = False,
    ) -> Check:
        """With `confirm`, a red that company or a suspend may have caused is run again alone.

        A `background` check waits for all others, and starts over if one needs its slot.
        """
        order = Order(commit, command, env or {}, setup, set_up_again)
        first, in_doubt = await self._run(project, order, "background" if background else "shared")
        check = first
        while check.result == "fail" and in_doubt and confirm:
            check, in_doubt = await self._run(project, order, "alone")
        return check._replace(flaky=first.result == "fail" and check.result == "pass")

    async def _run(self, project: Project, order: Order, need: Need) -> tuple[Check, bool]:
        while True:
            async with self._slots.take(need, order.commit) as turn:
                try:
                    bench = self._bench(project)
                except OSError as error:
                    return order.error(f"Could not check: {error}", "outage"), False
                enclosure = bench.enclosure(self.config, project)
                check, slept = await run_sync(
                    bench.check, enclosure, turn.slot, order, limiter=self._threads
                )
                return check, slept or turn.crowded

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
