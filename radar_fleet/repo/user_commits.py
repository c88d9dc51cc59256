"""Work that the user brings, as one commit on a base like any agent's."""

from pathlib import Path
from typing import NamedTuple

from radar_fleet.errors import RadarError, Refused
from radar_fleet.model import TRUNK, Task
from radar_fleet.repo import merge, trailers
from radar_fleet.repo.repository import git_command
from radar_fleet.repo.store import Store
from radar_fleet.system.git import Git
from radar_fleet.system.patterns import exactly


class OwnCommit(NamedTuple):
    base: str
    commit: str


def submission(git: Store, branch: str, ref: str, folder: Path) -> OwnCommit | None:
    """All that `ref` adds to trunk and the user's branch. None if they hold it already.

    In a worktree of the project, `folder` decides what HEAD means.
    """
    ask = ("rev-parse", "--path-format=absolute", "--git-common-dir")
    is_worktree = Git(folder).run(*ask, check=False).stdout == git.checkout.run(*ask).stdout
    commit = (Git(folder) if is_worktree else git.checkout).resolve(ref)
    if commit is None:
        cause = f"{git.checkout.path} has no commit {ref}."
        raise RadarError(cause, "Name a branch, a tag or a commit.")
    git.take([commit])
    heads = filter(None, _heads(git, branch))
    base = git.run("merge-base", commit, *heads, check=False).stdout.decode().strip()
    if not base:
        raise RadarError(f"{ref} shares no history with {branch}.", f"Rebase it on {branch}.")
    return None if base == commit else _keep(git, f"{commit}^{{tree}}", base, f"Submit {commit}")


def reversal(git: Store, branch: str, task: Task) -> tuple[OwnCommit, tuple[str, ...]]:
    """Trunk without a landed task's change, and globs for the files that this touches."""
    commit, (trunk, main) = task.landed or "", _heads(git, branch)
    base = main if main and (not trunk or git.is_ancestor(trunk, main)) else trunk
    by_hand = f"Revert it yourself, with `{git_command(git.checkout.path, 'revert', commit[:12])}`."
    if not base or not git.is_ancestor(commit, base):
        cause = f"{branch} no longer holds {commit[:12]}, as which {task.name} landed."
        raise Refused(cause, "If its history was rewritten, find the commit and `git revert` it.")
    if f"{trailers.TASK}: {task.name}" not in git.text("cat-file", "commit", commit).split("\n"):
        cause = f"{task.name} has no commit of its own: trunk already held its work."
        raise Refused(cause, "Find the commit that did that work, and `git revert` it.")
    tree, conflicts = merge.undo(git, commit, base)
    if conflicts:
        cause = f"Later commits changed the same lines of {', '.join(conflicts[:5])}."
        raise Refused(cause, by_hand, task=task.id)
    changed = merge.changed_paths(git, base, tree)
    if not changed:
        fix = f"`radar task retire {task.name}` stops its command from gating."
        raise Refused(f"Nothing of {task.name}'s change is left on {branch}.", fix, task=task.id)
    return _keep(git, tree, base, f"Revert {task.name}"), tuple(map(exactly, changed))


def _heads(store: Store, branch: str) -> tuple[str | None, str | None]:
    """Trunk, and the user's branch as it is now."""
    if main := store.checkout.resolve(f"refs/heads/{branch}"):
        store.take([main])
    return store.resolve(TRUNK), main


def _keep(git: Git, tree: str, base: str, message: str) -> OwnCommit:
    commit = git.commit_tree(tree, base, message)
    git.run("update-ref", f"refs/radar/submitted/{commit}", commit)
    return OwnCommit(base, commit)
