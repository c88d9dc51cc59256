"""What the fleet does when an agent's provider, login or program fails."""

import time

from tests.agents.stand_ins import StandIn, claude_limit, lines, outcomes, pauses, replay
from tests.support.repos import git

WORK = "touch $RADAR_TASK.txt"


def task(fleet, number=1, *flags):
    return fleet.new("Make the file.", f"test -f T{number}.txt", *flags)


def test_a_usage_limit_keeps_the_work_and_resumes_by_itself(fleet):
    limited = f"touch half.txt; {claude_limit(0)}"
    claude = StandIn(fleet, "claude", limited, f"{WORK}; {replay('claude-resumed')}")
    task(fleet)
    fleet.run()
    assert outcomes(fleet) == [("claude", "usage_limit", 0), ("claude", "passed", 0)]
    assert {"half.txt", "T1.txt"} <= set(git(fleet.repo, "ls-tree", "--name-only", "main").split())
    assert "--resume=" in claude.saw(2, "arguments")


def test_during_a_usage_limit_only_tasks_tied_to_that_agent_wait(fleet):
    claude = StandIn(fleet, "claude", claude_limit(3 * 86400), max_parallel=1)
    StandIn(fleet, "codex", f"{WORK}; {replay('codex-work')}")
    task(fleet, 1, "--agent", "claude")
    task(fleet, 2)
    said = fleet.run(code=3).stdout
    assert (claude.launches, pauses(fleet)) == (1, [("claude", "", "usage_limit")])
    assert fleet.sql("SELECT until FROM pauses")[0][0] > time.time() + 2 * 86400
    assert (fleet.state("T1"), outcomes(fleet)) == ("open", [("claude", "usage_limit", 0)])
    assert (fleet.state("T2"), outcomes(fleet, "T2")) == ("done", [("codex", "passed", 0)])
    assert "5-hour limit" in said.partition("Needs you")[2]


def test_a_usage_limit_holds_on_every_host_until_the_user_lifts_it(fleet, sshd):
    claude = StandIn(fleet, "claude", claude_limit(3600), f"{WORK}; {replay('claude-resumed')}")
    for name in ("build1", "build2"):
        fleet.configure(hosts={name: sshd.start(name).settings(path=fleet.env["PATH"])})
    task(fleet)
    run = fleet.start("run")
    fleet.wait(lambda: pauses(fleet))
    task(fleet, 2)
    refusal = fleet.radar("dispatch", "T2", "--host", "build2", code=1).stderr
    assert ("claude is paused" in refusal, claude.launches) == (True, 1)
    fleet.radar("go")
    assert run.wait(120) == 0
    assert (fleet.state("T1"), fleet.state("T2")) == ("done", "done")


def test_a_run_notices_a_new_login_by_itself(fleet):
    codex = StandIn(fleet, "codex", replay("codex-unauthorized"), f"{WORK}; {replay('codex-work')}")
    codex.logged_out.touch()
    fleet.configure(lease="6s")
    task(fleet)
    fleet.start("run", "--watch")
    fleet.wait(codex.logged_out.read_text)
    codex.logged_out.unlink()
    fleet.wait(lambda: fleet.state("T1") == "done")
    assert outcomes(fleet) == [("codex", "logged_out", 0), ("codex", "passed", 0)]


def test_an_agent_that_never_speaks_is_ended_at_no_charge(fleet):
    StandIn(fleet, "claude", "exec sleep 600", env={"RADAR_FIRST_OUTPUT": "0.5"})
    task(fleet)
    assert "printed nothing" in fleet.run(code=3).stdout
    assert outcomes(fleet) == [("claude", "cannot_start", 0)]


def test_a_logout_disables_the_agent_on_that_host_and_names_the_fix(fleet):
    StandIn(fleet, "codex", replay("codex-unauthorized"), f"{WORK}; {replay('codex-work')}")
    task(fleet)
    assert "codex login --device-auth" in fleet.run(code=3).stdout
    assert pauses(fleet) == [("codex", "local", "logged_out")]
    fleet.radar("go")
    fleet.run()
    assert outcomes(fleet) == [("codex", "logged_out", 0), ("codex", "passed", 0)]


def test_an_outage_waits_longer_each_time_and_charges_nothing(fleet):
    StandIn(fleet, "claude", replay("claude-outage"))
    task(fleet)
    waits = []
    for count in (1, 2):
        run = fleet.start("run")
        query = f"SELECT until - since FROM pauses WHERE count = {count}"
        waits += fleet.wait(lambda query=query: fleet.sql(query))[0]
        run.kill()
        run.wait()
        fleet.shift_clock(sum(waits))
    assert 0 < waits[0] < waits[1]
    assert outcomes(fleet) == [("claude", "outage", 0)] * 2


