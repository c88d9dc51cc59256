"""Saving a tree as one commit on its base, in a pack that waits for the laptop."""

import contextlib
import filecmp
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from radar_fleet.environment.provision import provisioned
from radar_fleet.errors import GitError
from radar_fleet.protocol import Record
from radar_fleet.system.files import sync_folder
from radar_fleet.worker.cache import PlainGit
from radar_fleet.worker.packs import HEADER, PACK_LIMIT, object_count, write_pack
from radar_fleet.worker.trees import Tree

# git leaves out a folder that it cannot read, says one of these, and exits with 0.
_UNREADABLE = ("Permission denied", "could not open directory")


class Snapshot(NamedTuple):
    commit: str | None  # None: the tree equals the base
    flaw: str | None  # what the commit lacks, for which the tree must be kept
    absorbed: list[str]  # folders with a .git of their own, saved as ordinary files


def take_snapshot(tree: Tree, record: Record, pack: Path) -> Snapshot:
    if tree.path.is_symlink() or not tree.path.is_dir():
        raise GitError("The tree is no longer a folder.")
    (tree.own_git_dir / "index.lock").unlink(missing_ok=True)  # left by a keeper that was killed
    flaw, absorbed = _stage(tree, record["start"])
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


def _stage(tree: Tree, start: str) -> tuple[str | None, list[str]]:
    """Put into the keeper's index all that the agent changed. Returns `flaw` and `absorbed`."""
    # A .gitignore outranks the list of exclusions, so git alone may take provisioned paths.
    given = tuple(f"{path.rstrip('/')}/" for path in provisioned(tree.provisions))
    nested, refusal = _add_all(tree, given)
    if refusal:
        tree.make_readable()
        more, refusal = _add_all(tree, given)
        nested += more

    fields = tree.git.paths("diff-index", "--cached", "-z", start)
    changes = dict(zip(fields[1::2], map(str.split, fields[::2]), strict=True))
    unwanted = [path for path in changes if f"{path}/".startswith(given)]
    edited = [path for path, (old, new, *_) in changes.items() if old == f":{new}"]
    if unwanted := unwanted + _only_converted(tree, start, edited):
        args = ("reset", "-q", start, "--pathspec-from-file=-", "--pathspec-file-nul")
        tree.git.run(*args, stdin=_separated(unwanted))

    if refusal:
        return f"Some files could not be saved: {refusal}", []
    if copies := [folder for folder in nested if _is_copy(tree.path / folder)]:
        flaw = (
            f"{copies[0]} is a git repository of its own: a clone, a worktree or a submodule."
            f" Remove {copies[0]}/.git if its files belong to the work, or else the whole folder."
        )
        return flaw, []
    return None, nested


def _add_all(tree: Tree, given: tuple[str, ...]) -> tuple[list[str], str]:
    """The nested repositories that were found, and what git said if it left anything out."""
    git = tree.git
    runs = []
    if forced := _forced(tree):
        args = ("update-index", "--add", "--replace", "-z", "--stdin")
        runs.append(git.run(*args, stdin=_separated(forced), check=False))
    nested = _open_nested_repositories(tree, given)
    runs.append(added := git.run("add", "--all", "--ignore-errors", check=False))
    said = b"".join(run.stderr for run in runs).decode(errors="replace")
    if added.returncode not in (0, 1) and not any(words in said for words in _UNREADABLE):
        raise GitError(f"git add failed: {said.strip()}")
    if any(run.returncode for run in runs) or any(words in said for words in _UNREADABLE):
        return nested, " ".join(said.splitlines()[:3]) or "git gave no reason."
    return nested, ""


def _forced(tree: Tree) -> list[str]:
    """The ignored files that the agent gave to `git add --force`."""
    index = tree.agent_git_dir / "index"
    if not index.is_file() or filecmp.cmp(index, tree.own_git_dir / "index"):
        return []
    args = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    listed = tree.git.run(*args, env={"GIT_INDEX_FILE": str(index)}, check=False).stdout
    return [path for path in os.fsdecode(listed).split("\0") if os.path.isfile(tree.path / path)]


def _open_nested_repositories(tree: Tree, given: tuple[str, ...]) -> list[str]:
    """Make git look into the new folders that have a .git, as scaffolders leave them.

    It does so for any folder of which the index holds a file. So each gets an entry for a file
    that is not there, which `git add` then drops.
    """
    git = tree.git
    opened: list[str] = []
    # Only --killed lists a folder that has taken the place of a file.
    listing = ("ls-files", "-z", "--others", "--killed", "--exclude-standard")
    while found := sorted(
        {
            path[:-1]
            for path in git.paths(*listing)
            if path[-1] == "/" and not path.startswith(given)
        }
        - set(opened)
    ):
        empty = git.text("hash-object", "-w", "--stdin")
        entries = (f"100644 {empty}\t{folder}/.radar-placeholder" for folder in found)
        git.run("update-index", "-z", "--index-info", stdin=_separated(entries))
        opened += found
    return opened


def _is_copy(folder: Path) -> bool:
    """Whether its files came from another repository, so that it may be there only to be read."""
    config = folder / ".git/config"
    return not config.is_file() or b"[remote " in config.read_bytes()


def _only_converted(tree: Tree, start: str, edited: list[str]) -> list[str]:
    """Those of `edited` that still hold the bytes that were checked out.

    They differ only as `git add` converted them, under an attribute such as `eol` or `ident`
    that is newer than their last commit.
    """
    same: list[str] = []
    if not edited:
        return same
    with tempfile.TemporaryDirectory(dir=tree.folder) as scratch:
        fresh = Path(scratch, "tree")
        fresh.mkdir()
        env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(fresh)}
        git = PlainGit(fresh, tree.own_git_dir, env)
        git.run("read-tree", start)
        git.run("checkout-index", "-z", "--stdin", stdin=_separated(edited))
        for path in edited:
            with contextlib.suppress(OSError):
                is_link = (fresh / path).is_symlink()
                if not is_link and filecmp.cmp(fresh / path, tree.path / path, shallow=False):
                    same.append(path)
    return same


def _separated(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))
