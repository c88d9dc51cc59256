"""A slot's tree: reused from check to check, yet each time exactly the commit."""

import os
import shutil
import stat
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from radar_fleet.errors import GitError, RadarError
from radar_fleet.repo.objects import objects
from radar_fleet.system.files import remove_tree
from radar_fleet.system.git import Git

_SMALL_INDEX = 32_000  # bytes, some 300 files: up to here a walk is cheaper than starting `find`
_CONFIG = "[core]\n\trepositoryformatversion = 0\n"
# Read as the system's settings, so that it also holds in repositories that tests make.
_DEFAULTS = """[include]
\tpath = /etc/gitconfig
[user]
\tname = radar
\temail = radar@localhost
"""


class CheckTree:
    """Our own git works from a folder outside the tree. The tree's `.git` is only for the check.

    Nothing can set a file's ctime back, so all that a check wrote is newer than the `seal`.
    """

    def __init__(self, folder: Path, store: Git, objects_folder: Path) -> None:
        self.folder = folder
        self.path = folder / "tree"
        self._store = store
        self._seal = folder / "seal"
        self._index = folder / "git/index"
        env = {
            "GIT_DIR": str(folder / "git"),
            "GIT_WORK_TREE": str(self.path),
            "GIT_OBJECT_DIRECTORY": str(objects_folder),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "XDG_CONFIG_HOME": os.devnull,
        }
        self.git = Git(self.path, env)

    def move(self, commit: str, seen_objects: Path, refs: str) -> None:
        """The check will find the store's objects at `seen_objects`."""
        try:
            self._check_out(commit, self._held())
        except (OSError, GitError, subprocess.SubprocessError):
            try:
                self._check_out(commit, None)
            except GitError as error:
                raise RadarError(f"{commit[:12]} cannot be checked out: {error.cause}") from None
        files = {"HEAD": commit, "objects/info/alternates": str(seen_objects), "packed-refs": refs}
        _make_repository(self.path / ".git", files)
        shutil.copy2(self._index, self.path / ".git")
        self._write_seal(commit)

    def _check_out(self, commit: str, held: str | None) -> None:
        if held and held != commit and self._converts_differently(held, commit):
            held = None
        own_git = self.path / ".git"
        written = self._written() if held else []
        written = [path for path in written if not path.is_relative_to(own_git)]
        self._seal.unlink(missing_ok=True)
        if not held:
            self._start_afresh()
        for path in written:
            self._undo(path)
        if written or held != commit:
            # Told what an untouched tree holds, git looks only at the files that differ.
            known = [held] if held and not written else []
            self.git.run("read-tree", "--reset", "-u", *known, commit)
        if written:
            # What lies in a renamed folder keeps its ctime.
            self.git.run("clean", "-ffdxq")

    def _held(self) -> str | None:
        """The commit of the last move."""
        # If the clock went back, later writes would look older than the seal.
        if self._seal.exists() and self._seal.stat().st_mtime_ns <= time.time_ns():
            return self._seal.read_text()
        return None

    def _write_seal(self, commit: str) -> None:
        self._seal.write_text(commit)
        sealed = self._seal.stat().st_mtime_ns
        # File times move in ticks. Once the next has begun, any write is newer than the seal.
        while True:
            os.utime(self.folder)
            if self.folder.stat().st_mtime_ns > sealed:
                return
            time.sleep(0.001)

    def _converts_differently(self, old: str, new: str) -> bool:
        """git leaves a file as it is when only its attributes, such as `eol`, have changed."""
        changes = objects(self._store).changes(old, new)
        return any(change.path.endswith(".gitattributes") for change in changes)

    def written(self) -> list[Path]:
        """The files and folders that were changed since the last move."""
        try:
            return self._written()
        except (OSError, subprocess.SubprocessError):  # a check left a folder unreadable
            return [self.path]

    def _written(self) -> list[Path]:
        if self._index.stat().st_size < _SMALL_INDEX:
            return list(_newer(str(self.path), self._seal.stat().st_mtime_ns))
        argv = ["find", str(self.path), "-cnewer", str(self._seal), "-print0"]
        listed = subprocess.run(argv, capture_output=True, check=True).stdout
        return [Path(name) for name in os.fsdecode(listed).split("\0")[:-1]]

    def _undo(self, path: Path) -> None:
        with suppress(FileNotFoundError):
            mode = path.lstat().st_mode
            if path.name == ".git" or not stat.S_ISDIR(mode):
                remove_tree(path)
            elif stat.S_IMODE(mode) != stat.S_IMODE(self._index.parent.stat().st_mode):
                shutil.copymode(self._index.parent, path)

    def _start_afresh(self) -> None:
        remove_tree(self.path)
        self.path.mkdir(parents=True)
        _make_repository(self._index.parent, {"HEAD": "ref: refs/heads/none"})


def _newer(path: str, than: int) -> Iterator[Path]:
    if (status := os.lstat(path)).st_ctime_ns > than:
        yield Path(path)
    for name in os.listdir(path) if stat.S_ISDIR(status.st_mode) else ():
        yield from _newer(f"{path}/{name}", than)


def _make_repository(folder: Path, files: dict[str, str]) -> None:
    remove_tree(folder)
    for name in ("objects/info", "refs"):
        (folder / name).mkdir(parents=True)
    for name, text in {"config": _CONFIG, "defaults": _DEFAULTS, **files}.items():
        (folder / name).write_bytes(os.fsencode(text and f"{text.rstrip()}\n"))
