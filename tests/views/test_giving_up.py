"""After a run has ended on something that it cannot mend, no face says that all is well."""

import pytest

WORK_TO_DO = "there is work to do"


@pytest.fixture
def task(fleet):
    fleet.obedient()
    fleet.configure(give_up_after="1ms")
    return fleet.new("do: touch a", "test -f a")


def test_a_failing_setup_is_said_to_have_ended_the_run(fleet, task):
    assert WORK_TO_DO in fleet.radar("status").stdout
    fleet.project(setup="echo no such package; exit 1")
    said = [fleet.run(code=3).stdout]
    for command in (["status"], ["report", "--markdown"], ["report", "--html", "-"]):
        said.append(fleet.radar(*command).stdout)
    for text in said:
        assert "gave up" in text and "no such package" in text and WORK_TO_DO not in text


def test_an_outage_is_not_said_to_be_retried_and_ends_with_its_tasks(fleet, task):
    fleet.repo.rename(fleet.root / "unmounted")
    said = fleet.run(code=3, cwd=fleet.root).stdout
    assert "gave up" in said and "keeps trying" not in said and WORK_TO_DO not in said

    fleet.radar("task", "cancel", task, cwd=fleet.root)
    assert fleet.json("status", cwd=fleet.root)["needs_you"] == []


def test_work_that_is_held_at_the_gate_is_no_work_for_a_run(fleet, task):
    fleet.project(check="test -f never")
    assert WORK_TO_DO not in fleet.run(code=3).stdout


def test_a_task_that_could_not_be_checked_says_why(fleet):
    fleet.obedient()
    fleet.configure(give_up_after="1ms")
    task = fleet.new("do: touch a", "test -f a && ! echo npm error code ENOTFOUND")
    assert "gave up" in fleet.run(code=3).stdout
    assert "could not be checked" in fleet.show(task)["reason"]


def test_advice_on_a_branch_is_not_shown_as_a_command(fleet, task):
    (fleet.repo / "a").write_text("in the way")
    said = fleet.run(code=3).stdout
    assert "  When that is settled" in said and "$ When" not in said
