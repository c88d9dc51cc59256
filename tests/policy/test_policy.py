"""The ladder, placement, leases and faults: pure functions, which are given the time."""

import math
from pathlib import Path

import pytest

from radar_fleet.config import Agent, Config, Host, Project
from radar_fleet.coordinator.collect import faults
from radar_fleet.coordinator.collect.leases import Leases
from radar_fleet.coordinator.dispatch import ladder
from radar_fleet.coordinator.dispatch.placement import (
    Board,
    Delay,
    EarlierStarts,
    HostState,
    Place,
)
from radar_fleet.coordinator.patience import HORIZON, Patience
from radar_fleet.model import Attempt, Options, Pause, Resource, Task
from radar_fleet.protocol import bare_ending

NOW = 1_000_000.0
SHOP = Project("shop", Path("/shop"))
CONFIG = Config(
    Path("/radar"),
    agent_order=("first", "second"),
    hosts={"a": Host("a", slots=2), "b": Host("b", slots=1)},
    agents={name: Agent(name, command="true") for name in ("first", "second")},
)
UP = HostState({"agents": [], "memory_free": 8 << 30, "disk_free": 8 << 30}, NOW - 3600)
PLAIN, UNATTENDED = Patience(NOW - 7200, 1800), Patience(NOW - 7200, math.inf)


def task(**fields):
    usual = {"id": 1, "round": 1, "charges": 0, "options": Options()}
    return Task(**dict.fromkeys(Task._fields) | usual | fields)


def attempt(**fields):
    usual = {"id": "T1.1", "task": 1, "round": 1, "number": 1, "agent": "first", "host": "a"}
    usual |= {"state": "ended", "launched_at": NOW - 2, "ended_at": NOW - 1}
    return Attempt(**dict.fromkeys(Attempt._fields) | usual | fields)


def board(hosts=None, at_work=(), pauses=(), patience=PLAIN):
    hosts = {"a": UP, "b": UP} | (hosts or {})
    return Board(CONFIG, hosts, at_work, pauses, {}, EarlierStarts(), patience, NOW)


def test_the_second_agent_takes_over_after_three_charged_attempts_and_not_after_free_ones():
    red, free = attempt(charged=True), attempt(charged=False)
    assert ladder.rung(CONFIG, task(), [red, red, free, free]).agents == ["first", "second"]
    assert ladder.rung(CONFIG, task(), [red, red, red]) == (["second"], "first")
    assert ladder.rung(CONFIG, task(round=2), [red, red, red]).agents[0] == "first"


def test_a_conversation_is_resumed_only_by_its_agent_on_its_host_and_never_after_a_crash():
    last = attempt(session="s", outcome="red")
    assert ladder.session_to_resume(task(), [last], "first", "a") == "s"
    assert ladder.session_to_resume(task(), [last], "first", "b") is None
    assert ladder.session_to_resume(task(), [last], "second", "a") is None
    assert (
        ladder.session_to_resume(task(), [last._replace(outcome="crashed")], "first", "a") is None
    )


def test_tasks_go_to_the_freest_host_until_every_slot_is_taken():
    fleet, places = board(), []
    while isinstance(found := fleet.place(task(), SHOP, []), Place):
        fleet.take(found, SHOP, 1)
        places.append(found.host)
    assert (places, found.kind) == (["a", "b", "a"], Delay.BUSY)


def test_a_paused_agent_is_passed_over_for_the_next():
    limit = Pause(Resource("first"), "usage_limit", "spent", None, NOW, NOW + 60)
    assert board(pauses=[limit]).place(task(), SHOP, []).agent == "second"


