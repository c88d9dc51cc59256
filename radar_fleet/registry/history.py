"""What the report, the timeline and a task's story read of the past."""

from collections.abc import Sequence
from typing import Literal

from radar_fleet.registry.database import Reader, Row
from radar_fleet.registry.quick_reads import TITLE
from radar_fleet.registry.tasks import LANDED_SINCE

SUMS = ("attempts", "priced", "cost_usd", "input_tokens", "output_tokens")
_OF_A_TASK = {
    "claims": "attempt, text, at",
    "changes": "kind, old, new, reason, who, at",
    "events": "at, kind, attempt, text",
    "verifications": 'id, attempt, purpose, result, command, commit_id AS "commit", tree,'
    " accept_version, exit_code, duration, output, flaky, at",
}
# Attempts that ended as if their work were done, and were charged for it. A red that blocks its
# task at once sends nothing back.
_FALSE_CLAIMS = """SELECT id FROM attempts WHERE id IN (
    SELECT attempt FROM events WHERE kind = 'sent_back' AND at >= ?1
    UNION SELECT attempts.id FROM events CROSS JOIN attempts ON attempts.task = events.task
    WHERE events.kind = 'blocked' AND at >= ?1 AND ended_at >= ?1)
    AND charged AND outcome NOT IN ('crashed', 'deadline', 'passed')"""


async def of_task(
    db: Reader,
    task: int,
    table: Literal["claims", "changes", "events", "verifications"],
    limit: int = -1,
) -> list[Row]:
    """The last `limit` rows, oldest first."""
    query = f"SELECT {_OF_A_TASK[table]} FROM {table} WHERE task = ? ORDER BY id DESC LIMIT ?"
    return (await db.all(query, task, limit))[::-1]


async def titles(db: Reader, tasks: Sequence[int]) -> dict[int, str]:
    query = f"SELECT id, {TITLE} AS title FROM tasks WHERE id IN (SELECT value FROM json_each(?))"
    return {row["id"]: row["title"] for row in await db.all(query, tasks)}


async def evidence(db: Reader, landed: Sequence[int]) -> dict[int, Row]:
    rows = await db.all(
        """SELECT tasks.id, duration, attempts.agent,
            (SELECT count(*) FROM attempts WHERE task = tasks.id) AS launches,
            (SELECT max(flaky) FROM verifications WHERE task = tasks.id) AS flaky
        FROM json_each(?) CROSS JOIN tasks ON tasks.id = value
        CROSS JOIN verifications ON verifications.id = record
        LEFT JOIN attempts ON attempts.id = tasks.attempt""",
        landed,
    )
    return {row["id"]: row for row in rows}


async def false_claims(db: Reader, since: float, limit: int) -> tuple[list[Row], int]:
    """The latest, and how many there are."""
    rows = await db.all(
        f"""SELECT attempts.id, task, attempts.agent, attempts.failure, {TITLE} AS title,
            (SELECT text FROM claims WHERE claims.task = tasks.id AND claims.attempt = attempts.id
            ORDER BY id DESC LIMIT 1) AS claim
        FROM attempts CROSS JOIN tasks ON tasks.id = task
        WHERE attempts.id IN ({_FALSE_CLAIMS} ORDER BY launched_at DESC LIMIT ?)
        ORDER BY launched_at""",
        *(since, limit),
    )
    if len(rows) != limit:
        return rows, len(rows)
    return rows, await db.value(f"SELECT count(*) FROM ({_FALSE_CLAIMS})", since)


async def spend_by_agent(db: Reader, since: float) -> list[Row]:
    """Of the attempts launched from `since` on. Whole hours are read from running totals."""
    hour = -int(-since // 3600)
    return await db.all(
        f"""SELECT agent, {", ".join(f"sum({name}) AS {name}" for name in SUMS)} FROM (
            SELECT agent, {", ".join(SUMS)} FROM spend WHERE hour >= ?
            UNION ALL SELECT agent, 1, cost_usd NOTNULL, ifnull(cost_usd, 0),
                ifnull(input_tokens, 0), ifnull(output_tokens, 0)
            FROM attempts WHERE launched_at >= ? AND launched_at < ?)
        GROUP BY agent""",
        *(hour, since, hour * 3600),
    )


async def attempt_spans(db: Reader, since: float, until: float) -> list[Row]:
    """Each attempt's start and end, cut to the period, in the order of their starts."""
    return await db.all(
        """SELECT max(launched_at, ?1) AS start, min(ifnull(ended_at, ?2), ?2) AS "end", host,
            task, agent, state, outcome, fault, charged
        FROM attempts WHERE rowid IN (
            SELECT rowid FROM attempts WHERE launched_at BETWEEN ?1 AND ?2
            UNION ALL SELECT rowid FROM attempts WHERE state <> 'ended')
        ORDER BY start""",
        *(since, until),
    )


async def landing_times(db: Reader, since: float) -> list[float]:
    return await db.column(f"SELECT landed_at FROM tasks WHERE {LANDED_SINCE}", since)
