"""Reading a repository through one resident `git cat-file`, so that a look costs no process."""

import os
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from radar_fleet.errors import GitError
from radar_fleet.system.git import Git

FOLDER, LINK, SUBMODULE = "40000", "120000", "160000"

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_REMEMBERED = 30_000  # entries of trees: some 6 MB, and the neighbours in a train share most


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
        self._trees: dict[str, dict[str, Entry]] = {}
        self._remembered = 0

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

    def size(self, oid: str) -> int:
        return self._ask("info", oid)[1]

    def read(self, oid: str) -> bytes:
        return self._ask("contents", oid)[2]

    def text(self, entry: Entry | None) -> str:
        if entry is None or entry.mode in (FOLDER, SUBMODULE):
            return ""
        return self.read(entry.oid).decode("utf-8-sig", errors="replace")

    def entries(self, tree: str) -> dict[str, Entry]:
        """What a tree or a commit, named by its id, holds at its top."""
        if (found := self._trees.get(tree)) is None:
            found, data, at = {}, self.read(f"{tree}^{{tree}}"), 0
            while at < len(data):
                end = data.index(0, at)
                mode, _, name = os.fsdecode(data[at:end]).partition(" ")
                at = end + 21
                found[name] = Entry(mode, data[end + 1 : at].hex())
            self._remembered += len(found) + 1
            if self._remembered > _REMEMBERED:
                self._trees, self._remembered = {}, len(found)
            self._trees[tree] = found
        return found

    def find(self, commit: str, path: str) -> Entry | None:
        entry: Entry | None = Entry(FOLDER, commit)
        for name in filter(None, path.split("/")):
            entry = self.entries(entry.oid).get(name) if entry and entry.mode == FOLDER else None
        return entry

    def changes(self, old: str | None, new: str) -> Iterator[Change]:
        """The files that differ. With no `old`, that is every file of `new`."""
        raw = ("diff-tree", "-r", "-z", "--ignore-submodules=none", old or _EMPTY_TREE, new)
        fields = self.git.paths(*raw)
        for about, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_oid, new_oid, status = about[1:].split()
            before = None if status == "A" else Entry(old_mode, old_oid)
            yield Change(path, before, None if status == "D" else Entry(new_mode, new_oid))


_open: dict[Path, Objects] = {}


def objects(git: Git) -> Objects:
    return _open.get(git.path) or _open.setdefault(git.path, Objects(git))


def close_all() -> None:
    while _open:
        _open.popitem()[1].close()
