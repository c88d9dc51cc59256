"""The check that every other test's teardown relies on."""

import subprocess

import pytest

from tests.support import leftovers
from tests.support.fleet import Fleet


def test_teardown_names_a_leftover_process_and_ends_it(tmp_path, monkeypatch):
    monkeypatch.setattr(leftovers, "WINDING_DOWN", 0)
    fleet = Fleet(tmp_path)
    left = subprocess.Popen(["sleep", "60"], cwd=fleet.repo)
    with pytest.raises(AssertionError, match=f"left these running:\n.*{left.pid}: "):
        fleet.finish()
    assert left.wait(10) < 0
