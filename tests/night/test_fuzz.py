"""Seeded damage to link frames, events and journals: nothing is invented, and nothing crashes."""

import contextlib
import copy
import os
import random
import zlib

import pytest

from radar_fleet.config.settings import Host
from radar_fleet.errors import HostError
from radar_fleet.hosts.channel import Channel
from radar_fleet.hosts.event_checks import checked
from radar_fleet.hosts.streams import Stream
from radar_fleet.protocol import bare_ending
from radar_fleet.registry import attempts, endings, keeper_events
from radar_fleet.registry.database import open_registry
from radar_fleet.worker.frames import Decoder, encode
from radar_fleet.worker.journal import Journal, JournalReader, lock, seal, stamp
from radar_fleet.worker.layout import Layout
from tests.night.stage import Cue, history, on_local, task

RECORD = {"attempt": "T1.1", "incarnation": "0123456789abcdef", "fence": 1}
ODD = (None, True, -1, 0, 2**70, 1e400, float("nan"), "", "\ud800", "a\0b", "x" * 99, [], [[]], {})
USAGE = {"input_tokens": 1, "output_tokens": 2, "cost_usd": 0.5}
DATA = {
    "queued": {"detail": "waiting"},
    "started": {},
    "heartbeat": {"verdict": "busy", "source": "stream", "quiet": 1.0},
    "step": {"kind": "text", "text": "hello"},
    "usage": USAGE,
    "stall": {"verdict": "busy"},
    **{kind: {"text": "words"} for kind in ("claim", "note", "refused")},
    "ended": bare_ending(None, "") | {"outcome": "finished", "commit": "a" * 40, "usage": USAGE},
}


def damaged(dice, data):
    data = bytearray(data)
    for _ in range(dice.randint(1, 3)):
        at, length = dice.randrange(len(data) + 1), dice.choice((1, 1, 7, 60))
        other = dice.randrange(len(data) + 1)
        junk = (b"", dice.randbytes(length), bytes(length), data[other : other + 3 * length])
        data[at : at + dice.choice((0, length))] = dice.choice(junk)
    return bytes(data[: dice.choice((None, None, dice.randrange(len(data) + 1)))])


def twisted(dice, value):
    """A copy with one part, at any depth, replaced or left out."""
    if not isinstance(value, dict | list) or not value or dice.random() < 0.1:
        return dice.choice(ODD)
    value = copy.copy(value)
    key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if dice.random() < 0.15:
        del value[key]
    else:
        value[key] = twisted(dice, value[key])
    return value


def pieces(dice, data):
    cuts = sorted(dice.randrange(len(data) + 1) for _ in range(dice.randrange(8)))
    return [data[a:b] for a, b in zip([0, *cuts], [*cuts, len(data)], strict=True) if a < b]


def some_event(dice, seq=1):
    kind = dice.choice([*DATA, "ended"])
    return stamp(RECORD, seq, 1e9, kind, DATA[kind])


def test_frames_survive_any_cutting_and_damage_is_an_error_of_the_link():
    dice = random.Random(1)
    for _ in range(2000):
        sent = [({"id": n, "result": "é\n" * n}, dice.randbytes(n * 9)) for n in range(5)]
        stream = b"".join(encode(*frame) for frame in sent)
        decoder = Decoder()
        assert [frame for piece in pieces(dice, stream) for frame in decoder.feed(piece)] == sent
        decoder = Decoder()
        with contextlib.suppress(HostError):
            for piece in pieces(dice, damaged(dice, stream)):
                assert all(isinstance(message, dict) for message, _ in decoder.feed(piece))


class Wire:
    def __init__(self, chunks=()):
        self.chunks = iter(chunks)

    async def read(self, _):
        return next(self.chunks, b"")

    def write(self, _):
        pass


@pytest.mark.anyio
async def test_whatever_a_host_sends_a_call_is_answered_or_fails_as_a_host_error():
    dice, outcomes = random.Random(2), set()
    for _ in range(1500):
        reply = dice.choice(({"id": 1, "result": 5}, {"id": 1, "error": ["cause", "fix"]}))
        messages = twisted(dice, [{"events": [some_event(dice)]}, {"pack": "T1.1"}, reply])
        stream = b"".join(map(encode, messages if isinstance(messages, list) else [messages]))
        stream = damaged(dice, stream) if dice.random() < 0.3 else stream
        channel = Channel(Host("build1"), Stream(Wire(), Wire(pieces(dice, stream)), Wire()))
        asked = channel.send("facts")
        await channel.read_frames()
        try:
            await channel.wait(asked)
            outcomes.add("answered")
        except HostError:
            outcomes.add("failed")
    assert outcomes == {"answered", "failed"}


