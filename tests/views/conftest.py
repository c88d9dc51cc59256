import os
import pty
import subprocess
import termios
from contextlib import suppress

import pytest

from tests.support import history
from tests.support.fleet import RADAR, Fleet


@pytest.fixture(scope="session")
def night(tmp_path_factory):
    """The made-up night of forty tasks. Tests that share it only read."""
    made = Fleet(tmp_path_factory.mktemp("night"))
    history.fill(made.home, repo=made.repo)
    return made


@pytest.fixture
def on_terminal():
    """Runs a command on a real terminal, and returns what it wrote there."""

    def run(fleet, *args, columns=80, **env):
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (40, columns))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        env = fleet.env | {"TERM": "xterm-256color"} | env
        written = b""
        with subprocess.Popen([*RADAR, *args], cwd=fleet.repo, env=env, **streams):
            os.close(theirs)
            with suppress(OSError):
                while chunk := os.read(ours, 65536):
                    written += chunk
        os.close(ours)
        return written.decode().replace("\r\n", "\n")

    return run
