"""Pushing journals down the link as they grow, and noticing keepers that have died."""

import contextlib
import os
import signal
import time
from collections.abc import Callable

from radar_fleet.protocol import Event, Record
from radar_fleet.system.processes import boot_id, process, send
from radar_fleet.worker.forks import fork
from radar_fleet.worker.frames import encode
from radar_fleet.worker.journal import JournalReader, lock
from radar_fleet.worker.launching import reap
from radar_fleet.worker.layout import Layout
from radar_fleet.worker.state import read_state

SMALL_PACK = 64 << 10  # travels with the last event, which saves a round trip

_ASK_LAUNCHER = 5.0  # seconds between questions to a scheduler about one job


class Follower:
    def __init__(self, layout: Layout, write: Callable[[bytes], None]) -> None:
        self._layout = layout
        self._write = write
        self._readers: dict[str, JournalReader] = {}
        self._next_reaping: dict[str, float] = {}
        self._fifo = layout.bells / f"{boot_id()}.{os.getpid()}"
        self.bell: int | None = None

    @property
    def busy(self) -> bool:
        return bool(self._readers)

    def follow(self, record: Record, cursor: int) -> None:
        if self.bell is None:
            with contextlib.suppress(OSError):  # then the sweep finds events, a little later
                self._fifo.unlink(missing_ok=True)
                os.mkfifo(self._fifo, 0o600)
                self.bell = os.open(self._fifo, os.O_RDWR | os.O_NONBLOCK)
        self._readers[record["attempt"]] = JournalReader(self._layout, record, cursor)

    def answer_bell(self, bell: int) -> None:
        self.push(*set(os.read(bell, 1 << 16).decode().split()))

    def push(self, *attempts: str) -> None:
        batch: list[Event] = []
        for attempt in attempts:
            if (reader := self._readers.get(attempt)) is None:
                continue
            while events := reader.read():
                if reader.ended:
                    self._push_pack(attempt, events[-1])
                batch += events
                if len(events) > 8 or len(batch) > 32:
                    self._write(encode({"events": batch}))
                    batch = []
            if reader.ended:
                del self._readers[attempt]
                self._next_reaping.pop(attempt, None)
        if batch:
            self._write(encode({"events": batch}))

    def sweep(self) -> None:
        """Catch what no bell announced: a keeper on another machine, or a dead one."""
        self.push(*self._readers)
        for attempt, reader in self._readers.items():
            if self._next_reaping.get(attempt, 0) <= time.monotonic():
                self.reap_if_dead(reader.record, reader.cursor)

    def reap_if_dead(self, record: Record, cursor: int) -> None:
        with contextlib.suppress(OSError):  # a probe that fails proves nothing
            if (held := lock(self._layout.live / record["attempt"])) is None:
                self._wake_if_due_to_stop(record["attempt"])
                return
            if self._layout.settings["launcher"] != "process":
                wait = min(_ASK_LAUNCHER, record["heartbeat"])
                self._next_reaping[record["attempt"]] = time.monotonic() + wait
            try:
                fork(lambda: reap(self._layout, record, held, cursor), held)
            finally:
                os.close(held)

    def _wake_if_due_to_stop(self, attempt: str) -> None:
        """A keeper that somebody suspended would never see its stop."""
        state = self._layout.stop_reason(attempt) and read_state(self._layout.live / attempt)
        if state and state["boot"] == boot_id():
            pid, ticks = state["keeper"]
            if (keeper := process(pid)) and keeper.ticks == ticks:
                send(keeper, signal.SIGCONT)

    def close(self) -> None:
        self._fifo.unlink(missing_ok=True)

    def _push_pack(self, attempt: str, ended: Event) -> None:
        if ended["data"].get("commit"):
            path = self._layout.live / attempt / "pack"
            with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
                if len(pack := file.read(SMALL_PACK + 1)) <= SMALL_PACK:
                    self._write(encode({"pack": attempt}, pack))
