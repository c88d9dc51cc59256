"""The results of `setup`, kept apart from every tree so that no check can change them."""

import json
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from anyio.from_thread import check_cancelled

from radar_fleet.environment import provision
from radar_fleet.environment.provision import Setup
from radar_fleet.gate.checks import traces
from radar_fleet.gate.checks.check_sandbox import Supply
from radar_fleet.gate.checks.check_trees import CheckTree
from radar_fleet.system.files import remove_tree

KEPT = 4  # per project: trunk's, and those of a few candidates that changed its inputs

_DOWNLOADS = (".cache/uv", ".cache/pip", ".npm")  # the tree has its own copy of what was in these


class SetupCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._choosing = threading.Lock()
        self._making = threading.Lock()
        self._in_use: Counter[Path] = Counter()

    @contextmanager
    def result(
        self, tree: CheckTree, setup: Setup, root: Path, run: Callable[[Path], None], *, again: bool
    ) -> Iterator[tuple[Supply, dict[str, str]]]:
        """What `setup` makes for this tree, and its diff of each tracked file that it changes.

        `run(home)` runs it there, and raises if it fails.
        """
        folder = None if again else self._take(setup)
        if folder is None:
            # Checks that start together mostly need the same result, so one makes it for all.
            while not self._making.acquire(timeout=0.2):
                check_cancelled()
            try:
                folder = None if again else self._take(setup)
                folder = folder or self._make(tree, setup, root, run)
            finally:
                self._making.release()
        try:
            outputs, home = provision.provisioned(folder / "record"), folder / "home"
            made_at = (folder / "root").readlink()
            made = Supply(folder / "tree", outputs, made_at, home if home.exists() else None)
            changed = json.loads((folder / "changed").read_bytes())
            yield made, {path: diff for path, (_, diff) in changed.items()}
        finally:
            with self._choosing:
                self._in_use[folder] -= 1

    def _newest_first(self) -> list[Path]:
        folders = self._folder.iterdir() if self._folder.exists() else ()
        return sorted(folders, key=lambda folder: -folder.stat().st_mtime)

    def _take(self, setup: Setup) -> Path | None:
        with self._choosing:
            for folder in self._newest_first():
                installed = provision.read_record(folder / "record")
                if installed and setup.matches(installed) and _changes_the_same(folder, setup):
                    os.utime(folder)
                    self._in_use[folder] += 1
                    return folder
        return None

    def _make(self, tree: CheckTree, setup: Setup, root: Path, run: Callable[[Path], None]) -> Path:
        with self._choosing:
            for old in self._newest_first()[KEPT - 1 :]:
                if not self._in_use[old]:
                    remove_tree(old / "record")
                    remove_tree(old)
            folder = self._folder / os.urandom(6).hex()
            home = folder / "home"
            home.mkdir(parents=True)
        try:
            with setup.watch() as installed:
                run(home)
            diffs = traces.diffs(tree)
            changed = {path: (setup.tracked[path], diff) for path, diff in diffs.items()}
            (folder / "changed").write_text(json.dumps(changed))
            outputs = [name for name in installed["outputs"] if not name.endswith("__pycache__")]
            for name in outputs:
                (folder / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
                (tree.path / name).rename(folder / "tree" / name)
            for cache in (home / name for name in _DOWNLOADS):
                if cache.parent.resolve() == cache.parent:
                    remove_tree(cache)
            if not any(path.is_file() and path.stat().st_size for path in home.rglob("*")):
                remove_tree(home)
            (folder / "root").symlink_to(root)
            with self._choosing:
                provision.write_record(folder / "record", {**installed, "outputs": outputs})
                self._in_use[folder] += 1
        except BaseException:
            with self._choosing:
                remove_tree(folder)
            raise
        return folder


def _changes_the_same(folder: Path, setup: Setup) -> bool:
    """A file that it overwrote unread is no input, yet its diff holds only for that version."""
    if not (folder / "changed").exists():
        return False
    changed = json.loads((folder / "changed").read_bytes())
    return all(setup.tracked.get(path) == entry for path, (entry, _) in changed.items())
