"""What holds for the fleet as a whole: its id, the STOP latch, its projects and its hosts."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from radar_fleet.errors import RadarError, Refused
from radar_fleet.protocol import HostFacts
from radar_fleet.registry.database import Reader, Transaction

Latch = Literal["stop", "drain"]


class KnownHost(NamedTuple):
    """What was last seen of a host."""

    agents: Sequence[str] = ()
    reached_at: float | None = None
    problem: str | None = None  # None while the last try to reach it succeeded
    fix: str | None = None
    folder: str | None = None  # the `dir` in which its unsettled attempts work


class Behind(NamedTuple):
    """A project whose landed work is not on its branch, or that branch's remote, yet."""

    project: str
    branch: str
    why: str
    fix: str | None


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


async def last_tick(db: Reader) -> float | None:
    at: float | None = await db.value("SELECT tick_at FROM fleet")
    return at


async def notified(db: Reader) -> int:
    """The last event that notifications have dealt with."""
    return int(await db.value("SELECT notified FROM fleet"))


async def set_notified(tx: Transaction, event: int) -> None:
    await tx.execute("UPDATE fleet SET notified = ?", event)


async def projects_behind(db: Reader) -> list[Behind]:
    query = "SELECT name, branch, behind, behind_fix FROM projects WHERE behind NOTNULL"
    return [Behind(*row) for row in await db.all(query)]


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


async def known_hosts(db: Reader) -> dict[str, KnownHost]:
    """Has an answer for any name."""
    known = defaultdict[str, KnownHost](KnownHost)
    query = "SELECT name, facts, reached_at, problem, fix, folder FROM hosts"
    for name, facts, *rest in await db.all(query):
        known[name] = KnownHost(json.loads(facts)["agents"] if facts else [], *rest)
    return known


async def host_reached(tx: Transaction, host: str, facts: HostFacts) -> None:
    await tx.execute(
        "INSERT INTO hosts (name, facts, reached_at) VALUES (?, ?, ?) ON CONFLICT DO UPDATE"
        " SET facts = excluded.facts, reached_at = excluded.reached_at, problem = NULL, fix = NULL",
        *(host, facts, tx.now),
    )


async def use_folder(tx: Transaction, host: str, folder: str) -> None:
    await tx.execute("UPDATE hosts SET folder = ? WHERE name = ?", folder, host)


async def forget_host(tx: Transaction, host: str) -> None:
    await tx.execute("DELETE FROM hosts WHERE name = ?", host)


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
