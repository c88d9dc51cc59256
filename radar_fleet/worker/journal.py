"""An attempt's numbered events on disk: one writer, any number of readers."""

import contextlib
import fcntl
import json
import os
import time
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from radar_fleet.protocol import Event, EventKind, Record
from radar_fleet.system.files import is_disk_full
from radar_fleet.system.processes import boot_id
from radar_fleet.worker.layout import Layout

_READ = 1 << 20  # more than the longest line
_LONGEST_GAP = 50_000  # more events than an attempt may have, heartbeats aside
_KINDS = get_args(EventKind)

# What a reader gets in place of an event that a power cut took, so that numbers have no gaps.
_LOST = {"kind": "info", "text": "An event was lost from the host's journal."}


def seal(value: object) -> bytes:
    """A line that shows whether it was written whole."""
    text = json.dumps(value, separators=(",", ":")).encode()
    return b"%08x %s\n" % (zlib.crc32(text), text)


def unseal(line: bytes) -> Any:
    text = line[9:]
    if line[:9] == b"%08x " % zlib.crc32(text):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(text)
    return None


def _follows(entry: object, head: int) -> bool:
    match entry:
        case [int(seq), float() | int(), str(kind), dict()] if not isinstance(seq, bool):
            return head < seq <= head + _LONGEST_GAP and kind in _KINDS
    return False


def stamp(record: Record, seq: int, at: float, kind: EventKind, data: Mapping[str, Any]) -> Event:
    return Event(
        attempt=record["attempt"],
        incarnation=record["incarnation"],
        fence=record["fence"],
        seq=seq,
        at=at,
        kind=kind,
        data=dict(data),
    )


def lock(folder: Path, *, wait: bool = False) -> int | None:
    """Open the journal as its one writer. None if another process is that."""
    descriptor = os.open(folder / "journal", os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


class JournalReader:
    """Reads on from a cursor. It changes nothing on disk."""

    def __init__(self, layout: Layout, record: Record, cursor: int = 0) -> None:
        self.layout = layout
        self.record = record
        self.cursor = cursor
        self.last: Event | None = None  # the latest seen, even at or before the cursor
        self._offset = 0

    @property
    def ended(self) -> bool:
        return self.last is not None and self.last["kind"] == "ended"

    @property
    def head(self) -> int:
        return self.last["seq"] if self.last else 0

    def read(self) -> list[Event]:
        """The next events, about a megabyte at most. None left: an empty list."""
        events: list[Event] = []
        while not events and not self.ended and (lines := self._lines()):
            for entry in filter(None, map(unseal, lines)):
                if self.ended or not _follows(entry, self.head):
                    continue
                self.last = event = stamp(self.record, *entry)
                if event["seq"] > self.cursor:
                    gap = range(self.cursor + 1, event["seq"])
                    events += [stamp(self.record, seq, event["at"], "step", _LOST) for seq in gap]
                    events.append(event)
                    self.cursor = event["seq"]
        return events

    def skip_to_end(self) -> "JournalReader":
        while self.read():
            pass
        return self

    def _lines(self) -> list[bytes]:
        for place in (self.layout.live, self.layout.done):
            path = f"{place}/{self.record['attempt']}/journal"
            with contextlib.suppress(FileNotFoundError), open(path, "rb", buffering=0) as file:
                data = os.pread(file.fileno(), _READ, self._offset)
                whole = data.rfind(b"\n") + 1 or (_READ if len(data) == _READ else 0)
                self._offset += whole
                return data[:whole].splitlines()
        return []


class Journal:
    """The writing end, given the descriptor that holds the lock."""

    def __init__(self, layout: Layout, record: Record, descriptor: int, seen: int = 0) -> None:
        self._layout = layout
        self._attempt = record["attempt"]
        self._descriptor = descriptor
        self._unwritten = bytearray()
        self.head = seen  # a laptop may have read events that a power cut then took
        self.ended = False
        if os.fstat(descriptor).st_size:
            reader = JournalReader(layout, record).skip_to_end()
            self.head, self.ended = max(seen, reader.head), reader.ended
            # The last writer may have died in mid-line. A bare newline could make that line whole.
            self._unwritten += b"!\n"

    def add(self, kind: EventKind, data: Mapping[str, Any]) -> int:
        """Queue an event for the next flush, and return its size."""
        self.head += 1
        line = seal([self.head, time.time(), kind, data])
        self._unwritten += line
        return len(line)

    def flush(self, *, durable: bool = False) -> bool:
        """Write and announce what is queued. On a full disk it stays queued: False."""
        if not self._unwritten:
            return True
        try:
            while self._unwritten:
                del self._unwritten[: os.write(self._descriptor, self._unwritten)]
            if durable:
                os.fsync(self._descriptor)
        except OSError as error:
            if is_disk_full(error):
                return False
            raise
        self._ring()
        return True

    def _ring(self) -> None:
        """Wake each worker on this machine. One that misses it looks again within a second."""
        for name in os.listdir(self._layout.bells):
            if name.startswith(boot_id()):
                ring(f"{self._layout.bells}/{name}", f"{self._attempt}\n".encode())


def ring(fifo: str | Path, word: bytes = b".") -> bool:
    """Whether anything listens."""
    try:
        descriptor = os.open(fifo, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    with contextlib.suppress(OSError):
        os.write(descriptor, word)
    os.close(descriptor)
    return True
