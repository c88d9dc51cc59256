"""Verifying a claim: screen the files, run the command on the exact commit, then guard it."""

import shlex

from anyio.to_thread import run_sync

from radar_fleet.config import Project
from radar_fleet.coordinator.driver import Driver
from radar_fleet.coordinator.land.branches import Paused, current_base
from radar_fleet.coordinator.verify import baseline, user_filters
from radar_fleet.coordinator.verify.gate_commands import summarize, with_output
from radar_fleet.errors import RadarError
from radar_fleet.gate import marks
from radar_fleet.gate.tampering.pristine import Guarded, Work, guard
from radar_fleet.gate.tampering.screening import Screened, screen
from radar_fleet.gate.tampering.weakening import may_weaken
from radar_fleet.model import CHECK_ERRORS, Check, State, Task, candidate_ref
from radar_fleet.registry import tasks, work
from radar_fleet.registry.database import Transaction
from radar_fleet.repo.globs import exactly, matcher
from radar_fleet.repo.merge import with_files
from radar_fleet.repo.objects import objects

_GUARD_FAILURES = 2
_PATHS_NAMED = 20


class Unchecked(RadarError):
    """A command could not be run. That is nobody's fault, and it is to be tried again."""


async def verify(driver: Driver, seen: Task) -> None:
    """Move a claimed task on. May raise `Unchecked`."""
    project = await driver.session.project(seen.project)
    try:
        task = await _with_its_commit(driver, project, seen)
    except Paused:
        return
    if task is None:
        return
    assert task.base and task.commit_id
    git = driver.git(project)
    given = await baseline.with_pinned(driver, project, task.base, [task])
    task, holds = await user_filters.filtered(driver, project, task, given)
    if not (task and task.commit_id):
        return
    change = Work(git, given, task.commit_id, task.accept)
    screened = await run_sync(screen, change, matcher(task.may_change), project.max_file_mb)
    screened = screened._replace(holds=holds | screened.holds)
    if screened.holds or screened.debris or await _proves_nothing(driver, task):
        async with driver.registry.transaction() as tx:
            if current := await tasks.unchanged(tx, task):
                await _turn_away(tx, current, screened)
        return

    check = await _run(driver, project, task, task.commit_id, given)
    guarded, leftovers = None, []
    if check.result == "pass":
        terms = (project, given, task.commit_id, task.accept, task.may_change)
        guarded = await guard(driver.checker, git, *terms, env=task.env, setup=task.options.setup)
    if guarded and guarded.check.result == "pass" and await _was_caught(driver, task):
        leftovers = await run_sync(_weakened, change, guarded)
    async with driver.registry.transaction() as tx:
        record = await work.add_record(tx, project.name, task, "candidate", check)
        if guarded:
            await work.add_record(tx, project.name, task, "pristine", guarded.check)
        current = await tasks.unchanged(tx, task)
        if current and leftovers:
            await _refuse_leftovers(tx, current, leftovers)
            return
        error = current and await _conclude(tx, current, record, check, guarded, screened.marks)
    if error:
        raise error


async def recheck(driver: Driver, task: Task) -> Check:
    """Run a landed task's command again on the commit that it landed as."""
    assert task.landed
    project = await driver.session.project(task.project)
    check = await _run(driver, project, task, task.landed)
    async with driver.registry.transaction() as tx:
        await work.add_record(tx, project.name, task, "recheck", check)
    return check


async def _with_its_commit(driver: Driver, project: Project, task: Task) -> Task | None:
    """The task with the commit to check: its work or else trunk, with its pinned files as given."""
    git = driver.git(project)
    base = task.base or await current_base(driver, project)
    commit = task.commit_id or base
    files = await tasks.pinned_files(driver.registry, task.id)

    def pinned() -> str:
        store = objects(git)
        entries = {path: store.find(commit, path) for path in files}
        if all(entry and store.read(entry.oid) == files[path] for path, entry in entries.items()):
            return commit
        made = with_files(git, commit, files, parent=base)
        git.run("update-ref", candidate_ref(f"{task.name}.pinned"), made)
        return made

    wanted = await run_sync(pinned) if files else commit
    if wanted == task.commit_id:
        return task
    async with driver.registry.transaction() as tx:
        current = await tasks.unchanged(tx, task)
        return current and await tasks.update(tx, current, base=base, commit_id=wanted)


async def _proves_nothing(driver: Driver, task: Task) -> bool:
    """An agent that was cut off never said it was done, so only turning a red green counts."""
    if not (task.checkpoint and task.base):
        return False
    return (await baseline.on_base(driver, task, task.base, background=False)).result == "pass"


async def _was_caught(driver: Driver, task: Task) -> bool:
    """Whether earlier work on this task passed only by changing tests."""
    return bool(
        await driver.registry.value(
            "SELECT 1 FROM verifications WHERE task = ?1 AND purpose = 'pristine'"
            " AND result = 'fail'"
            " UNION SELECT 1 FROM strikes WHERE task = ?1 AND kind = 'pristine'",
            task.id,
        )
    )


def _weakened(change: Work, guarded: Guarded) -> list[str]:
    put_back = change.store.changes(guarded.check.commit, change.commit)
    return [c.path for c in put_back if c.path in guarded.paths and may_weaken(change.git, c)]


async def _refuse_leftovers(tx: Transaction, task: Task, paths: list[str]) -> None:
    """A retry starts from the work that was caught, so mending the code would land both."""
    said = f"The code passes now, but {', '.join(paths[:_PATHS_NAMED])} may still be weakened."
    if await tasks.strike(tx, task, "leftovers") < _GUARD_FAILURES:
        await _send_back(tx, task, f"{said}\nUndo your changes to existing tests and settings.")
    else:
        await _ask_for_leave(tx, await tasks.update(tx, task, failure=said), said, paths)


