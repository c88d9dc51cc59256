"""Trees are private to their attempts, and given up only once the laptop holds their work."""

from pathlib import Path

from radar_fleet.worker.output import LOG_LIMIT
from tests.night.stage import Cue, column, dispatch, history, on_local, on_main, saved, task
from tests.support.repos import git


def test_work_that_cannot_be_fetched_stays_on_its_host_through_clean_up(fleet):
    on_local(fleet, slots=1)
    task(fleet, "echo one > first; git add first; git commit -qm One; echo two > second")
    fleet.radar("dispatch", "T1")
    fleet.wait(lambda: not fleet.processes())
    (pack,) = fleet.root.glob("host/fleets/*/live/T1.1/pack")
    pack.write_bytes(pack.read_bytes()[:-30])
    (tree,) = (file.parent for file in fleet.root.glob("host/fleets/*/projects/*/*/tree/second"))

    task(fleet, "touch done")
    assert "stays on local" in fleet.run(code=3).stdout
    assert (fleet.state("T1"), fleet.state("T2")) == ("blocked", "done")
    fleet.radar("task", "cancel", "T1")
    fleet.configure(hosts={"local": {"min_disk_mb": 10**9}})  # so that every idle tree goes
    assert fleet.json("gc")["hosts"]["local"]["trees"] == 1
    assert [(tree / name).read_text() for name in ("first", "second")] == ["one\n", "two\n"]


def test_clean_up_spares_running_uncollected_and_quarantined_trees(fleet):
    on_local(fleet)
    cue = Cue(fleet)
    task(fleet, "git clone -q . inner; echo nested > inner/file; touch other")
    task(fleet, f"echo running > draft; {cue}")
    task(fleet, "echo uncollected > draft")
    fleet.radar("dispatch", "T1")
    fleet.radar("collect", "--wait")
    (notice,) = fleet.events("quarantined")
    fleet.radar("task", "cancel", "T1")
    dispatch(fleet, "T2", "T3")
    cue.reached()

    fleet.configure(hosts={"local": {"min_disk_mb": 10**9}})
    assert fleet.json("gc")["hosts"]["local"]["quarantined"] == 1
    cue.give()
    fleet.radar("collect", "--wait")
    assert (saved(fleet, "T2.1", "draft"), saved(fleet, "T3.1", "draft")) == (
        "running",
        "uncollected",
    )
    assert Path(notice.rpartition(":")[2], "inner/file").read_text() == "nested\n"


def test_a_run_clears_old_logs_by_itself_but_not_those_of_unfinished_tasks(fleet):
    on_local(fleet, lease="2s")
    fleet.shift_clock(-8 * 24 * 3600)
    task(fleet, "touch done")
    task(fleet, "radar ask 'Which one?'", "test -f never")
    fleet.run(code=3)
    fleet.shift_clock(0)
    cue = Cue(fleet)
    task(fleet, f"{cue}; touch more", "test -f more")
    run = fleet.start("run")
    fleet.wait(lambda: fleet.events("gc"))
    cue.give()
    run.wait()
    assert {path.name for path in fleet.root.glob("host/fleets/*/done/*")} == {"T2.1", "T3.1"}
    assert (saved(fleet, "T1.1", "done"), len(fleet.events("gc"))) == ("", 1)


def test_twins_share_no_tree_stash_config_or_ref(fleet):
    on_local(fleet)
    cue = Cue(fleet)
    script = (
        "echo $RADAR_TASK > $RADAR_TASK; git stash -qu; git config twin.name $RADAR_TASK;"
        f" git branch twin; {cue}; git stash pop -q;"
        " git config twin.name >> $RADAR_TASK; pwd >> $RADAR_TASK; git config core.bare true"
    )
    task(fleet, script, "ls T[12]")
    task(fleet, script, "ls T[12]")
    before = (fleet.repo / ".git/config").read_text()
    fleet.env |= {"GIT_DIR": str(fleet.repo / ".git"), "GIT_WORK_TREE": str(fleet.repo)}
    run = fleet.start("run")
    cue.reached(2)
    cue.give()
    assert run.wait() == 0

    first, second = (on_main(fleet, name).splitlines() for name in ("T1", "T2"))
    assert (first[:2], second[:2]) == (["T1", "T1"], ["T2", "T2"])
    assert first[2] != second[2]
    assert (fleet.repo / ".git/config").read_text() == before
    assert git(fleet.repo, "for-each-ref", "refs/stash", "refs/heads/twin") == ""


def test_a_reused_tree_holds_nothing_of_its_last_attempt(fleet):
    on_local(fleet, slots=1)
    mess = "mkdir -p .git2/x; echo .git2 > .gitignore; git branch old; echo x > $TMPDIR/x"
    task(fleet, f"{mess}; pwd > one; echo $TMPDIR > temporary", "test -f one")
    left = "ls -d .git2 $TMPDIR/x 2> /dev/null; git branch --list old"
    task(fleet, f"pwd > two; ({left}) > left; true", "test -f two", "--after", "T1")
    fleet.run()
    assert on_main(fleet, "one") == on_main(fleet, "two")
    assert on_main(fleet, "left") == ""
    assert not Path(on_main(fleet, "temporary")).exists()


def test_endless_output_fills_neither_the_log_nor_the_journal_nor_the_registry(fleet):
    on_local(fleet)
    task(fleet, f"yes $(printf %08000d 0) | head -c {3 * LOG_LIMIT}; echo; echo last; touch done")
    fleet.run()
    (folder,) = fleet.root.glob("host/fleets/*/done/T1.1")
    log = (folder / "log").read_bytes()
    assert len(log) < LOG_LIMIT + (1 << 20)
    assert log.endswith(b"last\n")
    assert (folder / "journal").stat().st_size < 5 << 20
    assert fleet.sql("SELECT sum(length(text)) FROM steps")[0][0] < 5 << 20
    assert (history(fleet), column(fleet, "uncollected")) == (["passed"], 0)
