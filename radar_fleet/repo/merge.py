"""Merging in the object store alone: no checkout, index or branch of the user's is touched."""

import os
import tempfile
from collections.abc import Mapping
from typing import NamedTuple

from radar_fleet.errors import GitError
from radar_fleet.repo.objects import Entry, index_line, objects
from radar_fleet.repo.store import Store
from radar_fleet.system.git import Git


class Merged(NamedTuple):
    tree: str  # with markers where it conflicts
    conflicts: list[str]


class Rebased(NamedTuple):
    commit: str
    conflicts: list[str]


def merge(git: Git, ours: str, theirs: str) -> Merged:
    """In a project's store, the merge follows the settings and attributes of the checkout."""
    args = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
    done = (git.as_user if isinstance(git, Store) else git).run(*args, check=False)
    if done.returncode not in (0, 1) or not done.stdout:
        said = done.stderr.decode(errors="replace").strip()
        raise GitError(f"git merge-tree failed in {git.path}: {said}")
    tree, *paths = os.fsdecode(done.stdout).rstrip("\0").split("\0")
    # git can report a conflict, such as a folder renamed two ways, without naming any file.
    return Merged(tree, paths or (["."] if done.returncode else []))


def apply(git: Git, commit: str, onto: str, *, holds_base: bool = False) -> Merged:
    """The tree of `onto` with the change that `commit` made to its parent, and nothing else."""
    if (base := objects(git).parent_of(commit)) == onto:
        return Merged(objects(git).tree_of(commit), [])
    if holds_base:
        return merge(git, onto, commit)
    # A plain merge would bring back any commits that the user dropped. Before 2.40 git cannot be
    # told the merge base, so `onto` is given the parent that makes it so.
    return merge(git, git.commit_tree(f"{onto}^{{tree}}", base, "The new base"), commit)


def rebase(git: Git, commit: str, onto: str) -> Rebased:
    """A one-commit snapshot as one internal commit on `onto`, with markers where it conflicts."""
    if git.is_ancestor(commit, onto):
        return Rebased(onto, [])
    if objects(git).parent_of(commit) == onto:
        return Rebased(commit, [])
    tree, conflicts = apply(git, commit, onto)
    return Rebased(git.commit_tree(tree, onto, "Carry the work to a new base"), conflicts)


def undo(git: Git, commit: str, onto: str) -> Merged:
    """The tree of `onto` without the change that `commit` made."""
    return apply(git, git.commit_tree(f"{commit}^^{{tree}}", commit, "Undo"), onto)


def with_files(git: Git, commit: str, files: Mapping[str, bytes], *, parent: str) -> str:
    """One internal commit on `parent` that holds the tree of `commit` plus `files`."""
    entries = {
        name: new_file(git, data, "100755" if data.startswith(b"#!") else "100644")
        for name, data in files.items()
    }
    return with_entries(git, commit, entries, parent, "Add the task's pinned files")


def new_file(git: Git, content: bytes, mode: str = "100644") -> Entry:
    return Entry(mode, git.text("hash-object", "-w", "--no-filters", "--stdin", stdin=content))


def with_entries(
    git: Git, commit: str, entries: Mapping[str, Entry | None], parent: str, message: str
) -> str:
    """One internal commit on `parent` that holds the tree of `commit` with these. None deletes."""
    deletes_first = sorted(entries.items(), key=lambda item: item[1] is not None)
    lines = b"".join(index_line(path, entry) for path, entry in deletes_first)
    with tempfile.TemporaryDirectory(prefix="radar-index-") as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        git.run("read-tree", commit, env=env)
        git.run("update-index", "-z", "--index-info", stdin=lines, env=env)
        tree = git.text("write-tree", env=env)
    return git.commit_tree(tree, parent, message)


def changed_paths(git: Git, old: str, new: str) -> list[str]:
    return [change.path for change in objects(git).changes(old, new)]
