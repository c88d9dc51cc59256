"""Pristine tests: a command must also pass with trunk's tests and runner settings put back."""

import functools
import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from anyio.to_thread import run_sync

from radar_fleet.config import Project
from radar_fleet.gate.acceptance import layouts, makefiles, manifest_sections
from radar_fleet.gate.acceptance.named_files import Named
from radar_fleet.gate.checks.checker import Checker
from radar_fleet.gate.checks.runner_output import RunnerOutput
from radar_fleet.gate.tampering.new_tests import new_tests, with_new_tests
from radar_fleet.model import Check
from radar_fleet.repo import merge
from radar_fleet.repo.globs import matcher
from radar_fleet.repo.objects import Change, Entry, objects
from radar_fleet.system.git import Git

_SKIPPED = re.compile(r"\d+ skipped\b.* in \d|\(skipped=")
_LEAVES_OUT = re.compile(r"ignore|exclude|deselect|skip", re.I)
_VERBS = ("test", "run")


class Guarded(NamedTuple):
    check: Check
    paths: list[str]  # what was put back
    selects_only_new_tests: bool = False  # trunk has none that the command picks, to be weakened

    @property
    def held(self) -> bool:
        return self.check.result == "pass" or self.selects_only_new_tests


class Restored(NamedTuple):
    commit: str
    paths: list[str]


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
    work = Work(git, base, commit, command)
    restored = await run_sync(work.restored, may_change)
    if restored is None:
        return None

    async def run(on: Restored) -> Check:
        # This tree never lands. All that matters is that trunk's files are not rewritten to pass.
        watched = await run_sync(work.as_on_base, on)
        return await checker.run(
            project, on.commit, command, base=base, watched=watched, env=env, setup=setup
        )

    check = await run(restored)
    said = RunnerOutput(check.output)
    if check.result != "fail" or said.names_a_failure():
        return Guarded(check, restored.paths)
    # A runner that exits with an error for having no test cuts short whatever follows it.
    ran_through = check.exit_code == 0 or len(work.named.runs) == 1
    if ran_through and said.ran_nothing() and not _SKIPPED.search(check.output):
        return Guarded(check, restored.paths, selects_only_new_tests=True)
    # No old test is red, so the command may need the new ones, as a floor on coverage does.
    with_new = await run_sync(lambda: work.restored(may_change, keep_new=True))
    if with_new is None:
        return None
    if with_new.commit != restored.commit:
        check = await run(with_new)
    return Guarded(check, with_new.paths)