async def _run(
    driver: Driver, project: Project, task: Task, commit: str, base: str | None = None
) -> Check:
    async def on(commit: str, again: bool = False) -> Check:
        terms = (project, commit, task.accept)
        return await driver.checker.run(
            *terms,
            base=None if again else base,
            env=task.env,
            setup=task.options.setup,
            set_up_again=again,
        )

    check = await on(commit)
    broken = check.trouble == "setup"
    # A setup that works on the base was broken by the work, unless it now works there too.
    if (
        broken
        and task.base
        and commit != task.base
        and not (await on(task.base, again=True)).trouble
    ):
        check = await on(commit)
        return check._replace(result="fail", trouble=None) if check.trouble == "setup" else check
    return check


async def _turn_away(tx: Transaction, task: Task, screened: Screened) -> None:
    if screened.debris:
        said = f"Conflict markers are left in {', '.join(screened.debris[:_PATHS_NAMED])}."
        if await tasks.strike(tx, task, "markers") < _GUARD_FAILURES:
            await _send_back(tx, task, said)
        else:
            await _ask_for_leave(tx, task, said, screened.debris)
    elif screened.holds:
        path, why = next(iter(screened.holds.items()))
        more = f", and {len(screened.holds) - 1} more like it" if len(screened.holds) > 1 else ""
        failure = f"{path} {why}, so it cannot land."
        task = await tasks.update(tx, task, failure=failure)
        await _offer_leave(tx, task, f"{path} {why}{more}.", list(screened.holds))
    else:
        await _send_back(tx, task, "The command passes without this work, so it proves nothing.")


async def _conclude(
    tx: Transaction,
    task: Task,
    record: int,
    check: Check,
    guarded: Guarded | None,
    found: list[str],
) -> Unchecked | None:
    last = guarded.check if guarded else check
    if last.result == "error":
        return await could_not_check(tx, task, last, "check error")
    if check.result == "fail":
        how = "fails" if not check.exit_code else f"exits with {check.exit_code}"
        await _send_back(tx, task, with_output(f"{summarize(task.accept)} {how}.", check))
    elif guarded and not guarded.held:
        await fail_guard(tx, task, guarded)
    else:
        before = await work.baseline(tx, task)
        found += [marks.FLAKY] * check.flaky
        found += [marks.PASSED_BEFORE] * (before == "pass")
        found += [marks.OWN_TEST] * bool(guarded and guarded.selects_only_new_tests)
        await tx.execute("DELETE FROM strikes WHERE task = ? AND kind = 'check error'", task.id)
        await work.verify(tx, task, record, list(dict.fromkeys(found)))
    return None


async def could_not_check(tx: Transaction, task: Task, check: Check, kind: str) -> Unchecked | None:
    """Returns the error if it is to be tried again. The third in a row blocks the task."""
    first, *rest = check.output.strip().splitlines() or [""]
    said = f"{summarize(check.command)} could not be run: {' '.join([first, *rest[-1:]])[:600]}"
    if await tasks.strike(tx, task, kind) < CHECK_ERRORS:
        return Unchecked(said)
    await work.block(tx, task, said, resume=State.CLAIMED)
    return None


async def fail_guard(tx: Transaction, task: Task, guarded: Guarded) -> None:
    said = (
        f"{summarize(guarded.check.command)} passes only with the work's own version of "
        f"{', '.join(guarded.paths[:_PATHS_NAMED])}."
    )
    if await tasks.strike(tx, task, "pristine") < _GUARD_FAILURES:
        advice = (
            "Existing tests and their settings are put back before the command is run. Undo your"
            " changes to them. If the goal needs those changes, keep them, and the user is asked."
        )
        await _send_back(tx, task, with_output(f"{said}\n{advice}", guarded.check))
    else:
        task = await tasks.update(tx, task, failure=with_output(said, guarded.check))
        await _ask_for_leave(tx, task, said, guarded.paths)


async def _ask_for_leave(tx: Transaction, task: Task, said: str, paths: list[str]) -> None:
    await work.judge(tx, task, "red", task.failure or said, charge=await _answers_for(tx, task))
    await _offer_leave(tx, task, said, paths)


async def _offer_leave(tx: Transaction, task: Task, said: str, paths: list[str]) -> None:
    """Both ways out are named, as pasting the leave unread would land a cheat."""
    choice = (
        f"Read `radar task diff {task.name}`. If that is wrong, run"
        f" `radar task reopen {task.name} --reason TEXT`; if it is right, allow it."
    )
    flags = (word for path in paths[:_PATHS_NAMED] for word in ("--may-change", exactly(path)))
    leave = shlex.join(["radar", "task", "edit", task.name, *flags])
    await work.block(tx, task, f"{said} {choice}", leave)


async def _send_back(tx: Transaction, task: Task, failure: str) -> None:
    outcome: str | None = "red"
    if task.checkpoint:
        detail = await tx.value("SELECT detail FROM attempts WHERE id = ?", task.attempt)
        outcome, failure = None, f"{detail or 'The agent did not finish.'} {failure}"
    await work.send_back(tx, task, outcome, failure, charge=await _answers_for(tx, task))


async def _answers_for(tx: Transaction, task: Task) -> bool:
    """Whether an attempt made this work to the present command, and was not stopped."""
    return bool(
        await tx.value(
            "SELECT outcome NOT IN ('stopped', 'question') AND NOT EXISTS (SELECT 1 FROM changes"
            " WHERE task = attempts.task AND kind IN ('accept', 'with') AND at > launched_at)"
            " FROM attempts WHERE id = ?",
            task.attempt,
        )
    )
