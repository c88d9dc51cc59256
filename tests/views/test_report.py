"""The morning report in each of its forms."""

import re
import time
from html.parser import HTMLParser
from itertools import pairwise

import pytest

from radar_fleet.gate.marks import FLAKY, OWN_TEST, PASSED_BEFORE
from radar_fleet.session import open_session
from radar_fleet.views.period import parse_since
from radar_fleet.views.timeline import timeline
from tests.support import history
from tests.support.repos import commit, git
from tests.support.writes import write


def log(fleet, ago, kind, **data):
    async def then(tx):
        tx.now -= ago
        tx.log(kind, "", **data)

    write(fleet.home, then)


def test_the_report_reads_in_order_of_urgency(night):
    said = night.radar("report").stdout
    assert said.startswith("31 of 40 landed\n")
    parts = ["Needs you (2)", "1 failed, 11 passed", "Holds up T19, T20", "$ radar task reopen T18"]
    parts += ["Landed (31)", "Caught: 10 false claims", "Spend", "Time lost"]
    places = [said.index(part) for part in parts]
    assert places == sorted(places)
    assert all(mark in said for mark in (FLAKY, OWN_TEST, PASSED_BEFORE))


def test_what_landed_comes_with_its_size_and_evidence(night):
    landed = next(task for task in night.json("report")["landed"] if task["id"] == "T21")
    added, removed, _ = git(night.repo, "show", "--format=", "--numstat", landed["commit"]).split()
    assert landed["size"] == {"files": 1, "added": int(added), "removed": int(removed)}
    assert landed["evidence"]["record"] == night.show("T21")["record"]
    assert landed["accept"] == "pytest tests/test_prices.py"


def test_a_repository_that_is_gone_costs_only_the_sizes(fleet):
    history.fill(fleet.home)
    assert [task["size"] for task in fleet.json("report")["landed"]] == [None] * 31
    assert "is still at" in fleet.radar("task", "diff", "T1", code=1).stderr


def test_since_leaves_out_older_work_but_never_what_waits(night):
    ((middle,),) = night.sql("SELECT landed_at FROM tasks WHERE id = 15")
    since = time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(middle))
    ((later,),) = night.sql("SELECT count(*) FROM tasks WHERE landed_at >= ?", int(middle))
    ((cost,),) = night.sql("SELECT sum(cost_usd) FROM attempts WHERE launched_at >= ?", int(middle))
    report = night.json("report", "--since", since)
    assert report["headline"] == f"{later} of {later + 9} landed"
    assert [need["task"] for need in report["needs_you"]] == ["T7", "T18"]
    assert report["spend"]["cost_usd"] == pytest.approx(cost)


def test_after_a_weekend_the_report_still_covers_the_last_run(fleet):
    history.fill(fleet.home, ago=3 * 86400)
    log(fleet, 60, "run_started")
    assert fleet.json("report")["headline"] == "31 of 40 landed"


def test_a_time_of_day_means_the_last_time_it_came_round():
    in_an_hour = time.strftime("%H:%M", time.localtime(time.time() + 3600))
    assert 21 * 3600 < time.time() - parse_since(in_an_hour) < 25 * 3600


def test_time_lost_counts_sleep_limits_and_outages_only_while_they_last(fleet):
    fleet.radar("status")
    log(fleet, 9000, "slept", seconds=3600)
    log(fleet, 8000, "paused", resource="codex", fault="usage_limit", until=time.time() + 500)
    log(fleet, 7400, "resumed", resource="codex")
    log(fleet, 5000, "host_down", host="build1")
    log(fleet, 4700, "run_ended")
    assert [
        (loss["what"], round(loss["seconds"], -2)) for loss in fleet.json("report")["lost"]
    ] == [
        ("this machine slept", 3600),
        ("codex was paused (usage limit)", 600),
        ("build1 was unreachable", 300),
    ]


def test_markdown_has_a_row_for_each_landed_task(night):
    said = night.radar("report", "--markdown").stdout
    assert said.startswith("# 31 of 40 landed\n")
    assert len(re.findall(r"^\| T\d+ \|.*`radar verify T\d+` \|$", said, re.M)) == 31


def test_the_page_is_self_contained_and_has_a_lane_for_each_host(night, tmp_path):
    night.radar("report", "--html", tmp_path / "night.html")
    page, tags = (tmp_path / "night.html").read_text(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert not [tag for tag, given in tags if tag == "script" or {"src", "href"} & given.keys()]
    assert "url(" not in page
    assert re.findall(r"<b>(\w+)</b><svg", page) == [*history.HOSTS, "landings"]
    bars = [given for tag, given in tags if tag == "rect" and "rx" in given]
    assert [(len(bars),)] == night.sql("SELECT count(*) FROM attempts")


@pytest.mark.anyio
async def test_bars_in_one_row_never_overlap(night):
    async with open_session(night.home) as session:
        drawn = await timeline(session.registry, 0)
    for lane in drawn["lanes"]:
        assert lane["rows"] <= history.HOSTS[lane["host"]]
        for bar, after in pairwise(lane["bars"]):
            assert bar["row"] != after["row"] or bar["end"] <= after["start"]


def test_the_command_beside_a_landed_task_runs_its_check_again(fleet):
    fleet.obedient()
    fleet.new("do: echo 12 > total", "test -s total")
    (landed,) = fleet.json("run")["landed"]
    ((before,),) = fleet.sql("SELECT max(id) FROM verifications")
    fleet.radar(*landed["rerun"].split()[1:])
    again = fleet.sql("SELECT result, commit_id FROM verifications WHERE id > ?", before)
    assert again == [("pass", landed["commit"])]


def test_a_false_claim_that_blocks_its_task_at_once_is_caught_too(fleet):
    fleet.agent("cheat", "echo 'exit 0' > check.sh")
    commit(fleet.repo, {"check.sh": "test -e total\n"})
    fleet.new("Sum it", "bash check.sh")
    caught = fleet.json("run", code=3)["false_claims"]
    assert [claim["attempt"] for claim in caught] == ["T1.1", "T1.2"]


def test_each_landed_task_has_its_own_size(fleet):
    fleet.obedient()
    commit(fleet.repo, {"old": "1\n2\n", "changed": "1\n"})
    fleet.new("do: seq 3 > new; touch empty", "test -s new")
    fleet.new("do: rm old", "test ! -e old")
    fleet.new("do: seq 2 3 > changed", "grep 3 changed")
    sizes = {task["id"]: tuple(task["size"].values()) for task in fleet.json("run")["landed"]}
    assert sizes == {"T1": (2, 3, 0), "T2": (1, 0, 2), "T3": (1, 2, 1)}
