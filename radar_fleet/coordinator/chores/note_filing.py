"""Filing workers' notes in memory, which happens only once their task has landed."""

from functools import partial

from anyio.to_thread import run_sync

from radar_fleet.errors import UsageError
from radar_fleet.memory.notes import add_note
from radar_fleet.model import task_name
from radar_fleet.registry import keeper_events
from radar_fleet.session import Session


async def file_notes(session: Session) -> None:
    """Saving a note twice adds nothing, so a crash before it is marked as filed is harmless."""
    db, home = session.registry, session.config.home
    for note, text, task, attempt, project in await keeper_events.notes_to_file(db):
        source = f"{task_name(task)}, attempt {attempt}"
        try:
            await run_sync(partial(add_note, home, text, source=source, scope=project))
        except UsageError as error:
            await db.log("error", f"a note was not filed: {error.cause}", task)
        async with db.transaction() as tx:
            await keeper_events.mark_filed(tx, note)
