"""A snapshot is refused for good only if the fault is its own."""

import tempfile
from types import SimpleNamespace

import pytest

from radar_fleet.errors import GitError
from radar_fleet.hosts import transfer
from radar_fleet.system.git import Git
from radar_fleet.worker.packs import write_pack
from tests.support.repos import commit

pytestmark = pytest.mark.anyio


@pytest.fixture
def snapshot(yard):
    made = commit(yard.bench, {"a": "a"})
    with tempfile.TemporaryFile() as file:
        write_pack(Git(yard.bench), [made], [yard.head()], file)
        file.seek(0)
        return made, file.read()


async def fetch(store, made, pack):
    await transfer.fetch(SimpleNamespace(packs={"T1.1": pack}), "T1.1", made, store)


@pytest.mark.parametrize("flaw", ["cut short", "no pack", "another commit"])
async def test_a_pack_that_git_refuses_is_a_bad_snapshot(yard, snapshot, flaw):
    made, pack = snapshot
    pack = {"cut short": pack[:-30], "no pack": b"nonsense"}.get(flaw, pack)
    with pytest.raises(transfer.BadSnapshot):
        await fetch(yard.store, "1" * 40 if flaw == "another commit" else made, pack)


@pytest.mark.parametrize("trouble", ["objects", "ref"])
async def test_trouble_with_the_store_is_no_verdict_on_the_snapshot(yard, snapshot, trouble):
    await yard.base()
    store = yard.store
    lock = store.path / "refs/radar/attempts/T1.1.lock"
    if trouble == "ref":
        lock.parent.mkdir()
        lock.touch()
    else:
        store.objects.rename(yard.root / "away")
    with pytest.raises(GitError) as raised:
        await fetch(store, *snapshot)
    assert type(raised.value) is GitError and not raised.value.fix
    lock.unlink() if trouble == "ref" else (yard.root / "away").rename(store.objects)
    await fetch(store, *snapshot)
    assert store.resolve("refs/radar/attempts/T1.1") == snapshot[0]
