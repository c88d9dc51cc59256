"""What an edit means for a task's work: it reaches it, in whatever state, or it is refused."""

from radar_fleet.errors import Refused
from radar_fleet.model import RUNG, State, Task, holds, task_name
from radar_fleet.model.transitions import Transition
from radar_fleet.registry import attempts, tasks, work
from radar_fleet.registry.database import Reader, Transaction

WORKER = {"agent", "model"}


async def follow_dependencies(tx: Transaction, number: int) -> Task:
    """Work that was begun without a task that it now comes after goes on once that has landed."""
    task = await tasks.get(tx, number)
    is_on_trunk = task.state is not State.WORKING and task.commit_id == task.base
    if task.waiting and not is_on_trunk and (task.state is State.WORKING or _is_handed_in(task)):
        return await return_to_an_agent(tx, task, change="it now comes after other tasks")
    return task


async def was_redirected(db: Reader, task: Task) -> bool:
    """Whether its tree may hold work that passes, yet is for an old goal or was turned down."""
    new_goal_at = await tasks.last_change_at(db, task.id, "goal")
    return any(
        attempt.launched_at < new_goal_at
        or (attempt.outcome == "passed" and attempt.round < task.round)
        for attempt in await attempts.of_task(db, task.id)
    )


def terms(task: Task) -> tuple[object, ...]:
    """What a pass depends on, beside the work and the pinned files."""
    return task.accept, task.may_change, task.env, task.options.setup


def _is_handed_in(task: Task) -> bool:
    return (task.resume or task.state) in (State.CLAIMED, State.VERIFIED)


async def return_to_an_agent(tx: Transaction, task: Task, **fields: object) -> Task:
    """Nothing that was made so far may land before an agent has gone on from it."""
    if task.state is State.PARKED:
        return await tasks.update(tx, task, **fields, resume=State.OPEN, record=None)
    if task.state is State.BLOCKED:
        hold = task.hold if task.question else holds.Edited()
        return await tasks.update(tx, task, **fields, resume=State.OPEN, hold=hold)
    holder = await attempts.live(tx, task.id)
    await attempts.fence_off(tx, task, "cancel")
    task = await tasks.move(tx, task, Transition.EDIT, State.OPEN, **fields)
    if task.charges >= task.cap:
        return await work.block(tx, task, holds.Edited())
    if holder and holder.stop == "stop":
        return await work.park(tx, task, holds.Stopped(had_started=True))
    return task


async def can_be_checked(db: Reader, task: Task) -> bool:
    """Whether it has work that could land as it is, were that to pass under new terms."""
    if _is_handed_in(task):
        return True
    if not task.commit_id or task.question or task.waiting or task.state is State.WORKING:
        return False
    # Work that is older than the owner's last word to the agent does not heed that word.
    words = await tasks.last_change_at(db, task.id, "goal", "reopen", "answer", *WORKER)
    if task.attempt:
        return words < (await attempts.get(db, task.attempt)).launched_at
    return words <= await tasks.last_change_at(db, task.id, "submit")


async def check_gets_a_turn(db: Reader, task: Task, new_goal: bool) -> None:
    """Refuse an agent or a model that no attempt of this round would use."""
    if task.state is State.BLOCKED:
        return
    if _is_handed_in(task) and not new_goal:
        cause = f"The work of {task.name} is handed in, so no other agent or model would see it."
        fix = f"To have it redone, run `radar task cancel {task.name}`, reopen it, and edit it."
        raise Refused(cause, fix, task=task.id)
    if task.charges >= RUNG and (task.agent or task.model):
        first = attempts.first_agent(task, await attempts.of_task(db, task.id))
        if task.agent in (None, first):
            cause = f"{first} has had its {RUNG} attempts at {task.name}."
            raise Refused(cause, "Name another agent with --agent.", task=task.id)


async def check_locks_are_free(db: Reader, task: Task, wanted: Task) -> None:
    """A task takes its locks as it starts, so one that is under way cannot wait for another."""
    added = [lock for lock in wanted.locks if lock not in task.locks]
    if added and (task.state is State.WORKING or _is_handed_in(task)):
        held = await tasks.held_locks(db)
        if lock := next((lock for lock in added if lock in held), None):
            holder = task_name(held[lock])
            cause = f"{task.name} is under way already, and {holder} holds the lock {lock}."
            raise Refused(cause, f"To make it wait, pass --after {holder}.", task=task.id)
