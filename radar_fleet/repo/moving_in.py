"""Filling a new store from the user's repository, where format 1 kept trunk and snapshots."""

import json
from contextlib import suppress
from pathlib import Path

from radar_fleet.errors import GitError
from radar_fleet.model import TRUNK, attempt_ref, candidate_ref
from radar_fleet.registry.stores import Recorded
from radar_fleet.repo.bare import COPY_NAME, MIRROR, PUBLISHED, SHARED, Bare, start_ref
from radar_fleet.system.files import replace_file
from radar_fleet.system.git import Git

_ORIGINALS = "originals.json"  # refs that were copied, and are yet to be deleted from the checkout


def fill(store: Bare, checkout: Git, branch: str, recorded: Recorded) -> None:
    """Copy the user's branch, and all that the registry records and the repository holds.

    Refs are told by their commits, as another home's have the same names.
    """
    found, main = checkout.refs("refs/radar"), checkout.resolve(f"refs/heads/{branch}")
    shared = found.pop(SHARED, None)
    originals = {ref: commit for ref, commit in found.items() if commit in recorded.commits}
    refs = {
        **originals,
        **{attempt_ref(name): commit for name, commit in recorded.snapshots.items()},
        **{start_ref(name): commit for name, commit in recorded.starts.items()},
    }
    # Another home may have overwritten the ref to a commit that radar made out of a snapshot.
    kept = set(refs.values())
    refs |= {candidate_ref(f"T{t}.latest"): c for t, c in recorded.latest.items() if c not in kept}
    copy, trunk = _own_trunk(checkout, recorded)
    if copy:
        replace_file(store.path / COPY_NAME, copy.removeprefix("refs/heads/").encode())
    if trunk:
        both = checkout.run("merge-base", trunk, shared or main or trunk, check=False)
        refs |= {TRUNK: trunk, PUBLISHED: trunk, SHARED: both.stdout.decode().strip() or trunk}
    if main:
        refs[f"{MIRROR}heads/{branch}"] = main
    held = checkout.whole(set(refs.values()), but=[main] if main else [])
    store.copy_in(checkout, held)
    store.set_refs({ref: commit for ref, commit in refs.items() if commit in held})
    if recorded.predates_store and shared and originals == found:
        originals[SHARED] = shared
    if originals:
        replace_file(store.path / _ORIGINALS, json.dumps(originals).encode())


def _own_trunk(checkout: Git, recorded: Recorded) -> tuple[str | None, str | None]:
    """The branch that shows our trunk, and our last landing if that still stands.

    What lies above that landing is on the user's branch too, or is someone else's.
    """
    copies = checkout.refs(f"{TRUNK}*")
    for tip in filter(None, (recorded.intended, recorded.tip)):
        for ref, commit in copies.items():
            if checkout.is_ancestor(tip, commit):
                return ref, tip
    if not recorded.predates_store:
        return None, None
    # A branch that no longer holds it was moved on purpose, but a deleted one is to lose nothing.
    return TRUNK, None if TRUNK in copies else recorded.tip and checkout.resolve(recorded.tip)


def remove_originals(store: Path, checkout: Git) -> None:
    """If the checkout is away or a ref is locked, the next process tries again."""
    with suppress(FileNotFoundError, GitError):
        originals = json.loads((store / _ORIGINALS).read_bytes())
        now = checkout.refs("refs/radar")
        checkout.set_refs({ref: None for ref in originals if now.get(ref) == originals[ref]})
        (store / _ORIGINALS).unlink()
