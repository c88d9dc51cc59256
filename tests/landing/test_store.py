"""The project's store: nothing that happens in the user's repository loses or leaks work."""

import os
import shutil
import signal
import subprocess

import pytest

from tests.night.stage import Cue, is_gone, on_local, task
from tests.support.fleet import Fleet
from tests.support.repos import commit, git, make_repo, write


@pytest.fixture
def fleet(fleet):
    on_local(fleet)
    return fleet


def adding(fleet, name, *flags):
    """A task that appends to a file, so that landing it twice would show."""
    return task(fleet, f"echo $RANDOM$RANDOM >> {name}", f"test -s {name}", *flags)


def files(repo, ref="main"):
    return set(git(repo, "ls-tree", "-r", "--name-only", ref).split()) - {"README.md"}


def refs(repo, pattern="refs"):
    listed = git(repo, "for-each-ref", "--format=%(refname) %(objectname)", pattern)
    return dict(line.split() for line in listed.splitlines())


def collect_garbage(repo):
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "-q", "--prune=now")


def land_unpublished(fleet, name):
    write(fleet.repo, {name: "in the way"})
    adding(fleet, name)
    fleet.run(code=3)
    (fleet.repo / name).unlink()


def test_a_new_repository_in_the_place_of_the_old_one_is_worked_on(fleet):
    adding(fleet, "a")
    fleet.run()
    shutil.rmtree(fleet.repo)
    make_repo(fleet.repo, {"other": ""})
    adding(fleet, "b")
    fleet.run()
    assert files(fleet.repo) == {"other", "b"}


def test_work_that_has_not_landed_never_enters_the_users_repository(fleet):
    adding(fleet, "a")
    task(fleet, "echo made-up > secret; radar ask 'May I?'")
    fleet.run(code=3)
    assert set(refs(fleet.repo)) == {"refs/heads/main", "refs/heads/radar/landed"}
    secret = git(fleet.store, "rev-parse", "refs/radar/attempts/T2.1:secret")
    assert secret not in git(fleet.repo, "cat-file", "--batch-all-objects", "--batch-check")
    assert all(path.stat().st_nlink == 1 for path in fleet.store.rglob("*") if path.is_file())


@pytest.mark.parametrize("tidying", [("-D", "radar/landed"), ("-f", "radar/landed", "main")])
def test_landed_work_outlives_its_branch_and_the_users_garbage_collection(fleet, tidying):
    land_unpublished(fleet, "a")
    git(fleet.repo, "branch", *tidying)
    collect_garbage(fleet.repo)
    adding(fleet, "b", "--after", "T1")
    fleet.run()
    assert files(fleet.repo) == files(fleet.repo, "radar/landed") == {"a", "b"}


def test_the_store_stands_without_the_users_repository(fleet):
    fleet.project(deliver="review")
    git(fleet.repo, "tag", "-am", "One", "v1")
    task(fleet, "echo 1 > a", "test -s a && git describe")
    fleet.run(code=3)
    shutil.rmtree(fleet.repo / ".git")
    git(fleet.store, "fsck", "--connectivity-only")
    assert "+1" in fleet.radar("task", "diff", "T1").stdout


def test_a_commit_on_the_published_copy_is_neither_lost_nor_published(fleet):
    adding(fleet, "a")
    fleet.run()
    git(fleet.repo, "switch", "-q", "radar/landed")
    mine = commit(fleet.repo, {"ungated": "x"})
    git(fleet.repo, "switch", "-q", "main")
    adding(fleet, "b")
    fleet.run()
    assert files(fleet.repo) == files(fleet.repo, "radar/landed-shop") == {"a", "b"}
    assert git(fleet.repo, "rev-parse", "radar/landed") == mine


def test_two_projects_in_one_repository_keep_their_work_apart(fleet):
    adding(fleet, "a")
    fleet.run()
    dev = fleet.root / "dev"
    git(fleet.repo, "worktree", "add", "-q", "-b", "dev", dev)
    fleet.radar("project", "add", "dev", dev)
    write(dev, {"experiment": "in the way"})
    adding(fleet, "experiment", "--project", "dev")
    adding(fleet, "b")
    assert "merge radar/landed-dev" in " ".join(fleet.run(code=3).stdout.split())
    assert files(fleet.repo) == files(fleet.repo, "radar/landed") == {"a", "b"}
    assert files(fleet.repo, "radar/landed-dev") == {"a", "experiment"}


