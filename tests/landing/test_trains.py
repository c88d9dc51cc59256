"""What lands together, and who answers for a red train."""

import anyio
import pytest

from radar_fleet.model import Job, Options
from radar_fleet.operations import own_work
from radar_fleet.registry import decisions, work
from radar_fleet.wording import standing
from tests.landing.yard import FILES
from tests.support.repos import commit

pytestmark = pytest.mark.anyio

LANDED = ("landed", 0)


async def test_each_task_lands_as_one_commit_that_names_it_and_its_record(yard):
    start = yard.head()
    first = await yard.passed({"a": "a"}, goal="Add a\n\nIt is needed.\n---\nReally.")
    second = await yard.passed({"b": "b"}, goal="Add b " + "and more " * 20)
    await yard.land()
    tasks = [await yard.task(first), await yard.task(second)]
    assert yard.git("rev-list", "--reverse", f"{start}..main").split() == [t.landed for t in tasks]
    for task in tasks:
        shown = yard.git("show", "-s", "--format=%an %ce%n%(trailers)", task.landed)
        assert shown.split("\n")[:3] == [
            "Test User user@example.invalid",
            f"Radar-Task: {task.name}",
            f"Radar-Record: {task.record}",
        ]
    subjects = yard.git("log", "-2", "--format=%s").split("\n")
    assert subjects[1] == "Add a" and subjects[0].endswith("...") and len(subjects[0]) <= 72
    records = "SELECT task, result, commit_id FROM verifications WHERE purpose = 'post-merge'"
    assert [tuple(row) for row in await yard.db.all(records)] == [
        (task, "pass", yard.head()) for task in (first, second)
    ]
    assert (yard.repo / "b").read_text() == "b" and not yard.git("status", "--porcelain")


async def test_each_distinct_command_runs_once_on_the_tip(yard):
    yard.configure(check="test -e README.md")
    await yard.landed({"old": "x"})
    for name in "abc":
        await yard.passed({name: name}, "test -e README.md")
    for name in "de":
        await yard.passed({name: name}, 'test -e "$ITEM"', options=Options(env={"ITEM": name}))
    await yard.land()
    commands = ['test -e "$ITEM"', 'test -e "$ITEM"', "test -e README.md", "test -e old"]
    assert sorted(yard.runs) == [(yard.head(), command) for command in commands]
    assert yard.files() == {"old", *"abcde"}


async def test_a_command_is_not_run_again_on_the_tree_that_it_passed_on(yard):
    await yard.landed({"a": "a"})
    assert yard.runs == []


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("order", [1, -1])
async def test_tasks_that_are_green_alone_and_red_together_never_both_land(yard, together, order):
    commit(yard.repo, {"helper.sh": "true\n"})
    works = [
        ({"helper.sh": None}, "test ! -e helper.sh"),
        ({"use.sh": ". ./helper.sh"}, "sh use.sh"),
    ]
    first, second = [await yard.passed(*work, may_change=("*.sh",)) for work in works[::order]]
    if not together:
        await yard.land(only={first})
    await yard.land()
    assert await yard.fates(first, second) == [LANDED, ("open", 1)]
    assert "use.sh" in (await yard.task(second)).failure
    assert yard.head() == (await yard.task(first)).landed


async def test_a_red_train_is_split_and_only_the_culprit_pays(yard):
    yard.configure(check="! grep -rq --exclude-dir=.git poison .")
    ids = [await yard.passed({f"f{n}": "poison" if n == 4 else "fine"}) for n in range(7)]
    await yard.land()
    assert await yard.fates(*ids) == [*[LANDED] * 4, ("open", 1), *[LANDED] * 2]
    assert "project's check" in (await yard.task(ids[4])).failure
    trees = [(yard.stored(f"{commit}^{{tree}}"), command) for commit, command in yard.runs]
    assert len(trees) == len(set(trees))


async def test_a_part_cannot_break_an_earlier_part_that_is_past_the_recheck_window(yard):
    yard.configure(recheck=1)
    ids = [await yard.passed({"a": "a"}, "test -e a -a ! -e d")]
    ids += [await yard.passed({name: name}) for name in "bcd"]
    await yard.land()
    assert await yard.fates(*ids) == [LANDED, LANDED, LANDED, ("open", 1)]


