"""What a keeper last knew, for readers that cannot ask it: an inspection, or its reaper."""

import contextlib
import os
from pathlib import Path
from typing import TypedDict, cast

from radar_fleet.protocol import Usage, Verdict
from radar_fleet.worker.journal import seal, unseal


class KeeperState(TypedDict):
    machine: str
    boot: str
    keeper: list[int]  # pid and start ticks, as is the next
    agent: list[int] | None
    written: float  # on the monotonic clock of that boot, as are the next two
    started: float | None
    progressed: float
    verdict: Verdict
    source: str
    open_tool: str | None
    session: str | None
    usage: Usage
    question: str | None


def write_state(folder: Path, state: KeeperState) -> None:
    """In place, as renaming over a file costs a flush. A torn line reads as no state at all."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder / "state", os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, seal(state))
        finally:
            os.close(descriptor)


def read_state(folder: Path) -> KeeperState | None:
    try:
        line = (folder / "state").read_bytes().partition(b"\n")[0]
        return cast("KeeperState | None", unseal(line))
    except OSError:
        return None
