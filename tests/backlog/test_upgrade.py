"""Importing a list again after radar itself has changed."""

import pytest

from radar_fleet.registry import list_items
from tests.support import writes
from tests.support.repos import commit, write

LIST = """\
[[task]]
id = "schema"
goal = "Store each order's café 🙂"
accept = "bash new_test.sh"
agent = "codex"
model = "large"
may_change = ["tests/*"]
with = ["new_test.sh"]
lock = ["db"]
priority = 5

[[task]]
id = "api"
goal = "Serve it"
accept = "test -e $HARNESS_FEATURE_ID"
after = ["schema"]
"""
# What version 0.1.0 stored for each field of this list's two items.
RELEASED = {
    "project": (573935966, 573935966),
    "goal": (2564347010, 1676419672),
    "accept": (3351430747, 2498449973),
    "agent": (3133172238, 3751981041),
    "model": (2101139083, 3751981041),
    "after": (1580606521, 701137865),
    "may_change": (1590188344, 1580606521),
    "locks": (3230388393, 1580606521),
    "priority": (2226203566, 4108050209),
    "pinned": (41966570, 223132457),
    "options": (3620486631, 3542318639),
}


def store(fleet, digests):
    items = {
        key: (at + 1, {name: pair[at] for name, pair in digests.items()})
        for at, key in enumerate(("schema", "api"))
    }
    writes.write(fleet.home, list_items.save_links, str(fleet.repo / "list.toml"), items)


def actions(fleet):
    return [item["action"] for item in fleet.json("task", "import", "list.toml")["items"]]


@pytest.fixture
def upgraded(fleet):
    commit(fleet.repo, {"list.toml": LIST, "AGENTS.md": "Be brief.\n"})
    write(fleet.repo, {"new_test.sh": "test -e x\n"})
    actions(fleet)
    store(fleet, RELEASED)
    fleet.radar("task", "edit", "T1", "--accept", "test -e mine", "--priority", "9")
    return fleet


def test_an_unchanged_list_changes_nothing(upgraded):
    before = upgraded.json("task", "list")
    assert actions(upgraded) + actions(upgraded) == ["unchanged"] * 4
    assert upgraded.json("task", "list") == before


def test_a_change_arrives_and_edits_by_hand_stay(upgraded):
    write(upgraded.repo, {"list.toml": LIST.replace('"large"', '"small"')})
    assert actions(upgraded) == ["updated", "unchanged"]
    task = upgraded.json("task", "list")[0]
    assert (task["model"], task["accept"], task["priority"]) == ("small", "test -e mine", 9)


def test_new_instructions_beside_the_list_arrive(upgraded):
    write(upgraded.repo, {"AGENTS.md": "Be thorough.\n"})
    assert actions(upgraded) + actions(upgraded) == ["updated"] * 2 + ["unchanged"] * 2
    assert upgraded.show("T1")["accept"] == "test -e mine"


def test_a_field_that_radar_has_gained_counts_only_where_the_list_sets_it(upgraded):
    store(upgraded, {name: pair for name, pair in RELEASED.items() if name != "model"})
    assert actions(upgraded) == ["updated", "unchanged"]
