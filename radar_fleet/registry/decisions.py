"""What the manager decides about a task. Each decision is recorded with who made it."""

from collections.abc import Mapping, Sequence
from typing import Any

from radar_fleet.errors import Refused
from radar_fleet.model import State, Task
from radar_fleet.registry import attempts, tasks, work
from radar_fleet.registry.database import Transaction


def check_undecided(task: Task) -> None:
    """Refuse to change a task that has landed, or is landing at this moment."""
    if task.landed:
        fix = f"Open a new task, or undo it with `radar task revert {task.name}`."
        raise Refused(f"{task.name} has landed.", fix, task=task.id)
    if task.landing:
        fix = "If no `radar run` is under way, `radar integrate` finishes the landing."
        raise Refused(f"{task.name} is landing right now.", fix, task=task.id)


async def edit(
    tx: Transaction,
    task: Task,
    fields: Mapping[str, Any],
    who: str,
    reason: str | None = None,
    pinned: Sequence[tuple[str, bytes]] = (),
) -> Task:
    """Change a task's own fields, or pin files. New terms void its passes."""
    changed = {name: value for name, value in fields.items() if value != getattr(task, name)}
    if pinned:
        stored = await tasks.pinned_files(tx, task.id)
        pinned = [(path, content) for path, content in pinned if stored.get(path) != content]
    if not changed and not pinned:
        return task
    check_undecided(task)
    if task.state in (State.DONE, State.CANCELLED):
        fix = f"Run `radar task reopen {task.name} --reason TEXT` first."
        raise Refused(f"{task.name} is {task.state}.", fix, task=task.id)
    for name, value in changed.items():
        old = getattr(task, name)
        await tasks.record_change(tx, task, name, who, old=old, new=value, reason=reason)
    if pinned:
        await tasks.pin_files(tx, ((task.id, *file) for file in pinned))
        await tasks.record_change(tx, task, "with", who, new=[path for path, _ in pinned])
    names = ", ".join([*changed, *(["pinned files"] if pinned else [])])
    tx.log("edited", f"{who} changed {names}", task.id)
    changed["change"] = f"the task was edited ({names})"

    new_terms = bool(pinned) or not changed.keys().isdisjoint(("accept", "may_change"))
    if new_terms:
        changed |= {"accept_version": task.accept_version + 1, "record": None}
    has_work = task.commit_id and not task.question and task.state is not State.WORKING
    if has_work and (new_terms or "goal" in changed):
        # Work for an old goal goes back to its agent; under new terms it is checked again.
        target = State.OPEN if "goal" in changed else State.CLAIMED
        if task.state is State.PARKED:
            return await tasks.update(tx, task, **changed | {"resume": target, "record": None})
        if target is State.CLAIMED or task.state is not State.BLOCKED:
            return await work.move(tx, task, target, **changed)
    return await tasks.update(tx, task, **changed)


async def wait_for(tx: Transaction, task: Task, needs: Sequence[int], who: str) -> None:
    """Replace the tasks that this one waits for."""
    check_undecided(task)
    names = [(await tasks.get(tx, other)).name for other in needs]
    await tasks.set_dependencies(tx, task.id, needs)
    await tasks.record_change(tx, task, "after", who, new=names)
    tx.log("edited", f"{who} made it wait for {', '.join(names) or 'nothing'}", task.id)


async def cancel(tx: Transaction, task: Task, who: str, reason: str | None) -> Task:
    check_undecided(task)
    if task.state is State.CANCELLED:
        return task
    await attempts.fence_off(tx, task, "cancel")
    await tasks.record_change(tx, task, "cancel", who, old=task.state, reason=reason)
    tx.log("cancelled", f"cancelled by {who}", task.id)
    fields = {"reason": reason, "override": None, "question": None}
    return await work.move(tx, task, State.CANCELLED, **fields)


async def reopen(tx: Transaction, task: Task, who: str, reason: str) -> Task:
    """Grant another round of attempts. On work that passed, this turns the work down."""
    check_undecided(task)
    if task.state in (State.OPEN, State.WORKING, State.CLAIMED, State.PARKED):
        fix = "Only a blocked, cancelled, verified or closed task can be reopened."
        raise Refused(f"{task.name} is {task.state}.", fix, task=task.id)
    await tasks.record_change(
        tx, task, "reopen", who, old=task.round, new=task.round + 1, reason=reason
    )
    await tx.execute("DELETE FROM strikes WHERE task = ?", task.id)
    tx.log("reopened", f"reopened by {who}: {reason}", task.id)
    return await work.move(
        tx,
        task,
        State(task.resume or State.OPEN),
        round=task.round + 1,
        charges=0,
        override=None,
        question=None,
        change=f"the task was reopened: {reason}",
    )


async def close(tx: Transaction, task: Task, who: str, evidence: str | None) -> Task:
    if task.state not in (State.VERIFIED, State.DONE):
        fix = f"Run `radar verify {task.name}`." if task.state is State.CLAIMED else "Let it run."
        cause = f"{task.name} is {task.state} and has no current pass, so it cannot be closed."
        raise Refused(cause, f"Run `{task.fix}`." if task.fix else fix, task=task.id)
    await tasks.record_change(tx, task, "close", who, new=task.record, reason=evidence)
    tx.log("closed", f"closed by {who}", task.id)
    return await tasks.update(tx, task, state=State.DONE, reason=None, fix=None)


async def override(tx: Transaction, task: Task, who: str, reason: str) -> Task:
    """Close without a pass. Dependents are released, and nothing lands."""
    check_undecided(task)
    await attempts.fence_off(tx, task, "cancel")
    await tasks.record_change(tx, task, "override", who, old=task.state, reason=reason)
    tx.log("overridden", f"closed without a pass by {who}: {reason}", task.id)
    return await work.move(tx, task, State.DONE, override=reason, reason=reason, question=None)


async def answer(tx: Transaction, task: Task, who: str, text: str) -> Task:
    if not task.question:
        fix = "`radar status` shows what waits for you."
        raise Refused(f"{task.name} has no open question.", fix, task=task.id)
    await tasks.record_change(tx, task, "answer", who, old=task.question, new=text)
    tx.log("answered", f"answered by {who}", task.id)
    return await work.move(tx, task, State.OPEN, question=None, change="its question was answered")
