"""What is looked at besides the command's exit code: the files, the base and the company."""

import anyio
import pytest

from radar_fleet.gate import marks
from radar_fleet.gate.checks import command_process
from radar_fleet.registry import decisions
from radar_fleet.wording import standing
from tests.support.repos import commit, git, write

pytestmark = pytest.mark.anyio


async def judged_again(yard, task):
    await yard.steps.verifier.verify(task.id)
    return await yard.task(task.id)


@pytest.mark.parametrize(
    ("links", "is_held"),
    [
        ({"link": "/etc/passwd"}, True),
        ({"d/link": "../../elsewhere"}, True),
        ({"link": ".git/config"}, True),
        ({"d/up": "..", "link": "d/up/.."}, True),
        ({"d/link": "../README.md", "folder": "d"}, False),
    ],
)
async def test_a_link_that_leads_out_of_the_repository_waits_for_the_user(yard, links, is_held):
    write(yard.bench, {"d/keep": ""})
    for name, target in links.items():
        (yard.bench / name).symlink_to(target)
    task = await yard.judged({"a": ""}, "test -e a")
    assert (task.state, task.charges) == ("blocked" if is_held else "verified", 0)
    assert not is_held or ("leads out" in standing(task).reason and not yard.runs)


async def test_a_large_file_waits_for_the_user_and_lands_once_allowed(yard):
    yard.configure(max_file_mb=1)
    task = await yard.judged({"data/big one.csv": "x" * (1 << 20 | 1)}, "test -e data")
    assert (task.state, task.charges) == ("blocked", 0) and "over max_file_mb (1)" in standing(
        task
    ).reason
    assert standing(task).fix.startswith(r"radar task edit T1 --may-change 'data/big\ one.csv'")
    await yard.decide(decisions.edit, task.id, {"may_change": [r"data/big\ one.csv"]}, "me")
    assert (await judged_again(yard, task)).state == "verified"


async def test_work_that_brings_a_submodule_or_turns_on_lfs_waits_for_the_user(yard):
    task = await yard.judged({".gitattributes": "*.bin filter=lfs -text\n"}, "test -e README.md")
    assert task.state == "blocked" and "keeps files outside git" in standing(task).reason
    git(yard.bench, "clone", "-q", ".", "lib")
    task = await yard.judged({}, "test -e lib")
    assert task.state == "blocked" and "lib is a repository of its own" in standing(task).reason


async def test_conflict_markers_go_back_to_the_agent_unless_they_were_there_before(yard):
    markers = "<<<<<<< ours\r\n1\r\n=======\r\n2\r\n>>>>>>> theirs\r\n"
    task = await yard.judged({"a": markers}, "test -e a")
    assert (task.state, task.charges) == ("open", 1) and "markers are left in a" in task.failure
    commit(yard.repo, {"sample.txt": markers})
    work = {"sample.txt": markers + "More.\n", "title.rst": "Heading\n=======\n"}
    assert (await yard.judged(work, "test -e title.rst")).state == "verified"


async def test_a_command_that_passed_before_the_work_is_marked_whichever_check_ends_first(yard):
    early, late, red = [await yard.open(f"test -e {n}") for n in ("README.md", "README.md", "a")]
    base = await yard.base()
    await yard.attempt(late, {"a": ""})
    for task in (early, late, red):
        await yard.steps.baselines.record(task, base)
    for task in (early, red):
        await yard.attempt(task, {"a": ""})
    found = [(await yard.task(task)).marks for task in (early, late, red)]
    assert found == [[marks.PASSED_BEFORE], [marks.PASSED_BEFORE], []]


async def test_work_that_was_cut_off_counts_only_if_it_turns_the_command_green(yard):
    for accept, state in (("test -e README.md", "open"), ("test -e a", "verified")):
        task = await yard.open(accept)
        await yard.claim(await yard.start(task), {"a": ""}, outcome="deadline")
        assert (await judged_again(yard, await yard.task(task))).state == state


async def test_a_red_beside_another_check_is_run_again_alone_and_marked_flaky(yard):
    yard.settings(sandbox="off")
    port, tried = yard.root / "port", yard.root / "tried"
    holds = f"mkdir {port}; until [ -e {tried} ]; do sleep 0.02; done; rmdir {port}"
    async with anyio.create_task_group() as group:
        group.start_soon(yard.check, holds)
        while not port.exists():
            await anyio.sleep(0.02)
        task = await yard.judged({"a": ""}, f"mkdir {port} || ! touch {tried}")
    assert (task.state, task.charges, task.marks) == ("verified", 0, [marks.FLAKY])
    assert (await yard.record(task))["flaky"]


async def test_a_red_across_a_suspend_is_run_again_and_any_other_is_not(yard, monkeypatch):
    yard.settings(sandbox="off")
    runs, real = yard.root / "runs", command_process.run
    sleeps = iter([False, True, False])
    monkeypatch.setattr(
        command_process, "run", lambda *a, **k: real(*a, **k)._replace(slept=next(sleeps))
    )
    for count in (1, 3):
        assert (await yard.check(f"echo >>{runs}; false")).result == "fail"
        assert len(runs.read_text()) == count


async def test_checks_that_run_together_have_slots_of_their_own(yard):
    yard.settings(sandbox="off", verify_slots=2)
    slots = yard.root / "slots"
    slots.mkdir()
    meet = f"touch {slots}/$RADAR_SLOT; until [ -e {slots}/0 -a -e {slots}/1 ]; do sleep 0.02; done"
    with anyio.fail_after(60):
        async with anyio.create_task_group() as group:
            for _ in range(4):
                group.start_soon(yard.check, meet)
    assert sorted(path.name for path in slots.iterdir()) == ["0", "1"]


async def test_a_command_that_runs_out_of_time_is_red(yard):
    yard.settings(verify_timeout=0.3)
    task = await yard.judged({"a": ""}, "sleep 600 && test -e a")
    assert (task.state, task.charges) == ("open", 1) and "verify_timeout" in task.failure


async def test_a_missing_copy_file_is_a_hold_at_once_and_the_same_work_is_checked_later(yard):
    yard.configure(copy=(".env.test",))
    task = await yard.judged({"a": ""}, "test -e a")
    assert task.state == "blocked" and "which is missing" in task.hold.cause
    write(yard.repo, {".env.test": ""})
    await yard.decide(decisions.reopen, task.id, "me", "made it")
    again = await judged_again(yard, task)
    assert (again.state, again.commit_id, again.charges) == ("verified", task.commit_id, 0)
