"""`radar task import`, with no agent at work."""

import json

import pytest

from tests.support.repos import commit, write

GATE = '#!/bin/bash\ntest -s "$HARNESS_FEATURE_ID.txt"\n'
OWN = """\
accept = "test -e shared"
agent = "doer"

[[task]]
id = "api"
goal = "Serve it"
after = ["schema"]

[[task]]
id = "schema"
goal = "Store it"
accept = "bash new_test.sh"
model = "large"
may_change = ["tests/*"]
with = ["new_test.sh"]
lock = ["db"]
priority = 5
"""


@pytest.fixture(autouse=True)
def agent(fleet):
    fleet.obedient()


def load(fleet, items, *flags, name="list.json", **options):
    write(fleet.repo, {name: items if isinstance(items, str) else json.dumps(items)})
    return fleet.radar("task", "import", name, *flags, **options)


def goals(fleet):
    return [task["goal"] for task in fleet.json("task", "list")]


def item(name, **fields):
    return {"id": name, "name": name, "accept": f"test -e {name}", **fields}


def test_a_toml_list_sets_every_field_of_a_task(fleet):
    write(fleet.repo, {"new_test.sh": "test -e schema\n"})
    load(fleet, OWN, name="plan.toml")
    schema, api = fleet.json("task", "list")
    wanted = {"model": "large", "may_change": ["tests/*"], "locks": ["db"], "priority": 5}
    assert schema | wanted == schema
    assert (api["accept"], api["agent"]) == ("test -e shared", "doer")
    assert fleet.sql("SELECT task, needs FROM dependencies") == [(2, 1)]
    assert fleet.sql("SELECT task, path FROM pinned_files") == [(1, "new_test.sh")]
    assert "2 unchanged" in fleet.radar("task", "import", "plan.toml").stdout


def test_every_problem_is_reported_at_once_and_nothing_is_imported(fleet):
    items = [
        item("fine"),
        {"id": "prose", "name": "A", "steps": ["touch ran"]},
        item("hollow", accept="true"),
        item("twice"),
        item("twice"),
        item("odd", state="dunno"),
        item("lost", dependsOn=["nowhere", "T99"]),
        item("hen", dependsOn=["egg"]),
        item("egg", dependsOn=["hen"]),
        item("alien", agent="nobody"),
    ]
    said = load(fleet, items, code=1).stderr
    for name in ("prose", "hollow", "twice", "dunno", "nowhere", "T99", "egg", "alien"):
        assert name in said
    assert "fine" not in said
    assert goals(fleet) == []
    assert not (fleet.repo / "ran").exists()


def test_tasks_are_numbered_in_the_files_order_and_say_what_they_wait_for(fleet):
    items = [item("a"), item("b", after="a"), item("c", after="e"), item("d"), item("e")]
    assert "b (after item a)" in load(fleet, items, "--dry-run").stdout
    assert "b (after T1)" in load(fleet, items).stdout
    assert goals(fleet) == ["a", "b", "d", "e", "c"]


def test_a_list_that_asks_for_review_is_refused_where_work_would_land_without_one(fleet):
    features = {"hitl_at_qa": True, "features": [item("a")]}
    assert 'deliver = "review"' in load(fleet, features, code=1).stderr
    fleet.project(deliver="review")
    assert load(fleet, features).stderr == ""
    assert goals(fleet) == ["a"]


def test_a_dry_run_shows_the_commands_and_opens_nothing(fleet):
    assert "accept: test -e a" in load(fleet, [item("a")], "--dry-run").stdout
    assert goals(fleet) == []


