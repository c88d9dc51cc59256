"""Times 10,000 items imported and 10,000 notes searched: `python -m tests.backlog.measure`."""

import json
import os
import random
import resource
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.fleet import Fleet
from tests.support.repos import commit, write

MANY = range(10_000)
LISTS = {
    "shared.json": json.dumps({"features": [{"id": n, "name": f"Feature {n}"} for n in MANY]}),
    "own.json": json.dumps([{"name": f"Feature {n}", "accept": f"test -s {n}"} for n in MANY]),
    "own.toml": "".join(
        f'[[task]]\nid = "f{n}"\ngoal = "Feature {n}"\naccept = "test -s {n}"\n'
        + f'after = ["f{n // 2}"]\n' * (n > 0)
        for n in MANY
    ),
}


def timed(fleet, *args, code=0):
    """Seconds on the clock, and of CPU."""

    def clocks():
        return time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = clocks()
    fleet.radar(*args, code=code)
    return [end - start for start, end in zip(before, clocks(), strict=True)]


def show(name, times):
    print(f"{name:28} {times[0]:6.3f} s, {times[1]:6.3f} s of CPU")


def measure(root):
    for name, text in LISTS.items():
        fleet = Fleet(root / name)
        commit(fleet.repo, {name: text, "verify.sh": 'test -s "$HARNESS_FEATURE_ID"\n'})
        show(f"import {name}", timed(fleet, "task", "import", name))
    write(fleet.repo, {"huge.json": "[" + " " * 100_000_000})
    show("refuse 100 MB", timed(fleet, "task", "import", "huge.json", code=1))

    rng, empty = random.Random(1), Fleet(root / "empty")
    words = ["".join(rng.choices("abcdefghijklmnop", k=7)) for _ in range(5000)]
    notes = {
        f"{n}.md": "prices " * (n % 10 == 0) + " ".join(rng.choices(words, k=60)) for n in MANY
    }
    write(fleet.home / "memory", notes)
    search = ("memory", "search", "--local", "prices")
    show("first search, which indexes", timed(fleet, *search))
    pairs = [(timed(fleet, *search), timed(empty, *search)) for _ in range(21)]
    added = [statistics.median(full[i] - none[i] for full, none in pairs) for i in (0, 1)]
    show("a search, beyond start-up", added)
    print(f"load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder))
