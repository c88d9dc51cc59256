"""What becomes of a task that passed by itself and cannot land."""

from collections.abc import Sequence

from radar_fleet import wording
from radar_fleet.coordinator.land.judge import Judgement
from radar_fleet.coordinator.verify import verdicts
from radar_fleet.coordinator.verify.gate_commands import GateCommand
from radar_fleet.errors import Outage
from radar_fleet.model import State, Task, holds, task_name
from radar_fleet.registry import landings, tasks, work
from radar_fleet.registry.database import Registry, Transaction

RED = "gate red"
_AGAIN = 2  # the same mishap this often is not going to mend itself


async def conflict(db: Registry, seen: Task, paths: Sequence[str]) -> None:
    async with db.transaction() as tx:
        if task := await tasks.unchanged(tx, seen):
            if await tasks.strike(tx, task, "conflict") >= _AGAIN:
                task = await tasks.update(tx, task, alone=sorted({*task.alone, *paths}))
            said = f"It conflicts with work that landed meanwhile, in {wording.some(paths)}."
            await verdicts.turn_back(tx, task, "conflict", said, charge=False)


async def give_way(db: Registry, task: Task, first: int) -> None:
    reason = f"{task_name(first)} keeps conflicting on the same files, and lands first."
    await landings.hold(db, task, None, reason)


async def excuse(db: Registry, judgement: Judgement) -> None:
    for command in judgement.excused:
        async with db.transaction() as tx:
            for task in judgement.landed[command]:
                await landings.excuse(tx, task)


async def wait_for_green(db: Registry, seen: Task, judgement: Judgement) -> None:
    ((command, check),) = judgement.reds.items()
    if seen.hold != (hold := holds.RedCheck(command.script)):
        async with db.transaction() as tx:
            await work.add_record(tx, seen.project, seen, "check", check)
        await landings.hold(db, seen, hold)


async def lone_member(db: Registry, seen: Task, judgement: Judgement) -> Outage | None:
    """Deal with the only member of a red train. Returns the outage, if that was the cause."""
    reds = {each: c for each, c in judgement.reds.items() if each not in judgement.red_on_trunk}
    async with db.transaction() as tx:
        task = await tasks.unchanged(tx, seen)
        if task is None:
            return None
        if not reds:
            guarded = next(guarded for guarded in judgement.pristine if not guarded.held)
            await work.add_record(tx, task.project, task, "pristine", guarded.check)
            return await verdicts.not_held(tx, task, guarded)
        command, check = min(reds.items(), key=lambda item: item[1].result != "fail")
        purpose = judgement.purpose(command)
        await work.add_record(tx, task.project, task, purpose, check)
        if check.result == "error":
            suspect = command in judgement.set_up_only_on_trunk
            return await verdicts.not_checked(tx, task, check, may_be_the_work=suspect)
        if purpose == "recheck":
            await _broke_landed_work(tx, task, judgement, command)
        else:
            whose = "Its own command" if purpose == "post-merge" else "The project's check"
            script = wording.quoted_command(command.script)
            said = f"{whose} {script} fails once the work is merged into trunk."
            await verdicts.turn_back(tx, task, RED, verdicts.with_output(said, check), charge=True)
    return None


async def _broke_landed_work(
    tx: Transaction, task: Task, judgement: Judgement, first: GateCommand
) -> None:
    failed = (command for command, check in judgement.reds.items() if check.result == "fail")
    broken = [command for command in failed if command in judgement.landed]
    landed = [other.id for command in broken for other in judgement.landed[command]]
    hold = holds.BreaksLandedWork(landed, first.script)
    counts = [await tasks.strike(tx, task, f"broke {task_name(other)}") for other in landed]
    if max(counts) >= _AGAIN or task.id in judgement.reverts:
        await work.block(tx, task, hold, State.CLAIMED)
    else:
        failure = verdicts.with_output(wording.finding(hold), judgement.reds[first])
        await work.send_back(tx, task, RED, failure, charge=True)
