"""The registry's format: checking it, migrating it and backing it up."""

import fcntl
import sqlite3
import time
from pathlib import Path

import aiosqlite

from radar_fleet.errors import RadarError
from radar_fleet.registry.coordinator_lock import coordinator_pid

APPLICATION_ID = 0x52414452  # "RADR"
MIGRATIONS = Path(__file__).with_name("migrations")
BACKUPS_KEPT = 5


async def prepare(connection: aiosqlite.Connection, path: Path) -> None:
    scripts = sorted(MIGRATIONS.glob("*.sql"))
    version = await _version(connection, path, len(scripts))
    await connection.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
    if version == len(scripts):
        return
    # Several commands may meet an old or empty registry at once; one of them migrates it.
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        version = await _version(connection, path, len(scripts))
        if 0 < version < len(scripts):
            if pid := coordinator_pid(path.parent):
                raise RadarError(
                    f"An older radar (process {pid}) is still running with {path}.",
                    f"End it with `kill {pid}`, or stop its service. Its agents work on.",
                )
            await back_up(path)
        await connection.execute_fetchall("PRAGMA journal_mode = WAL")
        for number, script in enumerate(scripts[version:], version + 1):
            await connection.executescript(
                f"BEGIN IMMEDIATE; {script.read_text()}; PRAGMA user_version = {number};"
                f"PRAGMA application_id = {APPLICATION_ID}; COMMIT"
            )


async def _version(connection: aiosqlite.Connection, path: Path, newest: int) -> int:
    ((version, application, tables),) = await connection.execute_fetchall(
        "SELECT *, EXISTS (SELECT 1 FROM sqlite_master)"
        " FROM pragma_user_version, pragma_application_id"
    )
    if tables and application != APPLICATION_ID:
        raise RadarError(f"{path} is not a radar registry.", "Move it, or set RADAR_HOME.")
    if version > newest:
        cause = f"{path} has format {version}, from a newer radar; this one reads up to {newest}."
        raise RadarError(cause, "Upgrade radar-fleet. The file was not changed.")
    return int(version)


def backups(path: Path) -> list[Path]:
    """Oldest first."""
    return sorted(path.with_name("backups").glob("registry-*.db"))


async def back_up(path: Path) -> None:
    """Copy the registry as of one moment, and drop the oldest copies."""
    folder = path.with_name("backups")
    folder.mkdir(mode=0o700, exist_ok=True)
    draft = folder / "draft"
    draft.unlink(missing_ok=True)
    draft.touch(mode=0o600)
    try:
        async with aiosqlite.connect(path) as source, aiosqlite.connect(draft) as target:
            await source.backup(target)
        now = time.time()
        stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(now)) + f"{now % 1:.3f}Z"[1:]
        draft.replace(folder / f"registry-{stamp}.db")
    finally:
        draft.unlink(missing_ok=True)
    for old in backups(path)[:-BACKUPS_KEPT]:
        old.unlink()


def explain(error: sqlite3.DatabaseError, path: Path) -> RadarError:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        copies = backups(path)
        then = f"copy {copies[-1]} in its place" if copies else "radar will start a new one"
        return RadarError(
            f"The registry {path} is damaged ({error}). It was not changed.",
            f"Move it and its -wal and -shm files aside, and {then}. Your work is safe in git.",
        )
    if name.startswith("SQLITE_BUSY"):
        return RadarError(f"Another program keeps {path} locked.", "Close it and try again.")
    return RadarError(
        f"Cannot use the registry {path}: {error}.", "Check its disk's space and its permissions."
    )
