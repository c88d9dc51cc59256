"""A bare repository of radar's own, and the names of what it keeps there."""

import json
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from radar_fleet.model import TRUNK
from radar_fleet.system.git import Git
from radar_fleet.worker.packs import TRANSFER_TIMEOUT

TRUNK_NAME = TRUNK.removeprefix("refs/heads/")

# The newest commit that the user's branch and trunk have both held. Without it, a branch that was
# reset to drop some work would look merely behind, and publishing would bring that work back.
SHARED = "refs/radar/shared"

COPY_NAME = "published-as"  # a file that names trunk's copy in the user's repository
PUBLISHED = "refs/radar/published"  # where we last put that copy

MIRROR = "refs/checkout/"  # copies of the checkout's refs, which keep their objects here


def start_ref(attempt: str) -> str:
    """Keeps what an attempt starts from, and shows that its id has been given out."""
    return f"refs/radar/starts/{attempt}"


class Bare(Git):
    """None of the user's settings apply in it."""

    def __init__(self, path: Path) -> None:
        plain = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        super().__init__(path, {"GIT_DIR": str(path), **plain})

    def copy_in(self, source: Git, wanted: Collection[str], had: Iterable[str] = ()) -> None:
        """Copy `wanted` with its history, less that of `had`, which is here already.

        git reuses the source's compressed objects and writes the index as it goes, so this is
        several times as quick as a fetch. No file is shared with the source.
        """
        if not wanted:
            return
        folder = source.text("rev-parse", "--path-format=absolute", "--git-path", "objects")
        revisions = "".join(f"{each}\n" for each in (*wanted, *(f"^{commit}" for commit in had)))
        self.run(
            *("pack-objects", "-q", "--revs", "--non-empty", "--window=0", "--delta-base-offset"),
            "objects/pack/pack",
            stdin=revisions.encode(),
            # Quoted, as a colon would end the path.
            env={"GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(folder, ensure_ascii=False)},
            timeout=TRANSFER_TIMEOUT,
        )