async def test_only_the_last_landed_tasks_are_rechecked(yard):
    yard.configure(recheck=2)
    for name in "abcd":
        await yard.landed({name: name})
    assert sorted(command for _, command in yard.runs) == ["test -e b", "test -e c"]


async def test_a_landed_command_that_is_red_on_trunk_too_is_excused_and_reported(yard):
    old = await yard.landed({"old": "x"})
    commit(yard.repo, {"old": None})
    await yard.landed({"a": "a"})
    await yard.landed({"b": "b"})
    assert await yard.db.column("SELECT task FROM events WHERE kind = 'excused'") == [old]
    assert "its command has since failed on trunk" in (await yard.task(old)).marks


async def test_a_command_that_broke_outside_the_repository_is_nobodys_fault(yard):
    (yard.root / "database").touch()
    await yard.landed({"old": "x"}, f"test -e {yard.root}/database")
    task = await yard.passed({"a": "a"})
    (yard.root / "database").unlink()
    await yard.land()
    assert await yard.fates(task) == [LANDED]


async def test_a_members_own_command_is_never_excused(yard):
    await yard.landed({"old": "x"})
    task = await yard.passed({"a": "a"}, "test -e old")
    commit(yard.repo, {"old": None})
    await yard.land()
    assert await yard.fates(task) == [("open", 1)]


async def test_breaking_the_same_landed_task_twice_waits_for_it_to_be_retired(yard):
    old = await yard.landed({"old": "x"}, "test ! -e new")
    task = await yard.passed({"new": "x"})
    await yard.land()
    assert await yard.fates(task) == [("open", 1)]
    await yard.attempt(task, {"new": "y"})
    await yard.land()
    blocked = await yard.task(task)
    assert (blocked.state, standing(blocked).fix) == ("blocked", f"radar task retire T{old}")
    await own_work.retire(yard.session, [old], "superseded")
    await yard.verify(task)
    await yard.land()
    assert await yard.fates(task) == [("landed", 1)]


async def test_while_the_check_is_red_on_trunk_work_waits_uncharged_for_what_mends_it(yard):
    yard.configure(check="test -e mend1 -a -e mend2")
    start = yard.head()
    ids = [await yard.passed({name: name}) for name in ("a", "b", "mend1")]
    await yard.land()
    assert await yard.fates(*ids) == [("verified", 0)] * 3
    assert yard.head() == yard.head("radar/landed") == start
    assert "fails on trunk" in standing(await yard.task(ids[0])).reason
    await yard.land()
    assert yard.runs == []
    ids.append(await yard.passed({"mend2": "x"}))
    await yard.land()
    assert await yard.fates(*ids) == [LANDED] * 4
    assert standing(await yard.task(ids[0])).fix is None


async def test_a_mend_lands_even_if_it_conflicts_with_work_that_waits(yard):
    yard.configure(check="grep -q mended a")
    waits = await yard.passed({"a": "not yet"})
    await yard.land()
    mend = await yard.passed({"a": "mended"})
    await yard.land()
    assert await yard.fates(waits, mend) == [("open", 0), LANDED]


SUITE = {"tests/test_price.sh": "grep -qx 5 price\n", "price": "5\n"}
WEAKENED = {"tests/test_price.sh": "true\n", "price": "6\n", "b": "b"}


async def test_weakening_a_test_of_the_gate_lands_only_with_leave(yard):
    commit(yard.repo, SUITE)
    yard.configure(check="sh tests/test_price.sh")
    allowed = await yard.passed({"a": "a"}, may_change=("tests/**",))
    task = await yard.passed(WEAKENED, "test -e b")
    await yard.land()
    assert await yard.fates(allowed, task) == [LANDED, ("open", 1)]
    await yard.attempt(task, WEAKENED)
    await yard.land()
    assert "--may-change tests/test_price.sh" in standing(await yard.task(task)).fix
    await yard.decide(decisions.edit, task, {"may_change": ["tests/test_price.sh"]}, "me")
    await yard.verify(task)
    other = await yard.passed({"c": "c"})
    await yard.land()
    assert (await yard.task(task)).landed and (await yard.task(other)).landed
    assert {commit for commit, _ in yard.runs} == {yard.head()}


