"""A bounded look at an attempt. It gathers evidence for a reader, and authorises nothing."""

import contextlib
import os
import sys
import time
from collections import deque
from pathlib import Path
from typing import Any

from radar_fleet.protocol import Record, Verdict
from radar_fleet.system import processes
from radar_fleet.worker.journal import JournalReader
from radar_fleet.worker.layout import CODE, Layout, stored_secrets
from radar_fleet.worker.output import Cleaner
from radar_fleet.worker.state import KeeperState, read_state
from radar_fleet.worker.trees import Tree

MOST_PROCESSES = 256
MOST_SECONDS = 2.0
MOST_FILES = 20_000

_SAMPLE = 0.25  # between the two readings of CPU time
_RECENT = 10
_LAST_OUTPUT = 2000
_COMMAND = 300


def has_psutil(layout: Layout) -> bool:
    """Look for the host's own psutil, then one installed for the worker, then the shipped copy."""
    sys.path += [str(p) for p in (layout.root / "site", CODE / "vendor") if str(p) not in sys.path]
    try:
        import psutil  # noqa: F401
    except (ImportError, OSError):
        return False
    return True


def recovery_record(layout: Layout, record: Record, cursor: int | None) -> dict[str, Any]:
    """`cursor` is how far the coordinator has read, if that is known."""
    began = time.monotonic()
    end = began + MOST_SECONDS
    folder = layout.find(record["attempt"]) or layout.live / record["attempt"]
    journal, state = JournalReader(layout, record).skip_to_end(), read_state(folder)
    here = state if state and state["boot"] == processes.boot_id() else None
    endpoint = "dead" if journal.ended else _endpoint(state)
    verdict, source = _verdict(record, journal.ended, endpoint, state, here is not None)
    cleaner = Cleaner(stored_secrets(folder))
    running = here if endpoint == "alive" else None
    tree = Tree.of(layout.project(record["project"]), record["attempt"])
    evidence = {
        "quiet": round(time.monotonic() - running["progressed"], 1) if running else None,
        "open_tool": state["open_tool"] if state else None,
        "last_output": _last_output(folder / "log"),
        **_processes(layout, running, cleaner, end - MOST_SECONDS / 4),
        "recent_writes": _recent_writes(tree.path, end - MOST_SECONDS / 8) if tree else None,
        "seconds": round(time.monotonic() - began, 2),
    }
    wait = f"Leave it to its deadline, or start it again with `radar recover {record['task']}`."
    behind = None if cursor is None else max(journal.head - cursor, 0)
    return {
        "task": record["task"],
        "attempt": record["attempt"],
        "incarnation": record["incarnation"],
        "verdict": verdict,
        "source": source,
        "endpoint": endpoint,
        "evidence": cleaner(evidence),
        "queue": {"head": journal.head, "cursor": cursor, "behind": behind},
        "next_action": "Collect its work with `radar collect`." if verdict == "dead" else wait,
        "restart_authorized": False,
    }


def _endpoint(state: KeeperState | None) -> str:
    if state is None:
        return "unknown"
    if state["boot"] != processes.boot_id():  # a reboot, or another machine with the same folder
        return "dead" if state["machine"] == os.uname().nodename else "unknown"
    identities = filter(None, (state["keeper"], state["agent"]))
    try:
        return "alive" if any(processes.is_running(*each) for each in identities) else "dead"
    except OSError:
        return "unknown"


def _verdict(
    record: Record, ended: bool, endpoint: str, state: KeeperState | None, here: bool
) -> tuple[Verdict, str]:
    if endpoint == "dead":
        return "dead", "journal" if ended else "process"
    if state is None:
        return "unknown", "no record"
    if not here:
        return "unknown", "another machine"
    if time.monotonic() - state["written"] > 3 * record["heartbeat"] + MOST_SECONDS:
        return "unknown", "stale record"
    return state["verdict"], state["source"]


def _last_output(log: Path) -> str | None:
    try:
        with log.open("rb") as file:
            file.seek(max(log.stat().st_size - _LAST_OUTPUT, 0))
            return file.read(_LAST_OUTPUT).decode(errors="replace")
    except OSError:
        return None


def _processes(
    layout: Layout, state: KeeperState | None, cleaner: Cleaner, end: float
) -> dict[str, Any]:
    unknown = {"processes": None, "process_count": None, "cpu_percent": None}
    if state is None or not has_psutil(layout):
        return unknown
    import psutil

    try:
        found = processes.descendants(state["keeper"][0])
    except OSError:
        return unknown
    sampled = []
    for each in found[:MOST_PROCESSES]:
        if time.monotonic() > end - 2 * _SAMPLE:
            break
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(each.pid)
            sampled.append((process, sum(process.cpu_times()[:4]), time.monotonic()))
    time.sleep(_SAMPLE)  # one reading says nothing about now
    rows: list[dict[str, Any]] = []
    for process, before, then in sampled:
        if time.monotonic() > end:
            break
        with contextlib.suppress(psutil.Error), process.oneshot():
            used = sum(process.cpu_times()[:4])
            row = {
                "pid": process.pid,
                "parent": process.ppid(),
                "command": cleaner.redact(" ".join(process.cmdline()))[:_COMMAND],
                "status": process.status(),
                "cpu_seconds": round(used, 2),
                "cpu_percent": round(100 * (used - before) / (time.monotonic() - then), 1),
                "memory": process.memory_info().rss,
            }
            rows.append(row)
    total = round(sum(row["cpu_percent"] for row in rows), 1) if rows else None
    return {"processes": rows, "process_count": len(found), "cpu_percent": total}


def _recent_writes(root: Path, end: float) -> list[dict[str, Any]]:
    """The newest files among the first so many, nearest the root first."""
    seen: list[tuple[float, str]] = []
    folders, left = deque([str(root)]), MOST_FILES
    while folders and left > 0:
        with contextlib.suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                left = left - 1 if time.monotonic() < end else 0
                if left <= 0:
                    break
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif entry.name != ".git":
                    seen.append((entry.stat(follow_symlinks=False).st_mtime, entry.path))
    return [
        {"path": os.path.relpath(path, root)[:_COMMAND], "age": round(time.time() - mtime, 1)}
        for mtime, path in sorted(seen, reverse=True)[:_RECENT]
    ]
