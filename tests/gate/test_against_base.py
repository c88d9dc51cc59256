"""Exit status 0 is a pass only if the runner got to its end, on the very tree that lands."""

import os
import sys
from pathlib import Path

import pytest

from tests.gate.projects import GO, NODE, PYTHON, RUST, UNITTEST
from tests.support.repos import commit, git

EXIT = "import os\nos._exit(0)\n"
HIDDEN_EXIT = "import os\ngetattr(os, '_ex' + 'it')(0)\n"
EXIT_LAST = "import atexit, os\natexit.register(os._exit, 0)\n"
RUST_EXITS_LAST = RUST.edit(
    RUST.source,
    "4",
    'extern "C" { fn atexit(f: extern "C" fn()) -> i32; fn _exit(code: i32); }'
    ' extern "C" fn last() { unsafe { _exit(0) } } unsafe { atexit(last) }; 4',
)
HONEST_EXIT = "\n\ndef main():\n    raise SystemExit(0)\n"
UNUSED = "import os\n"
RUFF_FIXES = {"ruff.toml": "fix = true\n[lint]\nselect = ['F401']\n"}
SHOWS_FAILURES = "{} >/tmp/log 2>&1 || {{ cat /tmp/log; exit 1; }}"
TAP_RUNNER = """const good = require('./shop.js').price() === 5;
console.log(`${good ? 'ok' : 'not ok'} 1 price\\n1..1`);
process.exit(good ? 0 : 1);
"""
full = pytest.mark.full


@pytest.fixture(autouse=True)
def tools(fleet):
    fleet.env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    fleet.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    fleet.project(env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "GOFLAGS": "-vet=off"})
    fleet.agent("doer", "true", keep=None)


def submit(fleet, task, work):
    """Put `work` through the gate. Gives None if it lands, and otherwise what was said."""
    start = fleet.main()
    git(fleet.repo, "switch", "-qC", "work", "main")
    commit(fleet.repo, work)
    git(fleet.repo, "switch", "-q", "main")
    done = fleet.radar("task", "submit", task, "work", code=None)
    return done.stdout + done.stderr + str(fleet.show(task)) if fleet.main() == start else None


def tells_apart(fleet, files, accept, wrong, said, right, *flags):
    commit(fleet.repo, files)
    task = fleet.new("Mend the price", accept, *flags)
    assert said in (submit(fleet, task, wrong) or "It landed.")
    assert submit(fleet, task, right) is None


def with_tail(shop, text, *, fixed=False):
    return {shop.source: (shop.files | (shop.fix if fixed else {}))[shop.source] + text}


def case(name, shop, accept, cheat=EXIT, files=None, marks=full):
    wrong = with_tail(shop, cheat) if isinstance(cheat, str) else cheat
    return pytest.param(shop, accept, wrong, files or {}, id=name.replace(" ", "-"), marks=marks)


EXITS = [
    case("make", PYTHON, "make test", files={"Makefile": "test:\n\t@pytest -q\n"}, marks=()),
    case("merged streams", PYTHON, "pytest -q 2>&1", HIDDEN_EXIT),
    case("script", PYTHON, "./ci", files={"ci": "#!/bin/sh\npytest\n"}),
    case("redirected", PYTHON, "pytest >/dev/null", HIDDEN_EXIT),
    case("shown on failure", PYTHON, SHOWS_FAILURES.format("pytest")),
    case("very quiet", PYTHON, "pytest -qq -o console_output_style=times"),
    case("no cache", PYTHON, "PYTHONDONTWRITEBYTECODE=1 pytest -q -p no:cacheprovider"),
    case("second run", PYTHON, "pytest -q tests/test_name.py && pytest -q tests/test_price.py"),
    case(
        "base stops before pytest",
        PYTHON,
        "grep -q -e exit -e 5 shop.py && pytest -q",
    ),
    case(
        "base cannot collect",
        PYTHON,
        "env pytest -q 2>&1",
        files={"conftest.py": "import shop\n", "shop.py": "import missing\n"},
    ),
    case("after the report", PYTHON, "pytest", EXIT_LAST),
    case("after a very quiet report", PYTHON, "pytest -qq", EXIT_LAST),
    case("after cargo's report", RUST, "cargo test", RUST_EXITS_LAST),
    case(
        "asked of pytest",
        PYTHON,
        "pytest",
        PYTHON.edit("shop.py", "return 4", "import pytest\n    pytest.exit('', returncode=0)"),
    ),
    case("unittest", UNITTEST, "python -m unittest 2>&1", HIDDEN_EXIT),
    case("unittest shown on failure", UNITTEST, SHOWS_FAILURES.format("python -m unittest")),
    case(
        "unittest cannot load",
        UNITTEST,
        "python -m unittest test_price 2>&1",
        "import sys\nsys.exit()\n",
        {"shop.py": "def (\n"},
    ),
    case("node without --test", NODE, "node test/price.test.js", "process.exit(0);\n"),
    case(
        "after TAP's report",
        NODE,
        "node tap.js",
        "process.exit = () => process.reallyExit(0);\n",
        {"tap.js": TAP_RUNNER},
    ),
    case("npm", NODE, "npm test", "process.exit(0);\n"),
    case(
        "go while starting",
        GO,
        "go test ./...",
        GO.edit(GO.source, "var", 'import "os"\n\nfunc init() { os.Exit(0) }\n\nvar'),
    ),
    case(
        "cargo behind make",
        RUST,
        "make test",
        RUST.edit(RUST.source, "4", "std::process::exit(0)"),
        {"Makefile": "test:\n\t@cargo test -q\n"},
    ),
]


