"""What holds for the fleet as a whole: its id, the STOP latch, its projects and its hosts."""

import json
from pathlib import Path
from typing import Literal

from radar_fleet.errors import RadarError, Refused
from radar_fleet.protocol import HostFacts
from radar_fleet.registry.database import Reader, Transaction

Latch = Literal["stop", "drain"]


async def fleet_id(db: Reader) -> str:
    return str(await db.value("SELECT id FROM fleet"))


async def latch(db: Reader) -> Latch | None:
    found: Latch | None = await db.value("SELECT latch FROM fleet")
    return found


async def set_latch(tx: Transaction, value: Latch | None) -> None:
    await tx.execute("UPDATE fleet SET latch = ?", value)


async def obey_latch(db: Reader, *, starting: bool) -> None:
    """Refuse under STOP. A drain refuses only what would start an attempt."""
    current = await latch(db)
    if current == "stop" or (current and starting):
        raise Refused("The fleet is stopped.", "Run `radar go` to lift the STOP.")


async def tick(tx: Transaction) -> None:
    await tx.execute("UPDATE fleet SET tick_at = ?", tx.now)


async def projects(db: Reader) -> dict[str, tuple[Path, str]]:
    """Each project that has been used, with its path and branch."""
    rows = await db.all("SELECT name, path, branch FROM projects ORDER BY name")
    return {name: (Path(path), branch) for name, path, branch in rows}


async def save_project(tx: Transaction, name: str, path: Path, branch: str) -> None:
    """A known repository keeps its tasks under a new name, and a known name at a new path."""
    # A renamed project keeps its store, whose name may be the one that this project has now.
    taken = await tx.column("SELECT store FROM projects")
    stores = (name, *(f"{name}-{number}" for number in range(2, len(taken) + 2)))
    await tx.execute(
        "INSERT INTO projects (name, path, branch, store) VALUES (?, ?, ?, ?)"
        " ON CONFLICT (name) DO UPDATE SET path = excluded.path, branch = excluded.branch"
        " ON CONFLICT (path) DO UPDATE SET name = excluded.name, branch = excluded.branch",
        *(name, str(path), branch, next(store for store in stores if store not in taken)),
    )


async def host_reached(tx: Transaction, host: str, facts: HostFacts) -> None:
    await tx.execute(
        "INSERT OR REPLACE INTO hosts (name, facts, reached_at) VALUES (?, ?, ?)",
        *(host, json.dumps(facts), tx.now),
    )


async def host_failed(tx: Transaction, host: str, error: RadarError) -> None:
    await tx.execute(
        "INSERT INTO hosts (name, problem, fix) VALUES (?, ?, ?)"
        " ON CONFLICT DO UPDATE SET problem = excluded.problem, fix = excluded.fix",
        *(host, error.cause, error.fix),
    )
    await tx.execute(
        "UPDATE attempts SET verdict = 'unknown', source = 'host unreachable'"
        " WHERE host = ? AND state <> 'ended'",
        host,
    )
