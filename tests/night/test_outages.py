"""Whatever is away for a while blocks no task and charges nothing, and the work goes on after."""

import os
import shutil

import pytest

from tests.night.stage import Cue, history, on_hosts, on_local, on_main, task, ticks
from tests.support.index import Index
from tests.support.repos import commit, git, make_repo, write

ADD = "echo extra >> needs.txt; touch done"
# Like an installer with a warm cache, it goes to the index only for what the base does not need.
INSTALL = """#!/usr/bin/env python3
import os, sys, urllib.request
for name in open("needs.txt").read().split()[1:]:
    urllib.request.urlopen(os.environ["INDEX"] + name)
"""


@pytest.fixture
def index(fleet):
    made = Index()
    commit(fleet.repo, {"install": INSTALL, "needs.txt": "cached\n"})
    fleet.project(setup="./install", env={"INDEX": made.url})
    yield made
    made.stop()


def outages(fleet):
    return [
        need for need in fleet.json("status", code=None)["needs_you"] if need["kind"] == "outage"
    ]


def breakable(fleet, program, arguments="*"):
    """Put before `program` one that fails on these arguments while the returned file exists."""
    flag = fleet.root / f"{program}.broken"
    script = (
        f'#!/bin/bash\ncase " $* " in {arguments}) if [ -e {flag} ]; then echo >>{flag}; '
        f'cat {flag}.says >&2; exit 1; fi; esac\nexec {shutil.which(program)} "$@"\n'
    )
    write(fleet.root, {f"bin/{program}": script, f"{flag.name}.says": "Input/output error\n"})
    fleet.env["PATH"] = f"{fleet.root}/bin{os.pathsep}{fleet.env['PATH']}"
    return flag


def test_work_that_adds_a_dependency_waits_for_the_index_while_other_work_lands(fleet, index):
    on_local(fleet)
    task(fleet, ADD)
    task(fleet, "touch other", "test -f other")
    run = fleet.start("run")
    fleet.wait(lambda: outages(fleet) and fleet.state("T2") == "done")
    assert "Connection refused" in outages(fleet)[0]["reason"]
    assert (fleet.state("T1"), fleet.show("T1")["hold"]) == ("claimed", None)
    index.start()
    assert run.wait(120) == 0
    assert (history(fleet), on_main(fleet, "needs.txt")) == (["passed"], "cached\nextra")
    assert outages(fleet) == []


def test_a_plain_run_gives_up_with_exit_3_and_the_next_goes_on(fleet, index):
    on_local(fleet, give_up_after="1s")
    task(fleet, ADD)
    assert "T1 could not be checked" in fleet.run(code=3).stdout
    assert (fleet.state("T1"), fleet.show("T1")["attempts"]) == ("claimed", 0)
    assert "is not charged" in fleet.radar("verify", "T1", code=1).stdout
    index.start()
    fleet.run()
    assert history(fleet) == ["passed"]


@pytest.mark.parametrize("flags", [("--until", "5m"), ("--detach",)])
def test_a_run_that_nobody_waits_for_keeps_trying(fleet, index, flags):
    on_local(fleet, give_up_after="1ms")
    task(fleet, ADD)
    fleet.start("run", *flags)
    fleet.wait(lambda: outages(fleet))
    index.start()
    fleet.wait(lambda: fleet.show("T1")["landed"])


def test_an_index_that_the_host_cannot_reach_starts_no_agent_and_blocks_nothing(fleet, index):
    on_local(fleet)
    commit(fleet.repo, {"needs.txt": "cached\nextra\n"})
    task(fleet, "touch done")
    run = fleet.start("run")
    fleet.wait(lambda: history(fleet)[:2] == ["setup", "setup"])
    index.start()
    assert run.wait(120) == 0
    assert set(history(fleet)) == {"setup", "passed"}


def test_a_setup_that_fails_on_the_attempts_host_too_is_the_works_fault(sshd, fleet, index):
    index.start()
    on_hosts(fleet, sshd.start())
    task(
        fleet,
        "[ $RADAR_ATTEMPT = 1 ] && echo mistyped >> needs.txt || sed -i 2d needs.txt; touch done",
    )
    fleet.run()
    assert history(fleet) == ["red!", "passed"]


def test_a_setup_that_fails_only_on_the_laptop_and_says_nothing_is_waited_out(sshd, fleet):
    on_hosts(fleet, sshd.start(env={"ONLINE": "1"}), sandbox="off")
    online = fleet.root / "online"
    commit(fleet.repo, {"needs.txt": ""})
    fleet.project(setup=f'! grep -q . needs.txt || [ -n "$ONLINE" -o -e {online} ]')
    task(fleet, ADD)
    run = fleet.start("run")
    fleet.wait(lambda: outages(fleet))
    online.touch()
    assert run.wait(120) == 0
    assert history(fleet) == ["passed"]


