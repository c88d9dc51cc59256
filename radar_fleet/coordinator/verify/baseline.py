"""Running a task's command on its base, to learn whether a pass says anything about the work."""

from collections.abc import Sequence
from functools import partial

from anyio.to_thread import run_sync

from radar_fleet.coordinator.jobs import Jobs
from radar_fleet.gate import marks
from radar_fleet.gate.checks.checker import Checker
from radar_fleet.model import Check, Job, Task, task_name
from radar_fleet.registry import tasks, work
from radar_fleet.registry.database import Reader
from radar_fleet.repo.merge import with_files
from radar_fleet.repo.store import store_of
from radar_fleet.session import Session
from radar_fleet.system.git import Git


class Baselines:
    def __init__(self, session: Session, jobs: Jobs, checker: Checker) -> None:
        self._session = session
        self._jobs = jobs
        self._checker = checker

    def start(self, task: int, base: str) -> None:
        """In the background, where it holds up no other check."""
        job = Job("chore", f"running the command of {task_name(task)} on its base")
        self._jobs.start(job, partial(self.record, task, base))

    async def record(self, number: int, base: str) -> None:
        db = self._session.registry
        task = await tasks.get(db, number)
        if await work.baseline(db, task) in ("pass", "fail"):
            return
        check = await self.on_base(task, base, background=True)
        async with db.transaction() as tx:
            await work.add_record(tx, task.project, task._replace(attempt=None), "baseline", check)
            now = await tasks.get(tx, task.id)
            # Work that is still to be verified gets its mark then.
            if check.result == "pass" and now.record and now.accept_version == task.accept_version:
                await tasks.add_mark(tx, now, marks.PASSED_BEFORE)

    async def on_base(self, task: Task, base: str, *, background: bool) -> Check:
        """Tasks that share a tree and a command share one run."""
        project = await self._session.project(task.project)
        git = store_of(self._session.config, project)
        commit = await with_pinned(self._session.registry, git, base, [task])
        terms = (project, commit, task.accept)
        return await self._checker.on_base(
            *terms, env=task.env, setup=task.options.setup, background=background
        )


async def with_pinned(db: Reader, git: Git, base: str, owners: Sequence[Task]) -> str:
    """`base` with the files that the user pinned, which no agent may weaken either."""
    files: dict[str, bytes] = {}
    for task in owners:
        files |= await tasks.pinned_files(db, task.id)
    return await run_sync(partial(with_files, git, base, files, parent=base)) if files else base
