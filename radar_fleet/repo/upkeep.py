"""Looking after a store: what it has lost, which attempt ids it knows, and what it may forget."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from radar_fleet.model import TRUNK, Task
from radar_fleet.repo.bare import Bare
from radar_fleet.repo.store import FOLDER
from radar_fleet.system.git import Git
from radar_fleet.worker.packs import TRANSFER_TIMEOUT

_OF_A_TASK = re.compile(r"refs/radar/\w+/T(\d+)\.(\w+)")


def lost_work(store: Git, tasks: Sequence[Task]) -> list[Task]:
    """Those whose work the store cannot read whole."""
    commits = {task.commit_id for task in tasks if task.commit_id}
    lost = commits - store.whole(commits, but=[TRUNK])
    if lost:
        # A ref to a missing commit would stop git from ever repacking the store.
        store.set_refs({ref: None for ref, oid in store.refs("refs/radar").items() if oid in lost})
    return [task for task in tasks if task.commit_id in lost]


def spent_fences(home: Path) -> dict[int, int]:
    """For each task id, the highest attempt that any of the home's stores knows."""
    spent: dict[int, int] = {}
    for path in (home / FOLDER).glob("*.git"):
        listed = Bare(path).run("for-each-ref", "--format=%(refname)", "refs/radar", check=False)
        for task, fence in _OF_A_TASK.findall(listed.stdout.decode(errors="replace")):
            if fence.isdigit():
                spent[int(task)] = max(int(fence), spent.get(int(task), 0))
    return spent


def prune(store: Git, tasks: Collection[Task]) -> int:
    """Forget the snapshots of these tasks. Returns how many there were."""
    ids = {task.id for task in tasks}
    submitted = {f"refs/radar/submitted/{task.commit_id}" for task in tasks}
    refs = [
        ref
        for ref in store.refs("refs/radar")
        if ref in submitted or ((found := _OF_A_TASK.fullmatch(ref)) and int(found[1]) in ids)
    ]
    store.set_refs(dict.fromkeys(refs))
    return sum(ref.startswith("refs/radar/attempts/") for ref in refs)


def repack(store: Git, *, only_if_due: bool) -> None:
    """Objects without a ref stay for a day, as a train that is being gated has none."""
    settings = ("gc.auto=2000", "gc.autoDetach=false", "repack.writeBitmaps=false")
    store.run(
        *(word for setting in settings for word in ("-c", setting)),
        *("gc", "--quiet", "--cruft", "--prune=1.day.ago", *["--auto"] * only_if_due),
        timeout=TRANSFER_TIMEOUT,
    )
