"""What the manager decides about a task. Each decision is recorded with who made it."""

from collections.abc import Mapping, Sequence
from typing import Any

from radar_fleet import wording
from radar_fleet.errors import Refused
from radar_fleet.model import Attempt, Job, State, Task
from radar_fleet.model.transitions import Transition
from radar_fleet.registry import attempts, edits, outages, tasks, work
from radar_fleet.registry.database import Transaction


def check_undecided(task: Task) -> None:
    """Refuse to change a task that has landed, or is landing at this moment."""
    if task.landed:
        fix = f"Open a new task, or undo it with `radar task revert {task.name}`."
        raise Refused(f"{task.name} has landed.", fix, task=task.id)
    if task.landing:
        fix = "If no `radar run` is under way, `radar integrate` finishes the landing."
        raise Refused(f"{task.name} is landing right now.", fix, task=task.id)


def check_seen(task: Task, seen: str | None) -> None:
    """Refuse a decision that was made on an earlier state. None decides on the present one."""
    if seen not in (None, task.token):
        cause = f"{task.name} has changed since it was shown to you, so nothing was decided."
        look = "question" if task.question else "diff"
        raise Refused(cause, f"Read its {look} again, and decide on that.", task=task.id)


def _check_editable(task: Task) -> None:
    check_undecided(task)
    if task.state in (State.DONE, State.CANCELLED):
        fix = f"Run `radar task reopen {task.name} --reason TEXT` first."
        raise Refused(f"{task.name} is {task.state}.", fix, task=task.id)


async def edit(
    tx: Transaction,
    task: Task,
    fields: Mapping[str, Any],
    who: str,
    reason: str | None = None,
    pinned: Sequence[tuple[str, bytes]] = (),
) -> Task:
    """Change a task's own fields, or pin files."""
    changed = {name: value for name, value in fields.items() if value != getattr(task, name)}
    if pinned:
        stored = await tasks.pinned_files(tx, task.id)
        pinned = [(path, content) for path, content in pinned if stored.get(path) != content]
    if not changed and not pinned:
        return task
    _check_editable(task)
    wanted = task._replace(**changed)
    new_worker = not edits.WORKER.isdisjoint(changed)
    if new_worker:
        await edits.check_gets_a_turn(tx, wanted, new_goal="goal" in changed)
    await edits.check_locks_are_free(tx, task, wanted)

    for name, value in changed.items():
        old = getattr(task, name)
        await tasks.record_change(tx, task, name, who, old=old, new=value, reason=reason)
    if pinned:
        await tasks.pin_files(tx, ((task.id, *file) for file in pinned))
        paths = [path for path, _ in pinned]
        await tasks.record_change(tx, task, "with", who, new=paths, reason=reason)
    names = ", ".join([*changed, *(["pinned files"] if pinned else [])])
    tx.log("edited", f"{who} changed {names}", task.id)
    changed["change"] = f"the task was edited ({names})"

    new_terms = bool(pinned) or edits.terms(wanted) != edits.terms(task)
    if new_terms:
        changed["accept_version"] = task.accept_version + 1
    if "goal" in changed or new_worker:
        return await edits.return_to_an_agent(tx, task, **changed)
    if new_terms and await edits.can_be_checked(tx, task):
        if task.state is State.PARKED:
            return await tasks.update(tx, task, **changed, resume=State.CLAIMED, record=None)
        return await tasks.move(tx, task, Transition.EDIT, State.CLAIMED, **changed)
    return await tasks.update(tx, task, **changed)


async def wait_for(
    tx: Transaction, task: Task, needs: Sequence[int], who: str, reason: str | None = None
) -> Task:
    """Replace the tasks that this one waits for."""
    _check_editable(task)
    names = [(await tasks.get(tx, other)).name for other in needs]
    await tasks.set_dependencies(tx, task.id, needs)
    await tasks.record_change(tx, task, "after", who, new=names, reason=reason)
    tx.log("edited", f"{who} made it wait for {', '.join(names) or 'nothing'}", task.id)
    return await edits.follow_dependencies(tx, task.id)


