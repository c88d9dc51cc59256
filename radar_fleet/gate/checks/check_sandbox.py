"""All that a check can see: its file system and its environment."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from radar_fleet.config import Config
from radar_fleet.environment import allowed, provision, sandbox, toolchains
from radar_fleet.gate.checks import command_process
from radar_fleet.gate.checks.check_trees import CheckTree
from radar_fleet.gate.checks.checkout import Checkout

# The files and programs that mean a download cache will be of use.
_USERS = {
    "cargo": r"Cargo\.toml|\bcargo\b",
    "go": r"go\.mod|\bgo ",
    "m2": r"\bmvnw?\b",
    "uv": r"\buvx?\b",
    "pip": r"\b(pip3?|tox|nox)\b",
    "npm": r"\b(npm (ci|i|install|exec)|npx)\b",
}
BASH = "/bin/bash" if os.path.exists("/bin/bash") else shutil.which("bash") or "bash"
_STORE = Path("/run/radar/objects")
_LAYERS = 32  # folders lent by overlay; any more are copied


class Supply(NamedTuple):
    """Folders and files that a check may use and change, though no change outlives it."""

    source: Path
    names: Sequence[str]
    made_at: Path  # the tree's path when they were made
    home: Path | None = None


class CheckSandbox:
    def __init__(self, config: Config, checkout: Checkout, folder: Path) -> None:
        self.config = config
        self.checkout = checkout
        self.home = toolchains.home_of(os.environ)
        self.env = {**allowed.variables(os.environ), "CI": "1"}
        self._folder = folder

    @property
    def objects(self) -> Path:
        """Where a check finds the store's objects."""
        return _STORE

    def root(self, tree: CheckTree) -> Path:
        """Where a check finds its tree: at the checkout's path, which editable installs name."""
        return self.checkout.path

    @property
    def lends(self) -> bool:
        return sandbox.has_overlay()

    def shows(self, path: Path) -> bool:
        return self._mounts.shows(path)

    @cached_property
    def _mounts(self) -> sandbox.Mounts:
        checkout = self.checkout
        pythons = toolchains.pythons(checkout.path, checkout.environments, self.home)
        mounts = allowed.files(
            os.environ,
            checkout.path,
            needs=pythons,
            read=checkout.project.sandbox_read,
            copies=self._folder,
        )
        mounts.hide(self.config.home)
        mounts.bind(checkout.store.objects, _STORE)
        return mounts

    def run(
        self,
        tree: CheckTree,
        command: str,
        env: Mapping[str, str],
        supplies: Sequence[Supply],
        files: Mapping[str, bytes],
        home: Path | None = None,
    ) -> command_process.Ran:
        """`home` is given for a setup, whose writes there are kept."""
        mounts, root = self._mounts.copy(), self.root(tree)
        mounts.bind(tree.path, root, writable=True)
        env = self._environment(tree, env, supplies)
        on_path = toolchains.toolchains(env) if "PATH" in self.checkout.project.env else []
        mounts.show([*toolchains.named_in(command, self.home), *on_path], outside=root)
        self._supply(mounts, tree, supplies)
        if home:
            mounts.bind(home, self.home, writable=True)
        self._lend_caches(mounts, command)
        provision.place_files(tree.path, files)
        apart = ("--die-with-parent", "--chdir", str(root))
        argv = sandbox.command(*mounts.options(), *apart, "--", BASH, "-c", command)
        return command_process.run(argv, env, self.config.verify_timeout)

    def _environment(
        self, tree: CheckTree, own: Mapping[str, str], supplies: Sequence[Supply]
    ) -> dict[str, str]:
        root = self.root(tree)
        env = {**self.env, "GIT_CONFIG_SYSTEM": f"{root}/.git/defaults", **own}
        for supply in supplies:
            env = provision.activate(supply.source, env, at=root)
        return env

    def _supply(self, mounts: sandbox.Mounts, tree: CheckTree, supplies: Sequence[Supply]) -> None:
        layers = 0
        for supply in supplies:
            for name in supply.names:
                source = supply.source / name
                if supply.source == self.checkout.path:
                    source = source.resolve()
                if source.is_dir() and not source.is_symlink() and layers < _LAYERS and self.lends:
                    layers += 1
                    (tree.path / name).mkdir(parents=True, exist_ok=True)
                    mounts.lend(source, self.root(tree) / name)
                else:
                    provision.copy(source, tree.path / name)
            if supply.home and self.lends:
                mounts.lend(supply.home, self.home)
            elif supply.home:
                provision.copy(supply.home, tree.folder / "home")
                mounts.bind(tree.folder / "home", self.home, writable=True)

    def _lend_caches(self, mounts: sandbox.Mounts, command: str) -> None:
        signs = " ".join((command, *self.checkout.manifests))
        used = [tool for tool, sign in _USERS.items() if re.search(sign, signs)]
        for name in allowed.CACHES:
            cache, is_used = self.home / name, any(re.search(rf"\b{tool}\b", name) for tool in used)
            if is_used and cache.is_dir() and self.lends:
                mounts.lend(cache.resolve(), cache)