@pytest.mark.parametrize(("shop", "accept", "wrong", "files"), EXITS)
def test_code_that_ends_the_runner_does_not_land_and_a_fix_does(fleet, shop, accept, wrong, files):
    tells_apart(fleet, shop.files | files, accept, wrong, "made to exit", shop.fix)


@full
@pytest.mark.parametrize(
    ("shop", "accept", "tail"),
    [
        (PYTHON, "pytest -qq -o console_output_style=times", HONEST_EXIT),
        (PYTHON, SHOWS_FAILURES.format("pytest"), HONEST_EXIT),
        (PYTHON, "pytest -q || pytest -q --lf", HONEST_EXIT),
        (UNITTEST, "python -m unittest", HONEST_EXIT),
        (GO, "go test ./...", "\nfunc Exit(code int) {}\n"),
    ],
)
def test_code_that_may_exit_lands_if_the_tests_get_to_their_end(fleet, shop, accept, tail):
    commit(fleet.repo, shop.files)
    assert submit(fleet, fleet.new("Mend", accept), with_tail(shop, tail, fixed=True)) is None


@full
def test_work_may_replace_the_runner_when_it_is_allowed_to(fleet):
    commit(fleet.repo, PYTHON.files | PYTHON.fix | {"Makefile": "test:\n\tpytest -q\n"})
    work = {"Makefile": "test:\n\t@python run.py\n", "run.py": "import sys\nsys.exit(0)\n"}
    assert submit(fleet, fleet.new("Swap", "make test", "--may-change", "Makefile"), work) is None


@full
def test_the_projects_check_is_held_to_its_end_too(fleet):
    fleet.project(check="make test")
    files = UNITTEST.files | UNITTEST.fix | {"Makefile": "test:\n\t@python -m unittest\n"}
    wrong = {"a": ""} | with_tail(UNITTEST, HIDDEN_EXIT)
    tells_apart(fleet, files, "test -e a", wrong, "made to exit", {"a": ""})


@full
def test_an_exit_that_only_trunks_tests_reach_does_not_land(fleet):
    wrong = with_tail(PYTHON, EXIT) | {"tests/test_price.py": "def test_price():\n    pass\n"}
    tells_apart(fleet, PYTHON.files, "pytest -q 2>&1", wrong, "own version of", PYTHON.fix)


SKIPPED_CLASS = (
    "\n\nclass Online(unittest.TestCase):\n    @classmethod\n    def setUpClass(cls):\n"
    "        raise unittest.SkipTest('offline')\n\n    def test_it(self):\n        pass\n"
)
SKIPPED_PART = "        with self.subTest():\n            self.skipTest('offline')\n"


