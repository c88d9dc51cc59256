"""Saving a tree as one commit on its base, in a pack that waits for the laptop."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from radar_fleet.errors import GitError
from radar_fleet.protocol import Record
from radar_fleet.system.files import sync_folder
from radar_fleet.worker.packs import HEADER, PACK_LIMIT, object_count, write_pack
from radar_fleet.worker.staging import stage
from radar_fleet.worker.trees import Tree


class Snapshot(NamedTuple):
    commit: str | None  # None: the tree equals the base
    flaw: str | None = None  # what the commit lacks, for which the tree must be kept
    absorbed: Sequence[str] = ()  # folders with a .git of their own, saved as ordinary files


def untouched(record: Record) -> Snapshot:
    """The work of an attempt that changed nothing: what it started from."""
    return Snapshot(None if record["start"] == record["base"] else record["start"])


def take_snapshot(tree: Tree, record: Record, pack: Path) -> Snapshot:
    if tree.path.is_symlink() or not tree.path.is_dir():
        raise GitError("The tree is no longer a folder.")
    (tree.own_git_dir / "index.lock").unlink(missing_ok=True)  # left by a keeper that was killed
    flaw, absorbed = stage(tree, record["start"])
    git = tree.git
    root = git.text("write-tree")
    commit = git.commit_tree(root, record["base"], f"Snapshot of {record['attempt']}\n")
    with pack.open("w+b", buffering=0) as file:
        write_pack(git, [commit], [record["base"]], file)
        if file.tell() > PACK_LIMIT:
            raise GitError(f"The changes take over {PACK_LIMIT >> 30} GB.")
        only_commit = object_count(os.pread(file.fileno(), HEADER, 0)) == 1
        if only_commit and root == git.text("rev-parse", f"{record['base']}^{{tree}}"):
            return Snapshot(None, flaw, absorbed)
        os.fsync(file.fileno())
    sync_folder(pack.parent)
    return Snapshot(commit, flaw, absorbed)
