"""`radar collect`, `verify` and `integrate` name an outage, and it ends nothing else."""

from tests.night.stage import dispatch, history, on_local, task
from tests.night.test_outages import breakable, outages
from tests.support.repos import commit, make_repo


def needing_the_index(fleet):
    """A command that cannot reach its index while the returned file exists."""
    offline = fleet.root / "offline"
    return offline, f"if [ -e {offline} ]; then echo npm error code ENOTFOUND; exit 1; fi"


def claimed_during_an_outage(fleet, accept="test -f done"):
    on_local(fleet)
    offline, install = needing_the_index(fleet)
    offline.touch()
    task(fleet, "touch done", f"{install}; {accept}")
    dispatch(fleet, "T1")
    fleet.radar("collect", "--wait")
    assert "T1 could not be checked" in fleet.radar("verify", code=1).stdout
    assert len(outages(fleet)) == 1
    return offline


def test_the_status_drops_an_outage_once_verify_works_and_the_base_is_run_again(fleet):
    claimed_during_an_outage(fleet, accept="test -f README.md").unlink()
    fleet.radar("verify")
    assert outages(fleet) == []
    records = fleet.show("T1")["verifications"]
    assert [r["result"] for r in records if r["purpose"] == "baseline"] == ["error", "pass"]


def test_work_that_verify_could_not_check_can_be_sent_back(fleet):
    claimed_during_an_outage(fleet)
    fleet.radar("task", "reopen", "T1", "--reason", "The host name is mistyped.")
    assert (fleet.state("T1"), outages(fleet)) == ("open", [])


def test_collect_names_work_that_it_cannot_fetch_and_stop_is_not_held_up_by_it(fleet):
    broken = breakable(fleet, "git", '*" --strict "*')
    broken.touch()
    on_local(fleet)
    task(fleet, "touch done")
    task(fleet, "true")
    dispatch(fleet, "T1", "T2")
    done = fleet.radar("collect", "--wait", code=1)
    assert "the work of T1.1 could not be fetched" in done.stderr
    assert "T2 is open again" in done.stdout
    fleet.radar("stop", "T1")
    broken.unlink()
    fleet.radar("collect")
    assert (history(fleet), outages(fleet)) == (["finished"], [])


def test_integrate_lands_in_other_projects_while_one_has_an_outage(fleet):
    on_local(fleet)
    offline, install = needing_the_index(fleet)
    fleet.project(check=f"{install}; test -f README.md")
    other = make_repo(fleet.root / "yard")
    commit(other, {"more": ""})
    fleet.radar("project", "add", "yard", other)
    task(fleet, "touch done")
    task(fleet, "touch done", "test -f done", "--project", "yard")
    dispatch(fleet, "T1", "T2")
    fleet.radar("collect", "--wait")
    fleet.radar("verify")
    offline.touch()
    said = fleet.radar("integrate", code=3).stdout
    assert "work could not land in shop" in said and "T2 landed" in said
    offline.unlink()
    fleet.radar("integrate")
    assert (history(fleet), outages(fleet)) == (["passed"], [])


def test_a_revert_that_breaks_the_setup_waits_for_the_user_and_goes_to_no_agent(fleet):
    on_local(fleet)
    task(fleet, "echo extra > requirements.txt", "test -s requirements.txt")
    fleet.run()
    fleet.project(setup="test -s requirements.txt")
    fleet.radar("task", "revert", "T1", code=None)
    revert = fleet.show("T2")
    assert (revert["state"], revert["hold"]["kind"]) == ("blocked", "revert_failed")
