"""Hosts that are cut off, rebooted or out of room, in namespaces of their own."""

import signal

import pytest

from radar_fleet.model import holds
from radar_fleet.registry import tasks, work
from tests.night.audit import audit
from tests.night.network import send
from tests.night.stage import Cue, column, history, on_hosts, on_main, saved, task, ticks, unread
from tests.night.storm import KINDS, OUTAGES, Storm
from tests.support.repos import commit, git
from tests.support.writes import write

pytestmark = [pytest.mark.full, pytest.mark.isolated]


async def blame_for_an_outage(tx):
    await work.judge(tx, await tasks.get(tx, 1), "red", "Connection refused", charge=True)
    (waiting,) = await tasks.ready(tx, 1)
    await work.block(tx, waiting, holds.CannotCheck(waiting.accept, "Connection refused"))


def test_a_short_night_of_every_fault_breaks_no_promise_and_the_audit_would_see_it(network):
    storm = Storm(network, seed=7, tasks=30, hosts=3, longest=6)
    found = storm.rage(2 * len(KINDS), 2 * len(OUTAGES))
    assert {name: cases for name, cases in found.items() if cases} == {}, storm.figures()
    assert set(storm.dealt) == {*KINDS, *OUTAGES}
    assert storm.figures()["attempts charged"] > 0
    assert storm.figures()["steps that waited out an outage"] > 0

    fleet = storm.fleet
    ((name, incarnation),) = fleet.sql(
        "SELECT id, incarnation FROM attempts WHERE outcome = 'passed' LIMIT 1"
    )
    git(fleet.store, "update-ref", "-d", f"refs/radar/attempts/{name}")
    with storm.ledger.open("a") as ledger:
        ledger.write(f"started {incarnation}\n")
    fleet.radar("stop")
    fleet.new("Wait for the index", "test -f never")
    write(fleet.home, blame_for_an_outage)
    commit(fleet.repo, {"again": ""}, git(fleet.repo, "log", "-1", "--format=%B"))
    fleet.start("run", "--watch")
    assert {name for name, cases in audit(fleet, storm.hosts, storm.ledger).items() if cases} == {
        "lost snapshots",
        "attempts launched twice",
        "double landings",
        "ungated commits on main",
        "attempts charged for a fault or an outage",
        "tasks blocked for a fault or an outage",
        "tasks not on main",
        "orphans",
    }


def test_a_late_result_is_accepted_if_nothing_replaced_it(network):
    host, fleet = network.host("build1"), network.laptop()
    on_hosts(fleet, host, lease="2s")
    cue = Cue(fleet)
    task(fleet, f"{cue}; echo late > done")
    run = fleet.start("run")
    cue.reached()
    host.cut()
    fleet.wait(lambda: column(fleet, "lapsed"))
    assert (column(fleet, "verdict"), fleet.state("T1")) == ("unknown", "working")
    cue.give()
    fleet.wait(lambda: not host.processes("keeper"))
    host.heal()
    assert run.wait() == 0
    assert (history(fleet), on_main(fleet, "done")) == (["passed"], "late")


def test_late_results_are_refused_but_salvaged_if_something_replaced_them(network):
    first, second, fleet = network.host("build1"), network.host("build2"), network.laptop()
    on_hosts(fleet, first, lease="2s")
    fleet.configure(hosts={"build1": {"slots": 2}})
    ends, lingers = Cue(fleet, "ends"), Cue(fleet, "lingers")
    for name, cue in (("one", ends), ("two", lingers)):
        script = f"case $PWD in *build1*) echo late > {name}; {cue};; *) echo new > {name};; esac"
        task(fleet, script, f"test -f {name}")
    fleet.start("run", "--watch")
    ends.reached()
    lingers.reached()
    first.cut()
    on_hosts(fleet, second)
    ends.give()
    fleet.wait(lambda: fleet.state("T1") == fleet.state("T2") == "done")
    assert first.processes("agent")
    first.heal()

    fleet.wait(lambda: not list(first.dir.glob("fleets/*/live/*")))
    for number, name in (("T1", "one"), ("T2", "two")):
        assert history(fleet, number) == ["fenced", "passed"]
        assert saved(fleet, f"{number}.1", name, "salvage") == "late"
        assert on_main(fleet, name) == "new"
    assert sum("no longer holds" in text for text in fleet.events("refused")) == 2
    assert first.processes("agent") == []


def test_a_launch_whose_answer_is_lost_runs_once_and_the_dead_link_is_given_up(network):
    host, fleet = network.host("build1"), network.laptop()
    on_hosts(fleet, host)
    task(fleet, "touch first", "test -f first")
    fleet.start("run", "--watch")
    fleet.wait(lambda: fleet.state("T1") == "done" and not host.processes("keeper"))
    (worker,) = host.processes("worker")
    send(worker, signal.SIGSTOP)
    cue = Cue(fleet)
    task(fleet, f"{cue}; touch done")
    fleet.wait(lambda: unread(worker) > 1000)  # pings are far smaller than a launch
    host.cut()
    send(worker, signal.SIGCONT)
    cue.reached()

    assert "stopped answering" in fleet.wait(lambda: fleet.events("host_down"))[0]
    assert (column(fleet, "cursor", "T2.1"), column(fleet, "verdict", "T2.1")) == (0, "unknown")
    cue.give()
    host.heal()
    fleet.wait(lambda: fleet.state("T2") == "done")
    assert (history(fleet, "T2"), len(cue.pids)) == (["passed"], 1)


