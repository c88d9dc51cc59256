"""Each command from start to exit, on a short history and on a long one."""

import contextlib
import random
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from radar_fleet.worker import tool
from tests.support import history
from tests.support.fleet import RADAR, Fleet

SMALL, LARGE = (100, 1_000, 100), (100_000, 1_000_000, 10_000)  # tasks, events, notes

COMMANDS = [
    "status",
    "task new --goal Another --accept test%-f%another.txt",
    "task show T{last}",
    "memory search --local invoices refunds",
    "memory add Refunds%round%down",
    "memory list",
    "task list",
    "task list --json",
    "task diff T{last}",
    "task edit T18 --priority 3",
    "logs T{last}",
    "report",
    "report --html ../night.html",
    "go",
    "collect",
    "host list",
    "--version",
    "help --all",
]


def filled(root, tasks, events, notes, live=False):
    root.mkdir()
    fleet = Fleet(root)
    history.fill(fleet.home, tasks, events=events, repo=fleet.repo, live=live)
    words = " ".join(title for title, _ in history.WORK).split()
    (folder := fleet.home / "memory").mkdir()
    for n in range(notes):
        text = " ".join(random.Random(n).choices(words, k=12))
        (folder / f"{n}.md").write_text(f"---\nsource: T{n}\nscope: shop\n---\n{text}\n")
    return contextlib.closing(fleet)


def in_turns(jobs, times):
    """The median milliseconds of each job. They take turns, so that drift hits all alike."""
    taken = [[] for _ in jobs]
    for _ in range(times + 1):
        for job, own in zip(jobs, taken, strict=True):
            began = time.perf_counter()
            job()
            own.append(time.perf_counter() - began)
    return [1000 * median(own[1:]) for own in taken]


def process(fleet, *argv, env=None, stdin=b""):
    options = {"cwd": fleet.repo, "env": fleet.env | (env or {}), "input": stdin}
    return lambda: subprocess.run(argv, check=True, capture_output=True, **options)


def commands(root, rounds):
    with filled(root / "small", *SMALL) as small, filled(root / "large", *LARGE) as large:
        bare = (sys.executable, Path(__file__).with_name("bare.py"), small.home / "registry.db")
        for command in COMMANDS:
            jobs = [process(small, *bare)]
            for fleet, (tasks, *_) in ((small, SMALL), (large, LARGE)):
                words = command.format(last=tasks - 5).split()
                jobs.append(process(fleet, *RADAR, *(word.replace("%", " ") for word in words)))
            floor, short, long = in_turns(jobs, rounds if " list" in command else 3 * rounds)
            name = command.replace("{last}", "").replace("%", " ").partition(" --goal")[0]
            said = f"{short:.0f} ms, {short / floor:.2f}x the floor; {long / short:.2f}x that"
            yield f"`{name}`", f"{said} on the long history"

        worker = (sys.executable, "-I", "-S", tool.__file__)
        guard = (sys.executable, "-I", "-m", "radar_fleet.cli.hook", "guard")
        env = {"RADAR_SCRATCH": str(root)}
        event = b'{"tool_name": "Bash", "tool_input": {"command": "git status"}}'
        jobs = {
            "a hook call": process(small, *worker, "hook", stdin=event, env=env),
            "the worker's `radar note`": process(small, *worker, "note", "A lesson", env=env),
            "the manager's guard hook": process(small, *guard, stdin=event),
        }
        floor, *took = in_turns([process(small, sys.executable, "-c", "pass"), *jobs.values()], 30)
        for name, ms in zip(jobs, took, strict=True):
            yield name, f"{ms:.0f} ms, {ms / floor:.1f}x `python -c pass`"