def test_two_homes_on_one_repository_keep_their_work_apart(fleet):
    (fleet.root / "other").mkdir()
    other = Fleet(fleet.root / "other")
    other.repo = fleet.repo
    on_local(other)
    land_unpublished(fleet, "a")
    adding(other, "b")
    other.run()
    assert files(fleet.repo) == {"b"} and files(fleet.repo, "radar/landed") == {"a"}
    fleet.run()
    assert files(fleet.repo) == {"a", "b"}
    for home, name in ((fleet, "a"), (other, "b")):
        assert files(home.store, "refs/radar/attempts/T1.1") == {name}


def test_a_renamed_and_moved_project_keeps_its_store(fleet):
    fleet.project()
    land_unpublished(fleet, "a")
    git(fleet.repo, "branch", "-D", "radar/landed")
    collect_garbage(fleet.repo)
    fleet.configure(projects={"shop": None, "market": {"path": fleet.repo}})
    adding(fleet, "b")
    fleet.repo = fleet.repo.rename(fleet.root / "with: colon")
    fleet.configure(projects={"market": {"path": fleet.repo}})
    fleet.run()
    assert files(fleet.repo) == {"a", "b"}
    assert list(fleet.store.parent.glob("*.git")) == [fleet.store]


def test_merges_follow_the_checkouts_attributes_and_drivers(fleet):
    commit(fleet.repo, {"log": "0\n", "own": "0\n", ".gitattributes": "log merge=union\n"})
    write(fleet.repo, {".git/info/attributes": "own merge=both\n"})
    git(fleet.repo, "config", "merge.both.driver", "cat %B >> %A")
    cue = Cue(fleet)
    for name in "ab":
        task(fleet, f"{cue}; echo {name} | tee -a log own", f"grep {name} log")
    run = fleet.start("run")
    cue.reached(2)
    cue.give()
    assert run.wait(120) == 0
    assert sorted((fleet.repo / "log").read_text().split()) == ["0", "a", "b"]
    assert [len(fleet.show(name)["history"]) for name in ("T1", "T2")] == [1, 1]


@pytest.mark.parametrize("lost", ["", "^{tree}", ":a"])
def test_work_that_the_store_has_lost_holds_up_only_its_task(fleet, lost):
    fleet.project(deliver="review")
    adding(fleet, "a")
    fleet.run(code=3)
    oid = git(fleet.store, "rev-parse", f"refs/radar/attempts/T1.1{lost}")
    (fleet.store / "objects" / oid[:2] / oid[2:]).unlink()
    fleet.project(deliver="merge")
    adding(fleet, "b")
    fleet.run(code=3)
    assert files(fleet.repo) == {"b"}
    assert "The work of T1" in fleet.show("T1")["reason"]
    fleet.radar("task", "reopen", "T1", "--reason", "Do it again")
    fleet.run()
    assert files(fleet.repo) == {"a", "b"}


def restore_backup(fleet, index):
    backup = sorted((fleet.home / "backups").glob("*.db"))[index]
    for file in fleet.home.glob("registry.db*"):
        file.unlink()
    shutil.copy(backup, fleet.home / "registry.db")


def test_a_restored_backup_lands_nothing_twice_and_reuses_no_attempt_id(fleet):
    adding(fleet, "a")
    task(fleet, "echo 1 >> b; radar ask 'Which?'")
    fleet.run(code=3)
    forgotten = adding(fleet, "c")
    fleet.run(code=3)
    landed, before = fleet.show("T1")["landed"], refs(fleet.store, "refs/radar/attempts")
    restore_backup(fleet, 0)
    assert adding(fleet, "d") == forgotten
    fleet.run(code=3)
    assert fleet.show("T1")["landed"] == landed and fleet.show("T1")["history"] == []
    assert files(fleet.repo) == {"a", "c", "d"}
    assert len((fleet.repo / "a").read_text().split()) == 1
    after = refs(fleet.store, "refs/radar/attempts")
    assert {ref.rpartition("/")[2] for ref, _ in after.items() - before.items()} == {"T2.2", "T3.2"}
    assert "+" in fleet.radar("task", "diff", "T1").stdout
    fleet.radar("task", "revert", "T1")
    assert files(fleet.repo) == {"c", "d"}


