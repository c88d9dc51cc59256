"""Saving a tree as one commit on its base, in a pack that waits for the laptop."""

import filecmp
import os
from pathlib import Path
from typing import NamedTuple

from radar_fleet.environment.provision import provisioned
from radar_fleet.errors import GitError
from radar_fleet.protocol import Record
from radar_fleet.system.files import sync_folder
from radar_fleet.worker.packs import HEADER, PACK_LIMIT, object_count, write_pack
from radar_fleet.worker.trees import Tree


class Snapshot(NamedTuple):
    commit: str | None  # None: the tree equals the base
    flaw: str | None = None  # what the commit lacks, for which the tree must be kept


def untouched(record: Record) -> Snapshot:
    """The work of an attempt that changed nothing: what it started from."""
    return Snapshot(None if record["start"] == record["base"] else record["start"])


def take_snapshot(tree: Tree, record: Record, pack: Path) -> Snapshot:
    if tree.path.is_symlink() or not tree.path.is_dir():
        raise GitError("The tree is no longer a folder.")
    (tree.own_git_dir / "index.lock").unlink(missing_ok=True)  # left by a keeper that was killed
    flaw = _stage(tree, record["start"])
    git = tree.git
    root = git.text("write-tree")
    commit = git.commit_tree(root, record["base"], f"Snapshot of {record['attempt']}\n")
    with pack.open("w+b", buffering=0) as file:
        write_pack(git, [commit], [record["base"]], file)
        if file.tell() > PACK_LIMIT:
            raise GitError(f"The changes take over {PACK_LIMIT >> 30} GB.")
        only_commit = object_count(os.pread(file.fileno(), HEADER, 0)) == 1
        if only_commit and root == git.text("rev-parse", f"{record['base']}^{{tree}}"):
            return Snapshot(None, flaw)
        os.fsync(file.fileno())
    sync_folder(pack.parent)
    return Snapshot(commit, flaw)


def _stage(tree: Tree, start: str) -> str | None:
    """Put the tree into the keeper's index. Returns what could not go in."""
    git, forced = tree.git, _add_forced(tree)
    added = git.run("add", "--all", "--verbose", "--ignore-errors", check=False)
    said = added.stderr.decode(errors="replace")
    if added.returncode not in (0, 1):
        raise GitError(f"git add failed: {said.strip()}")
    lines = os.fsdecode(added.stdout).splitlines()
    paths = [line[5:-1] for line in lines if line.startswith("add '")] + forced
    nested = _nested_repositories(tree.path, paths)
    # A .gitignore outranks the list of exclusions, so provisioned paths may have gone in.
    unwanted = [path.rstrip("/") for path in provisioned(tree.provisions)]
    folders = tuple(f"{path}/" for path in unwanted)
    unwanted = [path for path in paths if f"{path}/".startswith(folders)]
    if unwanted := unwanted + [path for path in paths if path.rstrip("/") in nested]:
        args = ("reset", "-q", start, "--pathspec-from-file=-", "--pathspec-file-nul")
        git.run(*args, stdin=_separated(unwanted))
    if nested:
        return f"{min(nested)} is a git repository of its own."
    errors = [line for line in said.splitlines() if not line.startswith(("hint:", "warning: in "))]
    if added.returncode or "could not open directory" in said:
        return f"Some files could not be saved: {' '.join(errors[:3])}"
    return None


def _add_forced(tree: Tree) -> list[str]:
    """Stage the ignored files that the agent gave to `git add --force`."""
    index = tree.agent_git_dir / "index"
    if not index.is_file() or filecmp.cmp(index, tree.own_git_dir / "index"):
        return []
    git, args = tree.git, ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    listed = git.run(*args, env={"GIT_INDEX_FILE": str(index)}, check=False).stdout
    paths = [path for path in os.fsdecode(listed).split("\0") if (tree.path / path).is_file()]
    if paths:
        git.run("update-index", "--add", "-z", "--stdin", stdin=_separated(paths), check=False)
    return paths


def _nested_repositories(root: Path, paths: list[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        path = path.rstrip("/")
        while path and path not in folders:
            folders.add(path)
            path = os.path.dirname(path)
    real = (path for path in folders if not os.path.islink(f"{root}/{path}"))
    return {path for path in real if os.path.lexists(f"{root}/{path}/.git")}


def _separated(paths: list[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))
