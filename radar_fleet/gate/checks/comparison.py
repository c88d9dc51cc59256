"""Whether an exit status of 0 is a pass, given what the same command does on the base."""

import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import cached_property

from anyio.to_thread import run_sync

from radar_fleet.gate.acceptance import layouts, manifest_sections
from radar_fleet.gate.acceptance.named_files import Named
from radar_fleet.gate.checks.check_run import Observed
from radar_fleet.repo.objects import Change, Objects

_SOURCE = re.compile(r"\.(pyx?|[cm]?[jt]sx?|go|rs|rb|c|cc|cpp|h|sh|php|pl|java|kt)$")
# Calls that can end a process with status 0: not `exit(1)`, nor the usual `exit(main())`.
_EXIT = re.compile(
    r"\b(_exit\b|(exit|Exit|quit|SystemExit|reallyExit)!?\((?![1-9\"']|[\w.]+\()|os\.exec[lv]"
    r"|exitCode *= *0|(raise SystemExit|exit( 0)?)$)",
    re.M,
)
_SKIP = re.compile(r"\bSkipTest\b|\bskipTest\b")
_PATHS_NAMED = 20
_DIFF_SHOWN = 8_000  # characters

# Lines put before a command to make its runner say more.
_GO_VERBOSE = 'export GOFLAGS="$GOFLAGS -v"\n'
_PYTHON_IMPORTS = "export PYTHONPROFILEIMPORTTIME=1\n"


class Comparison:
    """A run that exited with 0, held against the base. The base is run only when it can matter.

    `observe(commit, command)` gives a run, which is an earlier one if there is any.
    """

    def __init__(
        self,
        store: Objects,
        run: Observed,
        base: str,
        observe: Callable[[str, str], Awaitable[Observed]],
    ) -> None:
        self._store, self._run, self._base, self._observe = store, run, base, observe
        self._commit, self._command = run.check.commit, run.check.command

    async def _on_base(self) -> Observed:
        return await self._observe(self._base, self._command)

    async def lost_tests(self) -> str | None:
        """Why a runner that seems to have run nothing has been kept from its tests, if it has."""
        for name in sorted(self._run.shown.idle):
            if name == "unittest":  # its counts cannot tell
                if path := await run_sync(self._adds, _SKIP):
                    return f"unittest ran no test, as {path} skips them."
            elif name in (await self._on_base()).shown.busy and not await self._changes_runner():
                return f"{name} ran no test, although it does without this work."
        return None

    async def early_exit(self, *, may_be_silent: bool) -> str | None:
        """`may_be_silent` says that the command has passed before with no sign of a runner."""
        shown = self._run.shown
        exiting = await run_sync(self._adds, _EXIT)
        if not (exiting or shown.pytest_unfinished or not (shown.conclusions or may_be_silent)):
            return None
        base = await self._on_base()
        if exiting and await self._exit_shows(base):
            return f"The tests were made to exit before their result could count. See {exiting}."
        if await self._end_is_missing(base) and not await self._changes_runner():
            return "The tests were made to exit before the result that they give on the base."
        return None

    async def _exit_shows(self, base: Observed) -> bool:
        """The work adds a call that ends the process, so anything that went missing counts."""
        now, before = self._run.shown, base.shown
        if (
            now.conclusions < before.conclusions
            or 0 < now.node_tests < before.node_tests
            or (now.pytest_unfinished and not before.pytest_unfinished)
            or (now.failures and not (before.failures and base.check.exit_code == 0))
        ):
            return True
        if "go test" not in now.busy:
            return False
        # Go prints "ok" for a package that exits while it starts. Only -v shows the difference.
        verbose = _GO_VERBOSE + self._command
        if not (packages := (await self._observe(self._commit, verbose)).shown.go_unfinished):
            return False
        before = (await self._observe(self._base, verbose)).shown
        return bool(packages - before.go_unfinished) and not before.go_is_terse

    async def _end_is_missing(self, base: Observed) -> bool:
        now, before = self._run.shown, base.shown
        is_silent = bool(before.conclusions) and not now.conclusions
        if not (is_silent or (now.pytest_unfinished and not before.pytest_unfinished)):
            return False
        if base.check.exit_code == 0 or (before.pytest_ended and not now.pytest_ended):
            return True
        # The base is red, and some commands show the runner's output only then.
        if is_silent and "unittest" in before.busy:
            run = await self._observe(self._commit, _PYTHON_IMPORTS + self._command)
            return run.shown.imported_unittest
        return False

    async def rewrites(self, watched: Collection[str] | None) -> str | None:
        """The changes to tracked files, among the `watched` if given, that the base is spared."""
        diffs = {p: diff for p, diff in self._run.diffs.items() if watched is None or p in watched}
        if not diffs:
            return None
        base = await self._on_base()
        diffs = {path: diff for path, diff in diffs.items() if path not in base.diffs}
        if unproven := await run_sync(self._out_of_reach, base, diffs):
            # No commit could hold a file that comes out differently each time, like a timestamp.
            once = f"(\n{self._command}\n)"
            later = (await self._observe(self._commit, f"{once}; sleep 1; {once}")).diffs
            diffs = {p: d for p, d in diffs.items() if p not in unproven or later.get(p, d) == d}
        if not diffs:
            return None
        return (
            f"The command or its setup changed {', '.join(list(diffs)[:_PATHS_NAMED])}, so what"
            " passed is not what would land. Make these changes part of the work, or keep them"
            f" from being made:\n{''.join(diffs.values())[:_DIFF_SHOWN]}"
        )

    def _out_of_reach(self, base: Observed, paths: Collection[str]) -> list[str]:
        """The files that the base's run may have left alone only because it never got to them."""
        stopped = base.check.exit_code != 0
        return [path for path in paths if stopped or not self._store.find(self._base, path)]

    @property
    def _changes(self) -> Sequence[Change]:
        return self._store.changes(self._base, self._commit)

    @cached_property
    def _named(self) -> Named:
        return Named(self._store, self._commit, self._command)

    def _adds(self, call: re.Pattern[str]) -> str | None:
        """A file of the tested code that gains such a call. Tests are put back, not read."""
        for path, old, new in self._changes:
            if new and _SOURCE.search(path) and not layouts.is_test(path):
                calls = len(call.findall(self._store.text(new)))
                is_new = calls and calls > len(call.findall(self._store.text(old)))
                if is_new and not self._named.relies_on(path):
                    return path
        return None

    async def _changes_runner(self) -> bool:
        """Then the base ran something else. Pristine tests decide whether that is allowed."""
        return await run_sync(lambda: any(map(self._steers_runner, self._changes)))

    def _steers_runner(self, change: Change) -> bool:
        path, old, new = change
        if manifest_sections.has_sections(path):
            text = self._store.text(new)
            return manifest_sections.put_back(path, self._store.text(old), text) != text
        is_script = self._named.relies_on(path) and not layouts.is_case(path)
        return is_script or layouts.is_settings(path)
