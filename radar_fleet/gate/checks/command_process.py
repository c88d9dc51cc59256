"""Running one command to its end or its time limit, in a worker thread, with bounded output."""

import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from anyio.from_thread import check_cancelled

from radar_fleet.environment import abstract_sockets
from radar_fleet.errors import RadarError

KEPT = 1 << 20  # bytes from each end of the output
_GLANCE = 0.05  # seconds between looks at the clock and for a cancellation
_SLEEP = 5.0  # a longer gap between two looks means that the machine was suspended


class Ran(NamedTuple):
    exit_code: int | None  # None: it ran out of time
    duration: float
    output: str
    whole: bool  # nothing is missing from the middle of `output`
    slept: bool


def run(
    argv: Sequence[str],
    env: Mapping[str, str],
    timeout: float,
    folder: Path | None = None,
    sweep: Callable[[], object] = lambda: None,
) -> Ran:
    """`argv` starts bubblewrap, unless it has a `folder` to run in and a `sweep` for strays."""
    status, report = os.pipe()
    if folder is None:
        argv = [argv[0], "--json-status-fd", str(report), *argv[1:]]
    # Closing sockets binds a thread for good, and the sandbox dies with the thread that started it.
    starter = ThreadPoolExecutor(
        1, initializer=None if folder else abstract_sockets.closer(argv[0])
    )
    with starter, open(status, "rb") as statuses:
        try:
            process = starter.submit(
                subprocess.Popen,
                argv,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                cwd=folder or "/",
                env=env,
                pass_fds=() if folder else (report,),
                start_new_session=True,
            ).result()
        finally:
            os.close(report)
        with process:
            try:
                ran = _follow(process, timeout)
            finally:
                if folder or process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                said = statuses.read()
                sweep()
                _wait_until_empty(said)
    # bubblewrap's own failures exit with 1 like a red test, but it reports no code for them.
    if folder is None and ran.exit_code is not None and b"exit-code" not in said:
        why = ran.output.strip()[-1000:] if ran.exit_code > 0 else "it was killed from outside"
        raise RadarError(f"The sandbox failed: {why}", "`radar doctor` tries it.")
    return ran


def _follow(process: "subprocess.Popen[bytes]", timeout: float) -> Ran:
    assert process.stdout
    pipe = select.poll()
    pipe.register(process.stdout, select.POLLIN)
    head, tail, size = bytearray(), bytearray(), 0
    elapsed, slept, is_open, last_reads = 0.0, False, True, 0
    looked = asked = time.clock_gettime(time.CLOCK_BOOTTIME)
    while elapsed < timeout:
        if not is_open:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GLANCE)
        # What it started may hold the pipe open for ever, so only what is in it now is read.
        ended = process.poll() is not None
        ready = is_open and pipe.poll(0 if ended else _GLANCE * 1000)
        if ready:
            data = os.read(process.stdout.fileno(), 1 << 16)
            is_open, size, last_reads = bool(data), size + len(data), last_reads + ended
            (head if len(head) < KEPT else tail).extend(data)
            del tail[:-KEPT]
        now = time.clock_gettime(time.CLOCK_BOOTTIME)
        gap, looked = now - looked, now
        slept, elapsed = slept or gap > _SLEEP, elapsed + (0 if gap > _SLEEP else gap)
        if ended and (not ready or last_reads > 16):
            break
        if now - asked >= _GLANCE:
            asked = now
            check_cancelled()
    output = (head + tail).decode(errors="replace")
    return Ran(process.poll(), elapsed, output, size == len(head) + len(tail), slept)


def _wait_until_empty(status: bytes) -> None:
    """The sandbox's first process ends last. Until it has, the others can write to the tree."""
    if first := re.search(rb'"child-pid": (\d+)', status):
        with suppress(OSError):
            for _ in range(10_000):
                if b") Z " in Path(f"/proc/{int(first[1])}/stat").read_bytes():
                    return
                time.sleep(0.001)
