"""Pauses: agents, hosts and projects that are not to be used for now."""

import time

from radar_fleet.model import Pause, Resource
from radar_fleet.registry.database import Reader, Transaction

_KEY = "agent = ? AND host = ? AND project = ?"


async def active(db: Reader) -> list[Pause]:
    rows = await db.all(
        "SELECT agent, host, project, fault, reason, fix, since, until FROM pauses"
        " WHERE until ISNULL OR until > ?",
        time.time(),
    )
    return [Pause(Resource(*row[:3]), *row[3:]) for row in rows]


async def times_paused(db: Reader, resource: Resource) -> int:
    """Pauses in a row, with no success between them."""
    return await db.value(f"SELECT count FROM pauses WHERE {_KEY}", *resource) or 0


async def pause(tx: Transaction, new: Pause) -> None:
    """Pause a resource. One that is paused for the same fault stays as it is."""
    resource, fault, reason, fix, _, until = new
    if await tx.value(
        """INSERT INTO pauses VALUES (?, ?, ?, ?, ?, ?, 1, ?, ?) ON CONFLICT DO UPDATE SET
            fault = excluded.fault, reason = excluded.reason, fix = excluded.fix, count = count + 1,
            since = iif(fault = excluded.fault, since, excluded.since), until = excluded.until
        WHERE until <= excluded.since OR fault <> excluded.fault RETURNING 1""",
        *(*resource, *new[1:]),
    ):
        data = {"resource": str(resource), "fault": fault, "fix": fix, "until": until}
        tx.log("paused", f"{resource} is paused: {reason}", None, None, **data)


async def lift(tx: Transaction, resource: Resource) -> None:
    if await tx.value(f"DELETE FROM pauses WHERE {_KEY} RETURNING 1", *resource):
        tx.log("resumed", f"{resource} is in use again", resource=str(resource))


async def forget_ended(tx: Transaction, used: Resource) -> None:
    """`used` worked, so the next pause of anything it needed starts from the shortest wait."""
    await tx.execute(
        "DELETE FROM pauses WHERE agent IN ('', ?) AND host IN ('', ?) AND project IN ('', ?)"
        " AND until <= ?",
        *(*used, tx.now),
    )


async def lift_those_for_the_user(tx: Transaction) -> None:
    """The user has had a chance to mend them. One that is still broken comes back at no cost."""
    for paused in await active(tx):
        if paused.fix or paused.until is None or paused.fault == "setup":
            await lift(tx, paused.resource)


async def lift_all(tx: Transaction) -> None:
    """Also those that would end by themselves: the user may have bought more, or changed plan."""
    for paused in await active(tx):
        await lift(tx, paused.resource)
