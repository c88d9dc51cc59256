"""Reading a repository through one resident `git cat-file`, so that a look costs no process."""

import functools
import os
import re
import subprocess
import threading
from pathlib import Path
from typing import NamedTuple

from radar_fleet.errors import GitError
from radar_fleet.system.git import Git

FOLDER, LINK, SUBMODULE = "40000", "120000", "160000"

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


class Entry(NamedTuple):
    mode: str
    oid: str


class Change(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None


class Objects:
    def __init__(self, git: Git) -> None:
        self.git = git
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()
        # Ids name what never changes, and each step of the gate asks about the same few.
        self._entries = functools.lru_cache(maxsize=512)(self._read_tree)
        self.changes = functools.lru_cache(maxsize=256)(self._compare)

    def _ask(self, verb: str, name: str) -> tuple[str, int, bytes]:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self.close()
                self._process = subprocess.Popen(
                    self.git.argv("cat-file", "--batch-command"),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    env=self.git.env,
                    start_new_session=True,
                )
            assert self._process.stdin and self._process.stdout
            try:
                os.write(self._process.stdin.fileno(), f"{verb} {name}\n".encode())
                oid, _, size = self._process.stdout.readline().decode().split()
            except (OSError, ValueError):
                self.close()
                raise GitError(f"{self.git.path} does not hold the object {name}.") from None
            data = self._process.stdout.read(int(size) + 1)[:-1] if verb == "contents" else b""
            return oid, int(size), data

    def close(self) -> None:
        with self._lock:
            if self._process:
                self._process.communicate()
                self._process = None

    def tree_of(self, commit: str) -> str:
        return self._ask("info", f"{commit}^{{tree}}")[0]

    def parent_of(self, commit: str) -> str:
        return self._ask("info", f"{commit}^")[0]

    def size(self, oid: str) -> int:
        return self._ask("info", oid)[1]

    def read(self, oid: str) -> bytes:
        return self._ask("contents", oid)[2]

    def text(self, entry: Entry | None) -> str:
        if entry is None or entry.mode in (FOLDER, SUBMODULE):
            return ""
        return self.read(entry.oid).decode("utf-8-sig", errors="replace")

    def _read_tree(self, tree: str) -> dict[str, Entry]:
        """What a tree or a commit, named by its id, holds at its top."""
        rows = re.findall(rb"(\d+) ([^\0]+)\0(.{20})", self.read(f"{tree}^{{tree}}"), re.DOTALL)
        return {os.fsdecode(name): Entry(mode.decode(), oid.hex()) for mode, name, oid in rows}

    def find(self, commit: str, path: str) -> Entry | None:
        entry: Entry | None = Entry(FOLDER, commit)
        for name in filter(None, path.split("/")):
            entry = self._entries(entry.oid).get(name) if entry and entry.mode == FOLDER else None
        return entry

    def files(self, commit: str) -> dict[str, Entry]:
        return {path: new for path, _, new in self._compare(_EMPTY_TREE, commit) if new}

    def _compare(self, old: str, new: str) -> tuple[Change, ...]:
        """The files that differ between two trees or commits, named by their ids."""
        fields = self.git.paths("diff-tree", "-r", "-z", "--ignore-submodules=none", old, new)
        return tuple(map(_change, fields[::2], fields[1::2]))


def _change(about: str, path: str) -> Change:
    old_mode, new_mode, old_oid, new_oid, status = about[1:].split()
    before = None if status == "A" else Entry(old_mode, old_oid)
    return Change(path, before, None if status == "D" else Entry(new_mode, new_oid))


def index_line(path: str, entry: Entry | None) -> bytes:
    """What `update-index -z --index-info` reads to set a path, or with None to delete it."""
    return os.fsencode(f"{' '.join(entry or ('0', '0' * 40))}\t{path}\0")


_open: dict[Path, Objects] = {}


def objects(git: Git) -> Objects:
    return _open.get(git.path) or _open.setdefault(git.path, Objects(git))


def close_all() -> None:
    while _open:
        _open.popitem()[1].close()
