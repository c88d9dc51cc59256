"""An adapter without a keeper: for replaying recorded streams, and for recording them."""

import os
import shlex
import sys
from pathlib import Path

from radar_fleet.agents.catalog import adapter_for
from radar_fleet.agents.contract import Confined, Run
from radar_fleet.protocol import AgentSpec
from radar_fleet.worker import tool
from tests.support.repos import write

STREAMS = Path(__file__).with_name("streams")
MARK = "0123456789abcdef"


def spec(name, **given):
    absent = dict.fromkeys(("command", "model", "key_env", "budget_usd", "resume"))
    return AgentSpec({"name": name, "env": {}, "yolo": False, **absent, **given})


def make_run(root, name, *, path=os.defpath, tree="tree", redact=str, **given):
    command = shlex.join([sys.executable, "-IS", tool.__file__])
    write(root, {"bin/radar": f'#!/bin/sh\nexec {command} "$@"\n'})
    for folder in (tree, "scratch", "sessions", "home"):
        (root / folder).mkdir(exist_ok=True)
    env = {"PATH": f"{root}/bin:{path}", "HOME": f"{root}/home", "RADAR_SCRATCH": f"{root}/scratch"}
    folders = (root / tree, root / tree / ".git", root / "scratch", root / "sessions")
    confined = Confined("nothing", "")
    return Run(spec(name, **given), "Write the greeting.", *folders, env, confined, redact)


def recorded(name, scenario):
    """The lines that the real agent wrote, and its exit code."""
    *lines, exit_code = (STREAMS / f"{name}-{scenario}.jsonl").read_bytes().splitlines()
    return lines, int(exit_code)


def reader(root, name, **options):
    adapter = adapter_for(make_run(root, name, **options))
    adapter.mark = MARK
    return adapter


def feed(adapter, lines):
    return [step for line in lines for step in adapter.read(line)]
