"""Trunk, where work lands, and how it stands to the user's branch."""

import functools
from pathlib import Path
from typing import NamedTuple

from radar_fleet.errors import GitError, RadarError
from radar_fleet.model import TRUNK
from radar_fleet.repo.merge import merge
from radar_fleet.repo.publish import InTheWay, fast_forward, push, read_state
from radar_fleet.repo.repository import git_command
from radar_fleet.repo.signing import Identity
from radar_fleet.system.git import Git

# The newest commit that the user's branch and trunk have both held. Without it, a branch that was
# reset to drop some work would look merely behind, and publishing would bring that work back.
SHARED = "refs/radar/shared"

TRUNK_NAME = TRUNK.removeprefix("refs/heads/")


class Heads(NamedTuple):
    trunk: str
    main: str
    diverged: bool = False  # each has commits that the other lacks


class Trunk:
    """One project's trunk. Problems that only the user can settle are raised as RadarError."""

    def __init__(self, git: Git, branch: str) -> None:
        self.git = git
        self.branch = branch
        self.ref = f"refs/heads/{branch}"
        self.identity = Identity(git)
        self._settled: Heads | None = None

    @functools.cached_property
    def _common(self) -> Path:
        return Path(self.git.text("rev-parse", "--path-format=absolute", "--git-common-dir"))

    def unmoved(self) -> Heads | None:
        """The heads as we left them, if it is plain without asking git that they still are."""
        if heads := self._settled:
            # A ref's own file overrules any packed copy. Where it has none, git is asked.
            files = tuple(read_state(self._common / ref) for ref in (TRUNK, self.ref))
            return heads if files == (heads.trunk, heads.main) else None
        return None

    def take_in(self) -> Heads:
        """Make trunk if there is none, and let it follow the user's branch where it simply can."""
        self._settled = None
        heads = self._take_in()
        if not heads.diverged:
            self._settled = heads
        return heads

    def _take_in(self) -> Heads:
        rows = self.git.text(
            "for-each-ref", "--format=%(refname) %(objectname)", TRUNK, SHARED, self.ref
        )
        refs = dict(row.split(" ") for row in rows.split("\n") if row)
        main, trunk, shared = refs.get(self.ref), refs.get(TRUNK), refs.get(SHARED)
        if main is None:
            raise RadarError(
                f"{self.git.path} no longer has the branch {self.branch}.",
                "Bring it back, or set the project's `branch` to its new name.",
            )
        if trunk is None:
            self.git.run("update-ref", "-m", "radar: Start", TRUNK, main, "")
            trunk = main
        if main == shared and (main == trunk or self.git.is_ancestor(main, trunk)):
            return Heads(trunk, main)
        if self.git.is_ancestor(trunk, main):
            self.advance(trunk, main)
            trunk = main
        elif (
            shared
            and not self.git.is_ancestor(shared, main)
            and self.git.is_ancestor(shared, trunk)
        ):
            raise self._rewritten(shared, trunk)
        elif not self.git.is_ancestor(main, trunk):
            return Heads(trunk, main, diverged=True)
        self.git.run("update-ref", SHARED, main)
        return Heads(trunk, main)

    def join(self, heads: Heads) -> str:
        """A merge of the two heads, for the gate to judge. No branch moves."""
        tree, conflicts = merge(self.git, heads.main, heads.trunk)
        if conflicts:
            raise self.cannot_join(f"conflict with landed work in {', '.join(conflicts[:5])}")
        message = f"Merge {TRUNK_NAME} into {self.branch}\n"
        return self.identity.commit(tree, [heads.main, heads.trunk], message)

    def cannot_join(self, why: str) -> RadarError:
        return RadarError(
            f"Your new commits on {self.branch} {why}.",
            f"Merge the two yourself and put that right: `{self._on_main('merge', '--no-ff')}`.",
        )

    def advance(self, old: str, new: str) -> None:
        """Move trunk to a descendant, unless it has moved since `old` was read."""
        if old == new:
            return
        try:
            fast_forward(self.git, self._common, TRUNK, old, new)
        except InTheWay as error:
            raise InTheWay(
                f"{TRUNK_NAME} cannot move: {error.cause}.",
                "Work lands on that branch, so do your own on another.",
            ) from None
        if self._settled:
            self._settled = self._settled._replace(trunk=new)

    def holds(self, commit: str) -> bool:
        return self.git.is_ancestor(commit, TRUNK)

    def prove_signing(self, commit: str) -> None:
        self.identity = Identity(self.git)
        self.identity.prove(commit)

    def push(self, remote: str, commit: str, landed: str) -> None:
        """Fast-forward the remote's branch to `commit`, unless it is known to hold `landed`."""
        if self.git.is_ancestor(landed, f"refs/remotes/{remote}/{self.branch}"):
            return
        try:
            push(self.git, remote, self.ref, commit)
        except GitError as error:
            again = git_command(self.git.path, "push", remote, self.branch)
            raise RadarError(
                f"Landed work is not pushed to {remote}: {error.cause}",
                f"Pull if the remote has moved on, then run `{again}`.",
            ) from None

    def publish(self, heads: Heads) -> None:
        """Fast-forward the user's branch to trunk, or raise InTheWay."""
        try:
            fast_forward(self.git, self._common, self.ref, heads.main, heads.trunk)
        except InTheWay as error:
            raise InTheWay(
                f"Landed work waits on {TRUNK_NAME}, as {error.cause}.",
                f"When that is settled, catch up with `{self._on_main('merge')}`.",
            ) from None
        self.git.run("update-ref", SHARED, heads.trunk)
        self._settled = Heads(heads.trunk, heads.trunk)

    def _checkout(self) -> tuple[Path, bool]:
        """Where to work on the user's branch, and whether it is checked out there."""
        found = self.git.text("for-each-ref", "--format=%(worktreepath)", self.ref)
        return Path(found or self.git.path), bool(found)

    def _on_main(self, *args: str) -> str:
        path, is_current = self._checkout()
        switch = "" if is_current else f"{git_command(path, 'switch', self.branch)} && "
        return switch + git_command(path, *args, TRUNK_NAME)

    def _rewritten(self, shared: str, trunk: str) -> RadarError:
        cause = f"{self.branch} was rewritten: it no longer holds {shared[:10]}."
        if shared == trunk:
            follow = git_command(self.git.path, "branch", "-f", TRUNK_NAME, self.branch)
            return RadarError(cause, f"To go on from {self.branch} as it is now, run `{follow}`.")
        path, _ = self._checkout()
        replay = ("rebase", "--autostash", "--onto", self.branch, shared[:12], TRUNK_NAME)
        return RadarError(
            f"{cause} {TRUNK_NAME} has landed work that was never published.",
            f"Carry that work over with `{git_command(path, *replay)} && "
            f"{git_command(path, 'switch', '-C', self.branch)}`.",
        )
