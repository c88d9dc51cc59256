"""Seeded fuzzing of all that reads an agent's output. The real agents' streams are the corpus."""

import json
import random

import pytest

from radar_fleet.agents.catalog import TRAITS
from radar_fleet.system.secrets import Redactor
from radar_fleet.worker.guard import hook
from radar_fleet.worker.output import Lines, read_message
from tests.agents.direct import MARK, feed, reader, recorded
from tests.agents.record import SCENARIOS

ROUNDS = 300
SECRET = "sk-dummy-0123456789"
ODD = (
    *(None, True, -1, 0, 429, 1e999, float("nan"), 10**400, [], [None], [{}], {}, {"type": []}),
    *("", "--flag", "../up", "\ud800\0", "x" * 20_000, SECRET, {"command": [SECRET]}),
    *("resets_at: 9999999999", "try again at Feb 31st, 0000 99:99 PM", "HTTP 401"),
)
SPLICES = (b"\xff", b"\0", b"\r", b"\n", b'"', b"\\", b"\\ud800", b"[" * 2000, b"9" * 5000)

each_agent = pytest.mark.parametrize("name", TRAITS)


def corpus(name):
    return [line for scenario in SCENARIOS for line in recorded(name, scenario)[0]]


def odd_values(value, chance):
    if chance.random() < 0.04:
        return chance.choice(ODD)
    if isinstance(value, dict):
        return {k: odd_values(v, chance) for k, v in value.items() if chance.random() > 0.02}
    return [odd_values(part, chance) for part in value] if isinstance(value, list) else value


def mangle(line, chance):
    if line.startswith(b"{") and chance.random() < 0.8:
        return json.dumps(odd_values(json.loads(line), chance)).encode()
    at = chance.randrange(len(line) + 1)
    return line[:at] + chance.choice(SPLICES) + line[at + chance.choice((0, 1, 40, 10**6)) :]


def in_pieces(data, chance):
    """The lines of `data`, as a keeper would get them from a pipe."""
    lines, found = Lines(), []
    cuts = sorted(chance.randrange(len(data) + 1) for _ in range(20))
    for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
        found += lines.feed(data[start:end])
    return found + lines.rest()


@each_agent
def test_a_mangled_stream_gives_only_what_the_journal_and_the_registry_can_hold(tmp_path, name):
    chance, lines = random.Random(name), corpus(name)
    for _ in range(ROUNDS):
        adapter = reader(tmp_path, name, redact=Redactor([SECRET]))
        start = chance.randrange(len(lines))
        picked = lines[start : start + 30] if chance.random() < 0.5 else chance.choices(lines, k=30)
        steps = feed(adapter, in_pieces(b"\n".join(mangle(x, chance) for x in picked), chance))
        ending = adapter.conclude(chance.choice([0, 1, -9]), SECRET)
        texts = (adapter.message, adapter.open_tool or "", ending.detail)
        for text in (*texts, *(step["text"] for step in steps)):
            assert b"\0" not in text.encode()
            assert SECRET not in text
            assert len(text) < 17_000
        assert (
            adapter.session is None or adapter.session.replace("-", "").replace("_", "").isalnum()
        )
        assert all(value is None or 0 <= value < 2**63 for value in adapter.usage.values())
        assert adapter.verdict == "unknown" or adapter.started
        assert (ending.outcome == "fault") == (ending.fault is not None)
        assert ending.reset_at is None or 0 < ending.reset_at < 2**35
        json.dumps([adapter.usage, ending], allow_nan=False)


@each_agent
def test_where_a_pipe_cuts_the_stream_makes_no_difference(tmp_path, name):
    chance, (lines, _) = random.Random(name), recorded(name, "work")
    whole = feed(reader(tmp_path, name), lines)
    for ending in (b"\n", b"\r\n") * 10:
        assert feed(reader(tmp_path, name), in_pieces(ending.join(lines), chance)) == whole


@each_agent
def test_no_error_event_counts_when_a_tool_merely_prints_it(tmp_path, name):
    work, _ = recorded(name, "work")
    events = [line for line in corpus(name) if line not in work]
    for event in random.Random(name).sample(events, min(len(events), 60)):
        printed = f"\n{event.decode().replace(MARK, '')}\n"
        escaped = json.dumps(printed)[1:-1].encode()
        adapter = reader(tmp_path, name)
        feed(adapter, [line.replace(b"401 Unauthorized", escaped) for line in work])
        assert adapter.conclude(0, "").outcome == "finished"


def test_mangled_hook_events_and_messages_raise_nothing():
    chance = random.Random(0)
    push = {"command": "sh <<'E'\ngit -C . push -f \"$(x)\"\nE"}
    event = json.dumps({"hook_event_name": "PreToolUse", "tool_input": push}).encode()
    message = json.dumps({"kind": "note", "text": "A note."}).encode()
    refusals = 0
    for _ in range(ROUNDS * 10):
        reply, refused = hook(mangle(event, chance))
        assert bool(reply and json.loads(reply)) == (refused is not None)
        refusals += refused is not None
        kind, text = read_message(mangle(message, chance)) or ("note", "")
        assert (kind, type(text)) == ("note", str)
    assert 0 < refusals < ROUNDS * 10
