"""The connection to the registry, and transactions over it."""

import json
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiosqlite
import anyio

from radar_fleet.errors import RadarError, Refused
from radar_fleet.model import Options
from radar_fleet.model.holds import Hold
from radar_fleet.registry import schema
from radar_fleet.registry.quick_reads import FILE

BUSY_TIMEOUT = 30.0

Row = sqlite3.Row

_LOG = "INSERT INTO events (at, kind, task, attempt, text, data) VALUES (?, ?, ?, ?, ?, ?)"


def stored(value: Any) -> Any:
    """What is not a plain value is stored as JSON, and `json_each` reads a list back."""
    if isinstance(value, Hold):
        value = value.as_json()
    elif isinstance(value, Options):
        value = {key: item for key, item in value._asdict().items() if item}
    return json.dumps(value) if isinstance(value, list | tuple | dict) else value


class Reader:
    """Runs queries. Functions that only read take one of these."""

    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection

    async def all(self, sql: str, *values: Any) -> list[Row]:
        return list(await self._connection.execute_fetchall(sql, [*map(stored, values)]))

    async def one(self, sql: str, *values: Any) -> Row | None:
        return next(iter(await self.all(sql, *values)), None)

    async def value(self, sql: str, *values: Any) -> Any:
        row = await self.one(sql, *values)
        return None if row is None else row[0]

    async def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in await self.all(sql, *values)]


class Transaction(Reader):
    """Writes that stand or fall together. Use RETURNING to learn what a write matched."""

    def __init__(self, connection: aiosqlite.Connection) -> None:
        super().__init__(connection)
        self.now = time.time()
        self.events: list[tuple[Any, ...]] = []

    async def execute(self, sql: str, *values: Any) -> None:
        await self.all(sql, *values)

    async def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        if rows := [[*map(stored, row)] for row in rows]:
            await self._connection.executemany(sql, rows)

    async def insert(self, table: str, /, **row: Any) -> int:
        """Returns the new row's number."""
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return int(await self.value(f"{sql} RETURNING rowid", *row.values()))

    def log(
        self, kind: str, text: str, task: int | None = None, attempt: str | None = None, **data: Any
    ) -> None:
        """Add an event. `text` is a line for people."""
        self.events.append((self.now, kind, task, attempt, text, data or None))


class Registry(Reader):
    def __init__(self, connection: aiosqlite.Connection, path: Path) -> None:
        super().__init__(connection)
        self.path = path
        self.on_events: list[Callable[[], None]] = []
        # Tasks that share a connection share its transaction too, so they take turns.
        self._turn = anyio.Lock(fast_acquire=True)

    async def all(self, sql: str, *values: Any) -> list[Row]:
        async with self._turn:
            return await super().all(sql, *values)

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Reader]:
        """Several reads that see one moment."""
        async with self._within("BEGIN"):
            yield Reader(self._connection)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        """Commits when the block ends. A `Refused` rolls it back, and is recorded."""
        try:
            async with self._within("BEGIN IMMEDIATE"):
                tx = Transaction(self._connection)
                yield tx
                await tx.execute_many(_LOG, tx.events)
        except Refused as refusal:
            await self.log("refused", refusal.cause, refusal.task)
            raise
        if tx.events:
            for listener in self.on_events:
                listener()

    async def log(self, kind: str, text: str, task: int | None = None, **data: Any) -> None:
        async with self.transaction() as tx:
            tx.log(kind, text, task, **data)

    async def damage(self) -> str | None:
        found: str = await self.value("PRAGMA quick_check(1)")
        return None if found == "ok" else found

    async def back_up(self) -> None:
        await schema.back_up(self.path)

    @asynccontextmanager
    async def _within(self, begin: str) -> AsyncIterator[None]:
        async with self._turn:
            # Cancelled halfway, a transaction would stay open under the next task's statements.
            with anyio.CancelScope(shield=True):
                await self._connection.execute_fetchall(begin)
                try:
                    yield
                    await self._connection.commit()
                except BaseException:
                    await self._connection.rollback()
                    raise


@asynccontextmanager
async def open_registry(home: Path) -> AsyncIterator[Registry]:
    """The registry in `home`, made or migrated as needed. One that cannot be read is left as is."""
    path = home / FILE
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        cause = f"Cannot keep state in {home}: {error.strerror}."
        raise RadarError(cause, "Set RADAR_HOME to a folder that you can write.") from None
    try:
        connection = await aiosqlite.connect(path, timeout=BUSY_TIMEOUT, isolation_level=None)
        try:
            connection.row_factory = sqlite3.Row
            await schema.prepare(connection, path)
            yield Registry(connection, path)
        finally:
            with anyio.CancelScope(shield=True):
                await connection.close()
    except sqlite3.DatabaseError as error:
        raise schema.explain(error, path) from error
