"""Damaged and odd lists from fixed seeds. Each is refused in words, or read and kept whole."""

import json
import random
from collections import Counter

import pytest
import tomlkit

from radar_fleet.backlog.items import read_list
from radar_fleet.backlog.writing import Progress, write_progress
from radar_fleet.errors import RadarError
from tests.backlog.test_formats import TEXTS

CASES = 400

KEYS = [
    *("id", "ID", "name", "title", "goal", "description", "prompt", "steps", "accept", "cmd"),
    *("state", "State", "status", "passes", "started", "attempts", "last_error", "priority"),
    *("after", "dependsOn", "agent", "with", "lock", "max_retries", "settle_timeout_secs", ""),
]
VALUES = [
    *(None, True, False, 0, 1, 2, -1, 1.5, 10**30, float("nan"), float("inf")),
    *("", " ", "a", "b", "A", "T1", "done", "DONE", "pending", "failing", "no", "high", "P1", "٣"),
    *("a\0", "\ud800", "a\r\nb", "a\u2028b", '"""', "\n[[task]]\n", "# a", "]}", "é" * 300),
    *([], {}, ["a"], ["a", 1, None], [["a"]], [{"id": "a"}], {"state": "done"}),
]
PIECES = [b"", *(bytes([byte]) for byte in b"\"'[]{},:=#\\\n\r\t\0\xff 0-"), b"null", b"[[task]]"]


def damaged(rng):
    name, text = rng.choice(list(TEXTS.items()))
    data = bytearray(text.encode())
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(data))
        data[at : at + rng.choice((0, 0, 1, 8))] = rng.choice(PIECES)
    return name, bytes(data)


def odd(rng):
    def fields(most):
        return {rng.choice(KEYS): rng.choice(VALUES) for _ in range(rng.randint(0, most))}

    items = [{"goal": name} | fields(3) for name in "abc"[: rng.randint(1, 3)]]
    if rng.random() < 0.3 and "null" not in (flat := json.dumps(items)) and "ud800" not in flat:
        return "list.toml", tomlkit.dumps({"task": items}).encode()
    whole = rng.choice([items, fields(2) | {rng.choice(["features", "userStories", "x"]): items}])
    return "list.json", json.dumps(whole, indent=rng.choice([None, 2])).encode()


def outcome(path):
    try:
        read = read_list(path)
    except RadarError as error:
        assert str(path) in error.cause
        assert error.fix
        return "no list"
    if read.problems:
        return "problems"
    keys = [item.key for item in read.items]
    for place, item in enumerate(read.items):
        assert item.goal.encode()
        assert item.key.encode()
        assert not set(item.after) & set(keys[place:])
    for stage in ("done", "coding", "blocked", "done"):
        write_progress(path, dict.fromkeys(keys, Progress(stage, 2, 'Red "\\\n')))
        again = read_list(path)
        assert again.problems == []
        assert [item._replace(after=()) for item in again.items] == [
            item._replace(after=(), done=stage == "done") for item in read.items
        ]
    return "read"


@pytest.mark.parametrize("make", [damaged, odd])
def test_any_file_is_refused_in_words_or_read_and_written_back_whole(tmp_path, monkeypatch, make):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    outcomes = Counter()
    for seed in range(CASES):
        name, data = make(random.Random(seed))
        (tmp_path / name).write_bytes(data)
        try:
            outcomes[outcome(tmp_path / name)] += 1
        except Exception as error:
            error.add_note(f"Seed {seed}: {data!r}")
            raise
    assert outcomes["read"] > CASES / 10 < outcomes["no list"] + outcomes["problems"]
