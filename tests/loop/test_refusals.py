"""What the rules forbid is refused, and the refusal is on record."""

from radar_fleet.model.transitions import Transition
from radar_fleet.registry import attempts, tasks
from tests.support import writes
from tests.support.repos import git


def test_closing_needs_a_current_pass(fleet):
    fleet.obedient()
    task = fleet.new("do: touch a", "test -f a")
    fleet.radar("task", "done", task, "--evidence", "Trust me", code=1)
    fleet.radar("dispatch", task)
    fleet.radar("collect", "--wait")

    refusal = fleet.radar("task", "done", task, "--evidence", "The agent says so", code=1)

    assert "radar verify T1" in refusal.stderr
    assert fleet.state(task) == "claimed"
    assert ["no current pass" in text for text in fleet.events("refused")] == [True, True]


def test_a_worker_cannot_change_its_acceptance_command(fleet):
    fleet.obedient()
    task = fleet.new("do: radar task edit T1 --accept 'test -f a'; echo $? >a", "test -f b")
    fleet.radar("dispatch", task)
    fleet.radar("collect", "--wait")

    story = fleet.show(task)
    assert story["accept"] == "test -f b"
    assert git(fleet.store, "show", f"{story['commit']}:a") == "1"
    (refusal,) = fleet.events("refused")
    assert "radar task edit T1" in refusal


async def take_away(tx):
    """As when a lease has run out, and the task is to go to another."""
    task = await tasks.get(tx, 1)
    await attempts.fence_off(tx, task, "fence")
    await tasks.move(tx, task, Transition.INTERRUPT)


def test_the_result_of_a_stale_fence_is_refused_and_its_work_kept(fleet):
    fleet.agent("counter", "echo $RANDOM$RANDOM >a")
    task = fleet.new("Write a", "test -s a")
    fleet.radar("dispatch", task)
    fleet.wait(lambda: any(b'"ended"' in f.read_bytes() for f in fleet.home.rglob("journal*")))
    writes.write(fleet.home, take_away)

    fleet.run()

    stale, current = fleet.show(task)["history"]
    assert (stale["outcome"], current["outcome"]) == ("fenced", "passed")
    assert fleet.events("refused") == [
        "The result of T1.1 was refused, as that attempt no longer holds the task."
    ]
    salvaged = git(fleet.store, "show", "refs/radar/salvage/T1.1:a")
    assert salvaged != git(fleet.repo, "show", "main:a")


def test_stop_holds_until_go(fleet):
    fleet.obedient()
    task = fleet.new("do: touch a", "test -f a")
    fleet.radar("stop")

    for command in (["run"], ["dispatch", task], ["integrate"]):
        assert "radar go" in fleet.radar(*command, code=1).stderr

    assert task in fleet.radar("go").stdout
    fleet.run()
    assert fleet.show(task)["landed"] == fleet.main()