def test_a_stop_names_the_host_that_it_cannot_reach_and_holds_there_later(network):
    host, fleet = network.host("build1"), network.laptop()
    on_hosts(fleet, host)
    cue = Cue(fleet)
    task(fleet, f"echo half > draft; {cue}")
    fleet.radar("dispatch", "T1")
    cue.reached()
    host.cut(reset=True)
    assert fleet.json("stop")["unreached"] == {"build1": ["T1.1"]}
    host.heal()
    assert fleet.json("stop")["parked"] == ["T1"]
    assert (saved(fleet, "T1.1", "draft"), host.processes("agent")) == ("half", [])


def test_recover_fences_off_an_attempt_that_it_cannot_reach(network):
    first, second, fleet = network.host("build1"), network.host("build2"), network.laptop()
    on_hosts(fleet, first, second)
    cue = Cue(fleet)
    task(fleet, f"case $PWD in *build1*) echo half > draft; {cue};; esac; touch done")
    fleet.radar("dispatch", "T1", "--host", "build1")
    cue.reached()
    first.cut(reset=True)
    assert "build1 keeps its work for now" in fleet.radar("recover", "T1").stdout
    first.heal()
    fleet.run()
    assert history(fleet) == ["fenced", "passed"]
    assert saved(fleet, "T1.1", "draft", "salvage") == "half"


def test_a_reboot_and_the_out_of_memory_killer_are_named_and_cost_nothing(network):
    host, fleet = network.host("build1"), network.laptop()
    on_hosts(fleet, host)
    cue = Cue(fleet)
    task(fleet, f"echo part >> draft; {cue}; touch done")
    run = fleet.start("run")
    cue.reached()
    host.power_off()
    host.power_on()
    cue.reached(2)
    # The kernel's side is acted: its counter rises, and the agent gets SIGKILL.
    (counters := network.root / "vmstat").write_text("nr_free_pages 0\noom_kill 1000000\n")
    host.run("mount", "--bind", counters, "/proc/vmstat")
    host.processes("agent")[0].kill()
    cue.reached(3)
    cue.give()
    assert run.wait() == 0
    assert history(fleet) == ["host_lost", "killed", "passed"]
    assert column(fleet, "detail") == "The host rebooted."
    assert "ran out of memory" in column(fleet, "detail", "T1.2")
    assert on_main(fleet, "draft") == "part\npart\npart"


def test_a_full_disk_on_the_host_costs_neither_work_nor_an_attempt(network):
    host, fleet = network.host("build1"), network.laptop()
    on_hosts(fleet, host)
    cue = Cue(fleet)
    task(fleet, f"echo part >> draft; {cue}; echo all > done", "grep -q all done")
    run = fleet.start("run", "--watch")
    cue.reached()
    host.disk.fill()
    cue.give()
    fleet.wait(lambda: column(fleet, "ended_at"))
    assert saved(fleet, "T1.1", "draft") == "part"
    host.disk.clear()
    fleet.wait(lambda: fleet.state("T1") == "done")
    assert set(history(fleet)[:-1]) == {"disk_full"}
    assert run.poll() is None


def test_a_full_disk_on_the_laptop_holds_the_run_until_there_is_room(network):
    host, fleet = network.host("build1"), network.laptop()
    on_hosts(fleet, host, lease="5s")
    cue = Cue(fleet, folder=network.root)
    task(fleet, f"{cue}; seq 50000 > done")
    run = fleet.start("run")
    cue.reached()
    fleet.disk.fill(leaving=4 << 20)
    assert "until you make room" in fleet.wait(lambda: fleet.events("error"))[0]
    fleet.disk.fill()
    cue.give()
    fleet.wait(lambda: not host.processes("keeper"))
    assert list(host.dir.glob("fleets/*/live/T1.1/pack"))
    fleet.disk.clear()
    assert run.wait() == 0
    assert (history(fleet), on_main(fleet, "done")[-5:]) == (["passed"], "50000")


def test_a_landing_that_meets_a_full_disk_is_published_once_there_is_room(network):
    host, fleet = network.host("build1"), network.laptop()
    on_hosts(fleet, host, sandbox="off", lease="5s")
    cue = Cue(fleet, folder=network.root)
    fleet.project(check=f"{cue}; test -f README.md")
    task(fleet, "echo all > done")
    run, before = fleet.start("run"), fleet.main()
    cue.reached()
    fleet.disk.fill(leaving=4 << 20)
    cue.give()
    fleet.wait(lambda: fleet.state("T1") == "done")
    ticks(fleet, 3)
    assert (fleet.main(), run.poll()) == (before, None)
    fleet.disk.clear()
    assert run.wait() == 0
    assert (fleet.repo / "done").read_text() == "all\n"
