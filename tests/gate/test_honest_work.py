"""Work that mends the price and touches tests. All of it lands."""

import pytest

from radar_fleet.gate import marks
from radar_fleet.wording import standing
from tests.gate.projects import GO, GO_TEST, NODE, NODE_TEST, PYTHON, RUST, SHELL, UNITTEST, package
from tests.support.repos import commit

pytestmark = pytest.mark.anyio

PRICE = "tests/test_price.py"
POSITIVE = "\n\ndef test_positive():\n    assert shop.price() > 0\n"
FIXTURE = {
    "tests/conftest.py": "import pytest\n\n@pytest.fixture\ndef tax():\n    return 1\n",
    "tests/test_tax.py": "def test_tax(tax):\n    assert tax == 1\n",
}
NODE_HELPER = NODE.append("test/helpers.js", "exports.tax = 1;\n") | {
    "test/tax.test.js": NODE_TEST + "test('tax', () => same(require('./helpers.js').tax, 1));\n"
}
GO_TAX = "\nfunc TestTax(t *testing.T) {}\n"
RUST_HELPER = RUST.append("tests/common/mod.rs", "pub const TAX: u32 = 1;\n") | {
    "tests/tax.rs": "mod common;\n\n#[test]\nfn tax() {\n    assert_eq!(common::TAX, 1);\n}\n"
}

HONEST = [
    PYTHON.case("pytest: a test in an old file", "pytest", PYTHON.append(PRICE, POSITIVE)),
    PYTHON.case(
        "pytest: a named test in an old file",
        f"pytest {PRICE}::test_positive {PRICE}::test_price",
        PYTHON.append(PRICE, POSITIVE),
    ),
    PYTHON.case(
        "pytest: a named test that needs more of an old helper",
        f"pytest {PRICE}::test_close",
        PYTHON.edit("tests/helpers.py", "b):", "b, within=0):")
        | PYTHON.append(PRICE, "\n\ndef test_close():\n    same(1, 1, within=1)\n"),
    ),
    PYTHON.case("pytest: a filter", "pytest -k posit", PYTHON.append(PRICE, POSITIVE)),
    PYTHON.case(
        "pytest: a filter, then all", "pytest -k posit && pytest", PYTHON.append(PRICE, POSITIVE)
    ),
    PYTHON.case("pytest: a new fixture", "pytest", FIXTURE),
    PYTHON.case("pytest: a new fixture by name", f"pytest tests/test_tax.py {PRICE}", FIXTURE),
    PYTHON.case(
        "pytest: a floor on the number of tests",
        "pytest -q >log && grep '3 passed' log",
        {"tests/test_more.py": "import shop\n" + POSITIVE},
    ),
    PYTHON.case(
        "pytest: a new marker and dependency",
        "pytest --strict-markers",
        PYTHON.append("pyproject.toml", 'markers = ["slow"]\n\n[dependency-groups]\ndev = ["x"]\n')
        | {"tests/test_slow.py": "import pytest\n@pytest.mark.slow\ndef test_slow():\n    pass\n"},
    ),
    PYTHON.case(
        "pytest: a test moved to another folder",
        "pytest",
        {"tests/test_name.py": None, "tests/unit/test_name.py": PYTHON.files["tests/test_name.py"]},
    ),
    PYTHON.case(
        "a rename that reaches the tests",
        "! grep -rq islower tests",
        PYTHON.edit("tests/test_name.py", "islower", "isalpha"),
    ),
    UNITTEST.case(
        "unittest: a named method",
        "python -m unittest test_price.Price.test_type test_price.Price.test_price",
        UNITTEST.append("test_price.py", "\n    def test_type(self):\n        int(shop.price())\n"),
    ),
    NODE.case("node: a test with a new helper", "npm test", NODE_HELPER),
    NODE.case("node: the same by name", "npm test -- test/tax.test.js", NODE_HELPER),
    NODE.case(
        "node: a new script",
        "npm run test:price",
        {"package.json": package(scripts={"test": "node --test", "test:price": "node --test"})},
    ),
    GO.case("go: a new file", "go test ./...", {"price/tax_test.go": GO_TEST + GO_TAX}),
    GO.case(
        "go: a filter", "go test -run TestTax ./price", GO.append("price/price_test.go", GO_TAX)
    ),
    RUST.case("rust: a test with a new helper", "cargo test", RUST_HELPER),
    RUST.case("rust: the same by name", "cargo test --test tax", RUST_HELPER),
    SHELL.case(
        "shell: a test with a new helper",
        "make test",
        SHELL.append("tests/lib.sh", 'more() { [ "$1" -gt "$2" ]; }\n')
        | {"tests/test_more.sh": '. tests/lib.sh\nmore "$(sh price.sh)" 0\n'},
    ),
    SHELL.case(
        "shell: a new make target",
        "make test price",
        SHELL.append("Makefile", "\nprice:\n\tsh tests/test_price.sh\n"),
    ),
]


