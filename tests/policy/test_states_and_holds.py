"""The table of transitions, and the kinds of hold."""

import dataclasses
import re
from pathlib import Path

import pytest

import radar_fleet
from radar_fleet import wording
from radar_fleet.model import NewTask, State, holds
from radar_fleet.model.transitions import Transition
from radar_fleet.registry import fleet as fleet_table
from radar_fleet.registry import tasks, work
from radar_fleet.registry.database import open_registry
from tests.registry.test_formats import restore

PACKAGE = Path(radar_fleet.__file__).parent
KINDS = {kind: hold for kind, hold in holds._KINDS.items() if kind}
SAMPLES = {str: "it's text", bool: True, list[str]: ["a b.py", "c.py"], list[int]: [7, 8]}


@pytest.fixture
async def opened(tmp_path):
    async with open_registry(tmp_path) as db, db.transaction() as tx:
        await fleet_table.save_project(tx, "shop", tmp_path, "main")
        await tasks.open_tasks(tx, [NewTask("shop", "A goal", "false")])
        yield tx, await tasks.get(tx, 1)


def reached_from(start):
    found = {start}
    for _ in State:
        found |= {to for why in Transition if found & set(why.sources) for to in why.targets}
    return found


def test_no_state_is_out_of_reach_or_a_dead_end():
    assert all(reached_from(state) == set(State) for state in State)


def test_only_a_pass_verifies_and_only_a_dispatch_starts_work():
    def ways_to(state):
        return {why.name for why in Transition if state in why.targets}

    assert ways_to(State.VERIFIED) == {"PASS", "CONTINUE"}
    assert ways_to(State.WORKING) == {"DISPATCH"}
    assert ways_to(State.DONE) == {"LAND", "REDISCOVER", "CLOSE", "OVERRIDE"}


@pytest.mark.anyio
async def test_a_move_that_the_table_lacks_is_refused(opened):
    tx, task = opened
    for why in Transition:
        for old in State:
            for new in State:
                if old not in why.sources or new not in why.targets:
                    with pytest.raises(AssertionError):
                        await tasks.move(tx, task._replace(state=old), why, new)
    with pytest.raises(AssertionError):
        await tasks.update(tx, task, state=State.CANCELLED)
    assert await tasks.get(tx, 1) == task


def test_every_transition_is_used_and_no_query_sets_a_tasks_state():
    source = "".join(file.read_text() for file in PACKAGE.rglob("*.py"))
    assert [why for why in Transition if f"Transition.{why.name}" not in source] == []
    assert not re.search(r"UPDATE tasks SET ((?!WHERE).)*\bstate =", source, re.DOTALL)


@pytest.mark.anyio
@pytest.mark.parametrize("kind", KINDS)
async def test_a_hold_survives_the_registry_and_has_words_and_a_place_in_the_manual(opened, kind):
    tx, task = opened
    fields = dataclasses.fields(KINDS[kind])
    hold = KINDS[kind](**{field.name: SAMPLES[field.type] for field in fields})
    await work.block(tx, task, hold)
    stored = await tasks.get(tx, 1)
    assert stored.hold == hold
    assert all(wording.standing(stored))
    assert f"`{kind}`" in (PACKAGE.parent / "docs/concepts.md").read_text()


@pytest.mark.parametrize(
    ("state", "reason", "fix", "hold"),
    [
        ("open", "No agent.", "radar doctor", {"kind": "cannot_start", "cause": "No agent."}),
        ("blocked", "It breaks.", "radar task retire T1 T2", {"tasks": [1, 2]}),
        ("blocked", "Read it.", "radar task edit T5 --may-change a", {"kind": "recorded"}),
        ("blocked", "It conflicts.", "radar task cancel T5", {"reason": "It conflicts."}),
        ("parked", "stopped by hand", "radar go T5", {"kind": "stopped", "had_started": False}),
        ("parked", "the budget of claude is spent", "radar go T5", {"kind": "recorded"}),
    ],
)
def test_a_hold_of_format_1_keeps_its_way_out(fleet, state, reason, fix, hold):
    restore(1, fleet.home)
    fleet.sql("UPDATE tasks SET state = ?, reason = ?, fix = ? WHERE id = 5", state, reason, fix)
    task = fleet.show("T5")
    assert hold.items() <= task["hold"].items()
    assert (task["state"], task["fix"]) == (state, fix)
