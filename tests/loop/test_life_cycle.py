"""A task's way from `task new` to main, driven by `run` and by hand."""

import contextlib
import os
import pty
import subprocess

from tests.support.fleet import RADAR
from tests.support.repos import git, make_repo


def test_twenty_dependent_tasks_land_over_two_ssh_hosts(fleet, sshd):
    hosts = {name: sshd.start(name).settings(slots=3) for name in ("build1", "build2")}
    fleet.configure(hosts=hosts)
    fleet.obedient()
    for n in range(1, 21):
        # Each agent needs the files of the tasks before it, so an early start would fail.
        needs = sorted({n - 6, n // 2} - {0}) if n > 6 else []
        sources = " ".join(f"{other}.txt" for other in needs)
        after = [word for other in needs for word in ("--after", f"T{other}")]
        fleet.new(f"do: cat /dev/null {sources} && echo {n} >{n}.txt", f"test -s {n}.txt", *after)

    assert "20 of 20 landed" in fleet.run().stdout

    listed = fleet.json("task", "list")
    assert {(task["state"], task["attempts"]) for task in listed} == {("done", 0)}
    assert {task["landed"] for task in listed} == set(
        git(fleet.repo, "rev-list", "--max-count=20", "main").split()
    )
    assert {host for (host,) in fleet.sql("SELECT host FROM attempts")} == set(hosts)
    assert (fleet.repo / "20.txt").read_text() == "20\n"
    assert git(fleet.repo, "status", "--porcelain") == ""


def test_the_loop_works_step_by_step(fleet, sshd):
    fleet.configure(hosts={"build1": sshd.start().settings()})
    fleet.obedient()
    start = fleet.main()
    task = fleet.new("do: echo $RADAR_ATTEMPT >a.txt; echo All done", "grep -x 2 a.txt")
    later = fleet.new("do: cp a.txt b.txt", "test -s b.txt", "--after", task)

    assert "waits for T1" in fleet.radar("dispatch", later, code=1).stderr
    assert fleet.json("dispatch", task)["host"] == "build1"
    assert fleet.state(task) == "working"
    fleet.radar("collect", "--wait")
    assert fleet.state(task) == "claimed"
    assert "is open again" in fleet.radar("verify", task, code=1).stdout

    assert "--changed" in fleet.radar("dispatch", task, code=1).stderr
    fleet.radar("dispatch", task, "--changed", "asked again")
    fleet.radar("collect", "--wait")
    fleet.radar("verify", task)
    assert fleet.state(task) == "verified"
    fleet.radar("task", "done", task, "--evidence", "Read the diff")
    assert fleet.main() == start
    assert "waits for T1" in fleet.radar("dispatch", later, code=1).stderr
    fleet.radar("integrate")

    story = fleet.show(task)
    assert (story["state"], story["attempts"], story["landed"]) == ("done", 1, fleet.main())
    assert [claim["text"] for claim in story["claims"]] == ["All done"] * 2
    results = [r["result"] for r in story["verifications"] if r["purpose"] == "candidate"]
    assert results == ["fail", "pass"]
    assert "asked again" in story["history"][1]["change"]
    assert "+2" in fleet.radar("task", "diff", task).stdout
    fleet.radar("dispatch", later)


def test_priorities_order_the_tasks_of_several_projects(fleet):
    other = make_repo(fleet.root / "other")
    fleet.radar("project", "add", "blog", other)
    fleet.configure(hosts={"local": {"slots": 1}})
    fleet.obedient()
    fleet.new("do: touch a", "test -f a")
    fleet.new("do: touch b", "test -f b", "--project", "blog", "--priority", "5")
    fleet.new("do: touch c", "test -f c", "--priority", "2")

    fleet.run()

    assert fleet.sql("SELECT task FROM attempts ORDER BY rowid") == [(2,), (3,), (1,)]
    assert git(other, "ls-files").split() == ["README.md", "b"]
    assert git(fleet.repo, "ls-files").split() == ["README.md", "a", "c"]


def test_a_new_command_voids_the_pass_and_both_are_kept(fleet):
    fleet.obedient()
    fleet.project(deliver="review")
    task = fleet.new("do: touch a", "test -f a")
    fleet.run(code=3)
    assert fleet.state(task) == "verified"

    fleet.radar("task", "edit", task, "--accept", "test -s a", "--reason", "It must hold text")

    assert "no current pass" in fleet.radar("task", "done", task, code=1).stderr
    (change,) = fleet.show(task)["changes"]
    assert (change["old"], change["new"]) == ("test -f a", "test -s a")
    assert change["reason"] == "It must hold text"


def test_an_override_releases_dependents_and_lands_nothing(fleet):
    fleet.obedient()
    first = fleet.new("do: touch a", "test -f a")
    fleet.new("do: touch b", "test -f b", "--after", first)
    dropped = fleet.new("do: touch c", "test -f c")
    stranded = fleet.new("do: touch d", "test -f d", "--after", dropped)

    fleet.radar("task", "done", first, "--override", code=2)
    fleet.radar("task", "done", first, "--override", "--reason", "Done elsewhere")
    fleet.radar("task", "cancel", dropped)
    report = fleet.run(code=3).stdout

    assert git(fleet.repo, "ls-files").split() == ["README.md", "b"]
    assert fleet.show(first)["changes"][0]["kind"] == "override"
    assert dropped in fleet.show(stranded)["reason"]
    assert stranded in report


def test_a_terminal_gets_a_live_summary_and_a_pipe_gets_plain_lines(fleet):
    fleet.obedient()
    fleet.new("do: touch a", "test -f a")
    piped = fleet.run().stdout
    assert "landed as" in piped
    assert "\x1b" not in piped

    fleet.new("do: touch b", "test -f b")
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = fleet.env | {"TERM": "xterm", "COLUMNS": "80"}
    with subprocess.Popen([*RADAR, "run"], cwd=fleet.repo, env=env, **streams) as run:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while data := terminal.read(4096):
                shown += data
    assert run.returncode == 0
    assert b"landed as" in shown
    assert b"\x1b[?25l" in shown  # the cursor is hidden while the summary is redrawn