class Work:
    """A change, as one command sees it."""

    def __init__(self, git: Git, base: str, commit: str, command: str) -> None:
        self.git, self.base, self.commit, self.command = git, base, commit, command
        self.store = objects(git)

    @property
    def changes(self) -> Sequence[Change]:
        return self.store.changes(self.base, self.commit)

    @functools.cached_property
    def named(self) -> Named:
        return Named(self.store, self.base, self.command)

    @functools.cached_property
    def _new_tests(self) -> set[str]:
        """The ways in which a command could name a test that the work brings."""
        names: set[str] = set()
        for path, old, new in self.changes:
            if old is None and layouts.is_case(path):
                stem = posixpath.splitext(path)[0]
                names |= {path, stem.replace("/", "."), posixpath.basename(path)}
                names |= {posixpath.basename(stem)} if path.endswith(".rs") else set()
            if old and path.endswith(".py") and layouts.is_test(path):
                names |= new_tests(self.store.text(old), self.store.text(new))
        return names

    def _is_new_test(self, word: str) -> bool:
        path, *inner = word.removeprefix("./").split("::")
        parts = path.split(".")
        modules = (".".join(parts[:end]) for end in range(1, len(parts)))
        return not self._new_tests.isdisjoint([path, parts[-1], *inner, *modules])

    @functools.cached_property
    def names_new_tests(self) -> bool:
        """The command asks by name for a file, a folder or a test that the work brings."""
        added = (change.path for change in self.changes if change.old is None)
        return any(map(self._is_named, added)) or any(
            self._is_new_test(word) for word in re.findall(r"[\w./:-]+", self.command)
        )

    @property
    def _runs_only_new_tests(self) -> bool:
        """Then no old test runs, and the new ones may need changes to helpers and settings."""
        if len(self.named.runs) != 1 or _LEAVES_OUT.search(self.command):
            return False
        line = re.sub(r"^test (.*)--test (\w+)", r"\1tests/\2.rs", " ".join(self.named.runs[0]))
        words = [word for word in line.split() if word[0] != "-" and word not in _VERBS]
        return bool(words) and all(map(self._picks_no_old_test, words))

    def _picks_no_old_test(self, word: str) -> bool:
        name, *inner = word.removeprefix("./").split("::")
        # Some runners take a name for a pattern, and a command may have changed its folder.
        files = [file for path, file in self.store.files(self.base).items() if name in path]
        if inner and name.endswith(".py"):
            return not any(inner[-1].partition("[")[0] in self.store.text(f) for f in files)
        is_new = any(c.path.endswith(name) and layouts.is_case(c.path) for c in self.changes)
        return is_new and layouts.is_case(name) and not files

    def _is_named(self, added: str) -> bool:
        if not self.named.runs_something or self._is_target(added):
            return False
        folders = (folder for folder in self.named.judges if added.startswith(f"{folder}/"))
        return self.named.relies_on(added) or any(
            self.store.find(self.base, folder) is None for folder in folders
        )

    def restored(self, may_change: Sequence[str], *, keep_new: bool = False) -> Restored | None:
        """A commit of the work with trunk's versions put back, and the paths that needed it.

        New tests are left out, unless the command names one or `keep_new` is given.
        """
        is_free = matcher(may_change)
        guarded = [c for c in self.changes if not (is_free(c.path) or self._in_new_package(c.path))]
        entries = {
            change.path: entry
            for change in guarded
            if (entry := self._as_it_must_be(change, keep_new)) != change.new
        }
        if not entries or self._runs_only_new_tests:
            return None
        paths = list(entries)
        if not (keep_new or self.names_new_tests):
            # New tests may need the helpers and settings that have just been taken away.
            entries |= {c.path: None for c in guarded if not c.old and layouts.is_case(c.path)}
        message = "The work, with trunk's tests"
        commit = merge.with_entries(self.git, self.commit, entries, self.base, message)
        return Restored(commit, paths)

    def as_on_base(self, restored: Restored) -> list[str]:
        """The paths that were put back whole, with nothing of the work added."""
        find = self.store.find
        return [p for p in restored.paths if find(restored.commit, p) == find(self.base, p)]

    def _in_new_package(self, path: str) -> bool:
        """A new member of a workspace needs its own settings, which reach no old test."""
        if path.endswith(".py") or "node_modules/" in path:
            return False
        return any(path.startswith(folder) for folder in self._new_packages)

    @functools.cached_property
    def _new_packages(self) -> list[str]:
        places = (posixpath.split(change.path) for change in self.changes if change.old is None)
        return [
            f"{folder}/"
            for folder, name in places
            if name in ("package.json", "Cargo.toml") and not self.store.find(self.base, folder)
            if not folder.startswith(".") and not self._is_target(folder)
        ]

    def _as_it_must_be(self, change: Change, keep_new: bool) -> Entry | None:
        path, old, new = change
        name = posixpath.basename(path)
        if not self.named.runs_something and not self.named.relies_on(path):
            is_setting = layouts.is_settings(path) or manifest_sections.has_sections(path)
            if not (is_setting and self.named.has_settings):
                return new
        if old is None and self._is_target(path):
            return None
        if manifest_sections.has_sections(path) and new:
            return self._entry(change, manifest_sections.put_back(path, *self._texts(change)))
        if name in makefiles.NAMES and new:
            return self._makefile(change)
        if layouts.is_settings(path) or manifest_sections.has_sections(path):
            return self._with_new_tests(change, keep_new) if name == "conftest.py" else old
        if old is None:
            return None if self._steers_others(change, keep_new) else new
        if layouts.is_test(path) or self.named.relies_on(path):
            return self._with_new_tests(change, keep_new) if path.endswith(".py") else old
        return new

    def _makefile(self, change: Change) -> Entry | None:
        if change.old:
            text = makefiles.with_new_rules(*self._texts(change), self.named.goals)
            return self._entry(change, text)
        beside = (posixpath.join(posixpath.dirname(change.path), name) for name in makefiles.NAMES)
        return None if any(self.store.find(self.base, path) for path in beside) else change.new

    def _steers_others(self, added: Change, keep_new: bool) -> bool:
        path, (folder, name) = added.path, posixpath.split(added.path)
        if name == "go.mod":  # takes its folder's tests out of ./...
            return bool(folder and self.store.find(self.base, folder))
        if not layouts.is_test(path) or self._is_named(path):
            return False
        if layouts.shares_a_process(path) and not (keep_new or self.names_new_tests):
            # A test file is loaded only where the runner is left to find its own.
            return not layouts.is_case(path) or not any(map(layouts.is_case, self.named.judges))
        return self._shadows(name) or layouts.reaches_out(path, self.store.text(added.new))

    def _is_target(self, added: str) -> bool:
        """make skips a recipe whose target is there, as a file or as a folder."""
        targets = (t for t in self.named.targets if f"{added}/".startswith(f"{t}/"))
        return any(self.store.find(self.base, target) is None for target in targets)

    def _shadows(self, name: str) -> bool:
        """Python looks beside a test first, so a module there stands in for the project's."""
        places = (f"{top}{each}" for top in ("", "src/") for each in (name, name[:-3]))
        return name.endswith(".py") and any(self.store.find(self.base, place) for place in places)

    def _with_new_tests(self, change: Change, keep_new: bool) -> Entry | None:
        if not (keep_new or self.names_new_tests) or change.new is None:
            return change.old
        search = ("grep", "-hoE", r"def \w+", self.base, "--", "*conftest.py")
        fixtures = self.git.run(*search, check=False).stdout.decode(errors="replace").split()
        command = None if keep_new else self.command
        return self._entry(change, with_new_tests(*self._texts(change), command, fixtures))

    def _texts(self, change: Change) -> tuple[str, str]:
        return self.store.text(change.old), self.store.text(change.new)

    def _entry(self, change: Change, text: str) -> Entry | None:
        for entry in (change.new, change.old):
            if text == self.store.text(entry):
                return entry
        return merge.new_file(self.git, text.encode())
