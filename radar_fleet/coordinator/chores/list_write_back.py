"""Keeping each imported list's file in step with its tasks."""

from pathlib import Path
from typing import TYPE_CHECKING

from anyio import to_thread

from radar_fleet.errors import RadarError
from radar_fleet.model import State
from radar_fleet.registry.database import Row

if TYPE_CHECKING:
    from radar_fleet.backlog.states import Stage
    from radar_fleet.coordinator.driver import Driver

_STAGES: dict[str, "Stage"] = {
    State.OPEN: "pending",
    State.PARKED: "pending",
    State.WORKING: "coding",
    State.CLAIMED: "verifying",
    State.VERIFIED: "ready_to_test",
    State.DONE: "ready_to_test",  # closed, and yet to land
}


async def write_back(driver: "Driver") -> None:
    """A file that cannot be written holds nothing up: it is tried again at the next change."""
    reported: set[str] = driver.keep("list problems", set)
    for file in await driver.registry.column("SELECT DISTINCT file FROM list_items WHERE stale"):
        if not Path(file).is_file():
            continue
        rows = await driver.registry.all(
            "SELECT task, stale, item, state, landed, override, charges, commit_id, reason, failure"
            " FROM list_items INDEXED BY list_items_stale JOIN tasks ON tasks.id = task"
            " WHERE stale AND file = ?",
            file,
        )
        try:
            await to_thread.run_sync(_write, Path(file), rows)
        except (RadarError, OSError) as error:
            if file not in reported:
                reported.add(file)
                cause = (
                    error.cause if isinstance(error, RadarError) else f"{file}: {error.strerror}."
                )
                await driver.registry.log("error", f"A list does not show its states. {cause}")
            continue
        reported.discard(file)
        async with driver.registry.transaction() as tx:
            sql = "UPDATE list_items SET stale = 0 WHERE task = ? AND stale = ?"
            await tx.execute_many(sql, (row[:2] for row in rows))


def _write(path: Path, rows: list[Row]) -> None:
    from radar_fleet.backlog.writing import Progress, write_progress

    progress = {}
    for row in rows:
        if row["landed"]:
            progress[row["item"]] = Progress("done", row["charges"])
        elif row["override"] or row["state"] not in _STAGES:
            why = "\n".join(filter(None, (row["failure"], row["reason"]))) or row["state"]
            progress[row["item"]] = Progress("blocked", row["charges"], why)
        # An item that was imported as done keeps saying so until it is found to be red.
        elif row["state"] != State.CLAIMED or row["commit_id"]:
            progress[row["item"]] = Progress(_STAGES[row["state"]], row["charges"], row["failure"])
    write_progress(path, progress)
