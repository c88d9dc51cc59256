"""Pristine tests: a command must also pass with trunk's tests and runner settings put back."""

import functools
import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from anyio.to_thread import run_sync

from radar_fleet.config import Project
from radar_fleet.gate import graft, layouts, merge, runners, sections
from radar_fleet.gate.checker import Checker
from radar_fleet.gate.globs import matcher
from radar_fleet.gate.named import Named
from radar_fleet.gate.objects import Change, Entry, objects
from radar_fleet.model import Check
from radar_fleet.system.git import Git

_SKIPPED = re.compile(r"\d+ skipped\b.* in \d|\(skipped=")


class Guarded(NamedTuple):
    check: Check
    paths: list[str]  # what was put back

    @property
    def selects_only_new_tests(self) -> bool:
        """Trunk has no test that the command picks, so there was none to weaken."""
        output = self.check.output
        none = runners.ran_nothing(output) or "Error: No test files found" in output
        return self.check.result == "fail" and bool(none) and not _SKIPPED.search(output)

    @property
    def held(self) -> bool:
        return self.check.result == "pass" or self.selects_only_new_tests


async def guard(
    checker: Checker,
    git: Git,
    project: Project,
    base: str,
    commit: str,
    command: str,
    may_change: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    setup: str | None = None,
) -> Guarded | None:
    """None if `commit` changes nothing that decides the command's verdict."""
    restored = await run_sync(Work(git, base, commit, command).restored, may_change)
    if restored is None:
        return None
    pristine, paths = restored
    return Guarded(await checker.run(project, pristine, command, env=env, setup=setup), paths)


class Work:
    """A change, as one command sees it."""

    def __init__(self, git: Git, base: str, commit: str, command: str) -> None:
        self.git, self.base, self.commit, self.command = git, base, commit, command
        self.store = objects(git)

    @functools.cached_property
    def changes(self) -> list[Change]:
        return list(self.store.changes(self.base, self.commit))

    @functools.cached_property
    def named(self) -> Named:
        return Named(self.store, self.base, self.command)

    @functools.cached_property
    def names_new_tests(self) -> bool:
        """The command asks by name for a file, a folder or a test that the work brings."""
        words = set(re.findall(r"\w+", self.command))
        for path, old, new in self.changes:
            if old is None and (self.named.relies_on(path) or self._in_new_named_folder(path)):
                return True
            if path.endswith(".py") and layouts.is_test(path):
                added = graft.new_tests(self.store.text(old), self.store.text(new))
                if words & (added | ({posixpath.basename(path)[:-3]} if old is None else set())):
                    return True
        return False

    def _in_new_named_folder(self, path: str) -> bool:
        folders = (folder for folder in self.named.judges if path.startswith(f"{folder}/"))
        return any(self.store.find(self.base, folder) is None for folder in folders)

    def restored(self, may_change: Sequence[str]) -> tuple[str, list[str]] | None:
        """A commit of the work with trunk's versions put back, and the paths that needed it."""
        is_free = matcher(may_change)
        guarded = [change for change in self.changes if not is_free(change.path)]
        entries = {c.path: entry for c in guarded if (entry := self._as_it_must_be(c)) != c.new}
        if not entries:
            return None
        paths = list(entries)
        if not self.names_new_tests:
            # New tests may need the helpers and settings that have just been taken away.
            entries |= {c.path: None for c in guarded if not c.old and layouts.is_case(c.path)}
        return _with_entries(self.git, self.base, self.commit, frozenset(entries.items())), paths

    def _as_it_must_be(self, change: Change) -> Entry | None:
        path, old, new = change
        if path in self.named.subjects and not self.named.runs_something:
            return new
        if sections.has_sections(path) and new:
            return self._entry(change, sections.put_back(path, *self._texts(change)))
        if layouts.is_settings(path) or sections.has_sections(path):
            is_fixtures = posixpath.basename(path) == "conftest.py"
            return self._grafted(change) if is_fixtures and self.names_new_tests else old
        if old is None:
            return None if self._steers_others(change) else new
        if layouts.is_test(path) or self.named.relies_on(path):
            return self._grafted(change) if path.endswith(".py") and self.names_new_tests else old
        return new

    def _steers_others(self, added: Change) -> bool:
        folder, name = posixpath.split(added.path)
        if name == "go.mod":  # takes its folder's tests out of ./...
            return bool(folder and self.store.find(self.base, folder))
        if not layouts.is_test(added.path) or self.named.relies_on(added.path):
            return False
        return layouts.reaches_out(added.path, self.store.text(added.new))

    def _grafted(self, change: Change) -> Entry | None:
        search = ("grep", "-hoE", r"def \w+", self.base, "--", "*conftest.py")
        fixtures = self.git.run(*search, check=False).stdout.decode(errors="replace").split()
        return self._entry(change, graft.graft(*self._texts(change), self.command, fixtures))

    def _texts(self, change: Change) -> tuple[str, str]:
        return self.store.text(change.old), self.store.text(change.new)

    def _entry(self, change: Change, text: str) -> Entry | None:
        for entry in (change.new, change.old):
            if text == self.store.text(entry):
                return entry
        return Entry("100644", self.git.text("hash-object", "-w", "--stdin", stdin=text.encode()))


@functools.lru_cache(maxsize=16)
def _with_entries(
    git: Git, base: str, commit: str, entries: frozenset[tuple[str, Entry | None]]
) -> str:
    """The commands of one gate mostly need the same commit."""
    message = "The work, with trunk's tests"
    return merge.with_entries(git, commit, dict(entries), parent=base, message=message)
