"""`radar run`."""

import signal
import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import anyio
from typer import Argument, Option

from radar_fleet.cli.common import NEEDS_YOU, Json, ProjectName, emit, say, warn, warn_of
from radar_fleet.cli.progress import show_progress
from radar_fleet.cli.report_command import print_report
from radar_fleet.errors import UsageError, first_error
from radar_fleet.operations import by_hand, runs
from radar_fleet.session import Session
from radar_fleet.views.attempt_objects import running
from radar_fleet.views.text import count

INTERRUPTED = 130


async def run(
    session: Session,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A feature list to import first.")
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Stay, and take up new tasks.")] = False,
    detach: Annotated[bool, Option("--detach", help="Run in the background.")] = False,
    until: Annotated[str | None, Option(metavar="TIME", help="End by 07:00, or after 8h.")] = None,
    project: ProjectName = None,
    accept: Annotated[
        str | None, Option(metavar="CMD", help="For FILE's items that have no command.")
    ] = None,
    parallel: Annotated[
        bool, Option("--parallel", help="FILE's items need not run in order.")
    ] = False,
    detached: Annotated[bool, Option("--detached", hidden=True)] = False,
    as_json: Json = False,
) -> int:
    """Dispatch, collect, verify and land, until nothing can move. Then print the report.

    Ctrl-C and --until leave attempts working; the next run takes them up.

    Example:
      radar run --detach --until 07:00
    """
    if file is None and (project or accept or parallel):
        raise UsageError("--project, --accept and --parallel are for a list.", "Name its FILE.")
    end = None if until is None else runs.parse_until(until)
    warn_of(await runs.check(session, watch))
    listed = None
    if file:
        from radar_fleet.cli.task_import import import_file  # slow to load

        imported = await import_file(session, file, project, accept, parallel, quiet=as_json)
        listed = [item.task for item in imported.items if item.task]
    if detach:
        started = await runs.detach(session.config, watch, end)
        said = "Running in the background (pid {pid}), with its output in {log}.".format(**started)
        if started["driver"] not in (None, started["pid"]):
            said += f"\nIt takes over when the run with pid {started['driver']} ends."
        emit(started, as_json, f"{said}\n`radar status` shows it, and `radar stop` stops the work.")
        return 0

    since = time.time()
    caught = await _until_signal(session, watch, end, detached, since, as_json)
    if left := len(await running(session.registry)):
        warn(f"Left {count(left, 'attempt')} working, for the next `radar run` or `radar stop`.")
    if caught:
        return INTERRUPTED if caught == signal.SIGINT else 0
    return await _conclude(session, since, listed, as_json)


async def _until_signal(
    session: Session, watch: bool, end: float | None, detached: bool, since: float, quiet: bool
) -> int | None:
    caught = None

    async def await_signal() -> None:
        nonlocal caught
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            caught = await anext(signals)
        group.cancel_scope.cancel()

    async def narrate() -> None:
        """Output that cannot be written, to a full disk or a closed pipe, ends no run."""
        start = since
        while True:
            with suppress(OSError, sqlite3.Error):
                return await show_progress(session, start)
            start = time.time()
            await anyio.sleep(5)

    try:
        async with anyio.create_task_group() as group:
            group.start_soon(await_signal)
            if not quiet:
                group.start_soon(narrate)
            await anyio.lowlevel.checkpoint()
            await runs.run(session, watch, end, detached)
            group.cancel_scope.cancel()
    except BaseExceptionGroup as errors:
        raise first_error(errors) from None
    return caught


async def _conclude(session: Session, since: float, listed: list[int] | None, as_json: bool) -> int:
    if not as_json:
        print()
    waits = await print_report(session, since, as_json)
    if listed is not None:
        landed = sum(bool(task.landed) for task in await by_hand.look_up(session, listed))
        waits = landed < len(listed)
        if not as_json:
            say(f"{landed} of {len(listed)} items verified.")
    return NEEDS_YOU if waits else 0
