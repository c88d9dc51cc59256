"""Trunk, where work lands, and how it stands to the user's branch."""

import os
from pathlib import Path
from typing import NamedTuple

from radar_fleet.errors import GitError, RadarError
from radar_fleet.model import TRUNK
from radar_fleet.repo.bare import SHARED
from radar_fleet.repo.merge import merge
from radar_fleet.repo.publish import InTheWay, fast_forward, push, read_state
from radar_fleet.repo.repository import git_command
from radar_fleet.repo.signing import Identity
from radar_fleet.repo.store import Store
from radar_fleet.repo.trunk_copy import TrunkCopy


class Heads(NamedTuple):
    trunk: str
    main: str
    diverged: bool = False  # each has commits that the other lacks


class Trunk:
    """One project's trunk, in its store.

    What only the user can settle is raised with a `fix`. A checkout that is away just now raises a
    GitError without one.
    """

    def __init__(self, store: Store, branch: str) -> None:
        self.store = store
        self.checkout = store.checkout
        self.branch = branch
        self.ref = f"refs/heads/{branch}"
        self.identity = Identity(store.as_user)
        self.copy = TrunkCopy(store)
        self._common = Path()  # the checkout's git folder
        self._settled: Heads | None = None
        self._stamps: dict[tuple[Path, str], object] = {}

    def unmoved(self) -> Heads | None:
        """The heads as we left them, if it is plain without asking git that they still are."""
        same = all(_stamp(*place) == stamp for place, stamp in self._stamps.items())
        return self._settled if same else None

    def take_in(self) -> Heads:
        """Make trunk if there is none, and let it follow the user's branch where it simply can."""
        self._settled = None
        ask = ("rev-parse", "--path-format=absolute", "--git-common-dir")
        self._common = Path(self.checkout.text(*ask))
        # Taken before the refs are read, so that no move in between goes unseen.
        places = ((self._common, self.ref), (self._common, self.copy.ref), (self.store.path, TRUNK))
        self._stamps = {place: _stamp(*place) for place in places}
        heads = self._take_in()
        if self._show(heads) and not heads.diverged:
            self._settled = heads
        return heads

    def _take_in(self) -> Heads:
        store = self.store
        main = self.checkout.refs(self.ref).get(self.ref)
        if main is None:
            raise RadarError(
                f"{self.checkout.path} no longer has the branch {self.branch}.",
                "Bring it back, or set the project's `branch` to its new name.",
            )
        refs = store.refs(TRUNK, SHARED)
        trunk, shared = refs.get(TRUNK), refs.get(SHARED)
        if main not in (trunk, shared):
            store.take([main])
        if trunk and main == shared and store.is_ancestor(main, trunk):
            return Heads(trunk, main)
        if trunk is None or store.is_ancestor(trunk, main):
            self.advance(trunk or "", main)
            trunk = main
        elif shared and not store.is_ancestor(shared, main) and store.is_ancestor(shared, trunk):
            # A checkout that lacks all that was published to it is another repository.
            is_replaced = shared == trunk and not self.checkout.resolve(trunk)
            if not (is_replaced or self.copy.was_moved_onto(main)):
                raise self._rewritten(shared, Heads(trunk, main))
            # Landed tasks still name the old commits.
            store.set_refs({f"refs/radar/former/{trunk}": trunk, TRUNK: main, SHARED: main})
            trunk = main
        elif not store.is_ancestor(main, trunk):
            return Heads(trunk, main, diverged=True)
        store.set_refs({SHARED: main})
        return Heads(trunk, main)

    def join(self, heads: Heads) -> str:
        """A merge of the two heads, for the gate to judge. No branch moves."""
        tree, conflicts = merge(self.store, heads.main, heads.trunk)
        if conflicts:
            why = f"conflict with landed work in {', '.join(conflicts[:5])}"
            raise self.cannot_join(heads, why)
        message = f"Merge {self.copy.name} into {self.branch}\n"
        return self.identity.commit(tree, [heads.main, heads.trunk], message)

    def cannot_join(self, heads: Heads, why: str) -> RadarError:
        command = self._on_main("merge", "--no-ff", self._name_of(heads.trunk))
        return RadarError(
            f"Your new commits on {self.branch} {why}.",
            f"Merge the two yourself and put that right: `{command}`.",
        )

    def advance(self, old: str, new: str) -> None:
        """Move trunk to a descendant, unless it has moved since `old` was read."""
        if old != new:
            self.store.run("update-ref", TRUNK, new, old)
            self._stamps[self.store.path, TRUNK] = new
            self._settled = self._settled and self._settled._replace(trunk=new)

    def is_published(self) -> bool:
        """Whether the user's branch had all of trunk when it was last seen."""
        refs = self.store.refs(TRUNK, SHARED) if self.store.path.exists() else {}
        return refs.get(TRUNK) == refs.get(SHARED)

    def holds(self, commit: str) -> bool:
        return self.store.is_ancestor(commit, TRUNK)

    def prove_signing(self, commit: str) -> None:
        self.identity = Identity(self.store.as_user)
        self.identity.prove(commit)

    def push(self, remote: str, commit: str, landed: str) -> None:
        """Fast-forward the remote's branch to `commit`, unless it is known to hold `landed`."""
        if self.checkout.is_ancestor(landed, f"refs/remotes/{remote}/{self.branch}"):
            return
        try:
            push(self.checkout, remote, self.ref, commit)
        except GitError as error:
            again = git_command(self.checkout.path, "push", remote, self.branch)
            raise RadarError(
                f"Landed work is not pushed to {remote}: {error.cause}",
                f"Pull if the remote has moved on, then run `{again}`.",
            ) from None

    def publish(self, heads: Heads) -> None:
        """Fast-forward trunk's copy and the user's branch to trunk, or raise InTheWay."""
        if not self._show(heads):
            self._settled = None
        # git would change the checkout's files before it found the lock.
        if (lock := self._common / f"{self.ref}.lock").exists():
            raise GitError(f"{self.branch} cannot move while {lock} exists.")
        try:
            fast_forward(self.checkout, self._common, self.ref, heads.main, heads.trunk)
        except InTheWay as error:
            name = self._name_of(heads.trunk)
            raise InTheWay(
                f"Landed work waits on {name}, as {error.cause}.",
                f"When that is settled, catch up with `{self._on_main('merge', name)}`.",
            ) from None
        self.store.set_refs({SHARED: heads.trunk})
        self._stamps[self._common, self.ref] = heads.trunk
        self._settled = self._settled and Heads(heads.trunk, heads.trunk)

    def _show(self, heads: Heads) -> bool:
        """Give the checkout trunk's commits. False if the branch that shows them cannot move."""
        try:
            if self.copy.update(self._common, heads.trunk, heads.main):
                self._stamps[self._common, self.copy.ref] = heads.trunk
        except InTheWay:
            return False
        return True

    def _name_of(self, trunk: str) -> str:
        """What a command in the checkout can call this commit."""
        return self.copy.name if self.checkout.resolve(self.copy.ref) == trunk else trunk[:12]

    def _worktree(self) -> tuple[Path, bool]:
        """Where to work on the user's branch, and whether it is checked out there."""
        found = self.checkout.text("for-each-ref", "--format=%(worktreepath)", self.ref)
        return Path(found or self.checkout.path), bool(found)

    def _on_main(self, *args: str) -> str:
        path, is_current = self._worktree()
        switch = "" if is_current else f"{git_command(path, 'switch', self.branch)} && "
        return switch + git_command(path, *args)

    def _rewritten(self, shared: str, heads: Heads) -> RadarError:
        # A copy that has left trunk is the user's carrying out of these commands, so it stays.
        if not self.copy.has_left(heads.trunk):
            self._show(heads)
        name = self.copy.name
        cause = f"{self.branch} was rewritten: it no longer holds {shared[:10]}."
        if shared == heads.trunk:
            follow = git_command(self.checkout.path, "branch", "-f", name, self.branch)
            return RadarError(cause, f"To go on from {self.branch} as it is now, run `{follow}`.")
        path, _ = self._worktree()
        replay = ("rebase", "--autostash", "--onto", self.branch, shared[:12], name)
        return RadarError(
            f"{cause} {name} has landed work that was never published.",
            f"Carry that work over with `{git_command(path, *replay)} && "
            f"{git_command(path, 'switch', '-C', self.branch)}`.",
        )


def _stamp(folder: Path, ref: str) -> object:
    """Something that changes whenever the ref does: its own file, or else the packed refs."""
    if commit := read_state(folder / ref):
        return commit
    shared = (folder / name for name in ("packed-refs", "reftable/tables.list"))
    found = [os.stat(path) for path in shared if os.path.exists(path)]
    return [(status.st_ino, status.st_mtime_ns, status.st_size) for status in found]