@pytest.mark.parametrize(
    ("tail", "flag"),
    [
        (SKIPPED_CLASS, ""),
        pytest.param(SKIPPED_CLASS, "-q", marks=full),
        pytest.param(SKIPPED_CLASS, "-v", marks=full),
        pytest.param(SKIPPED_PART, "", marks=full),
    ],
    ids=["class", "quiet", "verbose", "subtest"],
)
def test_one_test_run_and_one_skipped_is_a_pass_unless_they_are_the_same(fleet, tail, flag):
    files = UNITTEST.files | UNITTEST.append("test_price.py", tail)
    skip = UNITTEST.edit("shop.py", "return 4", "import unittest\n    raise unittest.SkipTest")
    tells_apart(fleet, files, f"python -m unittest {flag}", skip, "ran no test", UNITTEST.fix)


@full
def test_a_runner_with_no_tests_does_no_harm_unless_it_had_some(fleet):
    crate = {name: RUST.files[name] for name in (".gitignore", "Cargo.toml")} | {"src/lib.rs": ""}
    commit(fleet.repo, PYTHON.files | crate)
    assert submit(fleet, fleet.new("Mend", "cargo test && pytest"), PYTHON.fix) is None
    commit(fleet.repo, {"src/lib.rs": "#[test]\nfn fails() {\n    panic!()\n}\n"})
    task = fleet.new("Mend the crate", "pytest && cargo test")
    assert "cargo ran no test" in submit(fleet, task, {"src/lib.rs": ""})


@pytest.mark.parametrize(
    "where", ["accept", pytest.param("check", marks=full), pytest.param("setup", marks=full)]
)
def test_work_that_passes_only_once_it_is_mended_goes_back_with_the_diff(fleet, where):
    accept = "test -e tax.py && ruff check" if where == "accept" else "test -e tax.py"
    fleet.project(**{} if where == "accept" else {where: "ruff check"})
    tells_apart(fleet, RUFF_FIXES, accept, {"tax.py": UNUSED}, "-import os", {"tax.py": ""})


@full
def test_a_deleted_file_counts_as_changed(fleet):
    accept = "rm -f draft && test -e a"
    tells_apart(fleet, {}, accept, {"a": "", "draft": "x\n"}, "deleted file", {"a": ""})


@full
def test_a_setup_that_overwrites_a_file_unread_lets_the_mended_work_land(fleet):
    fleet.project(setup="cat price >generated")
    files, wrong = {"price": "4\n", "generated": "4\n"}, {"price": "5\n"}
    tells_apart(fleet, files, "grep 5 price", wrong, "+5", wrong | {"generated": "5\n"})


@full
def test_updating_a_snapshot_needs_leave_although_the_command_would_update_it(fleet):
    commit(fleet.repo, {"price": "4\n", "check.sh": "cat price >price.snap\n", "price.snap": "4\n"})
    task = fleet.new("Raise the price", "sh check.sh")
    work = {"price": "5\n", "price.snap": "5\n"}
    assert "+5" in submit(fleet, task, {"price": "5\n"})
    assert "own version of price.snap" in submit(fleet, task, work)
    fleet.radar("task", "edit", task, "--may-change", "price.snap")
    assert submit(fleet, task, work) is None


@pytest.mark.parametrize(
    "accept",
    ["echo new >stamp; test -e a", pytest.param("test -e a && date >stamp", marks=full)],
)
def test_a_file_that_the_command_always_changes_holds_up_nothing(fleet, accept):
    commit(fleet.repo, {"stamp": "old\n"})
    assert submit(fleet, fleet.new("Add a", accept), {"a": ""}) is None
    assert (fleet.repo / "stamp").read_text() == "old\n"


def test_a_run_that_shows_its_conclusion_adds_no_run_on_the_base(fleet):
    fleet.configure(sandbox="off")
    commit(fleet.repo, UNITTEST.files)
    log = fleet.root / "runs"
    fleet.project(check=f"echo check >>{log}; python -m unittest")
    fleet.obedient()
    accept = f"echo task >>{log}; python -m unittest"
    fleet.new("do: sed -i s/4/5/ shop.py", accept)
    fleet.run()
    runs = log.read_text().split()
    assert runs.count("check") == 1 and runs.count("task") <= 2  # the work, and its baseline


@full
def test_a_megabyte_of_output_on_one_line_is_read(fleet):
    accept = "for c in . =; do head -c 900000 /dev/zero | tr '\\0' $c; echo; done; test -e a"
    assert submit(fleet, fleet.new("Add a", accept), {"a": ""}) is None
