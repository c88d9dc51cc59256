"""Running a task's command on its base, to learn whether a pass says anything about the work."""

from collections.abc import Sequence

from anyio.to_thread import run_sync

from radar_fleet.config import Project
from radar_fleet.coordinator.driver import Driver
from radar_fleet.gate import marks
from radar_fleet.model import Check, Task
from radar_fleet.registry import tasks, work
from radar_fleet.repo.merge import with_files


def start(driver: Driver, task: Task, base: str) -> None:
    """In the background, where it holds up no other check."""
    driver.spawn(("baseline of", task.name), record, driver, task, base)


async def record(driver: Driver, task: Task, base: str) -> None:
    if await work.baseline(driver.registry, task):
        return
    check = await on_base(driver, task, base, background=True)
    async with driver.registry.transaction() as tx:
        await work.add_record(tx, task.project, task._replace(attempt=None), "baseline", check)
        now = await tasks.get(tx, task.id)
        # Work that is still to be verified gets its mark then.
        if check.result == "pass" and now.record and now.accept_version == task.accept_version:
            await tasks.update(
                tx, now, marks=list(dict.fromkeys([*now.marks, marks.PASSED_BEFORE]))
            )


async def on_base(driver: Driver, task: Task, base: str, *, background: bool) -> Check:
    """Tasks that share a tree and a command share one run."""
    project = await driver.session.project(task.project)
    commit = await with_pinned(driver, project, base, [task])
    return await driver.checker.on_base(
        project, commit, task.accept, env=task.env, setup=task.options.setup, background=background
    )


async def with_pinned(driver: Driver, project: Project, base: str, owners: Sequence[Task]) -> str:
    """`base` with the files that the user pinned, which no agent may weaken either."""
    files: dict[str, bytes] = {}
    for task in owners:
        files |= await tasks.pinned_files(driver.registry, task.id)
    if not files:
        return base
    return await run_sync(lambda: with_files(driver.git(project), base, files, parent=base))
