"""`status` and `task list`, `show` and `diff` over a recorded night."""

import os
import re
import subprocess
import sys

import pytest

from radar_fleet.registry import attempts, keeper_events
from tests.support import history
from tests.support.repos import git
from tests.support.writes import keeper_event, write

READERS = [("status",), ("task", "list"), ("task", "show", "T18"), ("report",), ("logs", "T3")]


def test_the_status_opens_with_progress_and_what_waits(night):
    said = night.radar("status").stdout
    assert said.startswith("31 of 40 landed\n3 working, 1 claimed, 3 open, 2 blocked\n")
    assert said.index("Needs you (2)") < said.index("Running") < said.index("Hosts")
    assert history.QUESTION in said
    assert "Holds up T19, T20\n    $ radar task reopen T18 " in said
    assert re.search(r"T38 +\w+ +claude +2 of 6 +\d+[hm].* \w+ \(.+\) +Move order", said)


def test_the_status_of_a_new_home_says_how_to_start(fleet):
    assert "No tasks yet\n$ radar task new" in fleet.radar("status").stdout
    assert fleet.json("task", "list") == []
    assert fleet.json("report")["landed"] == []


def test_a_verdict_that_nobody_has_renewed_is_unknown(fleet):
    async def renew(tx):
        attempt = await attempts.live(tx, 39)
        beat = keeper_event(attempt, 10, "heartbeat", tx.now, verdict="busy", source="stream")
        await keeper_events.take(tx, [beat])

    history.fill(fleet.home, ago=7200)
    write(fleet.home, renew)
    running = {a["task"]: (a["verdict"], a["source"][:15]) for a in fleet.json("status")["running"]}
    assert running["T37"] == ("unknown", "not seen for 2h")
    assert running["T39"] == ("busy", "stream")


def test_reading_writes_nothing(night):
    before = night.sql("SELECT count(*) FROM events"), (night.home / "registry.db").read_bytes()
    for command in READERS:
        night.radar(*command)
    assert (
        night.sql("SELECT count(*) FROM events"),
        (night.home / "registry.db").read_bytes(),
    ) == before


def test_spend_is_the_sum_over_attempts(night):
    ((cost, tokens, unpriced),) = night.sql(
        "SELECT sum(cost_usd), sum(input_tokens), sum(cost_usd ISNULL) FROM attempts"
    )
    for spend in (night.json("status")["spend"], night.json("report")["spend"]):
        assert spend["cost_usd"] == pytest.approx(cost)
        assert (spend["input_tokens"], spend["unpriced"]) == (tokens, unpriced)


def test_the_list_holds_every_task_with_the_public_fields(night):
    listed = night.json("task", "list")
    assert [task["id"] for task in listed] == [f"T{n}" for n in range(1, 41)]
    fields = ("project", "accept", "state", "attempts", "reason", "landed")
    waits = ["shop", "pytest tests/test_giftcards.py", "open", 0, "waits for T18 (blocked)", None]
    assert [listed[18][field] for field in fields] == waits
    assert (listed[2]["state"], listed[2]["attempts"]) == ("done", 1)
    assert git(night.repo, "show", "-s", "--format=%s", listed[2]["landed"]) in listed[2]["goal"]


def test_a_list_longer_than_one_batch_is_one_array(fleet):
    history.fill(fleet.home, 2100)
    assert [task["id"] for task in fleet.json("task", "list")] == [f"T{n + 1}" for n in range(2100)]


@pytest.mark.parametrize(
    ("flags", "found"),
    [
        (("--state", "Blocked,claimed"), ["T7", "T18", "T36"]),
        (("--search", "COUPONS admin"), ["T23"]),
        (("--search", "t12"), ["T12"]),
        (("--search", "%"), []),
    ],
)
def test_the_list_can_be_narrowed(night, flags, found):
    assert [task["id"] for task in night.json("task", "list", *flags)] == found


