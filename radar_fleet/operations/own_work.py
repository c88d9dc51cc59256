"""The user's own moves at the gate: checking work out, submitting, reverting and retiring."""

from collections.abc import Sequence
from pathlib import Path

from anyio.to_thread import run_sync

from radar_fleet.coordinator.ipc import request
from radar_fleet.errors import RadarError, Refused
from radar_fleet.model import Attempt, NewTask, State, Task
from radar_fleet.operations.control import stop_agents
from radar_fleet.registry import attempts, decisions, landings, tasks, work
from radar_fleet.repo import user_commits, worktrees
from radar_fleet.repo.store import store_of
from radar_fleet.session import Session


async def retire(session: Session, ids: Sequence[int], reason: str | None) -> list[Task]:
    async with session.registry.transaction() as tx:
        return [await landings.retire(tx, await tasks.get(tx, i), session.who, reason) for i in ids]


async def check_out(
    session: Session, task: Task, attempt: Attempt | None, path: Path | None
) -> worktrees.Worktree:
    """Give the user the task's latest work, or one attempt's, in a worktree of its own."""
    name, base, commit = task.name, task.base, task.commit_id
    if attempt:
        name, base, commit = attempt.id, attempt.base, attempt.commit_id
    elif task.landed:
        base = commit = task.landed
    if not (base and commit):
        fix = f"`radar task show {task.name}` lists its attempts."
        raise RadarError(f"{name} has no saved work to check out.", fix)
    store = store_of(session.config, await session.project(task.project))
    return await run_sync(worktrees.hand_over, store, name, base, commit, path and path.absolute())


async def submit(session: Session, task_id: int, ref: str) -> tuple[Task, list[str]]:
    """Put the user's commits up as a task's work, in place of any agent's. Returns warnings too."""
    project = await session.project((await tasks.get(session.registry, task_id)).project)
    store = store_of(session.config, project)
    found = await run_sync(user_commits.submission, store, project.branch or "", ref, Path.cwd())
    async with session.registry.transaction() as tx:
        task = await tasks.get(tx, task_id)
        decisions.check_undecided(task)
        if task.finished:
            fix = f"Run `radar task reopen {task.name} --reason TEXT` first."
            raise Refused(f"{task.name} is {task.state}.", fix, task=task.id)
        await attempts.fence_off(tx, task, "cancel")
        change = {"old": task.commit_id, "new": found and found.commit, "reason": ref}
        await tasks.record_change(tx, task, "submit", session.who, **change)
        tx.log("submitted", f"{session.who} submitted {ref}", task.id)
        claimed = await work.claim(tx, task, found and found.base, found and found.commit)
    return claimed, await stop_agents(session)


async def revert(session: Session, task_id: int, reason: str | None) -> Task:
    """Open a task whose work is the undoing of a landed one."""
    db = session.registry
    landed = await tasks.get(db, task_id)
    if not landed.landed:
        fix = f"To drop it, run `radar task cancel {landed.name}`."
        raise Refused(f"{landed.name} has not landed, so there is nothing to revert.", fix)
    await landings.check_not_reverted(db, landed)
    project = await session.project(landed.project)
    store = store_of(session.config, project)
    found, globs = await run_sync(user_commits.reversal, store, project.branch or "", landed)
    goal = f"Revert {landed.name}: {landed.title}\n\nThis reverts commit {landed.landed}."
    # The project's check and the other landed tasks' commands are what judge a revert.
    new = NewTask(project.name, f"{goal}\n\n{reason or ''}".strip(), "true", may_change=globs)
    async with db.transaction() as tx:
        await landings.check_not_reverted(tx, landed)
        (opened,) = await tasks.open_tasks(tx, [new])
        task = await tasks.get(tx, opened)
        await tasks.record_change(tx, task, "revert", session.who, old=landed.id, reason=reason)
        return await work.claim(tx, task, found.base, found.commit)


async def through_the_gate(session: Session, task: Task) -> Task:
    """Verify and land a claimed task, and return it as it ends up."""
    for step, state in (("verify", State.CLAIMED), ("integrate", State.VERIFIED)):
        if task.state is state and not task.hold:
            await request(session, step, tasks=[task.id])
            task = await tasks.get(session.registry, task.id)
    return task
