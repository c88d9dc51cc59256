"""Merging in the object store alone: no checkout, index or branch of the user's is touched."""

import os
import re
import tempfile
from collections.abc import Collection, Mapping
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


class WorkCommit(NamedTuple):
    """A piece of work: one commit on its base."""

    commit: str
    tree: str
    base: str
    stranded: bool  # the history that it is to join does not hold its base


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


def snapshots(git: Git, commits: Collection[str], onto: str) -> dict[str, WorkCommit]:
    """Those of `commits` that `onto` does not hold, described in one call."""
    wanted = "".join(f"{commit}\n" for commit in (*commits, f"^{onto}")).encode()
    listed = git.text(
        "rev-list", "--no-commit-header", "--format=%H %T %P", "--stdin", stdin=wanted
    )
    outside = {row[0]: row for row in map(str.split, listed.splitlines())}
    return {
        commit: WorkCommit(commit, row[1], row[2], stranded=row[2] in outside)
        for commit in commits
        if (row := outside.get(commit))
    }


def apply(git: Git, work: WorkCommit, onto: str) -> Merged:
    """The tree of `onto` with the change from `work`'s base to `work`, and nothing else."""
    if work.base == onto:
        return Merged(work.tree, [])
    if work.stranded:
        # A plain merge would bring back the commits that the user dropped. Before 2.40 git
        # cannot be told the merge base, so `onto` is given the parent that makes it so.
        onto = git.commit_tree(f"{onto}^{{tree}}", work.base, "The new base")
    return merge(git, onto, work.commit)


def rebase(git: Git, commit: str, onto: str) -> Rebased:
    """A one-commit snapshot as one internal commit on `onto`, with markers where it conflicts."""
    work = snapshots(git, [commit], onto).get(commit)
    if work is None:
        return Rebased(onto, [])
    if work.base == onto:
        return Rebased(commit, [])
    tree, conflicts = apply(git, work, onto)
    return Rebased(git.commit_tree(tree, onto, "Carry the work to a new base"), conflicts)


def undo(git: Git, commit: str, onto: str) -> Merged:
    """The tree of `onto` without the change that `commit` made."""
    tree = git.text("rev-parse", f"{commit}^^{{tree}}")
    inverse = git.commit_tree(tree, commit, "Undo")
    return apply(git, WorkCommit(inverse, tree, commit, stranded=True), onto)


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


_MARKER = "(<{7}|>{7}|[|]{7})( |\r?$)"
_ADDED_MARKER = re.compile(rf"^\+{_MARKER}".encode(), re.MULTILINE)
_OUR_MARKER = re.compile(rb"^\+(<{7}|>{7}) [0-9a-f]{40}", re.MULTILINE)
_SET_ASIDE = re.compile(r"~[0-9a-f]{40}$")  # where git puts a file that clashes with a folder


def debris(git: Git, old: str, new: str) -> dict[str, bool]:
    """The files in which `new` adds the remains of a conflict.

    The value is true where they come from one of our own merges, and so cannot be test data.
    """
    diff = ("diff-tree", "-r", "--text", "-M")
    found = {}
    fields = iter(git.paths(*diff, "-z", "--name-status", f"-G^{_MARKER}", old, new))
    for status in fields:
        paths = [next(fields) for _ in range(2 if status[0] == "R" else 1)]
        patch = git.run("--literal-pathspecs", *diff, "-U0", old, new, "--", *paths).stdout
        if _ADDED_MARKER.search(patch):
            found[paths[-1]] = bool(_OUR_MARKER.search(patch))
    return found


def set_aside(paths: Collection[str]) -> list[str]:
    """Those of `paths` that only a conflict between a file and a folder can have made."""
    return [path for path in paths if _SET_ASIDE.search(path)]
