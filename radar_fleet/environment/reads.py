"""Seeing which of a tree's files a command reads, through inotify."""

import ctypes
import os
import posixpath
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_ACCESS, _OPEN, _OVERFLOW, _IS_FOLDER = 0x1, 0x20, 0x4000, 0x40000000
_EVENT = struct.Struct("iIII")


class Reads:
    def __init__(self, tree: Path, folders: Iterable[str]) -> None:
        libc = ctypes.CDLL(None)
        self._queue: int = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._folders: dict[int, str] = {
            libc.inotify_add_watch(self._queue, os.fsencode(tree / name), _ACCESS | _OPEN): name
            for name in folders
        }

    def finish(self) -> set[str] | None:
        """The files opened and the folders listed, or None if the kernel could not keep count."""
        if self._queue < 0:
            return None
        data = bytearray()
        with suppress(BlockingIOError):
            while True:
                data += os.read(self._queue, 1 << 16)
        os.close(self._queue)
        if -1 in self._folders:
            return None
        seen, at = set(), 0
        while at < len(data):
            watch, mask, _, size = _EVENT.unpack_from(data, at)
            at += _EVENT.size + size
            if mask & _OVERFLOW:
                return None
            if mask & (_ACCESS if mask & _IS_FOLDER else _OPEN):
                name = os.fsdecode(bytes(data[at - size : at]).rstrip(b"\0"))
                seen.add(posixpath.join(self._folders[watch], name).rstrip("/"))
        return seen
