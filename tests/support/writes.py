"""Writing to a registry as the coordinator does, for states that no command reaches on cue."""

import asyncio
from contextlib import asynccontextmanager

from radar_fleet.protocol import Ending, Usage
from radar_fleet.registry import attempts, endings
from radar_fleet.registry.database import open_registry


@asynccontextmanager
async def transaction(home):
    async with open_registry(home) as db, db.transaction() as tx:
        yield tx


def write(home, change, *args, **options):
    """Call `change` with a transaction and these arguments, and commit."""

    async def run():
        async with transaction(home) as tx:
            return await change(tx, *args, **options)

    return asyncio.run(run())


def keeper_event(attempt, seq, kind, at, **data):
    about = {"attempt": attempt.id, "incarnation": attempt.incarnation, "fence": attempt.fence}
    return {**about, "seq": seq, "at": at, "kind": kind, "data": data}


async def end_attempt(tx, name, outcome="finished", **said):
    """As if its keeper had reported this now, and its host had been told that it may clear up."""
    attempt = await attempts.get(tx, name)
    ending = dict.fromkeys(Ending.__annotations__) | {"detail": "", "message": "", "duration": 0}
    ending |= {"outcome": outcome, "usage": dict.fromkeys(Usage.__annotations__), **said}
    event = keeper_event(attempt, attempt.cursor + 1, "ended", tx.now, **ending)
    task = await endings.settle(tx, attempt, event, ending, ending["commit"])
    await attempts.acknowledged(tx, [name])
    return task
