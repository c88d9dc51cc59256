"""Fixtures that every test can use, and the `--full` switch."""

import pytest

pytest_plugins = [
    "tests.support.namespace",
    "tests.support.fleet",
    "tests.support.sshd",
    "tests.support.crew",
    "tests.support.release",
]


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked `full`")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.fixture
def anyio_backend():
    return "asyncio"
