"""Jobs of the coordinator that are failing for a cause that may pass."""

from typing import NamedTuple

from radar_fleet import wording
from radar_fleet.model import Job
from radar_fleet.registry.database import Reader, Transaction


class FailingJob(NamedTuple):
    job: Job
    cause: str
    since: float


async def current(db: Reader) -> list[FailingJob]:
    """Without those whose task or attempt has moved on since, as by a cancel with no run."""
    rows = await db.all(
        """SELECT step, subject, cause, since FROM outages WHERE CASE
            WHEN step = 'fetch' THEN (SELECT state <> 'ended' FROM attempts WHERE id = subject)
            WHEN step = 'verify' THEN
                (SELECT state = 'claimed' FROM tasks WHERE id = CAST(substr(subject, 2) AS INTEGER))
            ELSE 1 END
        ORDER BY since"""
    )
    return [FailingJob(Job(step, subject), cause, since) for step, subject, cause, since in rows]


async def record(tx: Transaction, job: Job, cause: str) -> None:
    """Each new cause is an event, so that a later one is never hidden behind the first."""
    await tx.execute(
        "INSERT INTO outages VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET cause = excluded.cause",
        *(*job, cause, tx.now),
    )
    tx.log("outage", f"{wording.failed_job(job)}, and radar will try again: {cause}")


async def end(tx: Transaction, job: Job) -> None:
    delete = "DELETE FROM outages WHERE step = ? AND subject = ? RETURNING since"
    for since in await tx.column(delete, *job):
        what = wording.failed_job(job)
        tx.log("outage_ended", f"working again, after {what}", what=what, seconds=tx.now - since)


async def forget_all(tx: Transaction) -> None:
    """A new run finds out for itself which of them last."""
    await tx.execute("DELETE FROM outages")
