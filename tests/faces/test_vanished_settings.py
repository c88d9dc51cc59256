"""Settings that vanish stay in force, and are flagged until they are back or dropped."""

import tomllib

import pytest

from tests.support.repos import git, make_repo, write

LOSSES = {
    "moved away": lambda file, text: file.unlink(),
    "emptied": lambda file, text: file.write_text(""),
    "without the table": lambda file, text: file.write_text(
        "verify_slots = 2\n" + text[: text.index("[projects")]
    ),
}


def guarded(fleet, **settings):
    fleet.obedient()
    fleet.project(**settings)
    file = fleet.home / "config.toml"
    return file, file.read_text()


def is_flagged(fleet, command="status"):
    return any("config.toml" in need["reason"] for need in fleet.json(command)["needs_you"])


@pytest.mark.parametrize("loss", LOSSES)
def test_a_new_process_keeps_the_review_and_the_check(fleet, loss):
    file, text = guarded(fleet, deliver="review", check="test ! -e a")
    before = fleet.main()
    task = fleet.new("do: touch a", "test -f a")
    LOSSES[loss](file, text)

    assert "config.toml" in fleet.run(code=3).stdout
    assert fleet.show(task)["state"] == "verified"
    fleet.radar("task", "done", task)
    fleet.radar("integrate", code=1)
    assert fleet.main() == before
    assert is_flagged(fleet) and is_flagged(fleet, "report")

    file.write_text(text)
    assert not is_flagged(fleet)


@pytest.mark.parametrize("broken", [None, "lease = "])
def test_a_running_coordinator_keeps_them_and_the_flag_ends_with_the_fault(fleet, broken):
    file, text = guarded(fleet, deliver="review")
    task = fleet.new("do: touch a", "test -f a")
    file.write_text(text := f'lease = "2s"\n{text}')
    run = fleet.start("run", "--watch")
    fleet.wait(lambda: fleet.show(task)["fix"])

    file.write_text(broken) if broken else file.unlink()
    fleet.wait(lambda: "config.toml" in run.log.read_text())
    file.write_text(text)

    fleet.run(code=3)
    assert fleet.show(task)["landed"] is None
    assert [need["kind"] for need in fleet.json("status")["needs_you"]] == ["review"]


def test_vanished_hosts_do_not_hand_work_to_this_machine(fleet):
    fleet.configure(hosts={"build1": {"drain": True}})
    fleet.obedient()
    task = fleet.new("do: touch a", "test -f a")
    fleet.configure(hosts=None)

    assert "radar host remove build1" in fleet.run(code=3).stdout
    assert fleet.show(task)["history"] == []

    fleet.radar("host", "remove", "build1")
    fleet.run()
    assert fleet.show(task)["landed"]


def test_settings_that_are_changed_or_renamed_are_taken_up(fleet):
    guarded(fleet, deliver="review", check="test ! -e a")
    task = fleet.new("do: touch a", "test -f a")
    fleet.configure(projects={"shop": None, "store": {"path": fleet.repo, "check": "test -e a"}})
    fleet.run()
    assert fleet.show(task)["landed"]
    assert not is_flagged(fleet)


@pytest.mark.parametrize("setting", [{"deliver": "review"}, {"check": "test ! -e a"}])
def test_deleting_the_last_line_takes_effect(fleet, setting):
    file, text = guarded(fleet, **setting)
    task = fleet.new("do: touch a", "test -f a")
    file.write_text(text[: text.rindex(*setting)])
    fleet.run()
    assert fleet.show(task)["landed"]
    assert not is_flagged(fleet)


@pytest.mark.parametrize("loss", LOSSES)
def test_adding_a_project_or_draining_a_host_brings_its_lost_table_back(fleet, loss):
    file, _ = guarded(fleet, deliver="review")
    fleet.configure(hosts={"build1": {"slots": 3}})
    assert not is_flagged(fleet)
    LOSSES[loss](file, file.read_text())

    fleet.radar("project", "add", "shop", fleet.repo, "--check", "test -f README.md")
    fleet.radar("host", "drain", "build1")

    saved = tomllib.loads(file.read_text())
    assert saved["projects"]["shop"].keys() == {"path", "deliver", "check"}
    assert saved["hosts"] == {"build1": {"slots": 3, "drain": True}}
    assert not is_flagged(fleet)


def test_a_copy_that_this_version_cannot_read_is_replaced(fleet):
    _, text = guarded(fleet, deliver="review")
    write(fleet.home, {"last-good/config.toml": "from_another_version = 1"})
    assert not is_flagged(fleet)
    assert (fleet.home / "last-good/config.toml").read_text() == text


@pytest.mark.parametrize("by_hand_first", [False, True])
def test_a_project_is_dropped_on_purpose_once_its_tasks_are_over(fleet, by_hand_first):
    file, _ = guarded(fleet, deliver="review")
    task = fleet.new("do: touch a", "test -f a")
    if by_hand_first:
        fleet.configure(projects=None)
    assert task in fleet.radar("project", "remove", "shop", code=1).stderr
    assert "Did you mean shop" in fleet.radar("project", "remove", "shp", code=1).stderr
    fleet.radar("task", "cancel", task)

    fleet.radar("project", "remove", "shop")

    assert fleet.json("project", "list") == []
    assert "shop]" not in file.read_text() and not is_flagged(fleet)
    assert fleet.show(task)["state"] == "cancelled"
    assert "removed" in fleet.radar("task", "reopen", task, "--reason", "x", code=1).stderr
    fleet.new("do: touch b", "test -f b")
    fleet.run()
    assert "b" in git(fleet.repo, "ls-files").split()


def test_a_project_that_vanishes_with_its_host_waits_and_the_rest_of_the_file_counts(fleet):
    fleet.configure(hosts={"build1": {"drain": True}})
    guarded(fleet, hosts=["build1"])
    waiting = fleet.new("do: touch a", "test -f a")
    other = {"path": make_repo(fleet.root / "other"), "deliver": "review"}
    fleet.configure(hosts={"build1": None, "local": {}}, projects={"shop": None, "other": other})
    reviewed = fleet.new("do: touch a", "test -f a", "--project", "other")
    fleet.run(code=3)
    assert (fleet.show(waiting)["history"], fleet.show(reviewed)["state"]) == ([], "verified")
    assert is_flagged(fleet)


def test_a_removed_project_leaves_no_pause_behind(fleet):
    guarded(fleet, copy=["missing"])
    task = fleet.new("do: touch a", "test -f a")
    assert "is paused" in fleet.run(code=3).stdout
    fleet.radar("task", "cancel", task)
    fleet.radar("project", "remove", "shop")
    assert fleet.json("status")["needs_you"] == []
