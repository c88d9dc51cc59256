"""What becomes of a task that passed by itself and cannot land."""

import shlex
from collections.abc import Sequence

from radar_fleet.coordinator.land.judge import Judgement
from radar_fleet.coordinator.verify.gate_commands import Job, summarize, with_output
from radar_fleet.coordinator.verify.verify import Unchecked, could_not_check, fail_guard
from radar_fleet.model import State, Task, task_name
from radar_fleet.registry import landings, tasks, work
from radar_fleet.registry.database import Registry, Transaction

RED = "gate red"

_AGAIN = 2  # the same mishap this often is not going to mend itself


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


async def conflict(db: Registry, seen: Task, paths: Sequence[str]) -> None:
    async with db.transaction() as tx:
        if task := await tasks.unchanged(tx, seen):
            if await tasks.strike(tx, task, "conflict") >= _AGAIN:
                task = await tasks.update(tx, task, alone=sorted({*task.alone, *paths}))
            said = f"It conflicts with work that landed meanwhile, in {_some(paths)}."
            await _turn_back(tx, task, "conflict", said, charge=False)


async def give_way(db: Registry, task: Task, first: int) -> None:
    reason = f"{task_name(first)} keeps conflicting on the same files, and lands first."
    if task.reason != reason:
        async with db.transaction() as tx:
            await landings.hold(tx, task, reason)


async def excuse(db: Registry, judgement: Judgement) -> None:
    for job in judgement.excused:
        async with db.transaction() as tx:
            for task in judgement.landed[job]:
                await landings.excuse(tx, task)


async def wait_for_green(db: Registry, seen: Task, judgement: Judgement) -> None:
    ((job, check),) = judgement.reds.items()
    reason = (
        f"The project's check {summarize(job.command)} fails on trunk without it, "
        "so only work that turns the check green can land."
    )
    opening = ["radar", "task", "new", "--project", seen.project, "--goal", "Make the check pass"]
    async with db.transaction() as tx:
        if seen.reason != reason:
            await work.add_record(tx, seen.project, seen, "check", check)
        await landings.hold(tx, seen, reason, shlex.join([*opening, "--accept", job.command]))


async def lone_member(db: Registry, seen: Task, judgement: Judgement) -> Unchecked | None:
    """Deal with the only member of a red train. Returns the error if it is to be tried again."""
    reds = {j: c for j, c in judgement.reds.items() if j not in judgement.red_on_trunk}
    async with db.transaction() as tx:
        task = await tasks.unchanged(tx, seen)
        if task is None:
            return None
        if not reds:
            guarded = next(guarded for guarded in judgement.pristine if not guarded.held)
            await work.add_record(tx, task.project, task, "pristine", guarded.check)
            if guarded.check.result == "error":
                return await could_not_check(tx, task, guarded.check, "gate error")
            await fail_guard(tx, task, guarded)
            return None
        job, check = min(reds.items(), key=lambda item: item[1].result != "fail")
        purpose = judgement.purpose(job)
        await work.add_record(tx, task.project, task, purpose, check)
        if check.result == "error":
            return await could_not_check(tx, task, check, "gate error")
        if purpose == "recheck":
            await _broke_landed_work(tx, task, judgement, job)
        else:
            whose = "Its own command" if purpose == "post-merge" else "The project's check"
            said = f"{whose} {summarize(job.command)} fails once the work is merged into trunk."
            await _turn_back(tx, task, RED, with_output(said, check), charge=True)
    return None


async def _turn_back(
    tx: Transaction, task: Task, outcome: str, failure: str, *, charge: bool
) -> None:
    if await landings.reverted_by(tx, [task]):
        # A revert's own command says nothing, so no agent could be held to it.
        summary = failure.partition("\n")[0]
        await work.block(tx, task, summary, f"radar task cancel {task.name}", State.CLAIMED)
    else:
        await work.send_back(tx, task, outcome, failure, charge=charge)


async def _broke_landed_work(tx: Transaction, task: Task, judgement: Judgement, first: Job) -> None:
    broken = [
        job for job, c in judgement.reds.items() if c.result == "fail" and job in judgement.landed
    ]
    names = [landed.name for job in broken for landed in judgement.landed[job]]
    said = f"It breaks landed work ({_some(names)}): {summarize(first.command)} fails."
    counts = [await tasks.strike(tx, task, f"broke {job}") for job in broken]
    if max(counts) >= _AGAIN or task.id in judgement.reverts:
        await work.block(tx, task, said, " ".join([landings.RETIRE, *names]), State.CLAIMED)
    else:
        await work.send_back(tx, task, RED, with_output(said, judgement.reds[first]), charge=True)
