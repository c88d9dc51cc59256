"""Keeping each imported list's file in step with its tasks."""

from pathlib import Path

from anyio.to_thread import run_sync

from radar_fleet import wording
from radar_fleet.backlog.states import Stage
from radar_fleet.backlog.writing import Progress, write_progress
from radar_fleet.errors import RadarError
from radar_fleet.model import State, Task
from radar_fleet.registry import list_items
from radar_fleet.registry.database import Registry

_STAGES: dict[State, Stage] = {
    State.OPEN: "pending",
    State.PARKED: "pending",
    State.WORKING: "coding",
    State.CLAIMED: "verifying",
    State.VERIFIED: "ready_to_test",
    State.DONE: "ready_to_test",  # closed, and yet to land
}


class ListWriter:
    def __init__(self, registry: Registry) -> None:
        self._db = registry
        self._reported: set[Path] = set()

    async def write_back(self) -> None:
        """A file that cannot be written holds nothing up: it is tried again at the next change."""
        for file in filter(Path.is_file, await list_items.stale_files(self._db)):
            items = await list_items.stale_in(self._db, file)
            progress = {item.key: shown for item in items if (shown := _progress(item.task))}
            try:
                await run_sync(write_progress, file, progress)
            except (RadarError, OSError) as error:
                await self._report(file, error)
            else:
                self._reported.discard(file)
                async with self._db.transaction() as tx:
                    await list_items.mark_written(tx, items)

    async def _report(self, file: Path, error: RadarError | OSError) -> None:
        if file not in self._reported:
            self._reported.add(file)
            cause = error.cause if isinstance(error, RadarError) else f"{file}: {error.strerror}."
            await self._db.log("error", f"A list does not show its states. {cause}")


def _progress(task: Task) -> Progress | None:
    if task.landed:
        return Progress("done", task.charges)
    if task.override or task.state not in _STAGES:
        why = "\n".join(filter(None, (task.failure, wording.standing(task).reason)))
        return Progress("blocked", task.charges, why or task.state)
    if task.state is State.CLAIMED and not task.commit_id:
        return None  # an item that was imported as done keeps saying so until it is found to be red
    return Progress(_STAGES[task.state], task.charges, task.failure)
