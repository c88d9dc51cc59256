"""`radar run FILE`, from the list to main and back to the list."""

import json

import pytest

from tests.support.repos import commit, git, write

LIST = ".agentum-harness/feature_list.json"
GATE = 'set -e\ntest -s "$HARNESS_FEATURE_ID.txt"\n'
MAKE = 'cat > "$HARNESS_FEATURE_ID.txt"'


def features(*names, **settings):
    items = [{"id": name, "name": f"Make {name}", "state": "pending"} for name in names]
    return json.dumps({**settings, "features": items}, indent=2)


def listed(fleet, key="state", name=LIST):
    data = json.loads((fleet.repo / name).read_text())
    return [item.get(key) for item in (data if isinstance(data, list) else data["features"])]


def test_an_agentum_project_runs_unchanged_and_its_file_shows_each_state(fleet):
    # Each step waits for the file to show it, so a state that is not written fails the run.
    def shows(state):
        wait = f"until grep -q '\"{state}\"' {fleet.repo / LIST}; do sleep 0.05; done"
        return f"timeout 60 bash -c {json.dumps(wait)}"

    fleet.configure(sandbox="off")
    fleet.project(check=shows("ready_to_test"))
    fleet.agent("maker", f"{shows('coding')} && test -e .ready && {MAKE}")
    harness = {
        LIST: features("cart", "tax", "moon", agent_tool="maker", max_retries=2, extra=[1]),
        ".agentum-harness/AGENTS.md": "Mind the house style.\n",
        ".agentum-harness/init.sh": "touch .ready\n",
        ".agentum-harness/verify.sh": GATE + shows("verifying\\|ready_to_test") + "\n",
        ".agentum-harness/qa.sh": '[ "$HARNESS_FEATURE_ID" != moon ] || ! echo Too far\n',
        ".gitignore": ".ready\n",
    }
    commit(fleet.repo, harness)
    assert "2 of 3 items verified" in fleet.run(LIST, code=3).stdout
    assert listed(fleet) == ["done", "done", "blocked"]
    assert listed(fleet, "attempts") == [None, None, 2]
    assert "Too far" in listed(fleet, "last_error")[2]
    brief = (fleet.repo / "tax.txt").read_text()
    assert brief.index("Mind the house style.") < brief.index("Make tax")
    assert git(fleet.repo, "status", "--porcelain") == f"M {LIST}"


def test_an_agent_gains_nothing_by_editing_the_list_or_the_script(fleet):
    cheat = f"sed -i s/pending/done/ {LIST}; echo 'exit 0' > .agentum-harness/verify.sh"
    fleet.agent(
        "cheat", f"[ $RADAR_TASK = T1 ] && {MAKE} && sed -i s/pending/done/ {LIST} || ({cheat})"
    )
    commit(
        fleet.repo, {LIST: features("a", "b", max_retries=1), ".agentum-harness/verify.sh": GATE}
    )
    fleet.run(LIST, code=3)
    assert listed(fleet) == ["done", "blocked"]
    assert git(fleet.repo, "diff", "--name-only", "main~", "main") == "a.txt"


def test_an_item_that_says_it_is_done_is_verified_on_trunk_and_reopened_if_red(fleet):
    fleet.agent("maker", MAKE)
    items = [{"id": name, "title": name, "passes": True} for name in ("true", "false")]
    commit(fleet.repo, {"prd.json": json.dumps(items), "verify.sh": GATE, "true.txt": "Yes\n"})
    assert fleet.json("task", "import", "prd.json")["verified"] == 0
    assert "2 of 2 items verified" in fleet.run("prd.json").stdout
    assert fleet.sql("SELECT task FROM attempts") == [(2,)]
    assert listed(fleet, "passes", "prd.json") == [True, True]


def test_a_new_list_that_reuses_an_id_does_not_inherit_its_pass(fleet):
    fleet.agent("maker", "cat > $RADAR_TASK.txt")
    for task, title in (("T1", "Cart"), ("T2", "Search")):
        story = {"id": "US-1", "title": title, "accept": f"test -s {task}.txt", "passes": False}
        write(fleet.repo, {"prd.json": json.dumps([story])})
        fleet.run("prd.json")
        assert title in (fleet.repo / f"{task}.txt").read_text()


def test_a_list_that_is_broken_during_the_run_holds_nothing_up_and_catches_up_later(fleet):
    fleet.configure(sandbox="off")
    fleet.agent("maker", f"echo '[oops' > {fleet.repo / LIST}; {MAKE}")
    commit(fleet.repo, {LIST: features("a"), ".agentum-harness/verify.sh": GATE})
    fleet.run(LIST)
    assert (fleet.repo / "a.txt").exists()
    assert (fleet.repo / LIST).read_text() == "[oops\n"
    write(fleet.repo, {LIST: features("new", "a")})
    fleet.run()
    assert listed(fleet) == ["pending", "done"]


@pytest.mark.parametrize("place", ["untracked", "ignored", "nested", "outside"])
def test_a_harness_works_wherever_it_is_kept(fleet, place):
    workdir = fleet.repo / "app" if place == "nested" else fleet.repo
    folder = (fleet.root if place == "outside" else workdir) / ".harness"
    fleet.agent("maker", f"cd ./{workdir.relative_to(fleet.repo)} && {MAKE}")
    if place == "ignored":
        commit(fleet.repo, {".gitignore": ".harness/\n"})
    write(folder, {"feature_list.json": features("a"), "verify.sh": GATE, "init.sh": "true\n"})
    if place == "nested":
        commit(fleet.repo, {})
    fleet.run(folder / "feature_list.json")
    assert (workdir / "a.txt").exists()
    assert listed(fleet, name=folder / "feature_list.json") == ["done"]
