"""Without the sandbox, what it would have done: point at the tree, and end what a check started."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from radar_fleet.environment import provision
from radar_fleet.gate.checks import command_process
from radar_fleet.gate.checks.check_sandbox import BASH, CheckSandbox, Supply
from radar_fleet.gate.checks.check_trees import CheckTree
from radar_fleet.system.files import remove_tree

_TAG = "RADAR_CHECK"
_POINTERS = (
    "*.pth",
    "__editable__*.py",
    "_editable*.py",
    "*.egg-link",
    "*.dist-info/direct_url.json",
)


class NoSandbox(CheckSandbox):
    """With `sandbox = "off"`: the same tree and environment, and the user's own rights."""

    lends = False

    @property
    def objects(self) -> Path:
        return self.checkout.store.objects

    def root(self, tree: CheckTree) -> Path:
        return tree.path

    def shows(self, path: Path) -> bool:
        return True

    def run(
        self,
        tree: CheckTree,
        command: str,
        env: Mapping[str, str],
        supplies: Sequence[Supply],
        files: Mapping[str, bytes],
        home: Path | None = None,
    ) -> command_process.Ran:
        for supply in supplies:
            for name in supply.names:
                source = supply.source / name
                source = source.resolve() if supply.made_at == supply.source else source
                provision.copy(source, tree.path / name)
                _relocate(tree.path / name, supply.made_at, tree.path)
        provision.place_files(tree.path, files)
        temporary, tag = tree.folder / "tmp", str(tree.folder)
        if temporary.exists():  # the coordinator died during a check
            _end_tagged(tag)
            remove_tree(temporary)
        temporary.mkdir()
        env = _pointed_at(tree.path, self.checkout.path, self._environment(tree, env, supplies))
        env = {"TMPDIR": str(temporary), **env, _TAG: tag}
        argv, timeout = [BASH, "-c", command], self.config.verify_timeout
        try:
            return command_process.run(argv, env, timeout, tree.path, lambda: _end_tagged(tag))
        finally:
            remove_tree(temporary)


def _pointers(environment: Path) -> list[Path]:
    """The files by which an editable install finds its source."""
    packages = "lib/python*/site-packages"
    return [path for name in _POINTERS for path in environment.glob(f"{packages}/{name}")]


def _naming(folder: Path) -> re.Pattern[bytes]:
    return re.compile(re.escape(bytes(folder)) + rb"(?![\w.-])")


def _relocate(environment: Path, old: Path, new: Path) -> None:
    """Make a copied Python environment name its new tree, or it would test the old one."""
    if old == new or environment.is_symlink() or not (environment / "pyvenv.cfg").exists():
        return
    for path in (*_pointers(environment), *environment.glob("bin/*")):
        if path.is_file() and not path.is_symlink() and path.stat().st_size < 1 << 20:
            data = path.read_bytes()
            if b"\0" not in data and bytes(old) in data:
                path.write_bytes(_naming(old).sub(lambda _: bytes(new), data))


def _pointed_at(tree: Path, checkout: Path, env: Mapping[str, str]) -> dict[str, str]:
    """`env`, changed so that programs and imports come from the tree and not the checkout."""
    env = dict(env)
    if not tree.is_relative_to(checkout):
        path = _naming(checkout).sub(lambda _: bytes(tree), os.fsencode(env["PATH"]))
        env["PATH"] = os.fsdecode(path)
    # An environment outside the checkout is not ours to edit, so its editable installs are outrun.
    if "VIRTUAL_ENV" not in env and (python := shutil.which("python3", path=env["PATH"])):
        pointers = _pointers(Path(python).parent.parent)
        if any(_naming(checkout).search(pointer.read_bytes()) for pointer in pointers):
            env.setdefault("PYTHONPATH", f"{tree}/src:{tree}")
    return env


def _end_tagged(tag: str) -> None:
    for _ in range(100):
        found = False
        for pid in psutil.pids():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if process.environ().get(_TAG) == tag:
                    found = True
                    process.kill()
        if not found:
            return
