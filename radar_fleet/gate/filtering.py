"""Giving work the form in which the user's git would store it, before it is checked."""

import posixpath
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from radar_fleet.errors import RadarError
from radar_fleet.repo import merge
from radar_fleet.repo.filters import Filters, filters_of
from radar_fleet.repo.objects import LINK, SUBMODULE, objects
from radar_fleet.repo.store import Store


class Unfilterable(RadarError):
    """The work changes a file in a way that no filter can store."""


class Unfiltered(NamedTuple):
    """A task's work, as it comes from a host."""

    base: str
    given: str  # the base with the files that the user pinned
    commit: str
    ref: str  # keeps the task's last filtered work, which is what a retry starts from
    is_users: bool  # their own git made it, and has run the filters


class Filtered(NamedTuple):
    commit: str
    holds: dict[str, str]  # paths that only the user may let through, each with why


def apply_filters(
    store: Store, checkout: Path, work: Unfiltered, is_free: Callable[[str], bool]
) -> Filtered:
    """May raise `FilterError` or `Unfilterable`. Doing this twice changes nothing."""
    if work.is_users:
        store.run("update-ref", work.ref, work.commit)
        return Filtered(work.commit, {})
    if not _may_have_filters(store, work):
        return Filtered(work.commit, {})
    with filters_of(checkout, store.objects) as filters:
        job = _Filtering(store, filters, work)
        holds = job.steering() | job.moved_out()
        if held := {path: why for path, why in holds.items() if not is_free(path)}:
            return Filtered(work.commit, held)
        return job.cleaned()


def _may_have_filters(store: Store, work: Unfiltered) -> bool:
    """Most repositories have none, and asking git for attributes reads a whole tree."""
    read = objects(store)
    paths = [PurePosixPath(change.path) for change in read.changes(work.given, work.commit)]
    files = {
        "/".join((*folder.parts, ".gitattributes")) for path in paths for folder in path.parents
    }
    texts = (read.text(read.find(c, file)) for c in (work.given, work.commit) for file in files)
    if any(map(_sets_attributes, map(str, paths))) or any("filter" in text for text in texts):
        return True
    status = store.checkout.run("config", "--get-regexp", r"^filter\.", check=False).returncode
    return status != 1 or not (store.project.path / ".git").exists()  # or it is away just now


def may_change_filters(store: Store, old: str, new: str) -> bool:
    """Whether attributes change between two commits, or a file may have moved."""
    return any(_sets_attributes(c.path) or not c.new for c in objects(store).changes(old, new))


def is_outdated(
    store: Store, checkout: Path, made: tuple[str, str], merged: tuple[str, str]
) -> bool:
    """Whether a file needs another filter than it got, as trunk has new attributes or moved it.

    `made` is the work's base and commit, and `merged` is the same two for the work on trunk.
    """
    if made[0] == merged[0]:
        return False
    read = objects(store)
    was, now = ([c.path for c in read.changes(*pair) if c.new] for pair in (made, merged))
    since = (change.path for change in read.changes(made[0], merged[0]))
    if set(now) <= set(was) and not any(map(_sets_attributes, since)):
        return False
    with filters_of(checkout, store.objects) as filters:
        got = filters.attribute("filter", made[1], was) | filters.attribute("filter", made[0], was)
        needed = filters.attribute("filter", merged[1], now)
        needed |= filters.attribute("filter", merged[0], now)
    return any(got.get(path) != needed.get(path) for path in now)


