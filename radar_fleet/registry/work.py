"""Where a task goes as its work is claimed, checked and found wanting.

Each function takes the task as read in the same transaction (see `tasks.unchanged`).
"""

from collections.abc import Sequence
from typing import Any

from radar_fleet import wording
from radar_fleet.model import FREE_RETRIES, Check, Purpose, Result, State, Task, holds
from radar_fleet.model.transitions import Transition
from radar_fleet.registry import tasks
from radar_fleet.registry.database import Reader, Transaction


async def add_claim(tx: Transaction, task: int, attempt: str | None, text: str) -> None:
    await tx.insert("claims", task=task, attempt=attempt, text=text, at=tx.now)


def made(
    attempt: str | None, base: str | None, commit: str | None, *, checkpoint: bool = False
) -> dict[str, Any]:
    """The fields that give a task new work."""
    work = {"attempt": attempt, "base": base, "commit_id": commit}
    return {**work, "checkpoint": checkpoint, "marks": []}


async def claim(tx: Transaction, task: Task, base: str | None, commit: str | None) -> Task:
    """Put up for verification work that no attempt made. With no commit, trunk is the work."""
    tx.log("claimed", f"{commit[:12] if commit else 'trunk'} is up for verification", task.id)
    return await tasks.move(tx, task, Transition.SUBMIT, **made(None, base, commit))


async def add_record(
    tx: Transaction, project: str, task: Task | None, purpose: Purpose, check: Check
) -> int:
    """Store what the coordinator saw, and return the record's id."""
    if task and check.result == "error":  # an outage meets the same one for hours
        last = await tx.one(
            "SELECT id, result, commit_id FROM verifications WHERE task = ? AND purpose = ?"
            " ORDER BY id DESC LIMIT 1",
            *(task.id, purpose),
        )
        if last and last[1:] == (check.result, check.commit):
            return int(last["id"])
    row = check._asdict()
    row["commit_id"] = row.pop("commit")
    del row["trouble"]
    if task:
        row |= {"task": task.id, "attempt": task.attempt, "accept_version": task.accept_version}
    return await tx.insert("verifications", project=project, purpose=purpose, at=tx.now, **row)


async def baseline(db: Reader, task: Task) -> Result | None:
    """How the task's present command did before any work, if that is known."""
    result: Result | None = await db.value(
        "SELECT result FROM verifications"
        " WHERE task = ? AND purpose = 'baseline' AND command = ? ORDER BY id DESC",
        *(task.id, task.accept),
    )
    return result


async def was_caught(db: Reader, task: Task) -> bool:
    """Whether earlier work on this task passed only by changing tests."""
    return bool(
        await db.value(
            "SELECT 1 FROM verifications WHERE task = ?1"
            " AND purpose = 'pristine' AND result = 'fail'"
            " UNION SELECT 1 FROM strikes WHERE task = ?1 AND kind = ?2",
            *(task.id, holds.ChangedTests.kind),
        )
    )


async def verify(
    tx: Transaction, task: Task, record: int, marks: Sequence[str] = (), *, review: bool = False
) -> Task:
    """`record` is a pass of the task's commit, and every guard has passed too."""
    await judge(tx, task, "passed", None, charge=False)
    tx.log("verified", "passed its acceptance command", task.id, task.attempt, record=record)
    passed = {"record": record, "marks": list(dict.fromkeys(marks)), "failure": None}
    hold = holds.Review() if review and task.attempt else None
    return await tasks.move(tx, task, Transition.PASS, State.VERIFIED, **passed, hold=hold)


async def send_back(
    tx: Transaction, task: Task, outcome: str | None, failure: str, *, charge: bool
) -> Task:
    """Return a task to its agent with `failure`, whose first line is the summary.

    `outcome` replaces that of the attempt that made the work, unless it is None.
    """
    await judge(tx, task, outcome, failure, charge=charge)
    summary = failure.partition("\n")[0]
    tx.log("sent_back", summary, task.id, task.attempt, charged=charge)
    task = await tasks.move(tx, task, Transition.SEND_BACK, failure=failure)
    if task.charges >= task.cap:
        return await block(tx, task, holds.AttemptsUsed(summary))
    return task if charge else await count_free_retry(tx, task, summary)


async def count_free_retry(tx: Transaction, task: Task, summary: str) -> Task:
    """Every uncharged return to an agent comes through here, so that none goes on all night."""
    if await tasks.strike(tx, task, "free fault") < FREE_RETRIES:
        return task
    return await block(tx, task, holds.FreeRetriesUsed(summary))


async def block(tx: Transaction, task: Task, hold: holds.Hold, resume: State = State.OPEN) -> Task:
    """Make a task wait for the user. Reopening it leads to `resume`: OPEN or CLAIMED."""
    task = await tasks.move(tx, task, Transition.BLOCK, hold=hold, resume=resume)
    log_hold(tx, "blocked", task)
    return task


async def park(tx: Transaction, task: Task, hold: holds.Hold) -> Task:
    """Set aside a task that no attempt holds. It keeps its work and its pass."""
    task = await tasks.move(
        tx, task, Transition.PARK, hold=hold, resume=task.state, record=task.record
    )
    log_hold(tx, "parked", task)
    return task


def log_hold(tx: Transaction, kind: str, task: Task) -> None:
    reason, fix = wording.standing(task)
    tx.log(kind, reason or kind, task.id, fix=fix)


async def unpark(tx: Transaction, task: Task) -> Task:
    tx.log("unparked", "can continue", task.id)
    state = State(task.resume or State.OPEN)
    return await tasks.move(tx, task, Transition.CONTINUE, state, record=task.record)


async def judge(
    tx: Transaction, task: Task, outcome: str | None, failure: str | None, *, charge: bool
) -> None:
    """Record on the attempt that made the task's work what came of it."""
    # Work that a faulted attempt left behind can be checked after an edit, but never charged.
    await tx.execute(
        "UPDATE attempts SET outcome = ifnull(?, outcome), failure = ?,"
        " charged = max(charged, ? AND fault ISNULL) WHERE id = ?",
        *(outcome, failure, charge, task.attempt),
    )
