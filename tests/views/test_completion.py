"""Completion, through the script that radar gives to bash."""

import subprocess

import pytest

from tests.support.fleet import RADAR


def offered(fleet, typed):
    words = typed.split(" ")
    script = f"""
        eval "$({RADAR[0]} --show-completion; :)"
        COMP_WORDS=(radar "$@") COMP_CWORD=$#
        _radar_completion {RADAR[0]}
        echo "${{COMPREPLY[@]}}"
    """
    argv = ["bash", "-c", script, "bash", *words]
    done = subprocess.run(argv, env=fleet.env, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout.split()


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("task re", ["reopen", "revert", "retire"]),
        ("report --ma", ["--markdown"]),
        ("task show T4", ["T40", "T4"]),
    ],
)
def test_commands_options_and_task_ids_are_completed(night, typed, expected):
    assert offered(night, typed) == expected


def test_completing_creates_no_registry(fleet):
    assert offered(fleet, "logs T") == []
    assert list(fleet.home.iterdir()) == []