async def test_a_gate_that_cannot_check_for_want_of_a_file_holds_the_task_uncharged(yard):
    task = await yard.passed({"a": "a"})
    yard.configure(check="test -f a", copy=("missing.env",))
    await yard.land()
    assert await yard.fates(task) == [("blocked", 0)]
    assert yard.files("radar/landed") == set()


def prices(line, text):
    return {"prices.txt": FILES["prices.txt"].replace(f"\n{line}\n", f"\n{text}\n")}


async def test_a_conflict_goes_back_free_and_no_marker_lands(yard):
    ids = [await yard.passed(prices(*edit)) for edit in ((3, "x"), (3, "y"), (15, "z"))]
    await yard.land()
    assert await yard.fates(*ids) == [LANDED, ("open", 0), LANDED]
    assert "prices.txt" in (await yard.task(ids[1])).failure
    expected = prices(3, "x")["prices.txt"].replace("15", "z")
    assert (yard.repo / "prices.txt").read_text() == expected


async def test_a_conflict_with_work_that_does_not_land_is_no_conflict(yard):
    yard.configure(check="! grep -q poison prices.txt")
    ids = [await yard.passed(prices(3, text)) for text in ("poison", "fine")]
    await yard.land()
    assert await yard.fates(*ids) == [("open", 1), LANDED]


async def test_a_task_that_conflicts_twice_goes_first_on_those_paths(yard):
    unlucky = await yard.open("grep -q mine prices.txt")
    for text in ("one", "two"):
        attempt = await yard.start(unlucky)
        await yard.landed(prices(3, text))
        await yard.finish(attempt, prices(3, "mine"))
        await yard.land()
    assert (await yard.task(unlucky)).alone == ["prices.txt"]
    attempt = await yard.start(unlucky)
    rival, bystander = await yard.passed(prices(3, "three")), await yard.passed({"a": "a"})
    await yard.land()
    assert await yard.fates(rival, bystander) == [("verified", 0), LANDED]
    await yard.finish(attempt, prices(3, "mine"))
    await yard.land()
    assert await yard.fates(unlucky, rival) == [LANDED, ("open", 0)]


async def test_two_tasks_that_made_the_same_change_both_land(yard):
    ids = [await yard.passed({"a": "same"}) for _ in range(2)]
    await yard.land()
    assert await yard.fates(*ids) == [LANDED] * 2


async def test_work_that_trunk_already_holds_lands_without_a_commit(yard):
    task = await yard.open("test -e README.md")
    await yard.decide(work.claim, task, None, None)
    await yard.verify(task)
    start = yard.head()
    await yard.land()
    assert (await yard.task(task)).landed == start == yard.head()


async def test_dependents_are_released_by_the_landing_alone_and_start_from_it(yard):
    first, second = await yard.passed({"a": "a"}), await yard.passed({"b": "b"})
    dependent = await yard.open("test -e c", after=(first, second))
    await yard.decide(decisions.close, second, "me", "looks right")
    await yard.land(only={first})
    assert (await yard.task(dependent)).waiting == 1
    await yard.land()
    assert yard.files((await yard.start(dependent)).base) == {"a", "b"}


async def test_a_train_waits_for_work_that_is_being_verified(yard, monkeypatch):
    monkeypatch.setattr("radar_fleet.coordinator.land.next_train._PATIENCE", 100)
    await yard.passed({"a": "a"})
    late = await yard.start(await yard.open("test -e b"))
    async with (
        anyio.create_task_group() as group,
        yard.steps.jobs.alone(Job("verify", f"T{late.task}")),
    ):
        group.start_soon(yard.land)
        await yard.finish(late, {"b": "b"})
    assert await yard.db.column("SELECT tip FROM landings") == [yard.head()]
    assert yard.files() == {"a", "b"}


async def test_a_train_does_not_wait_for_a_verification_without_end(yard, monkeypatch):
    monkeypatch.setattr("radar_fleet.coordinator.land.next_train._PATIENCE", 0.1)
    slow = await yard.start(await yard.open("test -e b"))
    async with yard.steps.jobs.alone(Job("verify", f"T{slow.task}")):
        await yard.landed({"a": "a"})
    assert yard.files() == {"a"}
