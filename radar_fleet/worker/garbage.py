"""Giving things up: only what the laptop has said it holds, or what can be made again."""

import contextlib
import os
import time
from collections.abc import Collection
from pathlib import Path

from radar_fleet.system.files import remove_tree
from radar_fleet.worker.cache import Cache
from radar_fleet.worker.journal import JournalReader, ring
from radar_fleet.worker.layout import CODE, Layout, checked_name, read_record
from radar_fleet.worker.trees import Tree

_DAY = 24 * 3600
IDLE_TREE = 3 * _DAY
IDLE_SESSION = 14 * _DAY
IDLE_CODE = 30 * _DAY

_COLLECTOR = ".gc"  # owns a tree while it is emptied


def acknowledge(layout: Layout, attempt: str) -> None:
    folder = layout.live / checked_name(attempt)
    record = read_record(folder)
    journal = record and JournalReader(layout, record).skip_to_end()
    if not (record and journal and journal.ended and journal.last):
        return
    tree = Tree.of(layout.project(record["project"]), attempt)
    if tree and not journal.last["data"]["quarantine"]:
        tree.release()
    with contextlib.suppress(FileNotFoundError):  # another link was quicker
        folder.rename(layout.done / attempt)
    (layout.done / attempt / "pack").unlink(missing_ok=True)
    (layout.stops / attempt).unlink(missing_ok=True)


def collect_garbage(layout: Layout, keep: Collection[str]) -> dict[str, int]:
    """Remove the logs of acknowledged attempts but `keep`, and what has long been unused."""
    free = layout.disk_free()
    attempts = [folder for folder in layout.done.iterdir() if folder.name not in keep]
    live = set(os.listdir(layout.live))
    os.utime(CODE)
    for path in (
        *attempts,
        *_unused(layout.sessions, IDLE_SESSION),
        *(path for path in _unused(layout.stops, IDLE_SESSION) if path.name not in live),
        *_unused(layout.root / "code", IDLE_CODE),
        *(path for path in _unused(layout.bells, _DAY) if not ring(path, b"\n")),
    ):
        remove_tree(path)
    counts = {"attempts": len(attempts), "trees": 0, "quarantined": 0}
    short_of_space = layout.disk_free() < layout.settings["min_disk_mb"] << 20
    for project in layout.projects.iterdir():
        for tree in Tree.all(project):
            counts["trees"] += _collect_tree(layout, tree, 0 if short_of_space else IDLE_TREE)
            counts["quarantined"] += _is_quarantined(layout, tree)
        if not short_of_space:
            Cache(project).compact()
    return {**counts, "bytes": max(layout.disk_free() - free, 0)}


def _unused(folder: Path, seconds: float) -> list[Path]:
    return [path for path in folder.iterdir() if _age(path) > seconds]


def _age(path: Path) -> float:
    try:
        return time.time() - path.lstat().st_mtime
    except FileNotFoundError:
        return 0


def _is_quarantined(layout: Layout, tree: Tree) -> bool:
    owner = tree.owner
    return owner is not None and owner != _COLLECTOR and not (layout.live / owner).exists()


def _collect_tree(layout: Layout, tree: Tree, idle: float) -> bool:
    if tree.owner is None:
        if not (tree.path.exists() and _age(tree.folder) >= idle and tree.take(_COLLECTOR)):
            return False
    elif tree.owner == _COLLECTOR:
        if _age(tree.folder) < _DAY:  # or else that collection was cut short
            return False
    elif os.path.lexists(tree.path) or not _is_quarantined(layout, tree):
        return False  # a quarantined tree goes only when its user has removed it
    tree.empty()
    tree.release()
    return True
