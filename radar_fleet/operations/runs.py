"""Starting a run: its checks, its end time, and putting it in the background."""

import subprocess
import sys
import time
from datetime import datetime, timedelta
from typing import Any

import anyio

from radar_fleet.config import Config
from radar_fleet.config.reading import parse_duration
from radar_fleet.coordinator.dispatch import budget
from radar_fleet.coordinator.ipc import request
from radar_fleet.errors import RadarError, UsageError
from radar_fleet.operations.doctor.laptop_checks import require_laptop
from radar_fleet.registry import fleet
from radar_fleet.registry.coordinator_lock import coordinator_pid
from radar_fleet.session import Session

_LOG_LIMIT = 10 << 20  # bytes, after which the next detached run starts a new one


async def check(session: Session, watch: bool) -> list[str]:
    """Raise if a run cannot start. Returns warnings."""
    budget.check_measurable(session.config)
    if not watch:
        async with session.registry.transaction() as tx:
            await fleet.obey_latch(tx, starting=False)
    return await anyio.to_thread.run_sync(require_laptop, session.config) + session.warnings


async def run(session: Session, watch: bool, until: float | None, detached: bool) -> None:
    """Only a run that somebody may be waiting for gives up on an outage."""
    keep_trying = watch or until is not None or detached
    await request(session, "run", watch=watch, until=until, keep_trying=keep_trying)


def parse_until(text: str) -> float:
    """The next such time of day ("07:00"), a duration from now ("8h"), or a date and time."""
    text, now = text.strip(), datetime.now()
    if (seconds := parse_duration(text)) is not None:
        return now.timestamp() + seconds
    try:
        if len(text) <= len("00:00"):
            then = datetime.combine(now, datetime.strptime(text, "%H:%M").time())
            return (then + timedelta(days=then <= now)).timestamp()
        end = datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        fix = "Write it as 07:00, 8h or 2030-01-31T07:00."
        raise UsageError(f"--until {text[:80]!r} is not a time.", fix) from None
    if end < now.timestamp():
        raise UsageError(f"--until {text} has passed.", "Give a time that is still to come.")
    return end


async def detach(config: Config, watch: bool, until: float | None) -> dict[str, Any]:
    """Start a run in a session of its own, and return once some coordinator is running."""
    log = config.home / "run.log"
    if log.exists() and log.stat().st_size > _LOG_LIMIT:
        log.replace(log.with_suffix(".log.old"))
    argv = [sys.executable, "-P", "-m", "radar_fleet", "run", "--detached", *["--watch"] * watch]
    argv += ["--until", f"{max(until - time.time(), 0):.3f}s"] if until else []
    with log.open("ab") as output:
        before = output.tell()
        process = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    while process.poll() is None and not coordinator_pid(config.home):
        await anyio.sleep(0.02)
    if process.returncode in (1, 2):
        said = log.read_bytes()[before:].decode(errors="replace").strip()
        raise RadarError(said.removeprefix("radar: "))
    return {"pid": process.pid, "driver": coordinator_pid(config.home), "log": str(log)}
