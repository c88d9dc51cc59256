"""A pytest plugin: with the `upgrade` fixture, `fleet` starts out on the last released version."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.fleet import RADAR
from tests.support.repos import git

RELEASE = "cf81950"  # 0.1.0


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The command that runs it, from this repository's history."""
    folder = tmp_path_factory.mktemp("release")
    git(Path(__file__).parents[2], "archive", "-o", folder / "code.tar", RELEASE, "radar_fleet")
    subprocess.run(["tar", "-xf", "code.tar"], cwd=folder, check=True)
    start = f"import sys; sys.path.insert(0, {str(folder)!r}); from radar_fleet.cli import main"
    return (sys.executable, "-c", f"{start}; main()")


@pytest.fixture
def upgrade(fleet, release):
    """Until this is called, `fleet` runs the release."""
    fleet.command = release
    return lambda: setattr(fleet, "command", RADAR)
