"""Watching a running process against the host's clock. Silence alone never ends one."""

import contextlib
import math
import os
import signal
import time
from collections.abc import Callable, Mapping

from radar_fleet.agents.contract import Adapter, Conclusion
from radar_fleet.protocol import Launch
from radar_fleet.worker.child import Child
from radar_fleet.worker.ending import DISK_FULL, stopped
from radar_fleet.worker.inspection import recovery_record
from radar_fleet.worker.layout import Layout, read_record
from radar_fleet.worker.reporter import Reporter

# Seconds, unless the agent's environment says otherwise.
_WAITS = {"RADAR_FIRST_OUTPUT": 300.0, "RADAR_GRACE": 10.0}

_LAST_WORDS = 5.0  # after the signal to stop, in which an agent reports what it spent
_DISK_CHECK = 5.0
_POLL = 0.5  # where nothing can ring: an events file, or a keeper on another machine

LINGERED = Conclusion("finished")


def _wait(env: Mapping[str, str], name: str) -> float:
    with contextlib.suppress(KeyError, ValueError):
        if (seconds := float(env[name])) > 0:
            return seconds
    return _WAITS[name]


class Supervisor:
    def __init__(self, layout: Layout, launch: Launch, reporter: Reporter, remote: bool) -> None:
        self._layout = layout
        self._launch = launch
        self._reporter = reporter
        self._remote = remote
        self._folder = layout.live / launch["attempt"]
        self._signalled: int | None = None
        self._stall_reported = False
        self._next_beat = time.monotonic() + launch["heartbeat"]
        heard, told = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._bells = (heard, os.open(self._folder / "wake", os.O_RDWR | os.O_NONBLOCK))
        signal.set_wakeup_fd(told, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)

    def _on_signal(self, number: int, _: object) -> None:
        if number != signal.SIGCHLD:
            self._signalled = number

    def interruption(self) -> Conclusion | None:
        """A reason to end the attempt that comes from outside it."""
        if reason := self._layout.stop_reason(self._launch["attempt"]):
            return stopped(reason)
        if self._signalled:
            name = signal.Signals(self._signalled).name
            return Conclusion("fault", f"The keeper got {name} from outside.", "killed")
        return DISK_FULL if self._layout.disk_is_full() else None

    def beat(self) -> None:
        if time.monotonic() >= self._next_beat:
            self._next_beat = time.monotonic() + self._launch["heartbeat"]
            self._reporter.heartbeat()

    def watch_setup(self, child: Child) -> Conclusion | None:
        seconds = self._launch["deadline"]
        end = time.monotonic() + seconds
        late = Conclusion("fault", f"The setup did not end within {seconds:g} s.", "setup")
        return self._watch(child, lambda: [(end, late)])

    def watch_agent(self, child: Child, adapter: Adapter) -> Conclusion | None:
        """Until the agent exits (None) or must be ended (why)."""
        launch, env, began = self._launch, adapter.run.env, time.monotonic()
        late = Conclusion("deadline", f"The deadline of {launch['deadline']:g} s passed.")
        first, grace = _wait(env, "RADAR_FIRST_OUTPUT"), _wait(env, "RADAR_GRACE")
        mute = f"{launch['agent']['name']} printed nothing in its first {first:g} s."
        allowance = launch["agent"]["budget_usd"]
        since: dict[str, float] = {}

        def limits() -> list[tuple[float, Conclusion]]:
            now = time.monotonic()
            found = [(began + launch["deadline"], late)]
            if launch["agent"]["command"] is None and not (child.has_spoken or adapter.progress):
                found.append((began + first, Conclusion("fault", mute, "cannot_start")))
            if self._reporter.state["question"]:
                found.append((since.setdefault("asked", now) + 3 * grace, Conclusion("question")))
            if adapter.final:
                return [(since.setdefault("final", now) + grace, LINGERED)]
            since.pop("final", None)
            if allowance is not None and (adapter.usage["cost_usd"] or 0) >= allowance:
                spent = f"The attempt spent its allowance of ${allowance:.2f}."
                found.append((now, Conclusion("fault", spent, "budget")))
            return found

        return self._watch(child, limits)

    def ask_to_stop(self, child: Child, number: int) -> None:
        child.signal(number)
        end = time.monotonic() + _LAST_WORDS
        while child.exit_code is None and (left := end - time.monotonic()) > 0:
            child.wait(left, self._bells)

    def _watch(
        self, child: Child, limits: Callable[[], list[tuple[float, Conclusion]]]
    ) -> Conclusion | None:
        reporter = self._reporter
        while child.exit_code is None:
            self.beat()
            stall_in = self._check_stall()
            reporter.catch_up()
            when, why = min(limits(), key=lambda limit: limit[0])
            now = time.monotonic()
            if conclusion := self.interruption() or (why if when <= now else None):
                return conclusion
            look = _POLL if self._remote or reporter.events else _DISK_CHECK
            timeout = min(when - now, self._next_beat - now, stall_in, look)
            child.wait(0 if reporter.behind else max(timeout, 0), self._bells)
        return None

    def _check_stall(self) -> float:
        """Report a stall, once. Returns how soon there could be one."""
        reporter = self._reporter
        if self._stall_reported or reporter.adapter is None:
            return math.inf
        left = self._launch["stall_after"] - reporter.quiet
        if left <= 0 and (record := read_record(self._folder)):
            self._stall_reported = True
            reporter.heartbeat()
            reporter.journal.flush()
            reporter.journal.add("stall", recovery_record(self._layout, record, None))
        return max(left, 0)