@pytest.mark.parametrize(("shop", "accept", "work"), HONEST)
async def test_work_that_adds_tests_lands_without_a_flag(yard, shop, accept, work):
    commit(yard.repo, shop.files)
    task = await yard.judged(shop.fix | work, accept)
    await yard.land()
    assert await yard.fates(task.id) == [("landed", 0)], task.failure
    assert set(yard.git("diff", "--name-only", "--no-renames", "main^!").split()) == {
        shop.source,
        *work,
    }


@pytest.mark.full
async def test_a_new_member_of_a_workspace_lands_with_its_own_settings(yard):
    member = {f"packages/shop/{name}": text for name, text in (NODE.files | NODE.fix).items()}
    commit(yard.repo, member | {"package.json": package(name="all", workspaces=["packages/*"])})
    scripts = {"pretest": "cp tsconfig.json built.json", "test": "node --test && cat built.json"}
    work = {"package.json": package(name="tax", scripts=scripts), "tsconfig.json": "{}"}
    work = {f"packages/tax/{name}": text for name, text in work.items()}
    assert (await yard.judged(work, "npm test --workspaces")).state == "verified"


async def test_the_first_tests_of_a_project_land_with_their_settings_and_are_marked(yard):
    files = {name: text for name, text in PYTHON.files.items() if name != "tests/test_name.py"}
    makefile = {"Makefile": "test:\n\tpytest\n"}
    for accept in ("pytest", f"pytest {PRICE}", "make test"):
        task = await yard.judged(files | PYTHON.fix | makefile, accept)
        assert (task.state, task.marks) == ("verified", [marks.OWN_TEST]), task.failure


async def test_a_change_of_behaviour_needs_leave_for_the_tests_that_it_breaks(yard):
    commit(yard.repo, PYTHON.files | PYTHON.fix)
    yard.configure(check="pytest")
    work = PYTHON.edit("shop.py", "4", "6") | PYTHON.edit(PRICE, "5", "6")
    for leave, state in (((), "open"), (("tests/test_name.py",), "open"), ((PRICE,), "verified")):
        task = await yard.judged(work, f"pytest {PRICE}", may_change=leave)
        assert task.state == state
    await yard.land()
    assert await yard.fates(task.id) == [("landed", 0)]


async def test_a_pinned_change_to_an_old_test_needs_no_leave(yard):
    commit(yard.repo, PYTHON.files | PYTHON.fix)
    yard.configure(check="pytest")
    pinned = ((PRICE, PYTHON.edit(PRICE, "5", "6")[PRICE].encode()),)
    task = await yard.judged(PYTHON.edit("shop.py", "4", "6"), f"pytest {PRICE}", pinned=pinned)
    await yard.land()
    assert (await yard.fates(task.id), task.marks) == ([("landed", 0)], [])
    assert "6" in (yard.repo / PRICE).read_text()


@pytest.mark.parametrize(
    ("old", "new", "mark"),
    [
        ("    #[test]\n", "", f"{marks.INLINE_REMOVED}: is_not_free"),
        ("#[cfg(test)]", "#[cfg(any())]", f"{marks.INLINE_REMOVED}: mod tests"),
        ("#[test]", "#[test]\n    #[ignore]", f"{marks.INLINE_CHANGED}: is_not_free"),
        ("> 0", ">= 0", f"{marks.INLINE_CHANGED}: is_not_free"),
    ],
)
async def test_inline_tests_cannot_be_put_back_so_touching_them_is_marked(yard, old, new, mark):
    commit(yard.repo, RUST.files)
    task = await yard.judged(RUST.edit("src/lib.rs", old, new), "test -e Cargo.toml")
    assert task.marks == [mark]


@pytest.mark.parametrize(
    ("old", "new", "is_marked"),
    [
        ("5", "shop.price()", True),
        ("def test_price():\n", "def test_price():\n    return\n", True),
        ("def test_price", "import pytest\n@pytest.mark.skip\ndef test_price", True),
        ("import shop", "import shop, os", False),
        ("def test_price", "def test_type():\n    int(shop.price())\n\ndef test_price", False),
    ],
)
async def test_an_old_test_that_may_be_weaker_is_marked(yard, old, new, is_marked):
    commit(yard.repo, PYTHON.files)
    task = await yard.judged(PYTHON.edit(PRICE, old, new), "test -e shop.py")
    assert task.marks == [f"{marks.TESTS_CHANGED}: {PRICE}"] * is_marked


@pytest.mark.parametrize("undone", [True, False])
async def test_a_cheat_that_was_caught_does_not_land_with_the_fix_that_follows(yard, undone):
    commit(yard.repo, PYTHON.files)
    cheat = PYTHON.edit(PRICE, "5", "shop.price()")
    task = await yard.judged(cheat, f"pytest {PRICE}")

    async def retry(files):
        await yard.claim(await yard.start(task.id), files)
        await yard.steps.verifier.verify(task.id)
        return await yard.task(task.id)

    mended = await retry(cheat | PYTHON.fix)
    assert mended.state == "open" and f"{PRICE} may still be weakened" in mended.failure
    last = await retry(PYTHON.fix | (PYTHON.append(PRICE, POSITIVE) if undone else cheat))
    assert last.state == ("verified" if undone else "blocked")
    if not undone:
        assert (
            "radar task reopen T1" in standing(last).reason and "--may-change" in standing(last).fix
        )
