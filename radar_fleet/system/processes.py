"""Knowing a process by more than its pid, finding its descendants, and ending them all."""

import contextlib
import ctypes
import functools
import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

_PR_SET_CHILD_SUBREAPER = 36
_POLITE = 2.0  # seconds between SIGTERM and SIGKILL
_PATIENCE = 20.0


class Process(NamedTuple):
    pid: int
    parent: int
    session: int
    ticks: int  # its start, counted from boot: a step of the clock does not move it


@functools.cache
def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def process(pid: int) -> Process | None:
    """The running process with this pid. A zombie has ended."""
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            fields = file.read().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return None
    if not fields or (fields[0] in b"ZX" and int(fields[17]) <= 1):  # or its threads live on
        return None
    return Process(pid, int(fields[1]), int(fields[3]), int(fields[19]))


def is_running(pid: int, ticks: int) -> bool:
    found = process(pid)
    return found is not None and found.ticks == ticks


def _everything() -> list[Process]:
    found = (process(int(name)) for name in os.listdir("/proc") if name.isdigit())
    return [each for each in found if each]


def _below(roots: Iterable[int], table: list[Process]) -> list[Process]:
    children = defaultdict(list)
    for each in table:
        children[each.parent].append(each)
    found = [child for root in roots for child in children.pop(root, [])]
    for each in found:
        found += children.pop(each.pid, [])
    return found


def descendants(pid: int) -> list[Process]:
    """Nearest first."""
    return _below([pid], _everything())


def is_same_session(session: int, seen: float) -> bool:
    """Whether it has a member from before `seen`, in seconds since boot. Ids are used again."""
    ticks = seen * os.sysconf("SC_CLK_TCK")
    return any(each.session == session and each.ticks <= ticks for each in _everything())


def tagged(name: str, value: str, known: Iterable[int] = ()) -> list[Process]:
    """Those started with this variable, all in their or the `known` sessions, and descendants."""
    tag = f"\0{name}={value}\0".encode()
    table = [each for each in _everything() if each.pid != os.getpid()]
    sessions = set(known)
    for each in table:
        with contextlib.suppress(OSError):
            if tag in b"\0" + Path(f"/proc/{each.pid}/environ").read_bytes():
                sessions.add(each.session)
    members = [each for each in table if each.session in sessions]
    return list({*members, *_below((each.pid for each in members), table)})


def send(target: Process, number: int) -> None:
    """Signal `target`, and never a later process that was given its pid."""
    if is_running(target.pid, target.ticks):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(target.pid, number)


def end_all(find: Callable[[], list[Process]]) -> bool:
    """End whatever `find` returns, politely at first. Whether none is left."""
    began = time.monotonic()
    asked: set[int] = set()
    pause = 0.002
    while found := find():
        waited = time.monotonic() - began
        for each in found:
            if waited > _POLITE:
                send(each, signal.SIGKILL)
            elif each.pid not in asked:
                asked.add(each.pid)
                send(each, signal.SIGTERM)
                send(each, signal.SIGCONT)
        if waited > _PATIENCE:
            return False
        time.sleep(pause)
        pause = min(2 * pause, 0.1)
    return True


def memory_kills() -> int:
    """How many processes the kernel has ended for want of memory since boot."""
    with contextlib.suppress(OSError):
        counters = Path("/proc/vmstat").read_bytes()
        return int(counters.partition(b"\noom_kill ")[2].partition(b"\n")[0] or 0)
    return 0


def adopt_orphans() -> None:
    """Become the parent of every descendant whose own parent ends, so that none can slip away."""
    if _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "Cannot become a subreaper")


_prctl = ctypes.CDLL(None, use_errno=True).prctl
