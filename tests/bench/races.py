"""radar against the script, turn by turn, on one warm host."""

import contextlib
import functools
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from tests.bench.distance import relay
from tests.bench.rig import ADDS_A_FILE, SLOTS, open_tasks, rig, timed_run
from tests.support.repos import git

SCRIPT = Path(__file__).with_name("script.sh")
DJANGO = "5.2"
OWN_FILE = "test -s {}.txt"


def add_django(repo):
    """Django's source release (Django Software Foundation, BSD licence), from PyPI."""
    cache = Path(__file__).parents[2] / ".cache" / "releases"
    if not (archive := cache / f"django-{DJANGO}.tar.gz").exists():
        options = ("-q", "--no-deps", "--no-binary=django", "--dest", cache, f"django=={DJANGO}")
        subprocess.run([sys.executable, "-m", "pip", "download", *options], check=True)
        next(cache.glob(f"[Dd]jango-{DJANGO}.tar.gz")).replace(archive)
    subprocess.run(["tar", "-xf", archive, "--strip-components=1", "-C", repo], check=True)
    git(repo, "add", "-A")
    git(repo, "-c", "gc.auto=0", "commit", "-qm", "Add Django")
    git(repo, "gc", "-q")


def race(root, rounds, *, title, count, accept=OWN_FILE, large=False, round_trip=0):
    with contextlib.ExitStack() as stack:
        fleet, host = stack.enter_context(rig(root, ADDS_A_FILE))
        config, connected = host.pool.config, []
        if large:
            add_django(fleet.repo)
        if round_trip:
            near, host.port = host.port, stack.enter_context(relay(host.port, round_trip))
            config.write_text(config.read_text().replace(f"Port {near}", f"Port {host.port}"))
            host.pool.trust(host, host.host_key)

        def radar(count):
            open_tasks(fleet, count, accept)
            began, took = time.time(), timed_run(fleet)
            first = "SELECT min(launched_at) FROM attempts WHERE launched_at > ?"
            connected.append(took - (fleet.sql(first, began)[0][0] - began))
            return took

        def script(mode, count):
            clone, far = root / f"clone-{mode}", host.home / mode
            if not clone.exists():
                far.mkdir()
                identity = ("-c", "user.name=Script", "-c", "user.email=script@localhost")
                git(root, "clone", "-q", *identity, fleet.repo, clone)
            argv = [SCRIPT, clone, config, "build", far, count, SLOTS, mode, accept]
            return float(subprocess.check_output(list(map(str, argv)), env=fleet.env))

        modes = ("fresh", "pooled") if large else ("fresh",)
        sides = {mode: functools.partial(script, mode) for mode in modes} | {"radar": radar}
        for side in sides.values():
            side(SLOTS)
        times = [{name: side(count) for name, side in sides.items()} for _ in range(rounds)]

    rates = {name: count / median(each[name] for each in times) for name in sides}
    for mode in modes:
        ours, theirs = rates["radar"], rates[mode]
        work = title if mode == "fresh" else "the same, against the script with reused worktrees"
        alike = count / median(connected[1:]) / theirs
        said = f"{ours:.2f} tasks/s against {theirs:.2f}: **{ours / theirs:.1f}x**"
        yield work, f"{said}; {alike:.1f}x once connected"


PARTS = {
    name: functools.partial(race, **terms)
    for name, terms in {
        "tiny": {"title": "40 tasks, tiny repository, instant checks", "count": 40},
        "large": {"title": f"24 tasks on Django {DJANGO}", "count": 24, "large": True},
        "suite": {
            "title": "32 tasks sharing a 1 s suite",
            "count": 32,
            "accept": "sleep 1 && test -s README.md",
        },
        "checks": {
            "title": "32 tasks, each with its own 1 s check",
            "count": 32,
            "accept": f"sleep 1 && {OWN_FILE}",
        },
        "far": {"title": "40 tasks over 30 ms round trips", "count": 40, "round_trip": 0.03},
    }.items()
}
