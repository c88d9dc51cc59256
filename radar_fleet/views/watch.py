"""Noticing that the registry has changed."""

from collections.abc import AsyncIterator

import anyio

from radar_fleet.registry.database import Reader


async def changes(
    db: Reader, every: float = 0.25, at_least: float | None = None
) -> AsyncIterator[None]:
    """Yields at once, whenever any process has written, and `at_least` once in so many seconds."""
    seen, last = None, 0.0
    while True:
        (now,) = await db.all("SELECT data_version, total_changes() FROM pragma_data_version")
        if tuple(now) != seen or (at_least and anyio.current_time() - last >= at_least):
            seen, last = tuple(now), anyio.current_time()
            yield
        await anyio.sleep(every)
