"""A slot's tree: reused from check to check, yet each time exactly the commit."""

import fcntl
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


def lock(folder: Path) -> int | None:
    """A descriptor that keeps other processes out of `folder`, unless one is in it."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


class CheckTree:
    """Our own git works from a folder outside the tree. The tree's `.git` is only for the check.

    Nothing can set a file's ctime back, so all that a check wrote is newer than the `seal`.
    """

    def __init__(self, folder: Path, source: Git) -> None:
        self.folder = folder
        self.path = folder / "tree"
        self._source = source
        self._seal = folder / "seal"
        self._index = folder / "git/index"
        self._holds: tuple[str, ...] = ()
        self.git = Git(
            self.path,
            {
                "GIT_DIR": str(folder / "git"),
                "GIT_WORK_TREE": str(self.path),
                "GIT_CONFIG_GLOBAL": os.devnull,
                "GIT_CONFIG_NOSYSTEM": "1",
                "XDG_CONFIG_HOME": os.devnull,
            },
        )

    def move(self, commit: str, store: Path, seen_store: Path, refs: str) -> None:
        """`store` holds the objects, and the check will find it at `seen_store`."""
        self.git.env["GIT_OBJECT_DIRECTORY"] = str(store)
        try:
            self._move(commit, str(seen_store), refs)
        except (OSError, GitError, subprocess.SubprocessError):
            self._seal.unlink(missing_ok=True)
            try:
                self._move(commit, str(seen_store), refs)
            except GitError as error:
                raise RadarError(f"{commit[:12]} cannot be checked out: {error.cause}") from None

    def _move(self, commit: str, store: str, refs: str) -> None:
        held, sealed = self._read_seal()
        if held and held != commit and self._converts_differently(held, commit):
            held = None
        written = list(self._written_since(sealed)) if held else []
        wanted = (commit, store, refs)
        if held and not written and wanted == self._holds:
            return
        self._seal.unlink(missing_ok=True)
        own_git = self.path / ".git"
        if not held:
            self._start_afresh()
        elif any(path.is_relative_to(own_git) for path in written):
            remove_tree(own_git)
        written = [path for path in written if not path.is_relative_to(own_git)]
        for path in written:
            self._undo(path)
        if written or held != commit:
            # Told what an untouched tree holds, git looks only at the files that differ.
            known = [held] if held and not written else []
            self.git.run("read-tree", "--reset", "-u", *known, commit)
        if written:
            # What lies in a renamed folder keeps its ctime.
            self.git.run("clean", "-ffdxq")
        if wanted[1:] != self._holds[1:] or not own_git.exists():
            remove_tree(own_git)
            _make_repository(own_git, {"objects/info/alternates": store, "packed-refs": refs})
        _overwrite(own_git / "HEAD", f"{commit}\n".encode())
        _overwrite(own_git / "index", self._index.read_bytes())
        os.utime(own_git / "index", ns=(0, self._index.stat().st_mtime_ns))
        self._write_seal(commit)
        self._holds = wanted

    def _read_seal(self) -> tuple[str | None, int]:
        with suppress(FileNotFoundError):
            sealed = self._seal.stat().st_mtime_ns
            # If the clock went back, later writes would look older than the seal.
            if sealed <= time.time_ns():
                return self._seal.read_text(), sealed
        return None, 0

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
        changes = objects(self._source).changes(old, new)
        return any(change.path.endswith(".gitattributes") for change in changes)

    def written(self) -> list[str]:
        """The files and folders that were changed since the last move."""
        try:
            return list(map(str, self._written_since(self._read_seal()[1])))
        except (OSError, subprocess.SubprocessError):  # a check left a folder unreadable
            return [str(self.path)]

    def _written_since(self, sealed: int) -> Iterator[Path]:
        if self._index.stat().st_size > _SMALL_INDEX:
            argv = ["find", str(self.path), "-cnewer", str(self._seal), "-print0"]
            listed = subprocess.run(argv, capture_output=True, check=True).stdout
            yield from map(Path, os.fsdecode(listed).split("\0")[:-1])
            return
        pending = [str(self.path)]
        while pending:
            status = os.lstat(path := pending.pop())
            if status.st_ctime_ns > sealed:
                yield Path(path)
            if stat.S_ISDIR(status.st_mode):
                pending += [f"{path}/{name}" for name in os.listdir(path)]

    def _undo(self, path: Path) -> None:
        with suppress(FileNotFoundError):
            mode = path.lstat().st_mode
            if path.name == ".git" or not stat.S_ISDIR(mode):
                remove_tree(path)
            elif stat.S_IMODE(mode) != stat.S_IMODE(self._index.parent.stat().st_mode):
                shutil.copymode(self._index.parent, path)

    def _start_afresh(self) -> None:
        for path in (self.path, self._index.parent):
            remove_tree(path)
        self.path.mkdir(parents=True)
        _make_repository(self._index.parent, {"HEAD": "ref: refs/heads/none"})


def _make_repository(folder: Path, files: dict[str, str]) -> None:
    for name in ("objects/info", "refs"):
        (folder / name).mkdir(parents=True)
    for name, text in {"config": _CONFIG, "defaults": _DEFAULTS, **files}.items():
        (folder / name).write_bytes(os.fsencode(text and f"{text.rstrip()}\n"))


def _overwrite(path: Path, data: bytes) -> None:
    # On ext4, emptying a file before writing it makes closing it wait for the disk.
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
        file.write(data)
        file.truncate()
