"""Trunk and main, in every state of the user's checkout."""

import os
import subprocess

import pytest

from radar_fleet.errors import RadarError
from tests.support.repos import commit, git, write

pytestmark = pytest.mark.anyio


def paste(fix):
    """Run the command that a message offers."""
    env = {"PATH": os.environ["PATH"], "GIT_EDITOR": "true"}
    subprocess.run(["bash", "-c", fix.split("`")[1]], env=env, check=True, capture_output=True)


async def test_edits_elsewhere_in_the_checkout_stay_as_they_are(yard):
    write(yard.repo, {"README.md": "staged"})
    yard.git("add", "README.md")
    write(yard.repo, {"README.md": "edited", "notes": "untracked"})
    before = yard.git("status", "--porcelain")
    await yard.landed({"a": "a"})
    assert yard.files() == {"a"} and (yard.repo / "a").exists()
    assert yard.git("status", "--porcelain") == before
    assert yard.git("show", ":README.md") == "staged"


@pytest.mark.parametrize("name", ["prices.txt", "untracked", "ignored"])
async def test_a_local_file_in_the_way_is_kept_and_the_night_goes_on(yard, name):
    yard.git("config", "merge.autoStash", "true")
    start = yard.head()
    await yard.passed({name: "landed"})
    write(yard.repo, {name: "mine", ".git/info/exclude": "ignored\n"})
    await yard.land()
    await yard.landed({"b": "b"})
    assert (yard.repo / name).read_text() == "mine" and yard.head() == start
    assert yard.git("stash", "list") == ""
    cause, fix = await yard.behind()
    assert name in cause and "merge radar/landed" in fix
    (yard.repo / name).unlink()
    yard.git("checkout", ".")
    await yard.prepare()
    assert yard.head() == yard.head("radar/landed") and await yard.behind() == (None, None)


async def test_local_files_that_are_the_same_as_what_lands_are_not_in_the_way(yard):
    files = {"tests/test new.sh": "#!/bin/sh\n", "README.md": "pinned", "b": "b"}
    write(yard.repo, files | {"b": "different"})
    before = yard.git("status", "--porcelain")
    await yard.landed(files, "test -e b")
    assert yard.git("status", "--porcelain") == before
    (yard.repo / "b").unlink()
    await yard.prepare()
    assert yard.head() == yard.head("radar/landed") and not yard.git("status", "--porcelain")


@pytest.mark.parametrize("where", [("-c", "feature"), ("--detach",)])
async def test_main_moves_without_touching_a_checkout_of_something_else(yard, where):
    yard.git("switch", "-q", *where)
    mine = commit(yard.repo, {"mine": "x"})
    await yard.landed({"a": "a"})
    assert yard.files() == {"a"}
    assert yard.head("HEAD") == mine and not yard.git("status", "--porcelain")


async def test_main_in_another_worktree_is_brought_up_to_date_there(yard):
    yard.git("switch", "-qc", "feature")
    yard.git("worktree", "add", "-q", yard.root / "other", "main")
    await yard.landed({"a": "a"})
    assert (yard.root / "other/a").exists() and not (yard.repo / "a").exists()
    assert not git(yard.root / "other", "status", "--porcelain")


@pytest.mark.parametrize(
    ("begin", "end"),
    [
        (("rebase", "side"), ("rebase", "--abort")),
        (("rebase", "--apply", "side"), ("rebase", "--abort")),
        (("merge", "side"), ("merge", "--abort")),
        (("cherry-pick", "side"), ("cherry-pick", "--abort")),
        (("bisect", "start", "main", "main~2"), ("bisect", "reset")),
    ],
)
async def test_publishing_waits_for_an_operation_under_way(yard, begin, end):
    yard.git("switch", "-qc", "side")
    commit(yard.repo, {"README.md": "side"})
    yard.git("switch", "-q", "main")
    commit(yard.repo, {"README.md": "main"})
    start = commit(yard.repo, {"mine": "x"})
    yard.git(*begin, check=False)
    await yard.landed({"a": "a"})
    assert yard.head() == start and begin[0] in (await yard.behind())[0]
    yard.git(*end)
    await yard.prepare()
    assert yard.files() == {"mine", "a"}


async def test_a_stale_index_lock_delays_publishing_and_is_left_alone(yard):
    lock = yard.repo / ".git/index.lock"
    lock.touch()
    await yard.landed({"a": "a"})
    assert lock.exists() and "index.lock" in (await yard.behind())[0]
    lock.unlink()
    await yard.prepare()
    assert yard.files() == {"a"}


@pytest.mark.parametrize("packed", [False, True])
async def test_the_users_new_commits_become_the_next_base(yard, packed):
    await yard.landed({"a": "a"})
    for name in "xy":
        mine = commit(yard.repo, {name: name})
        if packed:
            yard.git("pack-refs", "--all")
        assert await yard.base() == mine


