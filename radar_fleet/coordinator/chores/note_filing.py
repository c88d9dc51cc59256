"""Filing workers' notes in memory, which happens only once their task has landed."""

from typing import TYPE_CHECKING

from anyio import to_thread

from radar_fleet.errors import UsageError
from radar_fleet.memory.notes import add_note
from radar_fleet.model import task_name

if TYPE_CHECKING:
    from radar_fleet.coordinator.driver import Driver


async def file_notes(driver: "Driver") -> None:
    """Saving a note twice adds nothing, so a crash before it is marked as filed is harmless."""
    rows = await driver.registry.all(
        "SELECT notes.id, text, notes.task, attempts.fence, project FROM notes"
        " CROSS JOIN tasks ON tasks.id = notes.task JOIN attempts ON attempts.id = notes.attempt"
        " WHERE NOT filed AND landed NOTNULL"
    )
    if not rows:
        return

    def save() -> list[tuple[int, str]]:
        unfit = []
        for _, text, task, attempt, project in rows:
            source = f"{task_name(task)}, attempt {attempt}"
            try:
                add_note(driver.config.home, text, source=source, scope=project)
            except UsageError as error:
                unfit.append((task, f"a note was not filed: {error.cause}"))
        return unfit

    unfit = await to_thread.run_sync(save)
    async with driver.registry.transaction() as tx:
        await tx.execute_many("UPDATE notes SET filed = 1 WHERE id = ?", (row[:1] for row in rows))
        for task, text in unfit:
            tx.log("error", text, task)
