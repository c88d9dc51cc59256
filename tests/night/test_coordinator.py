"""The coordinator can be frozen, signalled, doubled and put in the background."""

import contextlib
import shutil
import signal
import sqlite3
import time
from datetime import datetime, timedelta
from types import SimpleNamespace

import anyio
import psutil
import pytest
import wakepy

from radar_fleet.coordinator.chores import keep_awake
from radar_fleet.errors import UsageError
from radar_fleet.operations.runs import parse_until
from radar_fleet.registry.database import open_registry
from radar_fleet.registry.fleet import host_reached
from radar_fleet.registry.schema import BACKUPS_KEPT
from tests.night.stage import (
    Cue,
    column,
    heartbeats,
    history,
    is_gone,
    on_hosts,
    on_local,
    task,
    ticks,
)
from tests.support.fleet import Fleet
from tests.support.repos import make_repo, write


def journal_length(host):
    return sum(len(file.read_bytes().splitlines()) for file in host.glob("fleets/*/live/*/journal"))


def test_a_coordinator_frozen_for_many_leases_wakes_and_expires_nothing(fleet, sshd):
    hosts = [sshd.start("build1"), sshd.start("build2")]
    on_hosts(fleet, *hosts, lease="8s")
    long, short = Cue(fleet, "long"), Cue(fleet, "short")
    task(fleet, f"{long}; touch done")
    task(fleet, f"{short}; touch more", "test -f more")
    run = fleet.start("run")
    long.reached()
    short.reached()

    run.send_signal(signal.SIGSTOP)
    short.give()
    for host in hosts:  # as after a real sleep, no link is left
        host.signal_connections()
    (busy,) = (host.dir for host in hosts if host.name == column(fleet, "host"))
    before = journal_length(busy)
    fleet.wait(lambda: journal_length(busy) > before + 4 * 6)  # six heartbeats to a lease
    run.send_signal(signal.SIGCONT)

    fleet.wait(lambda: fleet.state("T2") == "done")
    heartbeats(fleet, 7)
    long.give()
    assert run.wait() == 0
    assert (history(fleet, "T1"), history(fleet, "T2")) == (["passed"], ["passed"])
    assert fleet.events("lapsed") == []
    assert (
        fleet.sql("SELECT max(data ->> 'seconds') FROM events WHERE kind = 'slept'")[0][0] > 3 * 8
    )
    assert "asleep" in run.log.read_text()


def test_a_lease_holds_while_a_repository_or_a_snapshot_is_slow_to_cross(fleet, sshd):
    on_hosts(fleet, sshd.start(), lease="5s")
    out, back = Cue(fleet, "out"), Cue(fleet, "back")
    slow = f'case "$*" in *" pack-objects "*) {out};; *" unpack-objects "*) {back};; esac'
    write(fleet.root, {"bin/git": f'#!/bin/bash\n{slow}\nexec {shutil.which("git")} "$@"\n'})
    fleet.env["PATH"] = f"{fleet.root}/bin:{fleet.env['PATH']}"
    task(fleet, "touch done")
    run = fleet.start("run")
    for cue in (out, back):
        cue.reached()
        ticks(fleet, 14)
        cue.give()
    assert run.wait() == 0
    assert (history(fleet), fleet.events("lapsed")) == (["passed"], [])


def test_signals_and_the_end_time_leave_attempts_working_for_the_next_run(fleet):
    on_local(fleet)
    cue = Cue(fleet)
    task(fleet, f"{cue}; touch done")
    for runs, (number, code) in enumerate([(signal.SIGINT, 130), (signal.SIGTERM, 0)], 1):
        run = fleet.start("run")
        cue.reached()
        fleet.wait(lambda runs=runs: len(fleet.events("run_started")) == runs)
        run.send_signal(number)
        assert run.wait(60) == code
        assert "Left 1 attempt working" in run.log.read_text()
    assert "Left 1 attempt working" in fleet.run("--until", "1s").stderr
    assert not is_gone(cue.agent())
    cue.give()
    fleet.run()
    assert (history(fleet), len(cue.pids)) == (["passed"], 1)


def test_a_signal_ends_a_run_in_the_middle_of_a_check_and_charges_nothing(fleet):
    on_local(fleet)
    cue = Cue(fleet)
    task(fleet, "touch done", f"test -f done || exit 1; {cue}; test -f done")
    run = fleet.start("run")
    cue.reached()
    run.send_signal(signal.SIGINT)
    assert run.wait(60) == 130
    fleet.wait(lambda: not fleet.processes())
    cue.give()
    fleet.run()
    assert history(fleet) == ["passed"]


def test_a_detached_watcher_takes_new_tasks_drains_and_shows_its_last_tick(fleet):
    on_local(fleet, slots=1, lease="5s")
    pid = fleet.json("run", "--detach", "--watch")["pid"]
    cue = Cue(fleet)
    task(fleet, f"{cue}; touch done")
    task(fleet, "touch more", "test -f more")
    cue.reached()
    first = fleet.json("status")["driver"]
    assert first["pid"] == pid
    fleet.wait(lambda: fleet.json("status")["driver"]["tick_at"] > first["tick_at"])
    assert "last tick" in fleet.radar("status").stdout
    assert f"when the run with pid {pid} ends" in fleet.run("--detach").stdout

    fleet.radar("stop", "--drain")
    cue.give()
    fleet.wait(lambda: fleet.state("T1") == "done")
    assert history(fleet, "T2") == []
    fleet.radar("go")
    fleet.wait(lambda: fleet.state("T2") == "done")
    psutil.Process(pid).terminate()
    fleet.wait(lambda: not fleet.processes())
    assert "landed" in (fleet.home / "run.log").read_text()