async def diverge(yard, files, accept=None):
    """Land `a` while it cannot be published, then commit `files` on main."""
    write(yard.repo, {"a": "in the way"})
    await yard.landed({"a": "a"}, accept)
    return commit(yard.repo, {"a": None} | files)


async def test_commits_that_diverge_from_landed_work_are_merged_through_the_gate(yard):
    mine = await diverge(yard, {"mine": "x"})
    await yard.prepare()
    assert yard.files() == {"a", "mine"} and yard.head("main^") == mine
    assert yard.runs == [(yard.head(), "test -e a")]


async def test_a_red_merge_with_the_users_commits_pauses_the_project(yard):
    mine = await diverge(yard, {"mine": "x"}, "test -e a -a ! -e mine")
    for _ in range(2):
        with pytest.raises(RadarError, match="once merged with landed work"):
            await yard.base()
    assert yard.head() == mine and yard.files("radar/landed") == {"a"}
    assert [commit for commit, _ in yard.runs].count(yard.runs[0][0]) == 1
    paste((await yard.pause()).fix)
    assert await yard.base() == yard.head() and not await yard.pause()


async def test_a_conflict_with_the_users_commits_pauses_the_project_and_loses_nothing(yard):
    waits = await yard.open("test -e b")
    attempt = await yard.start(waits)
    mine = await diverge(yard, {"a": "mine"})
    await yard.finish(attempt, {"b": "b"})
    await yard.land()
    assert "conflict" in (await yard.pause()).reason and yard.head() == mine
    assert await yard.fates(waits) == [("verified", 0)]
    yard.git("merge", "-X", "ours", "--no-edit", "radar/landed")
    await yard.land()
    assert yard.files() == {"a", "b"} and not await yard.pause()


async def test_work_that_the_user_dropped_from_main_never_comes_back(yard):
    await yard.landed({"unwanted": "x"})
    task = await yard.passed({"b": "b"})
    yard.git("reset", "-q", "--hard", "main^")
    await yard.land()
    assert "rewritten" in (await yard.pause()).reason and yard.files() == set()
    paste((await yard.pause()).fix)
    await yard.land()
    assert await yard.fates(task) == [("landed", 0)] and yard.files() == {"b"}


async def test_unpublished_work_can_be_carried_over_to_a_rewritten_main(yard):
    commit(yard.repo, {"typo": "x"})
    write(yard.repo, {"a": "in the way"})
    await yard.landed({"a": "a"})
    (yard.repo / "a").unlink()
    yard.git("mv", "typo", "mended")
    yard.git("commit", "-q", "--amend", "--no-edit")
    await yard.prepare()
    paste((await yard.pause()).fix)
    await yard.prepare()
    assert yard.files() == {"a", "mended"} and not await yard.pause()


async def test_a_deleted_trunk_starts_again_from_main(yard):
    await yard.landed({"a": "a"})
    yard.git("branch", "-D", "radar/landed")
    await yard.landed({"b": "b"})
    assert yard.files() == {"a", "b"}


async def test_a_user_who_looks_at_trunk_sees_it_move(yard):
    await yard.base()
    yard.git("switch", "-q", "radar/landed")
    await yard.landed({"a": "a"})
    assert yard.files() == {"a"} and not yard.git("status", "--porcelain")


async def test_a_renamed_branch_pauses_the_project(yard):
    await yard.base()
    yard.git("branch", "-m", "main", "trunk")
    await yard.prepare()
    assert "no longer has the branch main" in (await yard.pause()).reason


@pytest.fixture
def origin(yard):
    git(yard.root, "clone", "-q", "--bare", yard.repo, "origin.git")
    yard.git("remote", "add", "origin", yard.root / "origin.git")
    yard.git("fetch", "-q")
    return yard.root / "origin.git"


async def test_pushing_is_opt_in_and_never_for_the_users_commits_alone(yard, origin):
    start = yard.head()
    await yard.landed({"a": "a"})
    assert git(origin, "rev-parse", "main") == start
    yard.configure(push="origin")
    await yard.landed({"b": "b"})
    assert git(origin, "rev-parse", "main") == yard.head()
    commit(yard.repo, {"private": "x"})
    await yard.prepare()
    assert git(origin, "rev-parse", "main") == yard.head("main^")


async def test_a_remote_that_moved_on_is_never_forced(yard, origin):
    theirs = commit(yard.bench, {"theirs": "x"})
    git(yard.bench, "push", "-q", "origin", "HEAD:main")
    yard.git("config", "remote.origin.push", "+refs/heads/*:refs/heads/*")
    yard.configure(push="origin")
    await yard.landed({"a": "a"})
    assert git(origin, "rev-parse", "main") == theirs and yard.files() == {"a"}
    assert "not pushed to origin" in (await yard.behind())[0]


async def test_the_checkout_is_left_alone_until_its_disk_has_room(yard, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("radar_fleet.coordinator.land.branches.crowded", list)
        await yard.landed({"a": "a"})
    assert yard.files() == set()
    await yard.prepare()
    assert yard.files() == {"a"}
