"""Running the gate's commands on a commit: all at once, and each only once per tree."""

import json
from collections.abc import Collection, Iterable
from typing import NamedTuple

import anyio

from radar_fleet.config import Project
from radar_fleet.coordinator.driver import Driver
from radar_fleet.model import Check, Task
from radar_fleet.registry import landings
from radar_fleet.repo.objects import objects


class Job(NamedTuple):
    """A command with all that decides its result. Tasks from one list may differ only in `env`."""

    command: str
    env: str = "{}"  # as JSON
    setup: str | None = None


Results = dict[Job, Check]


def job_of(task: Task) -> Job:
    return Job(task.accept, json.dumps(task.env, sort_keys=True), task.options.setup)


def by_job(tasks: Iterable[Task]) -> dict[Job, list[Task]]:
    grouped: dict[Job, list[Task]] = {}
    for task in tasks:
        grouped.setdefault(job_of(task), []).append(task)
    return grouped


def not_passing(results: Results) -> Results:
    return {job: check for job, check in results.items() if check.result != "pass"}


def summarize(command: str) -> str:
    line, more, _ = command.strip().partition("\n")
    return f"`{line[:100]}{'...' if more or len(line) > 100 else ''}`"


def with_output(summary: str, check: Check) -> str:
    return f"{summary}\n\n$ {check.command}\n{check.output}"


async def rechecked(driver: Driver, project: Project) -> list[Task]:
    """The landed tasks whose commands gate what lands next."""
    recent = await landings.last_landed(driver.registry, project.name, project.recheck)
    return [task for task in recent if not task.retired]


class Gate:
    """The results of one train and its parts. None is kept longer, as the world outside changes."""

    def __init__(self, driver: Driver, project: Project) -> None:
        self.driver = driver
        self.project = project
        self.check = Job(project.check) if project.check else None
        self._known: dict[tuple[str, Job], Check] = {}

    def remember(self, job: Job, check: Check) -> None:
        self._known[check.tree, job] = check

    async def run(
        self,
        commit: str,
        jobs: Collection[Job],
        tree: str | None = None,
        *,
        base: str | None = None,
    ) -> Results:
        if jobs and tree is None:
            git = self.driver.git(self.project)
            tree = await anyio.to_thread.run_sync(objects(git).tree_of, commit)
        results: Results = {}

        async def run_one(job: Job) -> None:
            results[job] = await self.driver.checker.run(
                self.project,
                commit,
                job.command,
                base=base,
                env=json.loads(job.env),
                setup=job.setup,
            )
            self.remember(job, results[job])

        async with anyio.create_task_group() as group:
            for job in dict.fromkeys(jobs):
                if known := self._known.get((tree or "", job)):
                    results[job] = _as_of(known, commit)
                else:
                    group.start_soon(run_one, job)
        return {job: results[job] for job in jobs}

    async def red_on(self, commit: str, jobs: Collection[Job]) -> set[Job]:
        results = await self.run(commit, jobs)
        return {job for job, check in results.items() if check.result == "fail"}


def _as_of(check: Check, commit: str) -> Check:
    if check.commit == commit:
        return check
    note = f"[run on {check.commit[:12]}, which has the same tree]\n"
    return check._replace(commit=commit, output=note + check.output)
