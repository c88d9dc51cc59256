"""`radar demo`: the real commands, in a throwaway home and repository."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Annotated, Any

import tomlkit
from typer import Option

from radar_fleet.cli.common import NEEDS_YOU, say
from radar_fleet.environment import sandbox
from radar_fleet.errors import RadarError
from radar_fleet.system.files import remove_tree
from radar_fleet.system.git import Git, without_git_variables

_EXPECTED = ["done", "done", "done", "blocked"]

_OPENING = """\
This is the real loop in a throwaway repository, with no account and no network.
The agents are scripts, not models. On T1 one is honest. On T2 it claims success falsely, then
fixes its work. On T3 it fails, weakens the test and fails again, so a second agent takes over.
On T4 it has a question for you."""


def demo(
    keep: Annotated[bool, Option("--keep", help="Keep its folder, to look around.")] = False,
) -> None:
    """Watch scripted agents go through the real loop. Nothing of yours is touched.

    Example:
      radar demo
    """
    say(_OPENING)
    folder = Path(tempfile.mkdtemp(prefix="radar-demo-"))
    try:
        _play(folder, tomllib.loads(Path(__file__).with_name("demo.toml").read_text()))
    finally:
        if not keep:
            remove_tree(folder)
    say("\nThree tasks landed, each after radar ran its test itself. T4 waits for an answer.")
    if keep:
        place = shlex.quote(str(folder))
        say(f"To look around: cd {place}/shop && RADAR_HOME={place}/radar radar web")
    else:
        say("The demo's folder is gone. `radar demo --keep` keeps it, to look around in.")


def _play(folder: Path, script: dict[str, Any]) -> None:
    shop, home = folder / "shop", folder / "radar"
    own = {"HOME": str(folder / "user"), "RADAR_HOME": str(home), "GIT_CONFIG_GLOBAL": os.devnull}
    (folder / "user").mkdir()
    _make_repository(Git(shop, own), script["files"])
    _configure(home, script["agents"])
    env = without_git_variables(os.environ) | own

    def radar(*args: str, allowed: int = 0, shown: bool = True) -> bytes:
        if shown:
            print(f"\n$ radar {shlex.join(args)}", flush=True)
        argv = [sys.executable, "-P", "-m", "radar_fleet", *args]
        done = subprocess.run(argv, cwd=shop, env=env, stdout=None if shown else subprocess.PIPE)
        if done.returncode not in (0, allowed):
            raise _went_wrong(f"`radar {args[0]}` exited with {done.returncode}")
        return done.stdout

    for goal, accept in script["tasks"].items():
        radar("task", "new", "--goal", goal, "--accept", accept)
    radar("run", "--until", "2m", allowed=NEEDS_YOU)
    states = [task["state"] for task in json.loads(radar("task", "list", "--json", shown=False))]
    if states != _EXPECTED:
        raise _went_wrong(f"its tasks ended as {', '.join(states)}")


def _went_wrong(how: str) -> RadarError:
    return RadarError(f"The demo went wrong: {how}.", "`radar doctor` checks this machine.")


def _make_repository(git: Git, files: dict[str, str]) -> None:
    for name, text in files.items():
        (git.path / name).parent.mkdir(parents=True, exist_ok=True)
        (git.path / name).write_text(text)
    git.run("init", "--initial-branch=main")
    git.run("config", "user.name", "radar demo")
    git.run("config", "user.email", "demo@localhost")
    git.run("add", ".")
    git.run("commit", "--no-gpg-sign", "--message=Open the shop")


def _configure(home: Path, agents: dict[str, str]) -> None:
    settings: dict[str, object] = {
        "agent_order": list(agents),
        "agents": {name: {"command": command} for name, command in agents.items()},
        "hosts": {"local": {"min_memory_mb": 0, "min_disk_mb": 0}},
    }
    if problem := sandbox.problem():
        say(f"\n{problem.cause}\nThe demo runs only its own code, so it goes on without a sandbox.")
        say("Real work needs one: `radar doctor` says how to get it.")
        settings = {"sandbox": "off", **settings}
    home.mkdir(mode=0o700)
    (home / "config.toml").write_text(tomlkit.dumps(settings))
