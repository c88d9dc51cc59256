"""A project's objects on a host. Every tree borrows from them, so nothing is ever pruned."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO

from radar_fleet.system.files import replace_file
from radar_fleet.system.git import Git
from radar_fleet.worker.packs import TRANSFER_TIMEOUT, store_pack

_REMEMBERED = 64  # commits that a laptop is told of
_MANY_PACKS = 30
_MANY_LOOSE = 20  # in one of the 256 folders


class PlainGit(Git):
    """Git with no setting of the host's user, and none that an agent could have written."""

    def __init__(self, path: Path, git_dir: Path, env: Mapping[str, str] | None = None) -> None:
        plain = {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
        }
        super().__init__(path, {"GIT_DIR": str(git_dir), **plain, **(env or {})})


def make_git_dir(path: Path, commit: str, head: str, config: str) -> None:
    """What `git init` would make for a repository with ids like `commit`, without a process."""
    for name in ("objects/info", "refs/heads", "info"):
        os.makedirs(path / name, exist_ok=True)
    algorithm = "[extensions]\n\tobjectFormat = sha256\n" if len(commit) == 64 else ""
    version = f"[core]\n\trepositoryFormatVersion = {1 if algorithm else 0}\n"
    (path / "config").write_text(version + config + algorithm)
    (path / "HEAD").write_text(f"{head}\n")


class Cache:
    def __init__(self, project: Path) -> None:
        self.path = project / "cache"
        self._whole = self.path / "whole"  # a file for each commit that is here with its history

    def has(self, commits: Iterable[str]) -> bool:
        return all((self._whole / commit).exists() for commit in commits)

    def latest(self) -> list[str]:
        """Commits that need not be sent again, oldest first."""
        return [path.name for path in self._by_age()[-_REMEMBERED:]]

    def store(self, pack: bytes | IO[bytes], commits: list[str], shallow: list[str]) -> None:
        """Take a pack that completes `commits`. `shallow` is where the laptop's history ends."""
        if not self._whole.exists():
            make_git_dir(self.path, commits[0], "ref: refs/heads/none", "\tbare = true\n")
            self._whole.mkdir(exist_ok=True)
        if shallow and (edges := {*shallow, *self.shallow().split()}):
            replace_file(self.path / "shallow", "".join(f"{e}\n" for e in sorted(edges)).encode())
        store_pack(PlainGit(self.path, self.path), pack, strict=False)
        for commit in commits:
            (self._whole / commit).touch()

    def shallow(self) -> str:
        file = self.path / "shallow"
        return file.read_text() if file.exists() else ""

    def lend(self, git_dir: Path) -> None:
        (git_dir / "objects/info/alternates").write_text(f"{self.path}/objects\n")
        if edges := self.shallow():
            (git_dir / "shallow").write_text(edges)

    def compact(self) -> None:
        """Gather many small files into one pack, keeping every object."""
        for path in self._by_age()[: -16 * _REMEMBERED]:
            path.unlink(missing_ok=True)
        packs = len(list(self.path.glob("objects/pack/*.pack")))
        if packs > _MANY_PACKS or len(list(self.path.glob("objects/17/*"))) > _MANY_LOOSE:
            args = ("repack", "-q", "-a", "-d", "--keep-unreachable", "--no-write-bitmap-index")
            PlainGit(self.path, self.path).run(*args, timeout=TRANSFER_TIMEOUT)

    def _by_age(self) -> list[Path]:
        return sorted(self._whole.glob("*"), key=lambda path: path.stat().st_mtime_ns)
