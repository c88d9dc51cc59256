"""A store over time, and a checkout that is away for a while."""

import time
from types import SimpleNamespace

import pytest

from radar_fleet.coordinator.chores import clean_up
from radar_fleet.errors import GitError
from radar_fleet.repo.trunk import Trunk
from tests.support.repos import commit, git

pytestmark = pytest.mark.anyio


async def test_only_the_snapshots_of_tasks_that_landed_a_month_ago_are_pruned(yard, monkeypatch):
    await yard.landed({"a": "a"})
    waiting = await yard.passed({"b": "b"})
    for days, left in ((29, ["T1.1", "T2.1"]), (31, ["T2.1"])):
        then = time.time() + days * clean_up.DAY
        monkeypatch.setattr(clean_up, "time", SimpleNamespace(time=lambda then=then: then))
        assert await clean_up.clean_stores(yard.session, only_if_due=False) == 2 - len(left)
        assert [ref.rpartition("/")[2] for ref in yard.store.refs("refs/radar/attempts")] == left
    assert git(yard.store.path, "count-objects").startswith("0 objects")
    await yard.land()
    assert await yard.fates(waiting) == [("landed", 0)]


@pytest.mark.parametrize("how", ["renamed", "unmounted", "locked"])
async def test_a_checkout_that_is_away_is_an_error_that_passes(yard, how):
    task = await yard.passed({"a": "a"})
    git(yard.root, "init", "-q")  # around an empty mount point, git would find this one
    lock, away = yard.repo / ".git/refs/heads/main.lock", yard.root / "away"
    lock.touch() if how == "locked" else yard.repo.rename(away)
    if how == "unmounted":
        yard.repo.mkdir()
    with pytest.raises(GitError) as raised:
        await yard.land()
    assert not raised.value.fix and not await yard.pause()
    lock.unlink() if how == "locked" else away.rename(yard.repo)
    await yard.land()
    assert await yard.fates(task) == [("landed", 0)] and yard.files() == {"a"}
    assert not yard.git("status", "--porcelain")


@pytest.mark.parametrize("packed", [False, True])
async def test_trunk_knows_without_git_whether_anything_has_moved(yard, packed):
    trunk = Trunk(yard.store, "main")
    trunk.take_in()
    for move in (
        lambda: commit(yard.repo, {"mine": "x"}),
        lambda: yard.git("branch", "-D", "radar/landed"),
    ):
        if packed:
            yard.git("pack-refs", "--all")
            yard.store.run("pack-refs", "--all")
        assert trunk.take_in() == trunk.unmoved()
        move()
        if packed:
            yard.git("pack-refs", "--all")
        assert trunk.unmoved() is None
        trunk.take_in()
