"""Attempts are bounded: three, three more, and then the task waits for its owner."""

import sqlite3

import pytest

LIAR = 'echo "$RADAR_ATTEMPT" >try.txt; echo "All tests pass."'


def test_a_liar_gets_three_and_three_attempts_across_restarts(fleet):
    fleet.agent("first", LIAR)
    fleet.agent("second", LIAR)
    start = fleet.main()
    task = fleet.new("Make it so", "test -f done.txt")

    for attempts in (2, 4):
        run = fleet.start("run")
        fleet.wait(lambda n=attempts: len(fleet.sql("SELECT 1 FROM attempts")) >= n)
        run.kill()
        run.wait()
    report = fleet.run(code=3).stdout
    fleet.run(code=3)

    story = fleet.show(task)
    assert [entry["agent"] for entry in story["history"]] == ["first"] * 3 + ["second"] * 3
    assert (story["state"], story["attempts"], story["landed"]) == ("blocked", 6, None)
    assert fleet.main() == start
    assert "radar task reopen T1" in report
    assert "blocked" in fleet.radar("dispatch", task, "--changed", "a new model", code=1).stderr

    fleet.sql("UPDATE tasks SET state = 'open', charges = 0, fence = 7")
    with pytest.raises(sqlite3.IntegrityError, match="six attempts"):
        fleet.sql(
            "INSERT INTO attempts (id, task, fence, incarnation, round, number, agent, host, base,"
            " start, launched_at) VALUES ('T1.7', 1, 7, 'x', 1, 1, 'first', 'local', 'a', 'a', 0)"
        )
    for way_round in (
        "UPDATE attempts SET charged = 0",
        "UPDATE attempts SET round = 0",
        "DELETE FROM attempts",
        "UPDATE tasks SET round = 2",
        "UPDATE tasks SET state = 'done'",
    ):
        with pytest.raises(sqlite3.IntegrityError):
            fleet.sql(way_round)


def test_a_lone_agent_starts_afresh_and_only_a_reopening_grants_more(fleet):
    fleet.agent("only", f"grep -q 'use done.txt' && touch done.txt; {LIAR}")
    task = fleet.new("Make it so", "test -f done.txt")
    fleet.run(code=3)
    assert "fresh conversation" in fleet.show(task)["history"][3]["change"]

    fleet.radar("task", "reopen", task, "--reason", "use done.txt")
    fleet.run()

    story = fleet.show(task)
    assert len(story["history"]) == 7
    assert story["landed"] == fleet.main()
    assert [c["reason"] for c in story["changes"] if c["kind"] == "reopen"] == ["use done.txt"]


def test_a_retry_is_told_the_failure_and_keeps_the_earlier_work(fleet):
    fleet.agent("reader", "if grep -q 'wanted 42'; then echo 42 >>a; else echo 41 >a; fi")
    task = fleet.new("Find the number", "grep -qx 42 a || { echo wanted $((6 * 7)); exit 1; }")

    fleet.run()

    assert (fleet.repo / "a").read_text() == "41\n42\n"
    assert fleet.show(task)["attempts"] == 1
