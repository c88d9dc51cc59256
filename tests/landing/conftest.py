"""The `yard` fixture: real git, registry and checks, with the agents' work written by the test."""

import os

import pytest

from tests.landing.yard import open_yard


@pytest.fixture
async def yard(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for name in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
        monkeypatch.delenv(f"GIT_{name}", raising=False)
    async with open_yard(tmp_path) as made:
        yield made