def test_runs_started_together_beside_writers_start_each_task_once(fleet):
    on_local(fleet)
    cue = Cue(fleet)
    (fleet.home / "driver.lock").write_text("1\n")  # as if a crash had left a pid
    for number in range(3):
        task(fleet, f"{cue}; touch {number}", f"test -f {number}")
    runs = [fleet.start("run") for _ in range(3)]
    flags = ("--goal", "Work\ndo: touch $RADAR_TASK", "--accept", "ls T*")
    writers = [fleet.start("task", "new", *flags) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0] * 3
    cue.reached(3)
    driver = fleet.json("status")["driver"]["pid"]
    next(run for run in runs if run.pid == driver).kill()
    cue.give()

    assert sorted(run.wait() for run in runs) == [-signal.SIGKILL, 0, 0]
    assert fleet.sql("SELECT fence, landed NOTNULL FROM tasks") == [(1, 1)] * 6
    assert (len(cue.pids), fleet.events("error")) == (3, [])


def test_two_fleets_share_a_host_and_its_task_ids(fleet):
    other = Fleet(fleet.root / "other")
    cue = Cue(fleet)
    for each in (fleet, other):
        on_local(each)
        each.configure(hosts={"local": {"dir": fleet.root / "host"}})
        task(each, f"{cue}; touch done")
        each.radar("dispatch", "T1")
    cue.reached(2)
    other.radar("task", "cancel", "T1")
    other.radar("gc")
    cue.give()
    fleet.run()
    assert (history(fleet), history(other)) == (["passed"], ["fenced"])


def test_a_vanished_project_and_a_dead_host_hold_up_no_other_work(fleet, sshd):
    live, dead = sshd.start("live"), sshd.start("dead")
    dead.stop()
    on_hosts(fleet, live, dead, give_up_after="1s")
    gone = make_repo(fleet.root / "gone")
    fleet.radar("project", "add", "gone", gone)
    task(fleet, "touch done", "test -f done", "--project", "gone")
    task(fleet, "touch done")
    gone.rename(fleet.root / "elsewhere")
    said = fleet.run(code=None).stdout
    assert (fleet.state("T1"), fleet.state("T2")) == ("open", "done")
    assert "dead" in said and "gone" in said


def test_each_run_leaves_a_whole_backup_and_only_the_newest_are_kept(fleet):
    on_local(fleet)
    task(fleet, "touch done")
    (backups := fleet.home / "backups").mkdir()
    for year in range(2000, 2010):
        (backups / f"registry-{year}.db").touch()
    fleet.run()
    *older, newest = sorted(backups.iterdir())
    assert (len(older), older[-1].name) == (BACKUPS_KEPT - 1, "registry-2009.db")
    assert sqlite3.connect(newest).execute("SELECT state FROM tasks").fetchall() == [("open",)]


@pytest.mark.anyio
async def test_cancelled_and_failing_transactions_on_one_connection_are_all_or_nothing(tmp_path):
    async def write(db, name, fate):
        with anyio.CancelScope() as scope, contextlib.suppress(KeyError):
            async with db.transaction() as tx:
                await host_reached(tx, f"{name}a", {})
                if fate == "cancelled":
                    scope.cancel()
                await anyio.sleep(0)
                if fate == "fails":
                    raise KeyError
                await host_reached(tx, f"{name}b", {})

    fates = ["cancelled", "fails", "commits"] * 10
    async with open_registry(tmp_path) as one, open_registry(tmp_path) as two:
        async with anyio.create_task_group() as group:
            for name, fate in enumerate(fates):
                group.start_soon(write, (one, two)[name % 2], name, fate)
        whole = {f"{n}{half}" for n, fate in enumerate(fates) if fate != "fails" for half in "ab"}
        assert set(await one.column("SELECT name FROM hosts")) == whole


@pytest.mark.parametrize("obeys", [True, False])
def test_the_laptop_is_asked_to_stay_awake_only_while_there_is_work(fleet, monkeypatch, obeys):
    asked = []

    @contextlib.contextmanager
    def running(on_fail):
        asked.append("stay awake")
        yield SimpleNamespace(active=obeys)
        asked.append("released")

    monkeypatch.setattr(keep_awake, "AFTER", 0)
    monkeypatch.setattr(wakepy.keep, "running", running)
    monkeypatch.setattr(psutil, "sensors_battery", object)
    keeper = keep_awake.Awake()
    keeper.keep(True)
    keeper.keep(True)
    fleet.wait(lambda: asked)
    keeper.keep(False)
    fleet.wait(lambda: "released" in asked)
    assert (asked, keeper.may_sleep) == (["stay awake", "released"], not obeys)


def test_an_end_time_is_the_next_such_moment():
    past = (datetime.now() - timedelta(minutes=2)).strftime("%H:%M")
    then = datetime.fromtimestamp(parse_until(past))
    assert (then.strftime("%H:%M"), then > datetime.now()) == (past, True)
    assert parse_until("8h") == pytest.approx(time.time() + 8 * 3600, abs=600)
    for text in ("25:00", "soon", "", "2001-01-01T07:00", "9" * 400):
        with pytest.raises(UsageError, match="--until"):
            parse_until(text)
