"""What an agent prints and sends, read in bounded pieces and stored redacted."""

import contextlib
import json
import os
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from radar_fleet.agents.exit_words import storable
from radar_fleet.system.secrets import SHORTEST, Redactor

LINE_LIMIT = 32 << 20  # what an adapter is given of one line
LOG_LIMIT = 32 << 20  # then only the end is kept
TEXT_LIMIT = 16_000  # characters of any one text in the journal

_LOGGED_LINE = 1 << 20
_TAIL = 256 << 10
_READ = 64 << 10


class Cleaner:
    """Makes values fit to store: redacted, bounded, and valid Unicode."""

    def __init__(self, secrets: Iterable[str]) -> None:
        whole = set(secrets)
        # Output is read line by line, so a key of several lines never appears in one piece.
        lines = {line.strip() for secret in whole for line in secret.splitlines()}
        self.secrets = sorted(whole | {line for line in lines if len(line) >= SHORTEST})
        self.redact = Redactor(self.secrets)

    def __call__(self, value: Any) -> Any:
        if isinstance(value, str):
            return storable(value, self.redact, TEXT_LIMIT)
        if isinstance(value, dict):
            return {key: self(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self(each) for each in value]
        return value


class Lines:
    """Splits a stream into lines. The rest of a line that is over the limit is dropped."""

    def __init__(self) -> None:
        self._partial = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        *lines, rest = data.split(b"\n")
        if lines and self._partial:
            lines[0] = bytes(self._partial + lines[0])[:LINE_LIMIT]
            self._partial = bytearray()
        self._partial += rest[: LINE_LIMIT - len(self._partial)]
        return lines

    def rest(self) -> list[bytes]:
        return self.feed(b"\n") if self._partial else []


class Log:
    """The raw stream. It only ever grows, so a reader can follow it by offset."""

    def __init__(self, path: Path, cleaner: Cleaner) -> None:
        self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self._cleaner = cleaner
        self._size = 0
        self.tail = b""

    def write(self, lines: list[bytes]) -> None:
        if not lines:
            return
        text = b"\n".join(lines).decode(errors="surrogateescape")
        data = self._cleaner.redact(text).encode(errors="surrogateescape")
        if len(data) > _LOGGED_LINE:
            data = b"\n".join(line[:_LOGGED_LINE] for line in data.split(b"\n"))
        data += b"\n"
        self._append(data[: max(LOG_LIMIT - self._size, 0)])
        self._size += len(data)
        self.tail = (self.tail + data)[-_TAIL:]

    def close(self) -> None:
        if (unlogged := self._size - LOG_LIMIT) > 0:
            end = self.tail[-unlogged:]
            self._append(b"\n[%d bytes of output left out]\n%s" % (unlogged - len(end), end))
        os.close(self._descriptor)

    def _append(self, data: bytes) -> None:
        with contextlib.suppress(OSError):  # on a full disk, the work matters more than its log
            os.write(self._descriptor, data)


class Followed:
    """A file that the agent's side appends lines to, and could replace with anything."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._lines = Lines()
        self.behind = False

    def read(self) -> list[bytes]:
        self.behind = False
        try:
            descriptor = os.open(self._path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            return []
        regular = stat.S_ISREG(os.fstat(descriptor).st_mode)
        data = os.pread(descriptor, _READ, self._offset) if regular else b""
        os.close(descriptor)
        self._offset += len(data)
        self.behind = len(data) == _READ
        return self._lines.feed(data)


def read_message(line: bytes) -> tuple[str, str] | None:
    """The kind and text of a line from the worker's `radar`."""
    try:
        message = json.loads(line)
        kind, text = message["kind"], message["text"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    known = kind in ("claim", "note", "refused", "question") and isinstance(text, str)
    return (kind, text) if known else None
