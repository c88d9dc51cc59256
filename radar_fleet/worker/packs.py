"""Git packs, as both ends of the link make and store them."""

import subprocess
from collections.abc import Iterable
from typing import IO

from radar_fleet.errors import GitError
from radar_fleet.system.git import Git

HEADER = 12
PACK_LIMIT = 2 << 30  # of one snapshot
TRANSFER_TIMEOUT = 3600.0  # the first copy of a repository is all of its history

FEW = 200  # objects that are better stored loose than as one more pack


def object_count(pack: bytes) -> int:
    return int.from_bytes(pack[8:HEADER], "big")


def write_pack(git: Git, wanted: Iterable[str], had: Iterable[str], file: IO[bytes]) -> None:
    """Write what `wanted` has and `had` lacks, as changes to `had` where that is shorter."""
    revisions = "".join(f"{each}\n" for each in (*wanted, *(f"^{commit}" for commit in had)))
    args = ("pack-objects", "-q", "--revs", "--thin", "--delta-base-offset", "--stdout")
    _run(git, args, revisions.encode(), file)


def store_pack(git: Git, pack: bytes | IO[bytes], *, strict: bool) -> None:
    """Store a thin pack. With `strict`, refuse malformed objects and links to missing ones."""
    few = isinstance(pack, bytes) and object_count(pack) <= FEW
    args = ("unpack-objects", "-q") if few else ("index-pack", "--stdin", "--fix-thin")
    _run(git, (*args, "--strict") if strict else args, pack, None)


def _run(git: Git, args: tuple[str, ...], given: bytes | IO[bytes], out: IO[bytes] | None) -> None:
    with subprocess.Popen(
        git.argv(*args),
        stdin=subprocess.PIPE if isinstance(given, bytes) else given,
        stdout=out or subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=git.env,
        start_new_session=True,
    ) as process:
        try:
            data = given if isinstance(given, bytes) else None
            said = process.communicate(data, TRANSFER_TIMEOUT)[1].decode(errors="replace")
        except subprocess.TimeoutExpired:
            process.kill()
            said = f"it took over {TRANSFER_TIMEOUT:.0f} s"
    if process.returncode:
        raise GitError(f"git {args[0]} failed in {git.path}: {said.strip()[-2000:]}")
