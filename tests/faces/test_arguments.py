"""No face ignores an argument."""

import json
import os
import threading

import pytest

from tests.manager.test_tools import connect
from tests.support.repos import write
from tests.web.conftest import Site

NEW = ("task", "new", "--accept", "test -f a")


def test_a_dash_reads_standard_input(fleet):
    goal = "Round prices\n\n  $HOME stays 'text' — ½"
    assert fleet.json(*NEW, "--goal", "-", stdin=f"\ufeff{goal}\r\n")["goal"] == goal
    assert fleet.json("task", "edit", "T1", "--goal", "-", stdin="Other\n")["goal"] == "Other"
    edited = fleet.json("task", "edit", "T1", "--accept", "-", stdin="test -f b\n")
    assert edited["accept"] == "test -f b"
    fleet.radar("task", "cancel", "T1", "--reason", "-", stdin="Too early")
    fleet.radar("task", "reopen", "T1", "--reason", "-", stdin="It is time")
    assert [c["reason"] for c in fleet.show("T1")["changes"][-2:]] == ["Too early", "It is time"]
    assert "</html>" in fleet.radar("report", "--html", "-").stdout


@pytest.mark.parametrize(
    ("arguments", "stdin", "said"),
    [
        ((*NEW, "--goal", "-"), "", "The goal is empty"),
        ((*NEW, "--goal", "-"), "x" * 1_000_001, "over the limit"),
        (("task", "new", "--goal", "-", "--accept", "-"), "x", "Only one"),
        ((*NEW, "--goal", "A", "--accept", "test -f b"), "", "--accept takes one value"),
    ],
    ids=["empty", "huge", "two dashes", "twice"],
)
def test_what_would_be_dropped_is_refused(fleet, arguments, stdin, said):
    assert said in fleet.radar(*arguments, stdin=stdin, code=2).stderr
    assert fleet.json("task", "list") == []


def test_a_projects_check_can_come_from_standard_input(fleet):
    added = fleet.json("project", "add", "shop", fleet.repo, "--check", "-", stdin="make test\n")
    assert added["check"] == "make test"


def test_help_is_for_one_command_or_for_all(fleet):
    assert "--all shows every" in fleet.radar("help", "--all", "task", code=2).stderr


def test_reasons_evidence_and_changes_are_kept(fleet):
    fleet.agent("reader", f"cat > {fleet.root}/brief; touch a")
    first, second = (fleet.new(goal, "test -f a") for goal in ("One", "Two"))
    fleet.radar("dispatch", first, "--changed", "The disk is larger")
    fleet.radar("collect", "--wait")
    fleet.radar("task", "edit", second, "--after", first, "--reason", "It needs a")
    fleet.radar("task", "done", second, "--override", "--reason", "Moot", "--evidence", "Asked")

    assert "The disk is larger" in (fleet.root / "brief").read_text()
    assert [c["reason"] for c in fleet.show(second)["changes"]] == ["It needs a", "Moot\nAsked"]


@pytest.mark.anyio
async def test_a_tool_honours_its_arguments_and_refuses_others(fleet):
    first, second = (fleet.new(goal, "test -f a") for goal in ("One", "Two"))
    async with connect(fleet) as manager:
        for tool in (await manager.session.list_tools()).tools:
            assert "takes no colour" in await manager.refused(tool.name, colour="red")
        wish = {"task": second, "reason": "Later", "after": [first], "priority": 3}
        assert "may_change" in await manager.refused("edit_task", **wish, may_change=["tests/"])
        assert fleet.show(second)["changes"] == []
        edited = await manager("edit_task", **wish)
        assert (edited["label"], edited["priority"]) == ("waiting", 3)


def test_the_dashboard_answers_while_git_is_busy_with_a_new_task(fleet):
    asked, gate = fleet.root / "asked", fleet.root / "gate"
    wait = f"touch {asked}; until [ -e {gate} ]; do sleep 0.05; done"
    slow = f'#!/bin/sh\n{wait}; exec /usr/bin/git "$@"'
    write(fleet.root, {"bin/git": slow})
    (fleet.root / "bin/git").chmod(0o755)
    fleet.env["PATH"] = os.pathsep.join([str(fleet.root / "bin"), fleet.env["PATH"]])
    site, replies = Site(fleet), []
    form = {"goal": "Tax", "accept": "test -e tax"}
    opening = threading.Thread(target=lambda: replies.append(site.request("/new", form)))
    opening.start()
    fleet.wait(asked.exists)
    try:
        assert site.request("/tasks").status == 200
    finally:
        gate.touch()
        opening.join()
    assert json.loads(replies[0].text)["said"] == "T1 is open."
