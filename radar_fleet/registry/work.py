"""Where a task goes as its work is claimed, checked and found wanting.

Each function takes the task as read in the same transaction (see `tasks.unchanged`).
"""

from collections.abc import Sequence

from radar_fleet.model import FREE_FAULTS, Check, Purpose, Result, State, Task
from radar_fleet.registry import tasks
from radar_fleet.registry.database import Reader, Transaction

_MOVING = {"resume": None, "reason": None, "fix": None}


async def add_claim(tx: Transaction, task: int, attempt: str | None, text: str) -> None:
    await tx.execute(
        "INSERT INTO claims (task, attempt, text, at) VALUES (?, ?, ?, ?)",
        *(task, attempt, text, tx.now),
    )


async def claim(tx: Transaction, task: Task, base: str | None, commit: str | None) -> Task:
    """Put up for verification work that no attempt made. With no commit, trunk is the work."""
    tx.log("claimed", f"{commit[:12] if commit else 'trunk'} is up for verification", task.id)
    work: dict[str, object] = {
        "attempt": None,
        "base": base,
        "commit_id": commit,
        "checkpoint": False,
        "marks": [],
    }
    return await move(tx, task, State.CLAIMED, **work, question=None)


async def move(tx: Transaction, task: Task, state: State, **fields: object) -> Task:
    """Send a task to a state in which it holds no pass and waits for nobody."""
    return await tasks.update(tx, task, **{**_MOVING, "state": state, "record": None, **fields})


async def add_record(
    tx: Transaction, project: str, task: Task | None, purpose: Purpose, check: Check
) -> int:
    """Store what the coordinator saw, and return the record's id."""
    about = (task.id, task.attempt, task.accept_version) if task else (None, None, None)
    record: int = await tx.value(
        "INSERT INTO verifications (project, task, attempt, accept_version, purpose, result,"
        " command, commit_id, tree, exit_code, duration, output, flaky, at)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        *(project, *about, purpose, check.result, check.command, check.commit, check.tree),
        *(check.exit_code, check.duration, check.output, check.flaky, tx.now),
    )
    return record


async def baseline(db: Reader, task: Task) -> Result | None:
    """How the task's present command did before any work, if that is known."""
    result: Result | None = await db.value(
        "SELECT result FROM verifications"
        " WHERE task = ? AND purpose = 'baseline' AND command = ? ORDER BY id DESC",
        *(task.id, task.accept),
    )
    return result


async def verify(tx: Transaction, task: Task, record: int, marks: Sequence[str] = ()) -> Task:
    """`record` is a pass of the task's commit, and every guard has passed too."""
    await judge(tx, task, "passed", None, charge=False)
    tx.log("verified", "passed its acceptance command", task.id, task.attempt, record=record)
    return await move(tx, task, State.VERIFIED, record=record, marks=list(marks), failure=None)


async def send_back(
    tx: Transaction, task: Task, outcome: str | None, failure: str, *, charge: bool
) -> Task:
    """Return a task to its agent with `failure`, whose first line is the summary.

    `outcome` replaces that of the attempt that made the work, unless it is None.
    """
    await judge(tx, task, outcome, failure, charge=charge)
    summary = failure.partition("\n")[0]
    tx.log("sent_back", summary, task.id, task.attempt, charged=charge)
    task = await move(tx, task, State.OPEN, failure=failure)
    if task.charges >= task.cap:
        return await block(tx, task, f"All {task.cap} attempts failed. The last: {summary}")
    return task if charge else await count_free_fault(tx, task, summary)


async def count_free_fault(tx: Transaction, task: Task, summary: str) -> Task:
    if await tasks.strike(tx, task, "free fault") < FREE_FAULTS:
        return task
    return await block(tx, task, f"{FREE_FAULTS} tries came to nothing, none charged: {summary}")


def reopening(task: Task) -> str:
    return f"radar task reopen {task.name} --reason 'try again'"


async def block(
    tx: Transaction, task: Task, reason: str, fix: str | None = None, resume: State = State.OPEN
) -> Task:
    """Make a task wait for the user. Reopening it leads to `resume`: OPEN or CLAIMED."""
    fix = fix or reopening(task)
    tx.log("blocked", reason, task.id, fix=fix)
    return await move(tx, task, State.BLOCKED, reason=reason, fix=fix, resume=resume)


async def park(tx: Transaction, task: Task, reason: str) -> Task:
    """Set aside a task that no attempt holds. It keeps its work and its pass."""
    tx.log("parked", reason, task.id)
    fields = {"reason": reason, "fix": f"radar go {task.name}", "resume": task.state}
    return await tasks.update(tx, task, state=State.PARKED, **fields)


async def unpark(tx: Transaction, task: Task) -> Task:
    tx.log("unparked", "can continue", task.id)
    return await move(tx, task, State(task.resume or State.OPEN), record=task.record)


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
