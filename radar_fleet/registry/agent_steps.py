"""What agents did, step by step. Unlike the rest of history, old steps are dropped."""

from radar_fleet.registry.database import Reader, Row, Transaction
from radar_fleet.registry.tasks import UNFINISHED

MOST = 200_000  # steps in all; a keeper sends at most 10,000 for one attempt
_SELECT = "SELECT attempt, seq, at, kind, text FROM steps WHERE attempt = ?"


async def after(db: Reader, attempt: str, seq: int, limit: int) -> list[Row]:
    return await db.all(f"{_SELECT} AND seq > ? ORDER BY seq LIMIT ?", attempt, seq, limit)


async def last(db: Reader, attempt: str, limit: int) -> list[Row]:
    return (await db.all(f"{_SELECT} ORDER BY seq DESC LIMIT ?", attempt, limit))[::-1]


async def drop_old(tx: Transaction, finished_before: float, most: int = MOST) -> None:
    """Those of tasks that were finished long ago, and then of the oldest attempts over `most`."""
    await tx.execute(
        f"""DELETE FROM steps WHERE attempt IN (SELECT id FROM (
            SELECT attempts.id, attempts.state, updated_at,
                tasks.state = 'cancelled' OR NOT ({UNFINISHED}) AS finished,
                sum(steps) OVER (ORDER BY launched_at DESC) AS with_all_newer
            FROM (SELECT attempt AS name, count(*) AS steps FROM steps GROUP BY attempt)
            JOIN attempts ON attempts.id = name JOIN tasks ON tasks.id = task)
        WHERE state = 'ended' AND (with_all_newer > ? OR (finished AND updated_at < ?)))""",
        *(most, finished_before),
    )
