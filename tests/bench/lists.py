"""Importing 10,000 items, and indexing 10,000 notes."""

import json
import time

from tests.bench.commands import filled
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


def _timed(fleet, *args, code=0):
    began = time.perf_counter()
    fleet.radar(*args, code=code)
    return f"{time.perf_counter() - began:.1f} s"


def lists(root, rounds):
    for name, text in LISTS.items():
        fleet = Fleet(root / name)
        commit(fleet.repo, {name: text, "verify.sh": 'test -s "$HARNESS_FEATURE_ID"\n'})
        yield f"importing {name}", _timed(fleet, "task", "import", name)
    write(fleet.repo, {"huge.json": "[" + " " * 100_000_000})
    yield "refusing a file of 100 MB", _timed(fleet, "task", "import", "huge.json", code=1)
    with filled(root / "notes", 100, 1_000, len(MANY)) as fleet:
        yield "the first search, which indexes", _timed(fleet, "memory", "search", "--local", "tax")