class _Filtering:
    def __init__(self, store: Store, filters: Filters, work: Unfiltered) -> None:
        self.store, self.filters, self.work = store, filters, work
        self.objects = objects(store)
        self.changes = self.objects.changes(work.given, work.commit)
        paths = [change.path for change in self.changes]
        self.attribute_files = list(filter(_sets_attributes, paths))
        # The base has the last word, so the work can neither drop a filter nor swap it.
        sources = [work.commit] if self.attribute_files else []
        self.names: dict[str, str] = {}
        for commit in (*sources, work.given):
            self.names |= filters.attribute("filter", commit, paths)

    def steering(self) -> dict[str, str]:
        """The changes that decide what the user's git runs once they have landed."""
        holds = {
            change.path: "is run by one of your git filters, with your keys"
            for change in self.changes
            if self.filters.runs(change.path)
        }
        if self.attribute_files:
            given, commit = self.work.given, self.work.commit
            files = self.objects.files(commit)
            before, after = (self.filters.attribute("filter", c, files) for c in (given, commit))
            if differing := before.items() ^ after.items():
                why = f"changes which git filter {min(differing)[0]} goes through"
                holds |= dict.fromkeys(self.attribute_files, why)
        return holds

    def moved_out(self) -> dict[str, str]:
        """The files that a new name takes away from their filter."""
        if not any(change.path in self.names and not change.new for change in self.changes):
            return {}
        renames = ("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status")
        fields = self.store.paths(*renames, self.work.given, self.work.commit)
        return {
            new: f"was {old}, and no longer goes through the git filter {self.names[old]}"
            for old, new in zip(fields[1::3], fields[2::3], strict=True)
            if old in self.names and self.names[old] != self.names.get(new)
        }

    def cleaned(self) -> Filtered:
        work = self.work
        named = ((path, new) for path, _, new in self.changes if path in self.names)
        files = {path: new for path, new in named if new and new.mode not in (LINK, SUBMODULE)}
        if not files:
            return Filtered(work.commit, {})
        earlier = list(filter(None, (self.store.resolve(work.ref), work.given)))
        stored = set().union(*map(self._stored_forms, earlier))
        encoded = self.filters.attribute("working-tree-encoding", work.commit, files)
        entries = {}
        for path, entry in files.items():
            # Most filters would scramble their own output.
            if (self.names[path], entry.oid) in stored:
                continue
            if path in encoded:
                cause = f"{path} has both a git filter and a working-tree-encoding."
                raise Unfilterable(cause, "That is not supported: make this change yourself.")
            before = (self.objects.find(commit, path) for commit in earlier)
            olds = [old.oid for old in before if old and (self.names[path], old.oid) in stored]
            content = self._clean(path, self.objects.read(entry.oid), olds)
            if (cleaned := merge.new_file(self.store, content, entry.mode)) != entry:
                entries[path] = cleaned
        commit = work.commit
        if entries:
            message = "The work, through the user's filters"
            commit = merge.with_entries(self.store, commit, entries, work.base, message)
        self.store.run("update-ref", work.ref, commit)
        return Filtered(commit, {})

    def _stored_forms(self, commit: str) -> set[tuple[str, str]]:
        """Its blobs that came out of a filter, each with the filter's name."""
        blobs = self.objects.files(commit)
        names = self.filters.attribute("filter", commit, blobs)
        return {(name, blobs[path].oid) for path, name in names.items()}

    def _clean(self, path: str, content: bytes, olds: list[str]) -> bytes:
        name = self.names[path]
        result = self.filters.clean(name, path, content)
        for old in map(self.objects.read, olds):
            if self._is_garbled(path, old, content, result):
                raise Unfilterable(
                    f"{path} was edited in the form that the git filter {name} stores,"
                    " which would ruin it.",
                    "Make that change yourself, or have the task leave the file alone.",
                )
        return result

    def _is_garbled(self, path: str, old: bytes, content: bytes, result: bytes) -> bool:
        """Whether `content` is an edit of ciphertext, where it should be new plain text."""
        name = self.names[path]
        lines = set(filter(None, map(bytes.strip, old.splitlines())))
        plain = self.filters.smudge(name, path, old)
        if not (cipher := {line for line in lines if line not in plain}):
            return False
        # transcrypt passes on whatever starts like its ciphertext, with any plain text in it.
        if cipher == lines and content and result == content:
            return True
        shown = self.filters.smudge(name, path, result)
        return any(line in shown for line in cipher)


def _sets_attributes(path: str) -> bool:
    return posixpath.basename(path) == ".gitattributes"