class Undo(Exception):
    pass


@pytest.mark.anyio
async def test_the_registry_can_store_every_event_that_the_link_lets_through(fleet):
    fleet.leaves_processes = True
    on_local(fleet)
    task(fleet, Cue(fleet))
    fleet.radar("dispatch", "T1")
    dice, stored = random.Random(3), 0
    async with open_registry(fleet.home) as db:
        (attempt,) = await attempts.unsettled(db)
        for _ in range(1500):
            event = some_event(dice, 1000) | {"incarnation": attempt.incarnation}
            event = twisted(dice, event) if dice.random() < 0.3 else event
            if dice.random() < 0.7 and isinstance(event, dict) and "data" in event:
                event["data"] = twisted(dice, event["data"])
            with contextlib.suppress(HostError, Undo):
                (event,) = checked([event])
                async with db.transaction() as tx:
                    if event["kind"] == "ended":
                        data = event["data"]
                        await endings.settle(tx, attempt, event, data, data["commit"])
                    else:
                        await keeper_events.take(tx, [event])
                    stored += 1
                    raise Undo
    assert stored > 1000


def test_sound_events_pass_the_link_unchanged():
    events = [stamp(RECORD, 1, 1e9, kind, data) for kind, data in DATA.items()]
    assert checked(events) == events


def test_a_damaged_journal_reads_as_true_events_in_order_and_can_be_finished(tmp_path):
    layout = Layout({"dir": str(tmp_path), "fleet": "f"})
    layout.create()
    (folder := layout.live / "T1.1").mkdir()
    dice = random.Random(4)
    for _ in range(1000):
        lines = [seal([n, 1e9, "claim", {"text": f"claim {n}"}]) for n in range(1, 13)]
        whole = dice.random() < 0.5
        if whole:  # a line that is no event, under a good checksum
            odd = dice.choice((b"{", b"\xff", b"[" * 5000))
            misshapen = [twisted(dice, [5, 1e9, "step"]), [2**40, 1e9, "step", {}], [5, 1, "x", {}]]
            choices = [*map(seal, misshapen), b"%08x %s\n" % (zlib.crc32(odd), odd)]
            lines.insert(dice.randrange(12), dice.choice(choices))
        content = b"".join(lines) if whole else damaged(dice, b"".join(lines))

        reader, events = JournalReader(layout, RECORD), []
        with (folder / "journal").open("wb", buffering=0) as file:
            for piece in pieces(dice, content):
                file.write(piece)
                events += reader.read()
        held = lock(folder)
        writer = Journal(layout, RECORD, held, reader.cursor)
        writer.add("ended", DATA["ended"])
        writer.flush()
        os.close(held)
        while more := reader.read():
            events += more

        assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
        assert events[-1]["kind"] == "ended"
        claims = [event for event in events if event["kind"] == "claim"]
        assert all(event["data"] == {"text": f"claim {event['seq']}"} for event in claims)
        assert not whole or len(claims) == 12


def test_an_unreadable_ending_keeps_its_tree_and_holds_up_no_other_attempt(fleet):
    on_local(fleet)
    task(fleet, "echo precious > draft")
    fleet.radar("dispatch", "T1")
    fleet.wait(lambda: not fleet.processes())
    (file,) = fleet.root.glob("host/fleets/*/live/T1.1/journal")
    file.write_bytes(seal([1, 1e9, "step", {"text": 5}]) + seal([2, 1e9, "ended", {"commit": 5}]))
    task(fleet, "touch done")
    fleet.run(code=3)
    assert (history(fleet, "T1"), history(fleet, "T2")) == (["host_lost"], ["passed"])
    (kept,) = fleet.root.glob("host/fleets/*/projects/*/*/tree/draft")
    assert (kept.read_text(), os.readlink(kept.parents[1] / "owner")) == ("precious\n", "T1.1")