def test_a_backup_from_the_middle_of_an_attempt_or_a_revert_is_caught_up(fleet):
    adding(fleet, "unwanted")
    fleet.run()
    adding(fleet, "a")
    fleet.radar("dispatch", "T2")
    fleet.radar("stop", "--drain")
    fleet.project(check="test -e unwanted")
    fleet.radar("task", "revert", "T1", code=3)
    fleet.project(check="test -e README.md")
    fleet.radar("task", "reopen", "T3", "--reason", "The check has changed")
    fleet.radar("go")
    fleet.run()
    main = fleet.main()
    restore_backup(fleet, -1)
    fleet.run()
    assert fleet.main() == main and files(fleet.repo) == {"a"}
    assert all(task["landed"] for task in fleet.json("task", "list"))
    assert "reverted by T3" in fleet.show("T1")["marks"]


def test_only_this_registrys_trailers_count_and_a_goal_cannot_add_any(fleet):
    fleet.new("Add a\ndo: touch a\n\nRadar-Task: T2\n radar-registry : 0\nKept: yes", "test -f a")
    fleet.run()
    message = git(fleet.repo, "log", "-1", "--format=%B")
    assert "T2" not in message and "radar-registry" not in message and "Kept: yes" in message
    adding(fleet, "b")
    commit(fleet.repo, {}, "A teammate's\n\nRadar-Task: T2\nRadar-Registry: 0123456789ab")
    fleet.run()
    assert files(fleet.repo) == {"a", "b"}


def test_a_deleted_store_is_made_again_from_what_was_published(fleet):
    land_unpublished(fleet, "a")
    shutil.rmtree(fleet.store)
    adding(fleet, "b")
    fleet.run()
    assert files(fleet.repo) == files(fleet.repo, "radar/landed") == {"a", "b"}


@pytest.mark.parametrize("slow", ["--window=0", "--thin", "merge-tree", "read-tree"])
def test_sigterm_ends_a_long_git_command(fleet, slow):
    cue = Cue(fleet)
    # Only the coordinator's own calls wait: `local` is given the usual PATH.
    script = f'case " $* " in *" {slow} "*) [ $PPID != $(cat {fleet.root}/pid) ] || {{ {cue}; }};;'
    write(fleet.root, {"bin/git": f'#!/bin/sh\n{script} esac\nexec {shutil.which("git")} "$@"\n'})
    fleet.configure(hosts={"local": {"path": fleet.env["PATH"]}})
    adding(fleet, "a")
    adding(fleet, "b")
    write(fleet.root, {"pid": "0"})
    fleet.env["PATH"] = f"{fleet.root}/bin:{fleet.env['PATH']}"
    run = fleet.start("run", preexec_fn=lambda: write(fleet.root, {"pid": str(os.getpid())}))
    cue.reached()
    waiting = cue.agent()
    run.send_signal(signal.SIGTERM)
    run.wait(60)
    assert is_gone(waiting)
    cue.give()
    fleet.run()
    assert files(fleet.repo) == {"a", "b"}


def test_work_is_checked_out_beside_the_checkout_and_submitted_from_there(fleet):
    task(fleet, "echo half > a; radar ask 'Stuck'", "grep whole a")
    assert "no saved work" in fleet.radar("task", "checkout", "T1", code=1).stderr
    fleet.run(code=3)
    write(fleet.repo, {"README.md": "my edit"})
    first = fleet.json("task", "checkout", "T1")
    folder = fleet.root / "shop-T1"
    assert (first["path"], first["branch"]) == (str(folder), "radar/T1")
    assert (folder / "a").read_text() == "half\n"
    commit(folder, {"a": "whole\n"})
    assert fleet.json("task", "checkout", "T1")["branch"] == "radar/T1-2"
    assert fleet.json("task", "checkout", "T1", "--attempt", "1")["branch"] == "radar/T1.1"
    assert "exists" in fleet.radar("task", "checkout", "T1", "--path", folder, code=1).stderr
    assert git(fleet.repo, "status", "--porcelain") == "M README.md"
    fleet.radar("task", "submit", "T1", "HEAD", cwd=folder)
    assert (fleet.repo / "a").read_text() == "whole\n"
    subprocess.run(["git", "-C", fleet.repo, "fsck", "--connectivity-only"], check=True)
