"""Whatever dies on a host, its work is saved, nothing is left running, and no other is harmed."""

import os
import shutil
import signal
import subprocess

import psutil
import pytest

from radar_fleet.system import processes
from tests.night.stage import (
    Cue,
    column,
    dispatch,
    history,
    is_gone,
    on_hosts,
    on_local,
    on_main,
    saved,
    task,
    unread,
)
from tests.support.sshd import end_processes_under, processes_under


def test_work_survives_every_kind_of_end_and_no_daemon_does(fleet):
    on_local(fleet)
    daemons = fleet.root / "daemons"
    # One leaves the session, one ignores SIGTERM, and one drops its environment.
    prologue = (
        f"echo draft > $RADAR_TASK; setsid sleep 600 & echo $! >> {daemons};"
        f" (trap '' TERM; setsid sleep 600 & echo $! >> {daemons});"
        f" (env -i sleep 600 & echo $! >> {daemons})"
    )
    cues = {name: Cue(fleet, name) for name in ("agent", "keeper", "term", "both")}
    for ending in ("true", "exit 3", "chmod -R a-w $(git rev-parse --git-dir)", *cues.values()):
        task(fleet, f"{prologue}; {ending}")
    names = [f"T{number}" for number in range(1, 8)]
    dispatch(fleet, *names)
    for cue in cues.values():
        cue.reached()
    cues["agent"].agent().kill()
    cues["keeper"].agent().parent().kill()
    cues["term"].agent().parent().terminate()
    both = cues["both"].agent()
    both.parent().kill()
    both.kill()

    fleet.radar("collect", "--wait")
    ends = [end for name in names for end in history(fleet, name)]
    assert ends == ["finished", "crashed", "finished", "killed", "host_lost", "killed", "host_lost"]
    assert [saved(fleet, f"{name}.1", name) for name in names] == ["draft"] * 7
    assert "SIGKILL from outside" in column(fleet, "detail", "T4.1")
    pids = daemons.read_text().split()
    assert len(pids) == 21
    assert [pid for pid in pids if processes.process(int(pid))] == []


def test_a_killed_worker_is_replaced_and_its_agents_never_notice(fleet):
    on_local(fleet)
    cue = Cue(fleet)
    task(fleet, f"{cue}; touch done")
    run = fleet.start("run")
    cue.reached()
    cue.agent().parent().parent().kill()
    fleet.wait(lambda: fleet.events("host_up"))
    cue.give()
    assert run.wait() == 0
    assert (history(fleet), len(cue.pids)) == (["passed"], 1)


@pytest.mark.parametrize(("then", "starts"), [("run", 1), ("stop", 0)])
def test_a_launch_that_arrives_late_starts_nothing(fleet, sshd, then, starts):
    host = sshd.start()
    on_hosts(fleet, host)
    first, cue = Cue(fleet, "first"), Cue(fleet)
    task(fleet, f"{first}; touch first", "test -f first")
    run = fleet.start("run", "--watch")
    first.reached()
    worker = first.agent().parent().parent()
    first.give()
    fleet.wait(lambda: fleet.state("T1") == "done")
    worker.suspend()
    task(fleet, f"{cue}; touch done")
    fleet.wait(lambda: unread(worker) > 1000)  # pings are far smaller than a launch
    run.kill()
    run.wait()

    cue.give()
    fleet.radar(then)
    worker.resume()
    fleet.wait(lambda: not processes_under(host.dir))
    assert len(cue.pids) == starts
    assert history(fleet, "T2") == ["passed" if starts else "stopped"]


def test_a_host_that_was_wiped_costs_no_attempt(fleet):
    on_local(fleet)
    cue = Cue(fleet)
    task(fleet, f"{cue}; touch done")
    fleet.radar("dispatch", "T1")
    cue.reached()
    fleet.wait(lambda: fleet.radar("collect") and column(fleet, "cursor"))
    end_processes_under(fleet.root / "host")
    shutil.rmtree(fleet.root / "host")
    cue.give()
    fleet.run()
    assert history(fleet) == ["host_lost", "passed"]


def test_a_stop_reaches_a_keeper_that_was_itself_stopped(fleet):
    on_local(fleet)
    cue = Cue(fleet)
    task(fleet, f"echo half > draft; {cue}")
    fleet.radar("dispatch", "T1")
    cue.reached()
    agent = cue.agent()
    agent.parent().suspend()
    agent.suspend()
    assert fleet.json("stop", "T1")["unreached"] == {}
    assert is_gone(agent)
    assert saved(fleet, "T1.1", "draft") == "half"


def test_an_agents_signals_and_searches_do_not_find_its_siblings(fleet):
    on_local(fleet)
    cue = Cue(fleet)
    fleet.new(f"Mend the zebra crossing\ndo: {cue}; touch done", "test -f done")
    task(fleet, "echo half > draft; kill -KILL 0")
    fleet.radar("dispatch", "T1")
    cue.reached()
    sibling = cue.agent()
    assert "zebra" not in str([each.cmdline() for each in (sibling, sibling.parent())])

    fleet.radar("dispatch", "T2")
    fleet.wait(lambda: fleet.radar("collect") and column(fleet, "ended_at", "T2.1"))
    assert saved(fleet, "T2.1", "draft") == "half"
    assert not is_gone(sibling)
    fleet.radar("task", "cancel", "T2")
    cue.give()
    fleet.run()
    assert (history(fleet), on_main(fleet, "done")) == (["passed"], "")


def test_a_later_process_with_the_same_pid_is_not_signalled():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bystander:
        now = processes.process(bystander.pid)
        earlier = now._replace(ticks=now.ticks - 1)
        assert not processes.is_running(earlier.pid, earlier.ticks)
        processes.send(earlier, signal.SIGKILL)
        os.write(bystander.stdin.fileno(), b"alive\n")
        assert bystander.stdout.readline() == b"alive\n"
        processes.send(now, signal.SIGKILL)
        assert bystander.wait() == -signal.SIGKILL


def test_a_host_short_of_memory_or_disk_is_passed_over_and_named(fleet, sshd):
    hosts = {name: sshd.start(name) for name in ("cramped", "crowded", "roomy")}
    too_much = psutil.virtual_memory().total >> 10
    settings = {
        "cramped": hosts["cramped"].settings(min_memory_mb=too_much),
        "crowded": hosts["crowded"].settings(min_disk_mb=1 << 40),
        "roomy": hosts["roomy"].settings(slots=1),
    }
    fleet.configure(hosts=settings)
    fleet.obedient()
    task(fleet, "touch done")
    task(fleet, "touch more", "test -f more")
    fleet.run()
    assert fleet.sql("SELECT host, outcome FROM attempts") == [("roomy", "passed")] * 2

    fleet.project(hosts=["cramped"])
    task(fleet, "touch last", "test -f last")
    assert "of memory free" in fleet.run(code=3).stdout
    assert history(fleet, "T3") == []
