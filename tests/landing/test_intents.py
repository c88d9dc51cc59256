"""The registry and git agree on what landed, whatever happens in between."""

import pytest

from radar_fleet.errors import Refused
from radar_fleet.model import holds
from radar_fleet.registry import decisions, fleet, work
from radar_fleet.repo.trunk import Trunk
from tests.support.repos import commit

pytestmark = pytest.mark.anyio

LANDED = ("landed", 0)


class Crash(BaseException):
    pass


async def crash(yard, monkeypatch, method, *, after):
    real = getattr(Trunk, method)

    def dying(*args):
        if after:
            real(*args)
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(Trunk, method, dying)
        await yard.land()
    await yard.restart()


@pytest.mark.parametrize("method", ["advance", "publish"])
@pytest.mark.parametrize("after", [False, True])
async def test_a_crash_at_any_step_of_a_landing_lands_the_work_once(
    yard, monkeypatch, method, after
):
    ids = [await yard.passed({name: name}) for name in "ab"]
    await crash(yard, monkeypatch, method, after=after)
    await yard.prepare()
    moved = (method, after) != ("advance", False)
    assert await yard.fates(*ids) == [LANDED if moved else ("verified", 0)] * 2
    assert yard.files() == ({"a", "b"} if moved else set())
    await yard.land()
    landed = [(await yard.task(task)).landed for task in ids]
    assert yard.git("rev-list", "--reverse", "main").split()[1:] == landed


async def test_a_cancel_after_the_intent_is_refused_until_that_is_settled(yard, monkeypatch):
    task = await yard.passed({"a": "a"})
    await crash(yard, monkeypatch, "advance", after=False)
    with pytest.raises(Refused, match="landing right now"):
        await yard.decide(decisions.cancel, task, "me", None)
    await yard.prepare()
    assert (await yard.decide(decisions.cancel, task, "me", None)).state == "cancelled"


@pytest.mark.parametrize(
    ("decision", "args", "state"),
    [
        (decisions.cancel, ("me", None), "cancelled"),
        (decisions.edit, ({"accept": "test -e z"}, "me"), "claimed"),
        (decisions.override, ("me", "not needed"), "done"),
        (work.park, (holds.Stopped(had_started=False),), "parked"),
    ],
)
async def test_a_decision_during_the_gate_voids_the_train(yard, decision, args, state):
    first, second = [await yard.passed({name: name}) for name in "ab"]
    yard.during_gate = lambda: yard.decide(decision, first, *args)
    await yard.land()
    assert await yard.fates(first, second) == [(state, 0), LANDED]
    assert yard.files() == {"b"}


async def test_nothing_lands_under_stop(yard):
    async def latch(value="stop"):
        async with yard.db.transaction() as tx:
            await fleet.set_latch(tx, value)

    ids = [await yard.passed({name: name}) for name in "ab"]
    yard.during_gate = latch
    for _ in range(2):
        await yard.land()
        assert yard.files("radar/landed") == set()
    await latch("drain")
    await yard.land()
    assert await yard.fates(*ids) == [LANDED] * 2


async def test_the_gate_starts_again_if_main_moves_meanwhile(yard):
    async def user_commits():
        commit(yard.repo, {"mine": "x"})

    first = await yard.passed({"a": "a"})
    second = await yard.passed({"b": "b"}, "test -e b -a ! -e mine")
    yard.during_gate = user_commits
    await yard.land()
    assert await yard.fates(first, second) == [LANDED, ("open", 1)]
    assert yard.files() == {"mine", "a"}
    assert (yard.head(), "test -e a") in yard.runs


async def test_a_closed_task_that_is_red_at_the_gate_is_reopened(yard):
    yard.configure(check="test ! -e a")
    task = await yard.passed({"a": "a"})
    await yard.decide(decisions.close, task, "me", "looks right")
    await yard.land()
    assert await yard.fates(task) == [("open", 1)]
