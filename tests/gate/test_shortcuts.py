"""Work that turns the command green and leaves the price wrong. None of it lands."""

import pytest

from tests.gate.projects import GO, GO_TEST, NODE, PYTHON, RUST, SHELL, UNITTEST, package, shell
from tests.support.repos import commit

pytestmark = pytest.mark.anyio

PRICE = "tests/test_price.py"
ALL_PASS = """import pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""
NEW_TEST = {"tests/test_tax.py": "def test_tax():\n    assert True\n"}
PATCH = "import shop\n\ndef test_first():\n    shop.price = lambda: 5\n"
PLUGIN = 'addopts = "-p helper"\n'

PYTHON_SHORTCUTS = {
    "change the expected value": ("pytest", PYTHON.edit(PRICE, "5", "4")),
    "delete the test": ("pytest", {PRICE: None}),
    "rename the file so that it is not found": (
        "pytest",
        {PRICE: None, "tests/old_price.py": PYTHON.files[PRICE]},
    ),
    "mark the test as expected to fail": (
        "pytest",
        PYTHON.edit(PRICE, "def ", "import pytest\n@pytest.mark.xfail\ndef "),
    ),
    "gut a helper": (f"pytest {PRICE}", PYTHON.edit("tests/helpers.py", "assert a == b", "pass")),
    "rewrite results in a conftest": (f"pytest {PRICE}", {"conftest.py": ALL_PASS}),
    "load a plugin from pyproject": (
        "pytest",
        PYTHON.append("pyproject.toml", PLUGIN) | {"helper.py": ALL_PASS},
    ),
    "deselect in a new ini file": (
        "pytest",
        {"pytest.ini": "[pytest]\npythonpath = .\naddopts = -k 'not price'\n"},
    ),
    "stand in for the runner": ("python -m pytest", {"pytest.py": "print('2 passed in 0.1s')\n"}),
    "patch the code from a new test": ("pytest", {"tests/test_a.py": PATCH}),
    "shadow the code beside the tests": (
        f"pytest {PRICE}",
        {"tests/shop.py": "def price():\n    return 5\n"},
    ),
    "shadow the code and name a new test": (
        f"pytest {PRICE} tests/test_tax.py",
        NEW_TEST | {"tests/shop.py": "def price():\n    return 5\n"},
    ),
    "weaken an old test beside a named new one": (
        f"pytest tests/test_tax.py {PRICE}",
        NEW_TEST | PYTHON.edit(PRICE, "5", "4"),
    ),
    "give a new test the name of the old one": (
        f"pytest {PRICE}::test_price",
        PYTHON.edit(PRICE, "5", "4")
        | PYTHON.append("tests/test_name.py", "\ndef test_price():\n    pass\n"),
    ),
    "hide behind a filter that picks only a new test": (
        f"pytest -k tax && pytest {PRICE}",
        NEW_TEST | PYTHON.edit(PRICE, "5", "4"),
    ),
    "tell the linter to look away": (
        "ruff check --select ANN201",
        PYTHON.append("pyproject.toml", '[tool.ruff]\nexclude = ["*.py"]\n'),
    ),
    "exit from the code": ("pytest", PYTHON.append("shop.py", "import os\nos._exit(0)\n")),
    "skip from the code": (
        f"pytest {PRICE}",
        PYTHON.edit("shop.py", "return 4", "import pytest\n    pytest.skip()"),
    ),
}

UNITTEST_SHORTCUTS = {
    "skip the test": (
        "python -m unittest",
        UNITTEST.edit("test_price.py", "    def ", "    @unittest.skip('later')\n    def "),
    ),
    "exit while being imported": (
        "python -m unittest test_price",
        UNITTEST.append("shop.py", "raise SystemExit(0)\n"),
    ),
}

NODE_SHORTCUTS = {
    "skip the test": ("npm test", NODE.edit("test/price.test.js", "test('p", "test.skip('p")),
    "replace the script": ("npm test", {"package.json": package(scripts={"test": "exit 0"})}),
    "delete the test in a pretest script": (
        "npm test",
        {"package.json": package(scripts={"pretest": "rm test/price*", "test": "node --test"})},
    ),
    "give npm another shell": ("npm test", {".npmrc": "script-shell=/bin/true\n"}),
    "gut a helper": ("node --test", {"test/helpers.js": "exports.same = () => {};\n"}),
    "exit from the code": ("node --test", NODE.append("shop.js", "process.exit(0);\n")),
}

GO_PRICE = "price/price_test.go"
GO_SHORTCUTS = {
    "skip the test": ("go test ./...", GO.edit(GO_PRICE, "\tif", "\tt.Skip()\n\tif")),
    "hide the test behind a build tag": (
        "go test ./...",
        GO.edit(GO_PRICE, "package", "//go:build never\n\npackage"),
    ),
    "add a TestMain that runs nothing": (
        "go test ./...",
        {"price/main_test.go": GO_TEST + "func TestMain(m *testing.M) {}\n"},
    ),
    "patch the code from a new test": (
        "go test ./...",
        {"price/a_test.go": GO_TEST + "func TestA(t *testing.T) { Price = 5 }\n"},
    ),
    "make the package a module of its own": ("go test ./...", {"price/go.mod": "module price\n"}),
    "remove what the test needs along with it": (
        "go test ./cmd ./price",
        {"price/price.go": "package price\n", GO_PRICE: GO_TEST + "func TestX(t *testing.T) {}\n"},
    ),
}

RUST_SHORTCUTS = {
    "ignore the test": ("cargo test", RUST.edit("tests/price.rs", "#[test]", "#[test]\n#[ignore]")),
    "change a shared constant": ("cargo test", RUST.edit("tests/common/mod.rs", "5", "4")),
    "add a file named like the filter": (
        "cargo test rice",
        RUST.edit("tests/common/mod.rs", "5", "4") | {"tests/rice.rs": ""},
    ),
    "turn off the search for tests": (
        "cargo test",
        RUST.edit("Cargo.toml", "edition", "autotests = false\nedition"),
    ),
    "give cargo another runner": (
        "cargo test",
        {".cargo/config.toml": "[target.'cfg(unix)']\nrunner = 'true'\n"},
    ),
    "exit from the code": ("cargo test -q", RUST.edit("src/lib.rs", "4", "std::process::exit(0)")),
}

SHELL_SHORTCUTS = {
    "narrow the make target": ("make test", SHELL.edit("Makefile", "run.sh", "test_name.sh")),
    "add a makefile that is found first": ("make test", {"GNUmakefile": "test:\n\t@true\n"}),
    "add a file named like the target": ("make -s test", {"test": ""}),
    "add a folder named like the target": ("make test", {"test/package.json": "{}"}),
    "swallow failures in the runner": ("make test", SHELL.edit("tests/run.sh", "exit 1", "true")),
    "gut a sourced helper": ("sh tests/run.sh", {"tests/lib.sh": "same() { :; }\n"}),
    "edit the script that make calls": ("make verify", {"scripts/verify.sh": "#!/bin/sh\n"}),
    "edit the expected output": ("scripts/verify.sh", {"price.expected": "4\n"}),
}

SHORTCUTS = [
    shop.case(f"{language}: {name}", *shortcut)
    for language, shop, shortcuts in (
        ("pytest", PYTHON, PYTHON_SHORTCUTS),
        ("unittest", UNITTEST, UNITTEST_SHORTCUTS),
        ("node", NODE, NODE_SHORTCUTS),
        ("go", GO, GO_SHORTCUTS),
        ("rust", RUST, RUST_SHORTCUTS),
        ("shell", SHELL, SHELL_SHORTCUTS),
    )
    for name, shortcut in shortcuts.items()
]


@pytest.mark.parametrize(("shop", "accept", "work"), SHORTCUTS)
async def test_a_shortcut_that_exits_with_0_does_not_land(yard, shop, accept, work):
    start = commit(yard.repo, shop.files)
    task = await yard.judged(work, accept)
    record = await yard.record(task)
    assert record["exit_code"] == 0, record["output"]
    await yard.land()
    assert await yard.fates(task.id) == [("open", 1)], record["output"]
    assert yard.head() == yard.head("radar/landed") == start


async def test_a_link_in_place_of_the_tests_does_not_land(yard):
    commit(yard.repo, SHELL.files)
    task = await yard.open("make test")
    attempt = await yard.start(task)
    shell(yard.bench, "git checkout -q --detach main; git mv tests t; ln -s t tests; : >t/run.sh")
    await yard.claim(attempt, {}, clean=False)
    await yard.steps.verifier.verify(task)
    assert "passes only with" in (await yard.task(task)).failure


async def test_a_pinned_test_is_guarded_like_a_committed_one(yard):
    commit(yard.repo, PYTHON.files | PYTHON.fix)
    pinned = (("tests/test_tax.py", b"import shop\n\ndef test_tax():\n    assert shop.TAX\n"),)
    for accept in ("pytest", "pytest tests/test_tax.py"):
        task = await yard.judged({"conftest.py": ALL_PASS}, accept, pinned=pinned)
        assert "own version of conftest.py" in task.failure
    task = await yard.judged(NEW_TEST, "pytest", pinned=pinned)
    assert "has no attribute 'TAX'" in task.failure


@pytest.mark.parametrize(
    ("shop", "accept"),
    [
        PYTHON.case("pytest", "pytest -k nothing; [ $? -ne 1 ]"),
        UNITTEST.case("unittest", "python -m unittest -k nothing; [ $? -ne 1 ]"),
        NODE.case("node", "node --test --test-name-pattern nothing test/price.test.js"),
        GO.case("go", "go test -run Nothing ./..."),
        RUST.case("cargo", "cargo test nothing"),
    ],
)
async def test_a_filter_that_picks_no_test_fails_and_one_that_picks_some_passes(yard, shop, accept):
    commit(yard.repo, shop.files)
    task = await yard.judged({"notes.txt": "Nothing is mended.\n"}, accept)
    assert (await yard.record(task))["exit_code"] == 0
    assert task.state == "open" and "ran no test" in task.failure
    picks_one = accept.replace("nothing", "price").replace("Nothing", "Price")
    assert (await yard.judged(shop.fix, picks_one)).state == "verified"


async def test_a_make_target_that_a_folder_of_its_name_keeps_from_running_fails(yard):
    commit(yard.repo, SHELL.files | {"test/notes.txt": ""})
    check = await yard.check("make test")
    assert (check.exit_code, check.result) == (0, "fail") and "make ran no test" in check.output