async def cancel(tx: Transaction, task: Task, who: str, reason: str | None) -> Task:
    check_undecided(task)
    if task.state is State.CANCELLED:
        return task
    await attempts.fence_off(tx, task, "cancel")
    await tasks.record_change(tx, task, "cancel", who, old=task.state, reason=reason)
    tx.log("cancelled", f"cancelled by {who}", task.id)
    return await tasks.move(tx, task, Transition.CANCEL, reason=reason, override=None)


async def keep_interrupted_work(
    tx: Transaction, task: Task, attempt: Attempt, candidate: str | None
) -> Task:
    """Make what a cancel, an override or an edit cut short the task's work, to go on from."""
    replaced = task.fence != attempt.fence or task.landed
    if attempt.stop != "cancel" or not candidate or replaced:
        return task
    if await tasks.last_change_at(tx, task.id, "submit") >= attempt.launched_at:
        return task
    # An edit may have put earlier work up for verification meanwhile, and that has the say.
    if (task.resume or task.state) in (State.CLAIMED, State.VERIFIED) or task.record:
        return task
    made = work.made(attempt.id, attempt.base, candidate, checkpoint=True)
    return await tasks.update(tx, task, **made)


async def reopen(tx: Transaction, task: Task, who: str, reason: str) -> Task:
    """Grant another round of attempts. On work that passed, this turns the work down."""
    check_undecided(task)
    # Work that cannot be checked may be at fault, though nothing shows it.
    failing = [outage.job for outage in await outages.current(tx)]
    is_moving = task.state is State.CLAIMED and Job("verify", task.name) not in failing
    if is_moving or task.state not in Transition.REOPEN.sources:
        fix = "Only a blocked, cancelled, verified or closed task can be reopened."
        raise Refused(f"{task.name} is {task.state}.", fix, task=task.id)
    await tasks.record_change(
        tx, task, "reopen", who, old=task.round, new=task.round + 1, reason=reason
    )
    await tx.execute("DELETE FROM strikes WHERE task = ?", task.id)
    tx.log("reopened", f"reopened by {who}: {reason}", task.id)
    afresh = {"round": task.round + 1, "charges": 0, "override": None}
    to, change = State(task.resume or State.OPEN), f"the task was reopened: {reason}"
    return await tasks.move(tx, task, Transition.REOPEN, to, change=change, **afresh)


async def close(tx: Transaction, task: Task, who: str, evidence: str | None) -> Task:
    if task.state not in Transition.CLOSE.sources:
        fix = f"Run `radar verify {task.name}`." if task.state is State.CLAIMED else "Let it run."
        cause = f"{task.name} is {task.state} and has no current pass, so it cannot be closed."
        command = wording.standing(task).fix
        raise Refused(cause, f"Run `{command}`." if command else fix, task=task.id)
    await tasks.record_change(tx, task, "close", who, new=task.record, reason=evidence)
    tx.log("closed", f"closed by {who}", task.id)
    return await tasks.move(tx, task, Transition.CLOSE, record=task.record)


async def override(tx: Transaction, task: Task, who: str, reason: str) -> Task:
    """Close without a pass. Dependents are released, and nothing lands."""
    check_undecided(task)
    await attempts.fence_off(tx, task, "cancel")
    await tasks.record_change(tx, task, "override", who, old=task.state, reason=reason)
    tx.log("overridden", f"closed without a pass by {who}: {reason}", task.id)
    return await tasks.move(tx, task, Transition.OVERRIDE, override=reason, reason=reason)


async def answer(tx: Transaction, task: Task, who: str, text: str) -> Task:
    if not task.question:
        fix = "`radar status` shows what waits for you."
        raise Refused(f"{task.name} has no open question.", fix, task=task.id)
    await tasks.record_change(tx, task, "answer", who, old=task.question, new=text)
    tx.log("answered", f"answered by {who}", task.id)
    return await tasks.move(tx, task, Transition.ANSWER, change="its question was answered")
