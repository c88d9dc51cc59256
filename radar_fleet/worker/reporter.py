"""What a keeper tells the journal while its attempt runs, within bounds."""

import os
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from radar_fleet.agents.contract import Adapter
from radar_fleet.protocol import EventKind, Step, Usage
from radar_fleet.system import processes
from radar_fleet.worker.journal import Journal
from radar_fleet.worker.output import Cleaner, Followed, Log, read_message
from radar_fleet.worker.state import KeeperState, write_state

EVENT_LIMITS = {"step": 10_000, "usage": 10_000, "claim": 100, "note": 100, "refused": 100}
STEP_BYTES = 4 << 20

_STDERR_TAIL = 16 << 10
_LAST_READS = 1024


def _identity(pid: int) -> list[int] | None:
    found = processes.process(pid)
    return [pid, found.ticks] if found else None


class Reporter:
    def __init__(self, folder: Path, journal: Journal, cleaner: Cleaner) -> None:
        self.journal = journal
        self.cleaner = cleaner
        self.log = Log(folder / "log", cleaner)
        self.adapter: Adapter | None = None
        self.events: Followed | None = None
        self._folder = folder
        self._inbox = Followed(folder / "scratch/inbox")
        self._stderr = b""
        self._counts: Counter[str] = Counter()
        self._step_bytes = 0
        self._progress = 0
        self._changed = False
        self._precious = False
        self.state = KeeperState(
            machine=os.uname().nodename,
            boot=processes.boot_id(),
            keeper=_identity(os.getpid()) or [],
            agent=None,
            written=0.0,
            started=None,
            progressed=time.monotonic(),
            verdict="unknown",
            source="none",
            open_tool=None,
            session=None,
            usage=Usage(input_tokens=None, output_tokens=None, cost_usd=None),
            question=None,
        )
        self._save()

    @property
    def quiet(self) -> float:
        """Seconds without semantic progress. Nothing but the agent's own events resets it."""
        return time.monotonic() - self.state["progressed"]

    @property
    def stderr(self) -> str:
        return self._stderr.decode(errors="replace")

    @property
    def behind(self) -> bool:
        return self._inbox.behind or (self.events is not None and self.events.behind)

    def started(self, adapter: Adapter, pid: int, events: Path | None) -> None:
        self.adapter = adapter
        self.events = Followed(events) if events else None
        self.state["agent"] = _identity(pid)
        self.state["started"] = self.state["progressed"] = time.monotonic()
        self._changed = True
        self.journal.add("started", {})

    def on_stdout(self, lines: list[bytes]) -> None:
        self.log.write(lines)
        if self.adapter and lines:
            self._changed = True
            for line in lines:
                for step in self.adapter.read(line):
                    self._add("step", step)

    def on_stderr(self, lines: list[bytes]) -> None:
        if lines:
            self.log.write(lines)
            text = self.cleaner.redact(b"\n".join(lines).decode(errors="replace"))
            self._stderr = (self._stderr + text.encode() + b"\n")[-_STDERR_TAIL:]

    def tell(self, text: str) -> None:
        self._add("step", Step(kind="info", text=text))

    def heartbeat(self) -> None:
        seen = {"verdict": self.state["verdict"], "source": self.state["source"]}
        self.journal.add("heartbeat", {**seen, "quiet": round(self.quiet, 1)})
        self._save()

    def catch_up(self) -> None:
        """Read the files that the agent's side writes, and put all that is new on disk."""
        if self.events:
            self.on_stdout(self.events.read())
        for kind, text in filter(None, map(read_message, self._inbox.read())):
            self._precious = self._changed = True
            if kind == "question":
                self.state["question"] = self.state["question"] or self.cleaner(text)
            else:
                self._add(cast(EventKind, kind), {"text": text})
        if self._changed and self.adapter:
            self._observe(self.adapter)
        self.journal.flush(durable=self._precious)
        self._precious = self._changed = False

    def drain(self) -> None:
        for _ in range(_LAST_READS):
            self.catch_up()
            if not self.behind:
                break

    def _observe(self, adapter: Adapter) -> None:
        state = self.state
        if adapter.progress != self._progress:
            self._progress, state["progressed"] = adapter.progress, time.monotonic()
        if adapter.usage != state["usage"]:
            state["usage"] = adapter.usage.copy()
            self._add("usage", adapter.usage)
        state["verdict"], state["source"] = adapter.verdict, adapter.source
        state["open_tool"] = self.cleaner(adapter.open_tool)
        state["session"] = self.cleaner(adapter.session)
        self._save()

    def _save(self) -> None:
        self.state["written"] = time.monotonic()
        write_state(self._folder, self.state)

    def _add(self, kind: EventKind, data: Mapping[str, Any]) -> None:
        count = self._counts[kind] = self._counts[kind] + 1
        limit = EVENT_LIMITS[kind]
        if count <= limit:
            size = self.journal.add(kind, self.cleaner(data))
            if kind == "step":
                self._step_bytes += size
                if self._step_bytes > STEP_BYTES:
                    self._counts[kind] = limit
        elif count == limit + 1:
            text = f"The journal takes no more {kind} events from this attempt."
            self.journal.add("step", Step(kind="info", text=text))
