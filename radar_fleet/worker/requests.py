"""What the resident worker does for each request of the laptop."""

import contextlib
import fcntl
import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple, cast

from radar_fleet.errors import HostError, RadarError
from radar_fleet.protocol import Event, HostFacts, Launch, Record
from radar_fleet.system.files import remove_tree
from radar_fleet.worker import garbage, launching, machine
from radar_fleet.worker.cache import Cache
from radar_fleet.worker.ending import ending_for, failure
from radar_fleet.worker.following import Follower
from radar_fleet.worker.forks import fork
from radar_fleet.worker.frames import CHUNK
from radar_fleet.worker.inspection import has_psutil, recovery_record
from radar_fleet.worker.journal import JournalReader, lock, ring, stamp
from radar_fleet.worker.layout import Layout, checked_name, read_record


class Slow(NamedTuple):
    """Work to do in a fork. What it returns is the reply."""

    work: Callable[[], object]
    file: IO[bytes] | None = None  # handed over to the fork


class Requests:
    """Each public method is a request. Bytes that it returns go beside an empty reply."""

    def __init__(self, layout: Layout, follower: Follower) -> None:
        self._layout = layout
        self._follower = follower
        self._git = machine.git_version()
        self._psutil = has_psutil(layout)
        self._uploads: dict[str, IO[bytes]] = {}
        self._refused: set[str] = set()

    def ping(self) -> None:
        return None

    def facts(self) -> HostFacts:
        return machine.facts(self._layout, self._git, self._psutil)

    def commits(self, project: str) -> list[str]:
        return self._cache(project).latest()

    def upload(self, project: str, offset: int, blob: bytes) -> None:
        """One piece of a pack that is too large to go with its launch."""
        if offset == 0:
            self._uploads[project] = tempfile.TemporaryFile(dir=self._layout.fleet)  # noqa: SIM115
        try:
            self._uploads[project].write(blob)
            self._uploads[project].flush()
        except OSError:
            with contextlib.suppress(OSError):
                self._uploads.pop(project).close()
            raise

    def store(
        self, project: str, commits: list[str], assumed: list[str], shallow: list[str]
    ) -> Slow | None:
        file = self._uploads.pop(project)
        if not self._cache(project).has(assumed):
            file.close()
            return None  # the launch that follows says so
        file.seek(0)
        return Slow(lambda: self._cache(project).store(file, commits, shallow), file)

    def launch(
        self,
        launch: Launch,
        assumed: list[str],
        shallow: list[str],
        trouble: str | None,
        blob: bytes = b"",
    ) -> Event | bool:
        """False if the host lacks commits that the laptop assumed; an ending if it cannot start."""
        record = cast(Record, {key: dict(launch)[key] for key in Record.__annotations__})
        checked_name(record["task"])
        checked_name(record["attempt"])
        cache = self._cache(record["project"])
        try:
            if trouble:
                raise HostError(trouble)
            if not cache.has(assumed):
                return False
            if blob:
                cache.store(blob, [record["base"], record["start"]], shallow)
            self._start(record, launch)
        except (RadarError, OSError) as error:
            self._refused.add(record["attempt"])
            ending = ending_for(record, failure(self._layout, error))
            return stamp(record, 1, time.time(), "ended", ending)
        return True

    def follow(self, cursors: dict[str, int]) -> list[str]:
        records = {attempt: self._record(attempt) for attempt in cursors}
        for attempt, record in records.items():
            if record:
                self._follower.follow(record, cursors[attempt])
        self._follower.sweep()
        return [attempt for attempt, record in records.items() if record is None]

    def peek(self, attempt: str, cursor: int) -> list[Event]:
        record = self._record(attempt)
        return JournalReader(self._layout, record, cursor).read() if record else []

    def read(self, attempt: str, name: str, offset: int) -> bytes:
        """A piece of the attempt's `log` or `pack`."""
        if folder := self._layout.find(attempt):
            path = folder / checked_name(name)
            with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
                return os.pread(file.fileno(), CHUNK, offset)
        return b""

    def acknowledge(self, attempts: list[str]) -> None:
        for attempt in attempts:
            if attempt not in self._refused:
                garbage.acknowledge(self._layout, attempt)

    def unacknowledged(self) -> list[str]:
        return sorted(folder.name for folder in self._layout.live.iterdir() if read_record(folder))

    def stop(self, attempt: str, reason: str) -> None:
        tombstone = self._layout.stops / checked_name(attempt)
        tombstone.touch()
        with contextlib.suppress(OSError):  # on a full disk, the name alone will do
            tombstone.write_text(reason)
        ring(self._layout.live / attempt / "wake")

    def inspect(self, attempt: str, cursor: int) -> Slow:
        if (record := self._record(attempt)) is None:
            raise HostError(f"It has no record of {attempt}.", "`radar status` shows what runs.")
        return Slow(lambda: recovery_record(self._layout, record, cursor))

    def run(self, command: str, timeout: float) -> Slow:
        return Slow(lambda: machine.run_script(command, timeout))

    def gc(self, keep: list[str]) -> Slow:
        return Slow(lambda: garbage.collect_garbage(self._layout, set(keep)))

    def _cache(self, project: str) -> Cache:
        return Cache(self._layout.project(project))

    def _record(self, attempt: str) -> Record | None:
        folder = self._layout.find(attempt)
        return read_record(folder) if folder else None

    def _start(self, record: Record, launch: Launch) -> None:
        layout, attempt = self._layout, record["attempt"]
        with open(layout.fleet / "lock", "a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)  # a link that was given up may still be launching
            known = self._record(attempt)
            if known and known["incarnation"] != record["incarnation"]:
                if (layout.live / attempt).exists():
                    cause = f"The host holds another attempt named {attempt}, with its work."
                    raise HostError(cause)
                remove_tree(layout.done / attempt)  # the registry went back to a backup
                known = None
            held = None if known else _make_folder(layout.live / attempt, record)
        self._refused.discard(attempt)
        self._follower.follow(record, 0)
        if held is None:
            self._follower.push(attempt)
            return
        try:
            fork(lambda: launching.start(layout, record, launch, held), held)
        finally:
            os.close(held)


def _make_folder(folder: Path, record: Record) -> int | None:
    """Returns the journal's lock. The record comes last: without it, there is no attempt."""
    folder.mkdir(0o700, exist_ok=True)
    if (held := lock(folder)) is None:
        return None
    try:
        with contextlib.suppress(FileExistsError):
            os.mkfifo(folder / "wake", 0o600)
        (folder / "record").write_text(json.dumps(record))
    except OSError:
        os.close(held)
        remove_tree(folder)
        raise
    return held