@pytest.mark.parametrize(
    ("fault", "lasted", "patience", "delay"),
    [
        ("package_index", 1799, PLAIN, Delay.PAUSED),
        ("package_index", 1801, PLAIN, Delay.STUCK),
        ("package_index", 7000, UNATTENDED, Delay.PAUSED),
        ("setup", 29, PLAIN, Delay.PAUSED),
        ("setup", 31, PLAIN, Delay.STUCK),
        ("setup", 7000, UNATTENDED, Delay.PAUSED),
        ("usage_limit", 7000, PLAIN, Delay.PAUSED),
    ],
)
def test_only_a_plain_run_gives_up_on_an_outage(fault, lasted, patience, delay):
    pause = Pause(Resource(project="shop"), fault, "away", None, NOW - lasted, NOW + 5)
    assert board(pauses=[pause], patience=patience).place(task(), SHOP, []).kind is delay


@pytest.mark.parametrize(
    ("host", "patience", "delay"),
    [
        (HostState(problem="refused"), PLAIN, Delay.STUCK),
        (HostState(problem="refused"), UNATTENDED, Delay.PAUSED),
        (HostState(since=NOW - 60, problem="refused"), PLAIN, Delay.PAUSED),
        (HostState(since=NOW - HORIZON - 1, problem="refused"), PLAIN, Delay.STUCK),
        (HostState(since=NOW - 60, problem="new key", needs_user=True), UNATTENDED, Delay.STUCK),
        (UP._replace(is_moving=True), PLAIN, Delay.PAUSED),
    ],
)
def test_a_host_that_is_away_is_waited_for_unless_only_the_user_can_mend_it(host, patience, delay):
    assert board({"a": host, "b": host}, patience=patience).place(task(), SHOP, []).kind is delay


def test_a_lease_runs_out_after_a_whole_lease_of_silence_and_a_heartbeat_renews_it():
    leases, both = Leases(0), ["quiet", "beating"]
    ticks = {now: leases.tick(10, now, both, ["beating"]).silent for now in range(1, 12)}
    assert (ticks[10], ticks[11]) == ([], ["quiet"])


def test_a_sleep_is_reported_and_starts_every_lease_afresh():
    leases = Leases(0)
    for now in range(1, 10):
        leases.tick(10, now, ["quiet"], [])
    assert leases.tick(10, 3610, ["quiet"], []) == ([], 3600)
    assert leases.tick(10, 3611, ["quiet"], []) == ([], 0)


def pause_after(fault, detail="", times_before=0, **more):
    ending = bare_ending(fault, detail) | more
    resource = faults.at_fault(Resource("first", "a", "shop"), ending)
    return faults.pause_for(resource, ending, None, times_before, NOW)


def test_a_fault_pauses_no_more_than_what_failed():
    assert pause_after("usage_limit").resource == Resource("first")
    assert pause_after("logged_out").resource == Resource("first", "a")
    assert pause_after("setup").resource == Resource(host="a", project="shop")
    assert pause_after("disk_full").resource == Resource(host="a")


def test_waits_double_up_to_a_limit_and_a_named_reset_is_believed():
    waits = [pause_after("outage", times_before=n).until - NOW for n in (0, 1, 2, 50)]
    assert waits == [15, 30, 60, 1800]
    assert pause_after("usage_limit", reset_at=NOW + 99).until == NOW + 99
    assert pause_after("usage_limit", reset_at=NOW + HORIZON + 1).fix == "radar run"


def test_a_failed_setup_is_tried_again_unless_only_the_user_can_mend_it():
    offline = pause_after("setup", "curl: (6) Could not resolve host: index.invalid")
    assert (offline.fault, offline.fix, offline.until) == ("package_index", None, NOW + 2)
    missing = pause_after("setup", "`copy` names .env, which is missing.", fix="radar doctor")
    assert (missing.fix, missing.until) == ("radar doctor && radar go", None)


def test_instant_crashes_are_the_hosts_fault_only_when_they_hit_several_tasks():
    crash = bare_ending(None, "exit 1") | {"outcome": "crashed", "duration": 0.1}
    same, other = attempt(outcome="crashed"), attempt(outcome="crashed", task=2)
    assert faults.with_breaker(same, crash, [same, same])["fault"] is None
    assert faults.with_breaker(same, crash, [same, other])["fault"] == "cannot_start"
