"""What becomes of a task once its work has been checked. Each takes the task as read in `tx`."""

from radar_fleet import wording
from radar_fleet.errors import Outage, UnexplainedOutage
from radar_fleet.gate.checks.network_errors import shows_network_trouble
from radar_fleet.gate.tampering.pristine import Guarded
from radar_fleet.gate.tampering.screening import Screened
from radar_fleet.model import Check, State, Task, holds
from radar_fleet.registry import attempts, landings, tasks, work
from radar_fleet.registry.database import Transaction

_SETUP_RETURNS = 2  # for a setup that the work may have broken; after those, the agent is not asked


def with_output(summary: str, check: Check) -> str:
    return f"{summary}\n\n$ {check.command}\n{check.output}"


async def red(tx: Transaction, task: Task, check: Check) -> None:
    how = f"exits with {check.exit_code}" if check.exit_code else "fails"
    await send_back(tx, task, with_output(f"{wording.quoted_command(task.accept)} {how}.", check))


async def send_back(tx: Transaction, task: Task, failure: str) -> None:
    outcome: str | None = "red"
    if task.checkpoint and task.attempt:
        detail = (await attempts.get(tx, task.attempt)).detail
        outcome, failure = None, f"{detail or 'The agent did not finish.'} {failure}"
    await turn_back(tx, task, outcome, failure, charge=await attempts.answers_for(tx, task))


async def turn_back(
    tx: Transaction, task: Task, outcome: str | None, failure: str, *, charge: bool
) -> None:
    if await landings.reverted_by(tx, [task]):
        # A revert's own command says nothing, so no agent could be held to it.
        await work.block(tx, task, holds.RevertFailed(failure.partition("\n")[0]), State.CLAIMED)
    else:
        await work.send_back(tx, task, outcome, failure, charge=charge)


async def screened_out(tx: Transaction, task: Task, screened: Screened) -> None:
    if screened.debris:
        await _agent_then_user(tx, task, holds.ConflictMarkers(screened.debris))
    else:
        path, why = next(iter(screened.holds.items()))
        task = await tasks.update(tx, task, failure=f"{path} {why}, so it cannot land.")
        await work.block(tx, task, holds.ScreenedFiles(list(screened.holds), why))


async def not_held(tx: Transaction, task: Task, guarded: Guarded) -> Outage | None:
    """A command that passed did not do so with the existing tests put back."""
    if guarded.check.result == "error":
        suspect = is_unexplained(guarded.check)
        return await not_checked(tx, task, guarded.check, may_be_the_work=suspect)
    advice = (
        "\nExisting tests and their settings are put back before the command is run. Undo your"
        " changes to them. If the goal needs those changes, keep them, and the user is asked."
    )
    hold = holds.ChangedTests(guarded.paths, guarded.check.command)
    await _agent_then_user(tx, task, hold, advice, with_output("", guarded.check))
    return None


async def weakened_tests(tx: Transaction, task: Task, paths: list[str]) -> None:
    """A retry starts from the work that was caught, so mending the code would land both."""
    advice = "\nUndo your changes to existing tests and settings."
    await _agent_then_user(tx, task, holds.WeakenedTests(paths), advice)


async def _agent_then_user(
    tx: Transaction, task: Task, hold: holds.FilesToAllow, advice: str = "", output: str = ""
) -> None:
    """The agent is told the first time. If it insists, the goal may need those files."""
    said = wording.finding(hold)
    if await tasks.strike(tx, task, hold.kind) == 1:
        await send_back(tx, task, said + advice + output)
    else:
        task = await tasks.update(tx, task, failure=said + output)
        await work.judge(tx, task, "red", task.failure, charge=await attempts.answers_for(tx, task))
        await work.block(tx, task, hold)


def is_unexplained(check: Check) -> bool:
    """The setup failed, with no sign that it could not reach its downloads."""
    return check.trouble == "setup" and not shows_network_trouble(check.output)


def is_outage(check: Check) -> bool:
    return check.trouble in ("setup", "outage") and not is_unexplained(check)


async def not_checked(
    tx: Transaction, task: Task, check: Check, *, may_be_the_work: bool = False
) -> Outage | None:
    """A command could not be run, which charges nobody. Returns the outage to sit out, if any."""
    first, *rest = check.output.strip().splitlines() or [""]
    hold = holds.CannotCheck(check.command, " ".join([first, *rest[-1:]])[:600])
    if check.trouble == "needs_user":
        await work.block(tx, task, hold, resume=State.CLAIMED)
    elif may_be_the_work and await tasks.strike(tx, task, "setup") <= _SETUP_RETURNS:
        said = "The project's setup fails with this work, and passes without it."
        await turn_back(tx, task, "fault", f"{said}\n\n{check.output}", charge=False)
    else:
        return (UnexplainedOutage if is_unexplained(check) else Outage)(wording.finding(hold))
    return None
