"""Handing a task's work to the user, on a new branch in a worktree beside their checkout."""

import itertools
from pathlib import Path
from typing import NamedTuple

from radar_fleet.errors import RadarError
from radar_fleet.model import TRUNK
from radar_fleet.repo import merge
from radar_fleet.repo.bare import SHARED
from radar_fleet.repo.store import Store


class Worktree(NamedTuple):
    path: Path
    branch: str
    commit: str


def hand_over(store: Store, name: str, base: str, commit: str, path: Path | None) -> Worktree:
    """`name` is the task's or the attempt's. No branch or folder that exists is changed."""
    checkout = store.checkout
    if not store.whole({commit}, but=[base]):
        cause = f"The store no longer holds the work of {name}."
        raise RadarError(cause, "Snapshots are removed 30 days after their task has landed.")
    if path and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise RadarError(f"{path} exists already.", "Name a new or an empty folder.")
    if (trunk := store.resolve(TRUNK)) and not store.is_ancestor(base, trunk):
        # Otherwise submitting it would bring back the commits that the user has dropped.
        commit = merge.rebase(store, commit, trunk).commit
    taken = checkout.refs("refs/heads/radar")
    for free in itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2))):
        folder = path or checkout.path.with_name(f"{checkout.path.name}-{free}")
        if f"refs/heads/radar/{free}" not in taken and (path or not folder.exists()):
            break
    shared = store.resolve(SHARED)
    store.give(commit, checkout.whole({shared} if shared else set(), but=["--branches"]))
    checkout.run("worktree", "add", "--quiet", "-b", f"radar/{free}", "--", str(folder), commit)
    return Worktree(folder, f"radar/{free}", commit)