def test_an_agent_that_sits_out_an_outage_until_its_deadline_is_not_charged(fleet):
    retrying = lines("codex-outage", "1,/Reconnecting/p")
    StandIn(fleet, "codex", f"{retrying}; exec sleep 600")
    fleet.configure(deadline="3s")
    task(fleet)
    fleet.start("run")
    fleet.wait(lambda: fleet.sql("SELECT 1 FROM attempts WHERE state = 'ended'"))
    assert outcomes(fleet)[0] == ("codex", "outage", 0)


def test_an_agent_that_lost_a_flag_is_disabled_with_its_own_words(fleet):
    StandIn(fleet, "claude", "echo \"error: unknown option '--verbose'\" >&2; exit 1")
    task(fleet)
    assert "unknown option '--verbose'" in fleet.run(code=3).stdout
    assert outcomes(fleet) == [("claude", "cannot_start", 0)]


def test_repeated_instant_failures_trip_a_breaker_before_attempts_run_out(fleet):
    fleet.agent("broken", "exit 1")
    for number in (1, 2, 3, 4):
        task(fleet, number)
    fleet.run(code=3)
    assert pauses(fleet) == [("broken", "local", "cannot_start")]
    assert {fleet.state(f"T{number}") for number in (1, 2, 3, 4)} == {"open"}
    assert fleet.sql("SELECT sum(charged) FROM attempts")[0][0] <= 2


def test_the_diff_and_the_check_decide_whatever_the_agent_reports(fleet):
    claims = replay("claude-work")
    claude = StandIn(fleet, "claude", claims, f"{WORK}; {lines('claude-work', '1,9p')}; exit 1")
    task(fleet)
    fleet.run()
    assert outcomes(fleet) == [("claude", "empty", 1), ("claude", "passed", 0)]
    assert "exited with 1" in fleet.show("T1")["history"][1]["detail"]
    assert fleet.state("T1") == "done"
    assert "I wrote the greeting." in str(fleet.show("T1")["claims"])
    assert "changed nothing.\n\nIts last message:\nI wrote" in claude.saw(2, "brief")
    assert "in the foreground" in claude.saw(1, "brief")


def test_an_agent_that_lingers_after_its_last_word_is_ended_and_its_work_lands(fleet):
    script = f"{WORK}; setsid sleep 600 & {lines('claude-work')}; sleep 600"
    StandIn(fleet, "claude", script, env={"RADAR_GRACE": "0.2"})
    task(fleet)
    fleet.run()
    assert (fleet.state("T1"), outcomes(fleet)) == ("done", [("claude", "passed", 0)])
    assert not [process for process in fleet.processes() if process.name() == "sleep"]


def test_an_agent_that_reads_to_the_end_of_a_long_brief_is_not_left_waiting(fleet):
    fleet.agent("reader", "wc -c > T1.txt")
    fleet.new("Count this. " * 8000, "test -f T1.txt")
    fleet.run()
    assert int(git(fleet.repo, "show", "main:T1.txt")) > 96_000


def test_a_huge_line_invalid_text_and_a_mentioned_limit_pause_nothing(fleet):
    huge = """printf '{"type":"new","text":"'; head -c 10000000 /dev/zero | tr '\\0' x; echo '"}'"""
    noise = f"{lines('claude-work', '1p')}; {huge}; printf '\\xff\\xfe\\0\\n'"
    StandIn(fleet, "claude", f"{WORK}; {noise}; {lines('claude-work', '1!{$!p}')}")
    task(fleet)
    fleet.run()
    assert (fleet.state("T1"), outcomes(fleet)) == ("done", [("claude", "passed", 0)])
    assert fleet.events("paused") == []
    assert "usage limit reached" in fleet.radar("logs", "T1").stdout


def test_an_agent_keeps_to_its_max_parallel_and_its_starts_are_staggered(fleet):
    alone = f"mkdir {fleet.root}/busy && {WORK} && sleep 0.2 && rmdir {fleet.root}/busy"
    fleet.agent("single", alone, max_parallel=1)
    fleet.agent("spaced", WORK, stagger="1s")
    for number, agent in enumerate(("single", "single", "spaced", "spaced"), 1):
        task(fleet, number, "--agent", agent)
    fleet.run()
    assert fleet.sql("SELECT count(*), sum(charged) FROM attempts") == [(4, 0)]
    (first,), (second,) = fleet.sql("SELECT launched_at FROM attempts WHERE agent = 'spaced'")
    assert abs(second - first) > 0.5
