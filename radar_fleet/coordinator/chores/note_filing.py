"""Filing workers' notes in memory, which happens only once their task has landed."""

from anyio.to_thread import run_sync

from radar_fleet.errors import UsageError
from radar_fleet.memory.notes import add_note
from radar_fleet.model import task_name
from radar_fleet.registry import keeper_events
from radar_fleet.session import Session


async def file_notes(session: Session) -> None:
    """Saving a note twice adds nothing, so a crash before it is marked as filed is harmless."""
    if not (notes := await keeper_events.notes_to_file(session.registry)):
        return

    def save() -> list[tuple[int, str]]:
        unfit = []
        for _, text, task, attempt, project in notes:
            source = f"{task_name(task)}, attempt {attempt}"
            try:
                add_note(session.config.home, text, source=source, scope=project)
            except UsageError as error:
                unfit.append((task, f"a note was not filed: {error.cause}"))
        return unfit

    unfit = await run_sync(save)
    async with session.registry.transaction() as tx:
        await keeper_events.mark_filed(tx, [note["id"] for note in notes])
        for task, text in unfit:
            tx.log("error", text, task)
