"""Forks of the resident worker: a keeper starts in a millisecond, and slow work blocks nothing."""

import contextlib
import itertools
import os
from collections.abc import Callable


def fork(work: Callable[[], object], *kept: int) -> None:
    """Run `work` in a session of its own, with no descriptor of the link but `kept`."""
    if os.fork():
        return
    try:
        os.setsid()
        nothing = os.open(os.devnull, os.O_RDWR)
        for standard in (0, 1, 2):
            os.dup2(nothing, standard)
        edges = [2, *sorted(kept), max(map(int, os.listdir("/proc/self/fd"))) + 1]
        for low, high in itertools.pairwise(edges):
            os.closerange(low + 1, high)
        work()
    finally:
        os._exit(0)


def collect_forks() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
