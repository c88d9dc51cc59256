"""Noticing that the registry has changed."""

from collections.abc import AsyncIterator

import anyio

from radar_fleet.registry.database import Reader


async def changes(db: Reader, every: float = 0.25) -> AsyncIterator[None]:
    """Yields at once, and then whenever this process or another has written."""
    seen = None
    while True:
        (now,) = await db.all("SELECT data_version, total_changes() FROM pragma_data_version")
        if tuple(now) != seen:
            seen = tuple(now)
            yield
        await anyio.sleep(every)
