"""Without the sandbox, what it would have done: point at the tree, and end what a check started."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from radar_fleet.gate.checks import command_process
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


def _pointers(environment: Path) -> list[Path]:
    """The files by which an editable install finds its source."""
    packages = "lib/python*/site-packages"
    return [path for name in _POINTERS for path in environment.glob(f"{packages}/{name}")]


def _naming(folder: Path) -> re.Pattern[bytes]:
    return re.compile(re.escape(bytes(folder)) + rb"(?![\w.-])")


def relocate(environment: Path, old: Path, new: Path) -> None:
    """Make a copied Python environment name its new tree, or it would test the old one."""
    if old == new or environment.is_symlink() or not (environment / "pyvenv.cfg").exists():
        return
    for path in (*_pointers(environment), *environment.glob("bin/*")):
        if path.is_file() and not path.is_symlink() and path.stat().st_size < 1 << 20:
            data = path.read_bytes()
            if b"\0" not in data and bytes(old) in data:
                path.write_bytes(_naming(old).sub(lambda _: bytes(new), data))


def run(
    argv: Sequence[str], env: Mapping[str, str], timeout: float, tree: CheckTree, checkout: Path
) -> command_process.Ran:
    temporary, tag = tree.folder / "tmp", str(tree.folder)
    if temporary.exists():  # the coordinator died during a check
        _end_tagged(tag)
        remove_tree(temporary)
    temporary.mkdir()
    path = _naming(checkout).sub(lambda _: bytes(tree.path), os.fsencode(env["PATH"]))
    if tree.path.is_relative_to(checkout):
        path = os.fsencode(env["PATH"])
    env = {"TMPDIR": str(temporary), **env, "PATH": os.fsdecode(path), _TAG: tag}
    # An environment outside the checkout is not ours to edit, so its editable installs are outrun.
    if "VIRTUAL_ENV" not in env and (python := shutil.which("python3", path=env["PATH"])):
        pointers = _pointers(Path(python).parent.parent)
        if any(_naming(checkout).search(pointer.read_bytes()) for pointer in pointers):
            env.setdefault("PYTHONPATH", f"{tree.path}/src:{tree.path}")
    try:
        return command_process.run(
            argv, env, timeout, folder=tree.path, sweep=lambda: _end_tagged(tag)
        )
    finally:
        remove_tree(temporary)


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
