"""What test runners report: whether they ran any test, and whether they got to their end."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from radar_fleet.gate.checks.traces import Traces

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r")
_SOME = r"[1-9]\d*"
_TIMED = r" in \d[\d.]*s\b"
_NEVER = r"(?!)"


class _Runner(NamedTuple):
    """What it prints."""

    none: str  # when it has run nothing
    some: str  # when it has run something
    conclusion: str = _NEVER  # once at the end of each run
    has_none: str = _NEVER  # when there was nothing to run, as opposed to a filter that missed


_RUNNERS = {
    "pytest": _Runner(
        rf"^[= ]*(no tests ran|(\d+ (skipped|deselected|xfailed|warnings?)(, )?)+){_TIMED}"
        r"|^[sx]+ +\[100%\]$",
        rf"^[= ]*(\d+ \w+, )*{_SOME} (passed|failed)\b.*{_TIMED}|^(?=\S*[.F])\S++ +\[ *\d+%\]$",
        rf"^[= ]*(no tests|[\d/]+) (ran|passed|failed|errors?|skipped|deselected|x\w+|warnings?"
        rf"|(tests? )?collected)\b.*{_TIMED}",
        rf"^[= ]*(no tests ran|(\d+ (skipped|xfailed|warnings?)(, )?)+){_TIMED}",
    ),
    "unittest": _Runner(
        r"^Ran 0 tests in |^Ran \d+ tests? in \S+\n\n(OK|NO TESTS RAN) \(skipped=",
        rf"^Ran ({_SOME}) tests? in \S+\n\n(?!(OK|NO TESTS RAN) \(skipped=\1\))"
        r"|\.[sx]*\n-{70}\nRan [1-9]|^test\w* \(\S+\)(\n.*)? \.\.\. ok$",
        r"^Ran \d+ tests? in ",
    ),
    "cargo": _Runner(
        r"^test result: ok\. 0 passed|^ *Summary \[.*\] +0 tests run",
        rf"^test result: \w+\. ({_SOME} passed|0 passed; {_SOME})|\] +{_SOME} tests? run",
        r"test result: |^ *Summary \[.*\] +\d+ tests? run",
        rf"\A(?![\s\S]*; {_SOME} filtered out)(?=[\s\S]*; 0 filtered out)",
    ),
    "go test": _Runner(
        r"^(ok|\?) +\t\S+.*\[no (tests to run|test files)\]$",
        r"^ok +\t\S+\t(?!.*\[no tests to run\])|^FAIL\t|^Benchmark\S* .* ns/op",
        r"^(ok +|\? +|FAIL)\t\S",
        r"\A(?![\s\S]*\[no tests to run\])",
    ),
    "go test -v": _Runner(r"^--- SKIP: Test", r"^--- (PASS|FAIL): "),
    "node --test": _Runner(
        r"^[#\u2139] pass 0$",
        rf"^[#\u2139] (pass|fail) {_SOME}$",
        r"^[#\u2139] pass \d+$",
        r"^[#\u2139] tests 0$",
    ),
    "jest": _Runner(
        r"^No tests found\b|^Tests: +(\d+ (skipped|todo), )*\d+ total",
        rf"^Tests: .*\b{_SOME} (passed|failed)",
        r"^Tests: .*\d+ total",
        r"^No tests found\b",
    ),
    "vitest": _Runner(
        r"^No test files found\b|^ +Tests +(no tests|(\d+ (skipped|todo)[ |]+)+\(\d+\))",
        rf"^ +Tests .*\b{_SOME} (passed|failed)",
        r"^ +Tests +(no tests|\d+ \w+.*\(\d+\))",
        r"^No test files found\b",
    ),
    "mocha": _Runner(
        r"^ +0 passing \(|^Error: No test files found",
        rf"^ +{_SOME} (passing \(|failing)",
        r"^ +\d+ passing \(",
    ),
    "the TAP runner": _Runner(
        r"^1\.\.0\b|^ok \d+ .*# (?i:skip)", r"^ *(not )?ok \d+(?!.*# (?i:skip))", r"^1\.\.\d+"
    ),
    "make": _Runner(r"\Amake: .*'(test|check)s?'( is up to date)?\.\n\Z", _NEVER),
    "ctest": _Runner(r"^No tests were found!", r"^\d+% tests passed", r"^\d+% tests passed"),
    "rspec": _Runner(r"^0 examples, 0 failures", rf"^{_SOME} examples?, ", r"^\d+ examples?, "),
}

# A runner that cannot load the tests says so in place of its conclusion.
_CANNOT_LOAD = (
    r"^ImportError while loading conftest|Exception during run:|/unittest/(loader|main)\.py\", line"
)
_REPORTS_FAILURE = (
    rf"^[= ]*{_SOME} (failed|errors?)\b.*{_TIMED}|^FAILED \(\w+=|^ *Tests:? +{_SOME} failed"
    rf"|^ +{_SOME} failing$|^[#\u2139] fail {_SOME}$|^\d+ examples?, {_SOME} failure"
    r"|^not ok \d+\b(?!.*# TODO)|^(FAILED|ERROR) \S+\.py\b|^test result: FAILED"
)
_NODE_FILE = r"^(?:ok \d+ -|\u2714) (\S+\.[cm]?[jt]s)(?: \(.*\))?$"
_NODE_TESTS = r"^(await )?(test|it|describe|suite)\("
_FAILED = rf"\b{_SOME} (failed|failing)\b|^(FAILED|--- FAIL|not ok)\b|^\W fail {_SOME}"


class Shown(NamedTuple):
    """What one run showed of its runners, in the form in which two runs are compared."""

    conclusions: int = 0
    busy: frozenset[str] = frozenset()  # runners that ran a test
    idle: frozenset[str] = frozenset()  # runners that seem to have run none
    failures: bool = False
    pytest_ended: bool = False
    pytest_unfinished: bool = False
    node_tests: int = 0
    # These three mean something only in a run that was asked for more detail.
    go_unfinished: frozenset[str] = frozenset()  # packages
    go_is_terse: bool = False
    imported_unittest: bool = False


class RunnerOutput:
    def __init__(
        self, output: str, traces: Traces | None = None, read: Callable[[str], str] = lambda _: ""
    ) -> None:
        """`read` gives the text of a file in the commit."""
        self._text = _COLOUR.sub("", output)
        self._traces, self._read = traces or Traces({}), read
        runners = dict(_RUNNERS)
        if self._has(runners["node --test"].conclusion):
            del runners["the TAP runner"]  # the same run, in the format that Node speaks
        self._ends = {name: len(self._all(runner.conclusion)) for name, runner in runners.items()}
        self._busy = {name for name, runner in runners.items() if self._has(runner.some)}
        self._idle = [n for n, r in runners.items() if n not in self._busy and self._has(r.none)]
        if "go test -v" in self._idle:
            self._busy.discard("go test")
        if self._node_counts_only_files():
            self._busy.discard("node --test")
            self._idle.append("node --test")
        if self._traces.pytest_ended and "pytest" not in self._idle:
            self._busy.add("pytest")

    def _has(self, pattern: str) -> bool:
        return bool(re.search(pattern, self._text, re.M))

    def _all(self, pattern: str) -> list[Any]:
        return re.findall(pattern, self._text, re.M)

    def _node_counts_only_files(self) -> bool:
        """Node counts a file that reported no test as one test that passed."""
        silent = sum("node:test" in self._read(name) for name in self._all(_NODE_FILE)[:1000])
        return bool(silent) and silent >= sum(map(int, self._all(r"^[#\u2139] pass (\d+)$")))

    def names_a_failure(self) -> bool:
        return self._has(_FAILED)

    def ran_nothing(self) -> str | None:
        """A runner that ran no test. One that has none is no harm beside another that ran some."""
        is_harmless = (name for name in self._idle if self._has(_RUNNERS[name].has_none))
        harmless = set(is_harmless) if self._busy else set()
        return next((name for name in self._idle if name not in harmless), None)

    def skips_that_hide_tests(self) -> str | None:
        """unittest counts skips inside these like skipped tests. Returns them as a pattern."""
        if not self._has(rf"^Ran {_SOME} tests? in \S+\n\nOK \(skipped="):
            return None
        shows_each_test = self._has(r"(s|skipped .*\n)\n-{70}\nRan ")
        return "subTest" if shows_each_test else "subTest|setUpClass|setUpModule"

    def ended_early(self, command: str) -> str | None:
        """A runner that was seen to begin, and was made to exit before it gave its result."""
        # With a filter, a file reports no test just because none of them was picked.
        if not re.search(r"--test-(only|\w+-pattern)", command + self._text):
            texts = map(self._read, self._all(_NODE_FILE)[:1000])
            if any("node:test" in text and re.search(_NODE_TESTS, text, re.M) for text in texts):
                return "node --test"
        if len(self._all(r"^running \d+ tests?$")) > self._ends["cargo"] and (
            "Running " in self._text or self._read("Cargo.toml")
        ):
            return "cargo"
        sessions = self._text.split("= test session starts =")[1:]
        is_open = sessions and not re.search(_TIMED, sessions[-1]) and not self._traces.pytest_ended
        return "pytest" if is_open or self._has(r"^!+ _pytest\.outcomes\.Exit\b") else None

    def shown(self) -> Shown:
        _, began, ended = self._traces
        ends = dict(self._ends)
        # Its cache counts for one run, since a failing test may quote the output of others.
        if ended:
            ends["pytest"] = 1
        cannot_load = self._has(_CANNOT_LOAD)
        *parts, _ = re.split(r"^ok +\t(\S+)", self._text, flags=re.M)
        packages = zip(parts[::2], parts[1::2], strict=True)
        counts = self._all(r"^Ran (\d+) tests? in \S+\n\nOK \(skipped=(\d+)")
        all_skipped = {"unittest" for ran, skipped in counts if int(skipped) >= int(ran)}
        return Shown(
            conclusions=sum(ends.values()) or int(cannot_load),
            busy=frozenset(self._busy),
            idle=frozenset({*self._idle, *all_skipped}),
            failures=self._has(_REPORTS_FAILURE),
            pytest_ended=bool(ended),
            pytest_unfinished=began > ended and bool(ended or not (ends["pytest"] or cannot_load)),
            node_tests=sum(map(int, self._all(r"^[#\u2139] tests (\d+)$"))),
            go_unfinished=frozenset(name for said, name in packages if "PASS\n" not in said),
            go_is_terse="--- FAIL" in self._text and "=== RUN" not in self._text,
            imported_unittest=self._has(r"^import time: .*\| +unittest\.runner$"),
        )
