"""What checks take from the user's checkout: its tags, environments and ignored files."""

import os
import time
from functools import cached_property
from pathlib import Path

from radar_fleet.config import Project
from radar_fleet.environment import provision
from radar_fleet.errors import GitError, RadarError
from radar_fleet.repo.store import Store

COPY_LIMIT = 16 << 20  # bytes in all: they travel to the host with every attempt

_FRESH = 15.0  # seconds for which a look at the checkout is good


class NeedsUser(RadarError):
    """Trying again cannot help until the user has changed a file or a setting."""


class Checkout:
    """One look at a checkout, taken as each part is first needed."""

    def __init__(self, project: Project, store: Store) -> None:
        self.project = project
        self.path = project.path.resolve()
        self.store = store  # holds the commits that are checked
        self._taken = time.monotonic()

    def is_current(self, project: Project) -> bool:
        return project == self.project and time.monotonic() - self._taken < _FRESH

    @cached_property
    def refs(self) -> str:
        """Tags and the project's branch, for tools that take a version or a diff from them."""
        refs = self.store.mirror("refs/tags", f"refs/heads/{self.project.branch}")
        return "\n".join(f"{oid} {ref}" for ref, oid in refs.items())

    @cached_property
    def untracked(self) -> list[str]:
        return provision.untracked(self.store.checkout)

    @cached_property
    def environments(self) -> list[str]:
        return provision.environments(self.path, self.untracked)

    @cached_property
    def manifests(self) -> list[str]:
        return provision.manifests(self.store.checkout.paths("ls-files", "-z"))


def project_env(project: Project) -> dict[str, str]:
    passed = {name: os.environ[name] for name in project.pass_env if name in os.environ}
    return {**passed, **project.env}


def copied_files(project: Project) -> dict[str, bytes]:
    """The files that `copy` names, by path in the tree. It may name folders and patterns."""
    if not (project.path / ".git").exists():  # every file is missing while its disk is away
        raise GitError(f"{project.path} is not there just now.")
    files: dict[str, bytes] = {}
    left = COPY_LIMIT
    for name in project.copy:
        where = f"`copy` of project {project.name}"
        if name.startswith(("/", "~")) or {"..", ".git"} & set(Path(name).parts) or name in ".":
            cause = f"{where} names {name!r}, which is not a file of its checkout."
            raise NeedsUser(cause, "Give a relative path, or use `sandbox_read`.")
        exact = project.path / name
        found = [exact] if exact.exists() else sorted(project.path.glob(name))
        if not found:
            raise NeedsUser(f"{where} names {exact}, which is missing.", "Make it, or drop it.")
        for path in (file for top in found for file in (top, *top.rglob("*")) if file.is_file()):
            if (left := left - path.stat().st_size) < 0:
                cause = f"{where} comes to over {COPY_LIMIT >> 20} MB."
                raise NeedsUser(cause, "Have `setup` fetch large files, or use `sandbox_read`.")
            try:
                files[str(path.relative_to(project.path))] = path.read_bytes()
            except OSError as error:
                raise NeedsUser(f"Cannot read {path}: {error.strerror}.", f"See {where}.") from None
    return files
