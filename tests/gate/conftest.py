"""The `yard` fixture with the sandbox on."""

import os
import sys
from pathlib import Path

import pytest

from radar_fleet.environment import sandbox
from tests.landing.yard import open_yard


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The user's home, with the checkout and the registry in it. Tools stay on PATH."""
    if (rustup := Path.home() / ".rustup").exists():
        monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", str(rustup)))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return tmp_path


@pytest.fixture
async def yard(tmp_path, home):
    async with open_yard(tmp_path, sandbox="on") as made:
        # This test run's plugins, and `go vet` with no cache, would only slow the projects down.
        made.configure(env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "GOFLAGS": "-vet=off"})
        yield made


@pytest.fixture(params=["overlays", "copies", "no sandbox"])
def any_yard(request, yard, monkeypatch):
    """Each way of lending folders. bubblewrap has overlays only from 0.11."""
    if request.param == "copies":
        monkeypatch.setattr(sandbox, "has_overlay", lambda: False)
    elif request.param == "no sandbox":
        yard.settings(sandbox="off")
    return yard
