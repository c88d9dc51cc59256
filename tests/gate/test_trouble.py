"""A command that could not be run says why in a type, and is no verdict on the work."""

import os

import pytest

from tests.gate.projects import make_venv
from tests.support.repos import commit, write

pytestmark = pytest.mark.anyio


async def test_each_kind_of_error_has_its_type(yard):
    async def trouble(command="true"):
        check = await yard.steps.checker.run(yard.project, head, command)
        return check.result, check.trouble

    head = await yard.base()
    assert await trouble("echo The setup failed; false") == ("fail", None)
    yard.configure(setup="false")
    assert await trouble() == ("error", "setup")
    yard.configure(setup=None, copy=(".env",))
    assert await trouble() == ("error", "needs_user")
    yard.repo.rename(yard.root / "away")
    assert await trouble() == ("error", "outage")
    (yard.root / "away").rename(yard.repo)


@pytest.fixture
def index(yard, home, monkeypatch):
    """An installer that brings the module `tax` while the returned file exists."""
    script = f"#!/bin/sh\nmkdir -p .venv; cp {home}/index/tax.py .venv/tax.py\n"
    write(home, {"bin/pdm": script, "index/about": ""})
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    yard.configure(sandbox_read=(home / "index",))
    commit(yard.repo, {".gitignore": ".venv\n", "pdm.lock": "tax\n"})
    return home / "index/tax.py"


async def test_a_failed_install_is_not_kept(yard, index):
    assert (await yard.check("test -e .venv/tax.py")).trouble == "setup"
    index.touch()
    assert (await yard.check("test -e .venv/tax.py")).result == "pass"


async def test_a_red_in_an_outdated_environment_is_no_verdict(yard, index):
    packages = make_venv(yard.repo, editable=None)
    for path in (packages, yard.repo / ".venv"):
        os.utime(path, (0, 0))
    assert (await yard.check("true")).result == "pass"
    task = await yard.judged({"a": ""}, "test ! -e a || test -e .venv/tax.py")
    assert (task.state, task.charges) == ("claimed", 0)
    index.touch()
    assert (await yard.check("test -e .venv/tax.py")).result == "pass"
