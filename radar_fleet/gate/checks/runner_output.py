"""Reading test runners' output for the two ways to exit with 0 and prove nothing."""

import re
from collections.abc import Callable

from radar_fleet.gate.acceptance import shell

NO_TESTS = "ran no test"

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r")
_SOME = r"[1-9]\d*"
_TIMED = r" in \d[\d.]*s\b"

# For each runner: what it prints when it has run nothing, and when it has run something.
_RUNNERS = {
    name: (re.compile(none, re.M), re.compile(some, re.M))
    for name, (none, some) in {
        "pytest": (
            rf"^[= ]*(no tests ran|(\d+ (skipped|deselected|xfailed|warnings?)(, )?)+){_TIMED}"
            r"|^[sx]+ +\[100%\]$",
            rf"^[= ]*(\d+ \w+, )*{_SOME} (passed|failed)\b.*{_TIMED}|^\S*[.F]\S* +\[ *\d+%\]$",
        ),
        "unittest": (
            r"^Ran 0 tests in |^Ran \d+ tests? in \S+\n\n(OK|NO TESTS RAN) \(skipped=",
            rf"^Ran ({_SOME}) tests? in \S+\n\n(?!(OK|NO TESTS RAN) \(skipped=\1\))",
        ),
        "cargo": (
            r"^test result: ok\. 0 passed|^ *Summary \[.*\] +0 tests run",
            rf"^test result: \w+\. ({_SOME} passed|0 passed; {_SOME})|\] +{_SOME} tests? run",
        ),
        "go test": (
            r"^(ok|\?) +\t\S+.*\[no (tests to run|test files)\]$",
            r"^ok +\t\S+\t(?!.*\[no tests to run\])|^FAIL\t|^Benchmark\S* .* ns/op",
        ),
        "go test -v": (r"^--- SKIP: Test", r"^--- (PASS|FAIL): "),
        "node --test": (r"^[#\u2139] pass 0$", rf"^[#\u2139] (pass|fail) {_SOME}$"),
        "jest": (
            r"^No tests found\b|^Tests: +(\d+ (skipped|todo), )*\d+ total",
            rf"^Tests: .*\b{_SOME} (passed|failed)",
        ),
        "vitest": (
            r"^No test files found\b|^ +Tests +(no tests|(\d+ (skipped|todo)[ |]+)+\(\d+\))",
            rf"^ +Tests .*\b{_SOME} (passed|failed)",
        ),
        "mocha": (
            r"^ +0 passing \(|^Error: No test files found",
            rf"^ +{_SOME} (passing \(|failing)",
        ),
        "the TAP runner": (
            r"^1\.\.0\b|^ok \d+ .*# (?i:skip)",
            r"^ *(not )?ok \d+(?!.*# (?i:skip))",
        ),
        "make": (r"\Amake: .*'(test|check)s?'( is up to date)?\.\n\Z", r"(?!)"),
        "ctest": (r"^No tests were found!", r"^\d+% tests passed"),
        "rspec": (r"^0 examples, 0 failures", rf"^{_SOME} examples?, "),
    }.items()
}

# What the runners that a command plainly starts print once they have been through their tests.
_CONCLUSIONS = {
    "pytest": re.compile(rf"{_TIMED}|\[100%\]|\[(\d+)/\1\]|^[.sxX]+\n", re.M),
    "unittest": re.compile(r"^Ran \d+ tests? in ", re.M),
}
_NOT_A_RUN = re.compile(
    r"[|<>`]|\$\(|\b(if|case)\b| -(h|V|-help|-version|-co|-fixtures|-markers|p)"
)
_NODE_FILE = re.compile(r"^(?:ok \d+ -|\u2714) (\S+\.[cm]?[jt]s)(?: \(.*\))?$", re.M)
_NODE_TESTS = re.compile(r"^(await )?(test|it|describe|suite)\(", re.M)
_FAILED = re.compile(
    rf"\b{_SOME} (failed|failing)\b|^(FAILED|--- FAIL|not ok)\b|^\W fail {_SOME}", re.M
)
_NODE_PASSES = re.compile(r"^[#\u2139] pass (\d+)$", re.M)


def ran_nothing(output: str, read: Callable[[str], str] = lambda name: "") -> str | None:
    """The runner that says so. `read` gives the text of a file in the tree."""
    output = _COLOUR.sub("", output)
    for name, (none, some) in _RUNNERS.items():
        if none.search(output) and not some.search(output):
            return name
    # Node counts a file that reported no test as one test that passed.
    if files := _NODE_FILE.findall(output):
        silent = sum("node:test" in read(name) for name in files[:1000])
        if silent and silent >= sum(map(int, _NODE_PASSES.findall(output))):
            return "node --test"
    return None


def names_a_failure(output: str) -> bool:
    return bool(_FAILED.search(_COLOUR.sub("", output)))


def ended_early(command: str, output: str, read: Callable[[str], str]) -> str | None:
    """The runner whose process was made to exit before it gave its result."""
    output = _COLOUR.sub("", output)
    # With a filter, a file reports no test just because none of them was picked.
    if not re.search(r"--test-(only|\w+-pattern)", command + output):
        texts = map(read, _NODE_FILE.findall(output)[:1000])
        if any("node:test" in text and _NODE_TESTS.search(text) for text in texts):
            return "node --test"
    begun = len(re.findall(r"^running \d+ tests?$", output, re.M))
    if ("cargo" in command or "Running " in output) and begun > output.count("test result: "):
        return "cargo"
    for name, conclusion in _CONCLUSIONS.items():
        if name in command and not conclusion.search(output) and _plainly_runs(command, name):
            return name
    return None


def _plainly_runs(command: str, runner: str) -> bool:
    if _NOT_A_RUN.search(command):
        return False
    start = re.compile(
        rf"((uv|poetry|pdm) run )?(\S*python[\d.]* (-\w )*-m |\S*bin/)?{runner}( |$)"
    )
    nodes = (node for node in shell.walk(shell.parse(command)) if node.type == "command")
    lines = (" ".join(word or "" for word in shell.unwrap(shell.words(node))) for node in nodes)
    return any(map(start.match, lines))
