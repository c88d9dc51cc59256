"""Installed outside the checkout, as a user would have it."""

import os
import re
import shutil
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path

import pytest

from radar_fleet import __version__
from tests.support.repos import git, make_repo

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

CHECKOUT = Path(__file__).resolve().parents[2]


def run(*argv, **env):
    done = subprocess.run(argv, env=os.environ | env, cwd="/", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def source(tmp_path):
    """A repository of the checkout's files as they are now."""
    copy = tmp_path / "source"
    for name in git(CHECKOUT, "ls-files", "--cached", "--others", "--exclude-standard").split("\n"):
        if (CHECKOUT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name, follow_symlinks=False)
    return make_repo(copy, {".keep": ""})


def from_wheel(source, folder):
    run(sys.executable, "-m", "uv", "build", "--out-dir", folder, source)  # by way of the sdist
    (wheel,) = folder.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == set(git(source, "ls-files", "radar_fleet").split("\n"))
    return wheel


def from_git(source, folder):
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [from_wheel, from_git])
def test_the_demo_the_dashboard_and_an_ssh_run_work(fleet, sshd, source, package):
    folder = fleet.root / "installed"
    install = ("tool", "install", "--python", sys.executable, package(source, folder / "dist"))
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    run(sys.executable, "-m", "uv", *install, **places)
    shutil.rmtree(source)
    fleet.command = (str(folder / "bin" / "radar"),)

    assert fleet.radar("--version").stdout == f"radar {__version__}\n"
    fleet.radar("demo")

    sshd.start()
    fleet.obedient()
    fleet.radar("host", "add", "build1", "--ssh-config", sshd.config)
    task = fleet.new("do: touch made", "test -e made")
    fleet.run()
    assert (fleet.state(task), fleet.show(task)["history"][0]["host"]) == ("done", "build1")

    web = fleet.start("web", "--port", "0")
    address = fleet.wait(
        lambda: re.search(r"(http://127\.0\.0\.1:\d+)\S*(?=\s)", web.log.read_text())
    )
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    page = browser.open(address[0]).read().decode()
    assert "touch made" in page
    assets = re.findall(r'"(/static/[^"]+)"', page)
    assert assets and all(browser.open(address[1] + asset).read() for asset in assets)
