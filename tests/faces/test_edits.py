"""An edit reaches the work or is refused, and feedback stays until the task lands."""

import json

import pytest

from tests.support.repos import git, write

WAITS = "do: echo half > draft; touch {root}/began; sleep 600"


def at_work(fleet, *flags):
    task = fleet.new(WAITS.format(root=fleet.root), "test -s draft", *flags)
    fleet.radar("dispatch", task)
    fleet.wait((fleet.root / "began").exists)
    return task


def bring_to(fleet, task, state):
    fleet.radar("dispatch", task)
    fleet.radar("collect", "--wait")
    if state != "claimed":
        fleet.radar("verify", task)
    if state == "parked":
        fleet.radar("stop", task)
    assert fleet.show(task)["state"] == state


def on_main(fleet, path):
    return git(fleet.repo, "show", f"main:{path}")


@pytest.mark.parametrize("watched", [False, True])
def test_a_new_goal_stops_the_agent_and_the_next_starts_from_its_work(fleet, watched):
    fleet.obedient()
    task = at_work(fleet)
    if watched:
        run = fleet.start("run", "--watch")
        fleet.wait(lambda: fleet.json("status")["driver"] and run.poll() is None)

    fleet.radar("task", "edit", task, "--goal", "do: echo whole >> draft")

    assert fleet.show(task)["history"][0]["state"] == "ended"
    fleet.run()
    assert on_main(fleet, "draft").split() == ["half", "whole"]
    assert fleet.show(task)["attempts"] == 0


@pytest.mark.parametrize("state", ["working", "claimed", "verified", "parked"])
def test_old_work_does_not_land_under_a_new_goal_even_after_a_second_edit(fleet, state):
    fleet.obedient()
    task = fleet.new("do: echo old > a", "test -s a")
    if state == "working":
        fleet.radar("dispatch", task)
    else:
        bring_to(fleet, task, state)
    fleet.radar("task", "edit", task, "--goal", "do: echo new > a")
    fleet.radar("task", "edit", task, "--accept", "grep . a")
    fleet.radar("go")
    fleet.run()
    assert on_main(fleet, "a") == "new"


def test_old_work_does_not_land_because_the_next_agent_crashed(fleet):
    fleet.obedient()
    task = fleet.new("do: echo old > a", "test -s a")
    bring_to(fleet, task, "verified")
    once = f"mkdir {fleet.root}/crashed && exit 9"
    fleet.radar("task", "edit", task, "--goal", f"do: {once}; echo new > a")
    fleet.run()
    assert on_main(fleet, "a") == "new"


@pytest.mark.parametrize("state", ["working", "verified"])
def test_a_task_lands_only_after_what_it_now_comes_after(fleet, state):
    fleet.obedient()
    late = fleet.new("do: ls > listing", "test -s listing", "--lock", "db")
    first = fleet.new("do: touch first", "test -f first", "--lock", "db")
    if state == "working":
        fleet.radar("dispatch", late)
    else:
        bring_to(fleet, late, state)
    fleet.radar("task", "edit", late, "--after", first)
    fleet.run()
    assert fleet.show(late)["landed"] == fleet.main()
    assert "first" in on_main(fleet, "listing")


def test_a_submitted_fix_waits_for_what_its_task_comes_after(fleet):
    fleet.obedient()
    first = fleet.new("do: touch first", "test -f first")
    late = fleet.new("Mine", "test -f mine", "--after", first)
    git(fleet.repo, "switch", "-c", "fix")
    write(fleet.repo, {"mine": "x"})
    git(fleet.repo, "add", ".")
    git(fleet.repo, "commit", "-m", "Mine")
    git(fleet.repo, "switch", "main")
    assert fleet.json("task", "submit", late, "fix", code=None)["landed"] is None
    fleet.run()
    assert fleet.show(late)["landed"] == fleet.main()


def test_another_agent_takes_over_at_once_and_a_held_lock_is_refused(fleet):
    fleet.obedient()
    fleet.agent("other", "echo other >> draft")
    holder = fleet.new("do: touch b", "test -f b", "--lock", "db")
    bring_to(fleet, holder, "verified")
    task = at_work(fleet)

    assert "holds the lock" in fleet.radar("task", "edit", task, "--lock", "db", code=1).stderr
    for option in ("--agent", "--model"):
        assert "handed in" in fleet.radar("task", "edit", holder, option, "other", code=1).stderr
    fleet.radar("task", "edit", task, "--agent", "other")

    fleet.run()
    assert on_main(fleet, "draft").split() == ["half", "other"]


def test_an_agent_that_is_named_late_in_a_round_gets_the_next_attempt(fleet):
    for name in ("one", "two"):
        fleet.agent(name, "true")
    fleet.agent("three", "touch a")
    task = fleet.new("Make a", "test -f a")
    for _ in range(3):
        fleet.radar("dispatch", task, "--changed", "nothing")
        fleet.radar("collect", "--wait")
    assert "has had its" in fleet.radar("task", "edit", task, "--agent", "one", code=1).stderr
    fleet.radar("task", "edit", task, "--agent", "three")
    fleet.run()
    assert [each["agent"] for each in fleet.show(task)["history"]] == ["one"] * 3 + ["three"]


@pytest.mark.parametrize("change", ["goal", "after"])
def test_a_list_that_is_imported_again_reaches_the_working_agent(fleet, change):
    fleet.obedient()
    goal = f"do: [ -e first ] || {{ touch {fleet.root}/began; sleep 600; }}; touch a"
    items = [{"id": "a", "description": goal}, {"id": "b", "description": "do: touch a first"}]
    importing = ("task", "import", fleet.root / "list.json", "--parallel", "--accept", "test -f a")
    write(fleet.root, {"list.json": json.dumps(items)})
    fleet.radar(*importing)
    fleet.radar("dispatch", "T1")
    fleet.wait((fleet.root / "began").exists)

    items[0] |= {"description": "do: touch a"} if change == "goal" else {"depends_on": ["b"]}
    write(fleet.root, {"list.json": json.dumps(items)})
    fleet.radar(*importing)

    task = fleet.show("T1")
    assert (task["state"], task["history"][0]["state"]) == ("open", "ended")


def test_all_feedback_is_in_every_brief_and_rejected_work_is_not_praised(fleet):
    script = f"cat > {fleet.root}/brief; n=$(cat n || echo 0); echo $((n + 1)) > n"
    fleet.agent("counter", script)
    fleet.project(deliver="review")
    task = fleet.new("Count", "grep -x '[124]' n")
    fleet.run(code=3)
    for reason in ("Use no floats", "Keep the old name"):
        fleet.radar("task", "reopen", task, "--reason", reason)
        fleet.radar("task", "edit", task, "--may-change", reason)
        fleet.run(code=3)

    brief = (fleet.root / "brief").read_text()
    assert len(fleet.show(task)["history"]) == 4
    assert "Use no floats" in brief and "Keep the old name" in brief
    assert "passed" not in brief and "good" not in brief
