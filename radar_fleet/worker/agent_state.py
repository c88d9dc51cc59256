"""Sharing an agent's login with its sandbox, but not the settings that lie beside it.

The folder itself is shared, since agents renew a token by renaming a file, under a lock that the
user's own sessions take too. Each setting in it is then covered by a read-only mount.
"""

import fcntl
import json
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from radar_fleet.agents.state_folders import LoginFile, StateFolder
from radar_fleet.environment import toolchains
from radar_fleet.environment.sandbox import Mounts
from radar_fleet.system.files import replace_file

_EMPTY = dict.fromkeys((".json", ".yml", ".yaml"), b"{}\n")
_PLACEHOLDER_TIME = 0  # tells a placeholder from a file that the user has made or filled in


@contextmanager
def shared_folder(
    state: StateFolder, mounts: Mounts, home: Path, conversations: Path, tell: Callable[[str], None]
) -> Iterator[None]:
    """Add `state` to `mounts`. The agent must have ended when the block does."""
    state.path.mkdir(0o700, parents=True, exist_ok=True)
    settings, rivals = state.settings.split(), state.rivals.split()
    private, own = state.private.split(), state.conversations.split()
    taken = {Path(name).stem for name in rivals if (state.path / name).exists()}
    needed = [name for name in (*settings, *private, *own) if Path(name).stem not in taken]
    with _placeholders(state.path, needed):
        paths = [state.path / name for name in (*settings, *rivals)]
        # No mount can cover a link, or a name with nothing behind it.
        exposed = {path: _link(path) for path in paths if path.is_symlink() or not path.exists()}
        _show_what_settings_use(paths, mounts, home)
        scripts = [path for path in state.path.iterdir() if _is_script(path)]
        for folder in mounts.names_for(state.path):
            mounts.bind(state.path.resolve(), folder, writable=True)
            for path in (*paths, *scripts):
                if path not in exposed and not path.is_symlink():
                    mounts.bind(path, folder / path.name)
            for name in private:
                if not (state.path / name).is_symlink():
                    mounts.add(folder / name, "--tmpfs")
            for name in own:
                if not (state.path / name).is_symlink():
                    mounts.bind(conversations, folder / name, writable=True)
        try:
            yield
        finally:
            for path, link in exposed.items():
                _put_back(path, link, tell)


@contextmanager
def _placeholders(folder: Path, names: list[str]) -> Iterator[None]:
    """A mount needs something to cover. Removing that would lift it, so the last one out does."""
    lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(OSError):  # some network file systems lock no folder
            fcntl.flock(lock, fcntl.LOCK_SH)
        for name in names:
            with suppress(FileExistsError):
                _make_placeholder(folder / name, is_folder=name.endswith("/"))
        yield
    finally:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for name in names:
                _remove_placeholder(folder / name)
        os.close(lock)


def _make_placeholder(path: Path, *, is_folder: bool) -> None:
    if is_folder:
        path.mkdir(0o700)
    else:
        path.touch(0o600, exist_ok=False)
        path.write_bytes(_EMPTY.get(path.suffix, b""))
    os.utime(path, (_PLACEHOLDER_TIME, _PLACEHOLDER_TIME))


def _remove_placeholder(path: Path) -> None:
    with suppress(OSError):
        found = path.lstat()
        if found.st_mtime != _PLACEHOLDER_TIME:
            return
        if stat.S_ISDIR(found.st_mode):
            path.rmdir()
        elif stat.S_ISREG(found.st_mode) and path.read_bytes() == _EMPTY.get(path.suffix, b""):
            path.unlink()


def _show_what_settings_use(settings: list[Path], mounts: Mounts, home: Path) -> None:
    """The programs that they name as hooks, and the files that they are links to."""
    for setting in settings:
        if setting.suffix in (*_EMPTY, ".toml") and setting.is_file():
            mounts.protect(toolchains.named_in(setting.read_text(errors="replace"), home))
        for path in (setting, *(setting.iterdir() if setting.is_dir() else ())):
            if (link := _link(path)) and path.exists():
                mounts.protect([Path(os.path.normpath(path.parent / link)), path.resolve()])


def _is_script(path: Path) -> bool:
    """Some file systems call every file executable, a login too."""
    return path.suffix in ("", *toolchains.SCRIPTS) and toolchains.is_program(path)


def _link(path: Path) -> str | None:
    return os.readlink(path) if path.is_symlink() else None


def _put_back(path: Path, link: str | None, tell: Callable[[str], None]) -> None:
    """What is there now may be the user's own doing, so it is set aside rather than deleted."""
    if os.path.lexists(path) and (link is None or _link(path) != link):
        aside = path.rename(path.with_name(f"{path.name}.set-aside-{os.urandom(4).hex()}"))
        tell(f"{path} was changed while the agent ran. The new one was moved to {aside}.")
    if link and not os.path.lexists(path):
        path.symlink_to(link)


@contextmanager
def shared_login(login: LoginFile, copy: Path) -> Iterator[None]:
    """The agent works on `copy`, and what it changes of its login is carried back."""
    before = _table(login.path) or {}
    copy.write_text(json.dumps({k: v for k, v in before.items() if k not in login.withheld}))
    try:
        yield
    finally:
        after = {} if copy.is_symlink() else _table(copy) or {}
        changed = {k: after[k] for k in login.keys if k in after and after[k] != before.get(k)}
        if changed and (now := _table(login.path)) is not None:
            replace_file(login.path, json.dumps(now | changed, indent=2).encode())


def _table(file: Path) -> dict[str, Any] | None:
    """None if it is damaged, and so must not be replaced."""
    try:
        table = json.loads(file.read_bytes()) if file.is_file() else {}
    except (OSError, ValueError, RecursionError):
        return None
    return table if isinstance(table, dict) else None
