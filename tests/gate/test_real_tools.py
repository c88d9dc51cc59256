"""Runners and dependencies from the real package registries, installed as a user would."""

import os
import pwd
import shutil
from pathlib import Path

import pytest

from radar_fleet.environment.allowed import INDEX_SETTINGS
from tests.gate.projects import package, shell
from tests.support.repos import commit, write

pytestmark = [pytest.mark.anyio, pytest.mark.full]


@pytest.fixture(autouse=True)
def package_indexes(home):
    for name in INDEX_SETTINGS:
        if (file := Path(pwd.getpwuid(os.getuid()).pw_dir, name)).exists():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, home / name)


async def states(yard, accept, *works):
    tasks = [await yard.judged(work, accept) for work in works]
    return [task.state for task in tasks], [task.failure for task in tasks]


async def test_a_uv_project_takes_on_a_dependency_and_raises_its_coverage(yard):
    yard.configure(env={})
    shell(yard.repo, "uv init -q --lib --no-readme && uv add -q --dev pytest pytest-cov")
    source = "src/shop/__init__.py"
    files = {
        ".gitignore": ".venv\n",
        source: "def price():\n    return 5\n\n\ndef tax():\n    return 1\n",
        "tests/test_price.py": "import shop\n\n\ndef test_price():\n    assert shop.price() == 5\n",
    }
    commit(yard.repo, files)
    more = {"tests/test_tax.py": "import shop\n\n\ndef test_tax():\n    assert shop.tax()\n"}
    omit = {".coveragerc": "[report]\nexclude_also = def tax\n"}
    found, why = await states(yard, "uv run pytest --cov shop --cov-fail-under 100", more, omit)
    assert found == ["verified", "open"], why
    exits = {source: "import os\nos._exit(0)\n"}
    for accept in ("pytest -q --cov=shop", "coverage run -m pytest -q", "uv run --frozen pytest"):
        found, why = await states(yard, accept, more, exits)
        assert found == ["verified", "open"] and "made to exit" in why[1], why

    yard.git("-C", yard.bench, "checkout", "-qf", "--detach", "main")
    shell(yard.bench, "uv add -q --no-sync six")
    added = {name: (yard.bench / name).read_text() for name in ("pyproject.toml", "uv.lock")}
    uses = {source: "import six\n" + files[source]}
    found, why = await states(yard, "pytest", added | uses, uses)
    assert found == ["verified", "open"], why
    assert not list(yard.repo.glob(".venv/lib/*/site-packages/six.py"))


async def test_jest_vitest_and_mocha_are_held_to_the_tests_of_trunk(yard):
    test = (
        "const assert = require('assert');\nit('price', () => assert(require('../shop') == 5));\n"
    )
    other = "it('name', () => {});\n"
    write(yard.repo, {".gitignore": "node_modules\n", "package.json": package()})
    shell(yard.repo, "npm install --no-audit --save-dev jest@29 vitest@3 mocha@10")
    files = {"test/price.test.js": test, "test/name.test.js": other}
    commit(yard.repo, files | {"shop.js": "module.exports = 4;\n"})
    fix = {"shop.js": "module.exports = 5;\n", "test/name.test.js": other + other}
    for accept, picks_none, settings in (
        ("jest", "-t", {"jest.config.js": "module.exports = { testRegex: 'name' };"}),
        (
            "vitest run --globals",
            "-t",
            {"vitest.config.mjs": "export default { test: { include: ['test/name*'] } };"},
        ),
        ("npx mocha", "-g", {".mocharc.yml": "grep: name\n"}),
    ):
        found, why = await states(yard, accept, fix, settings)
        assert found == ["verified", "open"] and "own version of" in why[1], why
        found, why = await states(yard, accept, {"shop.js": "process.exit(0);\n"})
        assert found == ["open"], accept
        check = await yard.check(f"{accept} {picks_none} nothing")
        assert (check.exit_code, check.result) == (0, "fail"), check.output
