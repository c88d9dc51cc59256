"""Filling a new store from the user's repository, where format 1 kept trunk and snapshots."""

import json
from contextlib import suppress
from pathlib import Path

from radar_fleet.errors import GitError
from radar_fleet.model import TRUNK, attempt_ref, candidate_ref
from radar_fleet.registry.stores import Recorded
from radar_fleet.repo.bare import COPY_NAME, MIRROR, PUBLISHED, SHARED, TRUNK_NAME, Bare, start_ref
from radar_fleet.system.files import replace_file
from radar_fleet.system.git import Git

_ORIGINALS = "originals.json"  # refs that were copied, and are yet to be deleted from the checkout


def fill(store: Bare, checkout: Git, branch: str, recorded: Recorded) -> None:
    """Copy the user's branch, and all that the registry records and the repository holds.

    Refs are told by their commits, as another home's have the same names.
    """
    found = checkout.refs("refs/radar", TRUNK, f"refs/heads/{branch}")
    main, copy = found.pop(f"refs/heads/{branch}", None), found.pop(TRUNK, None)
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
    if trunk := _own_trunk(checkout, copy, recorded):
        refs[TRUNK] = trunk
        both = checkout.run("merge-base", trunk, shared or main or trunk, check=False)
        refs[SHARED] = both.stdout.decode().strip() or trunk
    if recorded.predates_store or (copy and trunk and checkout.is_ancestor(trunk, copy)):
        replace_file(store.path / COPY_NAME, TRUNK_NAME.encode())
        if copy and copy == trunk:
            refs[PUBLISHED] = copy
    if main:
        refs[f"{MIRROR}heads/{branch}"] = main
    held = checkout.whole(set(refs.values()), but=[main] if main else [])
    store.copy_in(checkout, held)
    store.set_refs({ref: commit for ref, commit in refs.items() if commit in held})
    if recorded.predates_store and shared and originals == found:
        originals[SHARED] = shared
    if originals:
        replace_file(store.path / _ORIGINALS, json.dumps(originals).encode())


def _own_trunk(checkout: Git, copy: str | None, recorded: Recorded) -> str | None:
    """Our last landing. What lies above it is on the user's branch, or is someone else's."""
    if copy and recorded.intended and checkout.is_ancestor(recorded.intended, copy):
        return recorded.intended
    if not (recorded.tip and checkout.resolve(recorded.tip)):
        return None
    # A branch that no longer holds it was moved by the user, after they rewrote their history.
    was_dropped = recorded.predates_store and copy and not checkout.is_ancestor(recorded.tip, copy)
    return None if was_dropped else recorded.tip


def remove_originals(store: Path, checkout: Git) -> None:
    """If the checkout is away or a ref is locked, the next process tries again."""
    with suppress(FileNotFoundError, GitError):
        originals = json.loads((store / _ORIGINALS).read_bytes())
        now = checkout.refs("refs/radar")
        checkout.set_refs({ref: None for ref in originals if now.get(ref) == originals[ref]})
        (store / _ORIGINALS).unlink()
