"""Reading the uncommitted files that a task takes along."""

import os
from collections.abc import Iterable
from pathlib import Path

from radar_fleet.config import Project
from radar_fleet.errors import UsageError
from radar_fleet.repo.filters import filters_of

PINNED_LIMIT = 10 << 20  # bytes in all


def read_pinned(project: Project, files: Iterable[Path]) -> tuple[tuple[str, bytes], ...]:
    """Files of the user's checkout as they are now, by their paths in the repository."""
    pinned: dict[str, bytes] = {}
    room = PINNED_LIMIT
    for file in files:
        path = Path(os.path.abspath(file))
        path = path.parent.resolve() / path.name
        if not path.is_relative_to(project.path) or ".git" in path.relative_to(project.path).parts:
            raise UsageError(f"{file} is not in {project.path}.", "Put it where it is to land.")
        if not path.is_file():
            raise UsageError(f"{file} is not a file.", "Pass --with once for each file.")
        if (room := room - path.stat().st_size) < 0:
            cause = f"The files to pin come to over {PINNED_LIMIT >> 20} MB."
            raise UsageError(cause, "Commit them instead.")
        pinned[str(path.relative_to(project.path))] = _as_committed(project.path, path)
    return tuple(pinned.items())


def _as_committed(checkout: Path, path: Path) -> bytes:
    """The file as `git add` would store it, so that no host sees what a filter hides."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check its mode.") from None
    with filters_of(checkout) as filters:
        return filters.as_added(str(path.relative_to(checkout)), data)
