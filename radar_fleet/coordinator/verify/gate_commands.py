"""Running the gate's commands on a commit: all at once, and each only once per tree."""

import json
from collections.abc import Collection, Iterable
from typing import NamedTuple

import anyio

from radar_fleet.config import Project
from radar_fleet.gate.checks.checker import Checker
from radar_fleet.model import Check, Task
from radar_fleet.registry import landings
from radar_fleet.registry.database import Reader
from radar_fleet.repo.objects import objects
from radar_fleet.repo.store import Store


class GateCommand(NamedTuple):
    """A command with all that decides its result. Tasks from one list may differ only in `env`."""

    script: str
    env: str = "{}"  # as JSON
    setup: str | None = None


Results = dict[GateCommand, Check]


def command_of(task: Task) -> GateCommand:
    return GateCommand(task.accept, json.dumps(task.env, sort_keys=True), task.options.setup)


def by_command(tasks: Iterable[Task]) -> dict[GateCommand, list[Task]]:
    grouped: dict[GateCommand, list[Task]] = {}
    for task in tasks:
        grouped.setdefault(command_of(task), []).append(task)
    return grouped


def not_passing(results: Results) -> Results:
    return {command: check for command, check in results.items() if check.result != "pass"}


async def rechecked(db: Reader, project: Project) -> list[Task]:
    """The landed tasks whose commands gate what lands next."""
    recent = await landings.last_landed(db, project.name, project.recheck)
    return [task for task in recent if not task.retired]


class Gate:
    """The results of one train and its parts. None is kept longer, as the world outside changes."""

    def __init__(self, checker: Checker, git: Store, project: Project) -> None:
        self.checker = checker
        self.git = git
        self.project = project
        self.check = GateCommand(project.check) if project.check else None
        self._known: dict[tuple[str, GateCommand], Check] = {}

    def remember(self, command: GateCommand, check: Check) -> None:
        self._known[check.tree, command] = check

    async def run(
        self, commit: str, commands: Collection[GateCommand], *, base: str | None = None
    ) -> Results:
        tree = await anyio.to_thread.run_sync(objects(self.git).tree_of, commit) if commands else ""
        results: Results = {}

        async def run_one(command: GateCommand) -> None:
            env = json.loads(command.env)
            results[command] = await self.checker.run(
                self.project, commit, command.script, base=base, env=env, setup=command.setup
            )
            self.remember(command, results[command])

        async with anyio.create_task_group() as group:
            for command in dict.fromkeys(commands):
                if known := self._known.get((tree, command)):
                    results[command] = _as_of(known, commit)
                else:
                    group.start_soon(run_one, command)
        return {command: results[command] for command in commands}


def _as_of(check: Check, commit: str) -> Check:
    if check.commit == commit:
        return check
    note = f"[run on {check.commit[:12]}, which has the same tree]\n"
    return check._replace(commit=commit, output=note + check.output)
