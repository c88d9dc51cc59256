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
from radar_fleet.registry import schema

FILE = "registry.db"
BUSY_TIMEOUT = 30.0

Row = sqlite3.Row

_LOG = "INSERT INTO events (at, kind, task, attempt, text, data) VALUES (?, ?, ?, ?, ?, ?)"
_QUIET = ("started",)  # every other kind of event wakes the driver


class Reader:
    """Runs queries. Functions that only read take one of these.

    In WAL mode only taking the write lock and committing can wait, so only they go to aiosqlite's
    thread. Any other statement takes less time than the way there and back.
    """

    def __init__(self, direct: sqlite3.Connection) -> None:
        self._direct = direct

    async def all(self, sql: str, *values: Any) -> list[Row]:
        return self._direct.execute(sql, values).fetchall()

    async def one(self, sql: str, *values: Any) -> Row | None:
        return next(iter(await self.all(sql, *values)), None)

    async def value(self, sql: str, *values: Any) -> Any:
        row = await self.one(sql, *values)
        return None if row is None else row[0]

    async def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in await self.all(sql, *values)]


class Transaction(Reader):
    """Writes that stand or fall together. Use RETURNING to learn what a write matched."""

    def __init__(self, direct: sqlite3.Connection) -> None:
        super().__init__(direct)
        self.now = time.time()
        self.events: list[tuple[Any, ...]] = []
        self.wakes = False

    async def execute(self, sql: str, *values: Any) -> None:
        await self.all(sql, *values)

    async def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        if rows := list(rows):
            self._direct.executemany(sql, rows)

    def log(
        self, kind: str, text: str, task: int | None = None, attempt: str | None = None, **data: Any
    ) -> None:
        """Add an event. `text` is a line for people."""
        self.wakes |= kind not in _QUIET
        self.events.append(
            (self.now, kind, task, attempt, text, json.dumps(data) if data else None)
        )


class Registry(Reader):
    def __init__(
        self, direct: sqlite3.Connection, connection: aiosqlite.Connection, path: Path
    ) -> None:
        super().__init__(direct)
        self._connection = connection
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
        async with self._turn:
            self._direct.execute("BEGIN")
            try:
                yield Reader(self._direct)
            finally:
                self._direct.rollback()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        """Commits when the block ends. A `Refused` rolls it back, and is recorded."""
        try:
            async with self._writing():
                tx = Transaction(self._direct)
                yield tx
                await tx.execute_many(_LOG, tx.events)
        except Refused as refusal:
            await self.log("refused", refusal.cause, refusal.task)
            raise
        if tx.wakes:
            for listener in self.on_events:
                listener()

    async def log(self, kind: str, text: str, task: int | None = None, **data: Any) -> None:
        async with self.transaction() as tx:
            tx.log(kind, text, task, **data)

    async def back_up(self) -> None:
        await schema.back_up(self.path)

    @asynccontextmanager
    async def _writing(self) -> AsyncIterator[None]:
        async with self._turn:
            # Cancelled halfway, a transaction would stay open under the next task's statements.
            with anyio.CancelScope(shield=True):
                await self._connection.execute_fetchall("BEGIN IMMEDIATE")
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
        direct = sqlite3.connect(path, BUSY_TIMEOUT, isolation_level=None, check_same_thread=False)
        connection = await aiosqlite.Connection(lambda: direct, iter_chunk_size=64)
        try:
            connection.row_factory = sqlite3.Row
            await schema.prepare(connection, path)
            yield Registry(direct, connection, path)
        finally:
            with anyio.CancelScope(shield=True):
                await connection.close()
    except sqlite3.DatabaseError as error:
        raise schema.explain(error, path) from error