@pytest.mark.parametrize(
    ("command", "code", "said"),
    [
        (("task", "list", "--state", "bloked"), 2, "blocked"),
        (("task", "list", "--project", "shpo"), 1, "shop"),
        (("task", "show", "T999"), 1, "There is no task T999"),
        (("task", "diff", "T3", "--attempt", "9"), 1, "It has T3.1, T3.2"),
        (("logs", "twelve"), 2, "Ids read T12"),
        (("report", "--since", "25:00"), 2, "Write it as 12h"),
        (("report", "--since", "2999-01-01"), 2, "in the future"),
        (("report", "--html", "no/such/folder.html"), 1, "Cannot write no/such/folder.html"),
    ],
)
def test_a_mistake_is_named(night, command, code, said):
    assert said in night.radar(*command, code=code).stderr


def test_a_story_puts_each_claim_beside_its_evidence(night):
    story = night.show("T3")
    fields = ("agent", "outcome", "verdict", "source")
    assert [[attempt[field] for field in fields] for attempt in story["history"]] == [
        ["claude", "red", "dead", "its keeper"],
        ["claude", "passed", "dead", "its keeper"],
    ]
    assert all(a["host"] in history.HOSTS and a["commit"] for a in story["history"])
    assert [record["result"] for record in story["verifications"]] == ["fail", "pass"]
    assert len(story["claims"]) == 2
    assert [change["kind"] for change in story["changes"]] == ["retry"]
    order = r"T3\.1 .*claim .*evidence +fail.*1 failed.*T3\.2 .*changed .*claim .*evidence +pass"
    assert re.search(order, night.radar("task", "show", "T3").stdout, re.S)


def test_a_diff_is_what_git_shows_for_the_landed_commit(night):
    expected = git(night.repo, "show", "--format=", night.show("T21")["landed"])
    assert night.radar("task", "diff", "T21").stdout.strip() == expected
    assert "shop/prices.py" in night.radar("task", "diff", "T21", "--stat").stdout
    assert "no changes" in night.radar("task", "diff", "T40").stderr


@pytest.mark.parametrize("command", READERS)
def test_a_terminal_gets_colour_and_eighty_columns(night, on_terminal, command):
    coloured = on_terminal(night, *command)
    assert "\x1b[1m" in coloured
    bare = on_terminal(night, *command, NO_COLOR="1")
    assert "\x1b" not in bare
    assert 40 < max(map(len, bare.split("\n"))) <= 80


@pytest.mark.parametrize("command", [*READERS, ("report", "--markdown"), ("status", "--json")])
def test_a_pipe_gets_plain_whole_lines_and_may_close_at_once(night, command):
    text = night.radar(*command).stdout
    assert text == text.rstrip() + "\n"
    assert "\x1b" not in text
    assert " \n" not in text
    reading, writing = os.pipe()
    os.close(reading)
    process = night.start(*command, stdout=writing)
    os.close(writing)
    process.wait()
    assert process.log.read_text() == ""


def test_a_reader_that_leaves_causes_no_complaint(fleet):
    history.fill(fleet.home, 2100)
    listing = fleet.start("task", "list", stdout=subprocess.PIPE)
    assert listing.stdout.readline().startswith(b"T1 ")
    listing.stdout.close()
    listing.wait()
    assert listing.log.read_text() == ""


@pytest.mark.parametrize("command", [("status",), ("task", "show", "T18")])
def test_quick_commands_load_no_heavy_library(night, command):
    argv = [sys.executable, "-X", "importtime", "-m", "radar_fleet", *command]
    imports = subprocess.run(argv, env=night.env, capture_output=True, text=True).stderr
    loaded = set(re.findall(r"\| +([\w.]+)$", imports, re.M))
    assert "aiosqlite" in loaded
    assert not loaded & {"rich.console", "asyncssh", "jinja2", "psutil", "apprise"}
