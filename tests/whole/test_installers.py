"""Each lockfile's installer, from the real registries: on an SSH host, and in the gate."""

import json
import os
import pwd
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from radar_fleet.environment.allowed import INDEX_SETTINGS
from radar_fleet.environment.provision import infer_setup
from tests.support.repos import commit, git, write
from tests.support.sshd import registry_settings
from tests.whole.mirror import CACHE

NODE = {
    "package.json": json.dumps({"name": "shop", "scripts": {"test": "node --test"}}),
    "test/price.test.js": "require('node:test')('price', () =>"
    " require('assert').equal(require('../price'), 5));\n",
    "price.js": "module.exports = require('ms')('4');\n",
    ".gitignore": "node_modules\n.yarn\n.pnp.*\n",
}
PYTHON = {
    "tests/test_price.py": "import price\n\n\ndef test_price():\n    assert price.PRICE == 5\n",
    "price.py": "import six\n\nPRICE = 4\n",
    ".gitignore": ".venv\n__pycache__\n.pdm-python\n",
}
_PROJECT = (
    '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = []\n'
)
POETRY = {**PYTHON, "pyproject.toml": _PROJECT + "[tool.poetry]\npackage-mode = false\n"}
UV = {**PYTHON, "pyproject.toml": _PROJECT}
PDM = {**PYTHON, "pyproject.toml": _PROJECT + "[tool.pdm]\ndistribution = false\n"}

# The package that has it, a project, how its owner added dependencies, and how tests are run.
INSTALLERS = {
    "uv": ("uv", UV, "uv add six && uv add --optional test pytest", "python -m pytest"),
    "pnpm": ("pnpm@10", NODE, "pnpm add ms", "pnpm test"),
    "yarn-1": ("yarn@1", NODE, "yarn add ms", "yarn test"),
    "yarn-4": ("@yarnpkg/cli-dist@4", NODE, "touch yarn.lock && yarn add ms", "yarn test"),
    "bun": ("bun@1", NODE, "bun add ms", "bun run test"),
    "poetry": (
        "poetry<3",
        POETRY,
        "poetry add six && poetry add --optional test pytest",
        "poetry run python -m pytest",
    ),
    "pdm": ("pdm==2.29.4 hishel==1.*", PDM, "pdm add six pytest", "pdm run python -m pytest"),
    "pipenv": (
        "pipenv",
        {**PYTHON, "Pipfile": "[packages]\n"},
        "pipenv install six pytest",
        "pipenv run python -m pytest",
    ),
}


def install(name, package):
    """The folder that holds the program."""
    folder, is_node = CACHE / "installers" / name, "@" in package
    uv = f"{sys.executable} -m uv"
    script = (
        f"npm install --prefix . {package} && (cd node_modules/bun && node install.js || true)"
        if is_node
        else f"{uv} venv --python {shutil.which('python3', path=os.defpath)} venv"
        f" && {uv} pip install --python venv {shlex.join(package.split())}"
        f" && mkdir bin && ln -s $PWD/venv/bin/{name} bin"
    )
    if not (folder / "installed").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        subprocess.run(["bash", "-c", f"{script} && touch installed"], cwd=folder, check=True)
    return folder / ("node_modules/.bin" if is_node else "bin")


@pytest.mark.full
@pytest.mark.parametrize("name", INSTALLERS)
def test_a_lockfile_is_all_that_a_host_and_the_gate_need(name, fleet, sshd):
    package, files, adding, accept = INSTALLERS[name]
    node = Path(shutil.which("node")).parent
    env = registry_settings() | {"PATH": f"{install(name, package)}:{node}:{os.defpath}"}
    env |= {key: value for key, value in os.environ.items() if key == "NODE_EXTRA_CA_CERTS"}
    host = sshd.start(env=env)
    fleet.env |= env
    for home in (host.home, Path(fleet.env["HOME"])):
        for setting in INDEX_SETTINGS:
            if (file := Path(pwd.getpwuid(os.getuid()).pw_dir, setting)).exists():
                (home / setting).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, home / setting)
    commit(fleet.repo, files)
    subprocess.run(["bash", "-c", adding], cwd=fleet.repo, env=fleet.env, check=True)
    commit(fleet.repo, {})
    git(fleet.repo, "clean", "-qfdx")  # or the gate would borrow the checkout's environment
    fleet.configure(hosts={"build1": host.settings(path=env["PATH"], slots=1)})
    # The second task gets the tree that the first one left.
    fleet.agent("fixer", f"sed -i s/4/5/ price.*; {accept} && touch $RADAR_TASK.txt")
    fleet.new("Raise the price.", f"{accept} && test -f T1.txt")
    fleet.new("Look again.", f"{accept} && test -f T2.txt", "--after", "T1")

    fleet.run()

    assert fleet.sql("SELECT outcome FROM attempts") == [("passed",)] * 2
    landed = git(fleet.repo, "diff", "--name-only", "main~2", "main").split()
    assert [Path(path).stem for path in landed] == ["T1", "T2", "price"]


def test_only_the_optional_sets_that_hold_test_tools_are_installed(tmp_path):
    extras = '[project.optional-dependencies]\ngpu = ["torch"]\n"dev" = [\n  "pytest",\n]\n'
    groups = "[dependency-groups] # ours\nlint = []\n[tool.uv.workspace]\n[tool.x]\ntest = 1\n"
    text = f"\ufeff{extras}{groups}".replace("\n", "\r\n")
    write(tmp_path, {"uv.lock": "", "pyproject.toml": text})
    assert infer_setup(tmp_path) == "uv sync --frozen --extra dev --group lint --all-packages"
