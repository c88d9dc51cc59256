"""Projects as people have them, with no configuration: broken work fails and good work passes."""

import json
import os

import pytest

from tests.gate.projects import RUST, make_venv, package, shell
from tests.support.repos import commit, write

pytestmark = pytest.mark.anyio

PYPROJECT = """[project]
name = "shop"
version = "1"
requires-python = ">=3.10"
dependencies = []

[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
# Builds without a package index.
BACKEND = """import os, zipfile

def _wheel(folder, files):
    info, name = "shop-1.dist-info", "shop-1-py3-none-any.whl"
    files[f"{info}/METADATA"] = "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n"
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files[f"{info}/RECORD"] = "".join(f"{path},,\\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(os.path.join(folder, name), "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
    return name

def build_wheel(folder, *_, **__):
    return _wheel(folder, {"shop.py": open("src/shop.py").read()})

def build_editable(folder, *_, **__):
    return _wheel(folder, {"shop.pth": os.path.abspath("src")})
"""
SRC = {
    ".gitignore": ".venv\n__pycache__\n",
    "pyproject.toml": PYPROJECT,
    "backend.py": BACKEND,
    "src/shop.py": "PRICE = 5\n",
}
PRICE_IS_5 = "python -c 'import shop; assert shop.PRICE == 5'"
BROKEN, GOOD = {"src/shop.py": "PRICE = 4\n"}, {"src/shop.py": "PRICE = 2 + 3\n"}


async def tells_apart(yard, accept, broken=BROKEN, good=GOOD):
    for work, result in ((good, "pass"), (broken, "fail"), (good, "pass")):
        record = await yard.record(await yard.judged(work, accept))
        assert record["result"] == result, record["output"]


async def test_an_editable_install_imports_the_work_and_not_the_checkout(any_yard):
    commit(any_yard.repo, SRC)
    make_venv(any_yard.repo)
    await tells_apart(any_yard, PRICE_IS_5)


async def test_so_does_an_active_environment_outside_the_checkout(any_yard, home, monkeypatch):
    commit(any_yard.repo, SRC)
    make_venv(home, editable=any_yard.repo / "src")
    monkeypatch.setenv("PATH", f"{home}/.venv/bin:{os.environ['PATH']}")
    await tells_apart(any_yard, PRICE_IS_5)


async def test_an_installed_copy_is_never_tested_in_place_of_the_work(any_yard):
    yard, install = any_yard, "uv venv -q && uv pip install -q --offline ."
    commit(yard.repo, SRC)
    shell(yard.repo, install)
    task = await yard.judged(BROKEN, PRICE_IS_5)
    record = await yard.record(task)
    assert (record["result"], task.charges) == ("error", 0)
    assert "needs a `setup`" in record["output"] and "installed copy of shop" in record["output"]
    yard.configure(setup=install)
    await tells_apart(yard, PRICE_IS_5)


@pytest.mark.parametrize("installed", ["uv sync -q", "uv sync -q --no-editable", "uv lock -q"])
async def test_a_uv_project_works_however_it_is_installed(yard, installed, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    write(yard.repo, SRC)
    shell(yard.repo, installed)
    commit(yard.repo, {})
    await tells_apart(yard, f"uv run {PRICE_IS_5}")


async def test_a_dependency_that_the_work_drops_is_not_borrowed(yard):
    declared = PYPROJECT.replace("dependencies = []", 'dependencies = ["tax"]')
    commit(yard.repo, SRC | {"pyproject.toml": declared, "src/shop.py": "from tax import PRICE\n"})
    (make_venv(yard.repo) / "tax.py").write_text("PRICE = 5\n")
    task = await yard.judged({"pyproject.toml": declared.replace('"1"', '"2"')}, PRICE_IS_5)
    assert task.state == "verified"
    task = await yard.judged({"pyproject.toml": PYPROJECT}, PRICE_IS_5)
    assert (task.state, task.charges) == ("blocked", 0)
    assert "needs a `setup`" in (await yard.record(task))["output"]


async def test_what_the_sandbox_lacks_is_named_with_its_setting(yard):
    commit(yard.repo, SRC | {".gitignore": ".venv\n_version.py\n"})
    write(yard.root, {"shop/src/_version.py": "", "shop-lib/lib.py": ""})
    (make_venv(yard.repo) / "__editable__.lib.pth").write_text(f"{yard.root}/shop-lib\n")
    command = "python -c 'import _version, lib'"
    said = (await yard.check(command)).output
    assert "src/_version.py is in the checkout but not in git" in said and "`copy`" in said
    yard.configure(copy=("src/_version.py",))
    said = (await yard.check(command)).output
    assert f"{yard.root}/shop-lib is outside the sandbox" in said and "`sandbox_read`" in said
    yard.configure(sandbox_read=(yard.root / "shop-lib",))
    assert (await yard.check(command)).result == "pass"


async def test_make_rebuilds_for_each_commit(any_yard):
    makefile = "test: out\n\tgrep -x 5 out\n\nout: price\n\tcp price out\n"
    commit(any_yard.repo, {"Makefile": makefile, "price": "3\n", ".gitignore": "out\n"})
    write(any_yard.repo, {"out": "5\n"})
    await tells_apart(any_yard, "make test", {"price": "4\n"}, {"price": "5\n"})


def locked(yard, files):
    """`files` with the lockfile that npm writes for them."""
    write(yard.bench, files)
    shell(yard.bench, "npm install --package-lock-only --offline --no-audit")
    return files | {"package-lock.json": (yard.bench / "package-lock.json").read_text()}


@pytest.mark.full
async def test_a_node_dependency_that_the_work_drops_and_still_uses_fails(any_yard):
    yard = any_yard
    files = {
        ".gitignore": "node_modules\n",
        "package.json": package(dependencies={"tax": "file:vendor/tax"}),
        "vendor/tax/package.json": package(name="tax"),
        "vendor/tax/index.js": "exports.rate = 1;\n",
        "shop.js": "require('tax');\n",
    }
    write(yard.repo, files)
    shell(yard.repo, "npm install --offline --no-audit")
    commit(yard.repo, {})
    dropped = locked(yard, files | {"package.json": package()})
    await tells_apart(yard, "node shop.js", dropped, dropped | {"shop.js": "// No tax.\n"})


@pytest.mark.full
@pytest.mark.parametrize("installed", [True, False])
async def test_npm_workspaces_resolve_to_the_work(yard, installed):
    test = "node -e \"require('assert').equal(require('price'), 5)\""
    write(
        yard.repo,
        {
            ".gitignore": "node_modules\n",
            "package.json": package(workspaces=["packages/*"]),
            "packages/price/package.json": package(name="price"),
            "packages/price/index.js": "module.exports = 5;\n",
            "packages/app/package.json": package(
                name="app", dependencies={"price": "*"}, scripts={"test": test}
            ),
        },
    )
    shell(yard.repo, f"npm install --offline --no-audit{' --package-lock-only' * (not installed)}")
    commit(yard.repo, {})
    broken, good = ({"packages/price/index.js": f"module.exports = {n};"} for n in ("4", "2 + 3"))
    await tells_apart(yard, "npm test -w app", broken, good)


@pytest.mark.full
async def test_programs_in_node_modules_are_on_the_path(yard):
    commit(yard.repo, {".gitignore": "node_modules\n", "package.json": json.dumps({})})
    write(yard.repo, {"node_modules/.bin/judge": "#!/bin/sh\ntouch node_modules/.c; grep 5 price"})
    await tells_apart(yard, "judge", {"price": "4"}, {"price": "5"})


@pytest.mark.full
async def test_a_warm_cargo_target_never_stands_in_for_a_build(any_yard):
    yard = any_yard
    write(yard.repo, RUST.files | RUST.fix)
    shell(yard.repo, "cargo test -q --offline")
    commit(yard.repo, {})
    good = RUST.edit(RUST.source, "4", "2 + 3")
    await tells_apart(yard, "cargo test", {RUST.source: RUST.files[RUST.source]}, good)
