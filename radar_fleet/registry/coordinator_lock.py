"""How other processes find the coordinator: its lock and its socket."""

import contextlib
import fcntl
import os
import socket
import struct
from collections.abc import Iterator
from pathlib import Path

_FLOCK = struct.Struct("hhqqi4x")
_held: set[Path] = set()


@contextlib.contextmanager
def address(home: Path) -> Iterator[str]:
    """The socket's path, by way of a descriptor, as a long home would not fit in 108 bytes."""
    folder = os.open(home, os.O_PATH | os.O_CLOEXEC)
    try:
        yield f"/proc/self/fd/{folder}/driver.sock"
    finally:
        os.close(folder)


def ring(home: Path) -> None:
    """Tell the coordinator, if it is another process, that the registry or settings changed."""
    if home in _held:
        return
    with socket.socket(socket.AF_UNIX) as bell, contextlib.suppress(OSError), address(home) as path:
        bell.setblocking(False)
        bell.connect(path)


@contextlib.contextmanager
def take(home: Path) -> Iterator[bool]:
    """Try to become the coordinator. No child inherits a POSIX lock, and death releases it."""
    if home in _held:
        yield False
        return
    with (home / "driver.lock").open("a") as file:
        with contextlib.suppress(BlockingIOError, PermissionError):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _held.add(home)
        try:
            yield home in _held
        finally:
            _held.discard(home)


def coordinator_pid(home: Path) -> int | None:
    """The coordinator's process. Asking takes no lock."""
    # Closing any descriptor of the file would release this process's own lock.
    if home in _held:
        return os.getpid()
    try:
        with (home / "driver.lock").open() as file:
            query = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
            kind, *_, pid = _FLOCK.unpack(fcntl.fcntl(file, fcntl.F_GETLK, query))
    except FileNotFoundError:
        return None
    return None if kind == fcntl.F_UNLCK else int(pid)
