"""The check at teardown that a test leaves no process behind."""

import contextlib
import time

import psutil

WINDING_DOWN = 15  # seconds in which a process that is on its way out has to be gone


def assert_all_end(find):
    """`find` returns the processes that are still there."""
    deadline = time.monotonic() + WINDING_DOWN
    while (left := find()) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not left, "The test left these running:\n" + "\n".join(map(_describe, left))


def _describe(process):
    with contextlib.suppress(psutil.Error):
        return f"{process.pid}: {' '.join(process.cmdline())[:200]}"
    return str(process.pid)
