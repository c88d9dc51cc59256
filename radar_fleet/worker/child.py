"""The one process that a keeper runs at a time, with everything that it starts."""

import contextlib
import os
import select
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from radar_fleet.environment import abstract_sockets
from radar_fleet.system import processes
from radar_fleet.worker.output import Lines

_READ = 64 << 10
_LAST_READS = 32  # enough for the largest pipe, and an end if some survivor writes on

OnLines = Callable[[list[bytes]], None]


class Child:
    """Nothing here waits for the end of a pipe, which any grandchild could hold open."""

    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        stdin: bytes,
        readers: tuple[OnLines, OnLines],
        *,
        sandboxed: bool,
    ) -> None:
        pipe = subprocess.PIPE
        self._status = os.memfd_create("status") if sandboxed else None
        if self._status is not None:
            argv = [argv[0], "--json-status-fd", str(self._status), *argv[1:]]
        # In a session of its own, its `kill 0` cannot reach the keeper.
        self._popen = popen = subprocess.Popen(
            argv,
            bufsize=0,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd=cwd,
            env=env,
            pass_fds=() if self._status is None else (self._status,),
            start_new_session=True,
            preexec_fn=abstract_sockets.closer(argv[0]) if sandboxed else None,
        )
        assert popen.stdin and popen.stdout and popen.stderr
        self.pid = popen.pid
        self.exit_code: int | None = None
        self.has_spoken = False
        self._stdin, self._unsent = popen.stdin, memoryview(stdin)
        self._outputs = {
            file.fileno(): (Lines(), reader)
            for file, reader in zip((popen.stdout, popen.stderr), readers, strict=True)
        }
        for descriptor in (self._stdin.fileno(), *self._outputs):
            os.set_blocking(descriptor, False)
        with contextlib.suppress(OSError):  # when memory runs out, the keeper must outlive it
            Path(f"/proc/{self.pid}/oom_score_adj").write_bytes(b"500")
        self._feed()

    @property
    def sandbox_failed(self) -> bool:
        """bubblewrap's own failures exit with 1 like a program's, but it reports no such code."""
        if self._status is None or (self.exit_code or 0) <= 0:
            return False
        return b"exit-code" not in os.pread(self._status, _READ, 0)

    def wait(self, timeout: float, bells: Sequence[int]) -> None:
        """Pass on output until something happens: output, an exit, or a ring at one of `bells`."""
        writing = [] if self._stdin.closed else [self._stdin.fileno()]
        readable, writable, _ = select.select([*bells, *self._outputs], writing, [], timeout)
        if writable:
            self._feed()
        for descriptor in readable:
            if descriptor in self._outputs:
                self._read(descriptor)
            else:
                os.read(descriptor, _READ)
        self._reap()

    def signal(self, number: int) -> None:
        """Signal the program itself. A sandbox around it passes no signal on, and dies of any."""
        target = processes.process(self.pid)
        if self._status is not None:
            inner = (each for each in processes.descendants(self.pid) if _name(each) != b"bwrap")
            target = next(inner, target)
        if target:
            processes.send(target, number)
            processes.send(target, signal.SIGCONT)

    def end(self) -> bool:
        """End every descendant, and read what they wrote. Whether none is left."""
        alone = processes.end_all(self._left)
        self._reap()
        for _ in range(_LAST_READS):
            if not [descriptor for descriptor in list(self._outputs) if self._read(descriptor)]:
                break
        for lines, reader in self._outputs.values():
            reader(lines.rest())
        self._outputs.clear()
        return alone

    def _left(self) -> list[processes.Process]:
        for descriptor in list(self._outputs):
            self._read(descriptor)
        return processes.descendants(os.getpid()) if self._reap() else []

    def _reap(self) -> bool:
        """Collect ended children, adopted ones too. Whether any child still runs."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.pid and self.exit_code is None:
                    self.exit_code = self._popen.returncode = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def _feed(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._stdin.fileno(), self._unsent) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._unsent = self._unsent[:0]
        if not self._unsent:
            self._stdin.close()

    def _read(self, descriptor: int) -> bool:
        lines, reader = self._outputs[descriptor]
        try:
            data = os.read(descriptor, _READ)
        except BlockingIOError:
            return False
        if data:
            self.has_spoken = True
            reader(lines.feed(data))
        else:
            del self._outputs[descriptor]
            reader(lines.rest())
        return bool(data)


def _name(process: processes.Process) -> bytes:
    try:
        return Path(f"/proc/{process.pid}/comm").read_bytes().strip()
    except OSError:
        return b""