def test_with_no_other_machine_to_ask_a_broken_setup_goes_back_uncharged(fleet, index):
    index.start()
    on_local(fleet)
    task(fleet, "[ -e done ] && sed -i 2d needs.txt || echo mistyped >> needs.txt; touch done")
    fleet.run()
    assert history(fleet) == ["fault", "passed"]


def test_a_command_whose_own_installer_is_offline_is_not_red(fleet):
    on_local(fleet)
    online = fleet.root / "online"
    said = "npm error code ENOTFOUND"
    task(fleet, "touch done", f"test -f done && {{ test -e {online} || ! echo {said}; }}")
    run = fleet.start("run")
    fleet.wait(lambda: outages(fleet))
    online.touch()
    assert run.wait(120) == 0
    assert history(fleet) == ["passed"]


def test_a_sandbox_that_fails_many_times_in_a_row_blocks_nothing(fleet):
    broken, cue = breakable(fleet, "bwrap"), Cue(fleet)
    fleet.obedient()
    task(fleet, f"{cue}; touch done")
    run = fleet.start("run")
    cue.reached()
    broken.touch()
    cue.give()
    fleet.wait(lambda: outages(fleet) and len(broken.read_text()) > 4)
    broken.unlink()
    assert run.wait(120) == 0
    assert history(fleet) == ["passed"]


def test_failed_fetches_are_tried_again_and_each_new_cause_is_shown(fleet):
    broken = breakable(fleet, "git", '*" --strict "*')
    broken.touch()
    on_local(fleet)
    task(fleet, "touch done")
    run = fleet.start("run")
    fleet.wait(lambda: outages(fleet) and len(broken.read_text()) > 4)
    write(fleet.root, {f"{broken.name}.says": "Stale file handle\n"})
    fleet.wait(lambda: "Stale file handle" in outages(fleet)[0]["reason"])
    broken.unlink()
    assert run.wait(120) == 0
    assert history(fleet) == ["passed"]


def test_a_repository_that_is_away_gets_its_work_when_it_is_back(fleet):
    on_local(fleet)
    fleet.project(copy=["README.md"])
    cue = Cue(fleet)
    task(fleet, f"{cue}; touch done")
    task(fleet, "touch other", "test -f other", "--after", "T1")
    run = fleet.start("run")
    cue.reached()
    away = fleet.repo.rename(fleet.root / "unmounted")
    cue.give()
    fleet.wait(lambda: len(fleet.events("outage")) > 0)
    away.rename(fleet.repo)
    assert run.wait(120) == 0
    assert (history(fleet), history(fleet, "T2")) == (["passed"], ["passed"])


def test_a_deleted_checkout_with_nothing_left_to_do_keeps_no_run_waiting(fleet):
    on_local(fleet)
    task(fleet, "touch done")
    fleet.run()
    shutil.rmtree(fleet.repo)
    assert "outage" not in fleet.radar("run", "--json", cwd=fleet.root).stdout


def test_what_only_the_user_can_mend_is_a_hold_at_once(fleet):
    on_local(fleet)
    write(fleet.repo, {".env": "A=1\n"})
    fleet.project(copy=[".env"])
    task(fleet, f"rm {fleet.repo}/.env; touch done")
    assert ".env, which is missing" in " ".join(fleet.run(code=3).stdout.split())
    assert (fleet.show("T1")["hold"]["kind"], fleet.show("T1")["attempts"]) == ("cannot_check", 0)


def test_one_projects_gate_holds_up_no_other_projects_tasks(fleet):
    on_local(fleet)
    gate = Cue(fleet, "gate")
    write(fleet.repo, {"README.md": "An edit that is in the way\n"})
    task(fleet, "echo agent >> README.md; touch done")
    fleet.run(code=3)
    # The user's branch and trunk now diverge, and joining them takes a gate that does not end.
    git(fleet.repo, "checkout", "README.md")
    commit(fleet.repo, {"mine": ""})
    fleet.project(check=f"{gate}; test -f done")
    task(fleet, "touch second", "test -f second")
    other = make_repo(fleet.root / "other")
    fleet.radar("project", "add", "other", other)
    task(fleet, "touch done", "test -f done", "--project", "other")
    run = fleet.start("run")
    gate.reached()
    fleet.wait(lambda: fleet.show("T3")["landed"])
    assert fleet.state("T2") == "open"
    gate.give()
    assert run.wait(120) == 0


def test_changing_a_hosts_dir_lets_its_live_work_finish_in_the_old_one(sshd, fleet):
    host = sshd.start()
    on_hosts(fleet, host, lease="3s")
    cue, new = Cue(fleet), host.settings()["dir"] + "-bigger"
    task(fleet, f"{cue}; touch done")
    run = fleet.start("run")
    cue.reached()
    fleet.configure(hosts={host.name: {"dir": new}})
    task(fleet, "pwd > place", "test -s place")
    ticks(fleet, 3)
    cue.give()
    assert run.wait(120) == 0
    assert (history(fleet), len(cue.pids)) == (["passed"], 1)
    assert on_main(fleet, "place").startswith(new)
