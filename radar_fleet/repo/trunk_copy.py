"""The branch that shows trunk in the user's repository. Trunk never takes commits from it."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from radar_fleet.repo.bare import COPY_NAME, PUBLISHED, TRUNK_NAME
from radar_fleet.repo.publish import fast_forward, read_state
from radar_fleet.repo.store import Store
from radar_fleet.system.files import replace_file


class TrunkCopy:
    def __init__(self, store: Store) -> None:
        self._store, self._checkout = store, store.checkout

    @property
    def name(self) -> str:
        """Empty until the first update."""
        return read_state(self._store.path / COPY_NAME)

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.name or TRUNK_NAME}"

    def update(self, common: Path, trunk: str, main: str) -> bool:
        """Bring the branch to `trunk`, or raise InTheWay. Returns whether it had to move."""
        at = self._tip()
        if not self.name or (at and not self._store.is_ancestor(at, trunk)):
            # It is another project's or another home's, or the user has committed on it.
            taken = self._checkout.refs("refs/heads/radar")
            name = next(name for name in self._names() if f"refs/heads/{name}" not in taken)
            replace_file(self._store.path / COPY_NAME, name.encode())
            at = None
        if at != trunk:
            if trunk != main:
                self._store.give(trunk, filter(None, (main, at)))
            fast_forward(self._checkout, common, self.ref, at or "", trunk)
        self._store.set_refs({PUBLISHED: trunk})
        return at != trunk

    def has_left(self, trunk: str) -> bool:
        at = self._tip()
        return at is not None and not self._store.is_ancestor(at, trunk)

    def was_moved_onto(self, main: str) -> bool:
        """Whether the user has put the branch on a commit of their own branch."""
        at = self._tip()
        if at is None or at == self._store.resolve(PUBLISHED):
            return False
        return self._store.is_ancestor(at, main)

    def _tip(self) -> str | None:
        return self._checkout.refs(self.ref).get(self.ref)

    def _names(self) -> Iterator[str]:
        # git allows no two dots in a row, and no `.lock` or dot at the end.
        project = re.sub(r"\.(?=\.|lock$|$)", "-", self._store.project.name)
        yield from (TRUNK_NAME, f"{TRUNK_NAME}-{project}")
        yield from (f"{TRUNK_NAME}-{project}-{number}" for number in itertools.count(2))
