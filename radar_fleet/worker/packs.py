"""Git packs, as both ends of the link make and store them."""

import os
from collections.abc import Iterable
from typing import IO

from radar_fleet.system.git import Git

HEADER = 12
PACK_LIMIT = 2 << 30  # of one snapshot
TRANSFER_TIMEOUT = 3600.0  # the first copy of a repository is all of its history

_FEW = 200  # objects that are better stored loose than as one more pack


def object_count(pack: bytes) -> int:
    return int.from_bytes(pack[8:HEADER], "big")


def write_pack(git: Git, wanted: Iterable[str], had: Iterable[str], file: IO[bytes]) -> None:
    """Write what `wanted` has and `had` lacks, as changes to `had` where that is shorter."""
    revisions = "".join(f"{each}\n" for each in (*wanted, *(f"^{commit}" for commit in had)))
    args = ("pack-objects", "-q", "--revs", "--thin", "--delta-base-offset", "--stdout")
    git.run(*args, stdin=revisions.encode(), stdout=file, timeout=TRANSFER_TIMEOUT)


def store_pack(git: Git, pack: bytes | IO[bytes], *, strict: bool) -> None:
    """Store a thin pack. With `strict`, refuse malformed objects and links to missing ones."""
    header = pack if isinstance(pack, bytes) else os.pread(pack.fileno(), HEADER, 0)
    few = object_count(header) <= _FEW
    args = ("unpack-objects", "-q") if few else ("index-pack", "--stdin", "--fix-thin")
    git.run(*args, *["--strict"] * strict, stdin=pack, timeout=TRANSFER_TIMEOUT)
