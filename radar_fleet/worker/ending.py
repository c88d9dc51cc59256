"""The end of every attempt: save the tree, then write the last event."""

import contextlib
import os
import subprocess
import time
import traceback
from collections.abc import Iterable
from pathlib import Path

from radar_fleet.agents.contract import Conclusion
from radar_fleet.agents.exit_words import shorten
from radar_fleet.errors import RadarError
from radar_fleet.protocol import Ending, Fault, Record, Step, bare_ending
from radar_fleet.system.files import is_disk_full, remove_tree
from radar_fleet.system.secrets import secret_values
from radar_fleet.worker.journal import Journal
from radar_fleet.worker.layout import Layout, temporary
from radar_fleet.worker.output import Cleaner
from radar_fleet.worker.snapshot import take_snapshot
from radar_fleet.worker.trees import Tree

DISK_FULL = Conclusion("fault", "The host's disk is full.", "disk_full")


def stopped(reason: str) -> Conclusion:
    return Conclusion("stopped", f"Stopped on the coordinator's word: {reason}.")


def failure(layout: Layout, error: Exception, fault: Fault = "cannot_start") -> Conclusion:
    """Trouble of the host's own, which is never charged to the agent."""
    if is_disk_full(error) or layout.disk_is_full():
        return DISK_FULL
    if isinstance(error, RadarError):
        return Conclusion("fault", error.cause, fault, error.fix or None)
    return Conclusion("fault", f"{type(error).__name__}: {error}", fault)


def record_traceback(journal: Journal, error: Exception, secrets: Iterable[str]) -> None:
    """As a step of the attempt, for `radar logs`. A fork has nowhere to print it."""
    if not isinstance(error, RadarError):  # which explains itself
        text = "radar's worker failed.\n" + "".join(traceback.format_exception(error)).rstrip()
        clean = Cleaner([*secrets, *secret_values(os.environ)])
        journal.add("step", Step(kind="error", text=clean(text)))
        journal.flush()


def ending_for(record: Record, conclusion: Conclusion) -> Ending:
    """The ending of an attempt whose agent never ran."""
    ending = bare_ending(conclusion.fault, conclusion.detail)
    ending["outcome"], ending["fix"] = conclusion.outcome, conclusion.fix
    ending["reset_at"] = conclusion.reset_at
    if record["start"] != record["base"]:  # its work is what it started from
        ending["commit"] = record["start"]
    return ending


def finish(layout: Layout, record: Record, journal: Journal, ending: Ending, alone: bool) -> None:
    """`alone` says that none of the attempt's processes is left to change the tree."""
    folder = layout.live / record["attempt"]
    # These go first, as they may be what fills the disk.
    for path in (folder / "launch", folder / "secrets", folder / "scratch", temporary(record)):
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            remove_tree(path)
    tree = Tree.of(layout.project(record["project"]), record["attempt"])
    if tree:
        flaw = None if alone else "Some of its processes could not be ended."
        # Until `ready` is there, the tree is half reset and holds no work.
        if (folder / "ready").exists():
            flaw = _save(layout, tree, record, folder / "pack", ending) or flaw
        if flaw:
            ending["quarantine"] = str(tree.path)
            _add_detail(ending, shorten(flaw, 400))
    journal.add("ended", ending)
    while not journal.flush(durable=True):
        if tree:
            tree.give_up_reserve()
        time.sleep(0.5)


def _add_detail(ending: Ending, sentence: str) -> None:
    ending["detail"] = f"{ending['detail']} {sentence}".strip()


def _save(layout: Layout, tree: Tree, record: Record, pack: Path, ending: Ending) -> str | None:
    if layout.disk_is_full():
        tree.give_up_reserve()
    try:
        ending["commit"], flaw, absorbed = take_snapshot(tree, record, pack)
        if absorbed:
            folders = shorten(", ".join(absorbed), 400)
            _add_detail(ending, f"The files in {folders} were saved without the .git beside them.")
    except (RadarError, OSError) as error:
        pack.unlink(missing_ok=True)
        flaw = str(error)
    full = flaw and (is_disk_full(flaw) or layout.disk_is_full())
    if full and ending["outcome"] not in ("stopped", "question"):
        ending["outcome"], ending["fault"] = "fault", "disk_full"
    return flaw