def test_a_command_is_the_items_own_else_the_flag_else_the_scripts(fleet):
    commit(fleet.repo, {"verify.sh": GATE, "qa.sh": GATE, "init.sh": "serve &\n"})
    items = [item("own"), {"id": "it's", "name": "Other"}]

    def commands(*flags):
        return [
            i["accept"] for i in json.loads(load(fleet, items, "--json", *flags).stdout)["items"]
        ]

    assert commands("--accept", "test -e flag") == ["test -e own", "test -e flag"]
    variable = """HARNESS_FEATURE_ID='it'"'"'s'"""
    assert commands() == ["test -e own", f"{variable} bash verify.sh && {variable} bash qa.sh"]
    assert "init.sh" not in str(fleet.sql("SELECT options FROM tasks"))


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ('#!/bin/bash\nset -euo pipefail\necho "TODO: ${HARNESS_FEATURE_ID:-}"\nexit 0\n', "fail"),
        ("make test || true\n", "cannot fail"),
        ("", "cannot fail"),
        (GATE.replace("\n", "\r\n"), "line ends"),
    ],
)
def test_a_verify_script_that_proves_nothing_is_refused(fleet, script, said):
    commit(fleet.repo, {"verify.sh": script})
    refusal = load(fleet, [{"id": "cart", "name": "Cart"}], code=1).stderr
    assert "cart: " in refusal
    assert "verify.sh" in refusal
    assert said in refusal


def test_importing_again_applies_the_lists_changes_and_keeps_those_made_by_hand(fleet):
    load(fleet, [item("a"), item("b"), item("c")])
    fleet.radar("task", "edit", "T1", "--accept", "test -e mine")
    done = load(fleet, [item("b"), item("a", description="More"), item("d")])
    assert goals(fleet) == ["a\n\nMore", "b", "c", "d"]
    assert fleet.show("T1")["accept"] == "test -e mine"
    assert "T3: no longer in the list" in done.stderr
    assert fleet.sql("SELECT task, needs FROM dependencies WHERE task <> 3 ORDER BY 1") == [
        (1, 2),
        (4, 1),
    ]


def test_items_without_ids_survive_rewording_reordering_and_a_move_of_the_file(fleet):
    texts = ["Show the cart total", "Send a receipt by mail", "Same", "Same"]
    load(fleet, [{"description": text} for text in texts], "--accept", "test -e x")
    texts[0] = "Show the cart total in euros"
    items = [{"description": text} for text in reversed(texts)]
    load(fleet, items)
    (fleet.repo / "list.json").unlink()
    load(fleet, items, name="moved.json")
    assert goals(fleet) == texts


def test_imports_at_the_same_moment_duplicate_nothing(fleet):
    write(fleet.repo, {"list.json": json.dumps([item("a"), item("b")])})
    started = [fleet.start("task", "import", "list.json") for _ in range(3)]
    assert [process.wait() for process in started] == [0, 0, 0]
    assert goals(fleet) == ["a", "b"]


def test_a_priority_that_is_not_understood_gets_a_warning(fleet):
    done = load(fleet, [item("a", priority="urgent"), item("b", priority="P2"), item("c")])
    assert "The priority 'urgent' is not understood" in done.stderr
    assert goals(fleet) == ["b", "a", "c"]


@pytest.mark.parametrize("change", [{"description": "Another way"}, {"after": ["b"]}])
def test_importing_again_stops_an_agent_whose_task_has_changed(fleet, change):
    fleet.agent("doer", "sleep 600")
    load(fleet, [item("a"), item("b")], "--parallel")
    fleet.radar("dispatch", "T1")
    load(fleet, [item("a", **change), item("b")], "--parallel")
    fleet.wait(lambda: not fleet.processes(), timeout=30)
    assert fleet.state("T1") == "open"


def test_items_wait_for_the_new_task_of_one_that_was_cancelled_and_rewritten(fleet):
    load(fleet, [item("a"), item("b")])
    fleet.radar("task", "cancel", "T1")
    load(fleet, [item("a", description="Another way"), item("b")])
    assert [task["id"] for task in fleet.show("T2")["after"]] == ["T3"]
    assert fleet.json("status")["needs_you"] == []


def test_a_circle_through_a_dependency_that_was_set_by_hand_is_refused(fleet):
    load(fleet, [item("a"), item("b")], "--parallel")
    fleet.radar("task", "edit", "T1", "--after", "T2")
    said = load(fleet, [item("a"), item("b", after="a"), item("c")], code=1).stderr
    assert "T2" in said and "Nothing was imported" in said
    assert len(goals(fleet)) == 2
