"""What version 0.1.0 kept in the user's repository moves into the store."""

import shutil

import pytest

from tests.landing.test_store import adding, collect_garbage, files, land_unpublished, refs
from tests.night.stage import Cue, on_local, task
from tests.support.fleet import RADAR, Fleet
from tests.support.repos import commit, git, write


@pytest.fixture
def upgrade(fleet, upgrade):
    set_up(fleet)
    return upgrade


def set_up(fleet):
    on_local(fleet)
    fleet.obedient(keep=None)


def test_trunk_snapshots_and_an_agent_at_work_all_move_in(fleet, upgrade):
    land_unpublished(fleet, "a")
    write(fleet.repo, {"a": "in the way"})
    task(fleet, "echo 1 > b; radar ask 'Which?'", "test -s b")
    fleet.run(code=3)
    cue = Cue(fleet)
    task(fleet, f"{cue}; echo 1 > c", "test -s c")
    fleet.radar("dispatch", "T3")
    cue.reached()
    before = refs(fleet.repo, "refs/radar/attempts")
    upgrade()
    cue.give()
    fleet.wait(lambda: fleet.radar("collect") and fleet.state("T3") == "claimed")
    assert len(before) == 2 and before.items() < refs(fleet.store).items()
    assert set(refs(fleet.repo)) == {"refs/heads/main", "refs/heads/radar/landed"}
    (fleet.repo / "a").unlink()
    git(fleet.repo, "branch", "-D", "radar/landed")
    collect_garbage(fleet.repo)
    fleet.radar("task", "submit", "T2", fleet.json("task", "checkout", "T2")["branch"])
    fleet.run()
    assert files(fleet.repo) == files(fleet.repo, "radar/landed") == {"a", "b", "c"}


def test_another_homes_refs_and_landings_are_left_alone(fleet, upgrade):
    adding(fleet, "a")
    fleet.run()
    other = Fleet(fleet.root / "other")
    other.repo, other.command = fleet.repo, fleet.command
    set_up(other)
    land_unpublished(other, "theirs")
    before = refs(fleet.repo)
    upgrade()
    adding(fleet, "b")
    fleet.run()
    assert files(fleet.repo) == {"a", "b"}
    assert files(fleet.store, "refs/radar/attempts/T1.1") == {"a"}
    assert {ref for ref, _ in before.items() - refs(fleet.repo).items()} == {"refs/heads/main"}
    other.command = RADAR
    other.run()
    assert files(fleet.repo) == {"a", "b", "theirs"} and not refs(fleet.repo, "refs/radar")


def test_work_that_the_user_dropped_before_the_upgrade_stays_dropped(fleet, upgrade):
    adding(fleet, "unwanted")
    fleet.run()
    git(fleet.repo, "reset", "-q", "--hard", "main^")
    commit(fleet.repo, {"mine": "x"})
    upgrade()
    adding(fleet, "b")
    assert "rewritten" in fleet.run(code=3).stdout
    git(fleet.repo, "branch", "-f", "radar/landed", "main")
    fleet.run()
    assert files(fleet.repo) == {"mine", "b"}


def test_the_move_outlasts_a_repository_that_is_away_and_a_crash_at_each_write(fleet, upgrade):
    land_unpublished(fleet, "a")
    before = refs(fleet.repo, "refs/radar/attempts")
    upgrade()
    away = fleet.repo.rename(fleet.root / "away")
    fleet.radar("task", "diff", "T1", cwd=fleet.root, code=1)
    away.rename(fleet.repo)
    path = fleet.env["PATH"]
    for call in ("init", "pack-objects", "update-ref", f"{fleet.repo} *update-ref"):
        pattern = call.replace(" ", "?")
        script = f'case "$*" in *{pattern}*) kill -KILL $PPID; exit 1;; esac'
        write(fleet.root, {"bin/git": f'#!/bin/sh\n{script}\nexec {shutil.which("git")} "$@"\n'})
        fleet.env["PATH"] = f"{fleet.root}/bin:{path}"
        fleet.radar("task", "diff", "T1", code=-9)
    fleet.env["PATH"] = path
    fleet.run()
    assert files(fleet.repo) == {"a"} and not refs(fleet.repo, "refs/radar")
    assert refs(fleet.store, "refs/radar/attempts") == before


def test_nothing_moves_while_the_release_still_drives_the_fleet(fleet, upgrade):
    run = fleet.start("run", "--watch")
    fleet.wait(lambda: (fleet.home / "driver.sock").exists())
    upgrade()
    assert f"kill {run.pid}" in fleet.radar("status", code=1).stderr
    run.terminate()
    run.wait()
    fleet.radar("status")
