"""Bubblewrap: whether it works here, and how its mounts are laid out."""

import functools
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from radar_fleet.environment import provision
from radar_fleet.errors import RadarError
from radar_fleet.system.commands import run

# Root keeps its capabilities unless told, and could then undo any mount.
_APART = ("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL")

_OFF = 'To run agent-written code with all your rights instead, set sandbox = "off".'


class Mounts:
    """A sandbox's file system. Deeper paths win, whatever the order in which they are given."""

    def __init__(self, mounts: Mapping[Path, tuple[str, ...]] | None = None) -> None:
        self._mounts = dict(mounts or {})

    def copy(self) -> "Mounts":
        return Mounts(self._mounts)

    def add(self, target: Path, *option: str) -> None:
        self._mounts[target] = option

    def bind(self, source: Path, target: Path, *, writable: bool = False) -> None:
        self.add(target, "--bind" if writable else "--ro-bind-try", str(source))

    def lend(self, source: Path, target: Path) -> None:
        """Writable, with every write thrown away. Needs `has_overlay`."""
        self.add(target, "--overlay-src", str(source), "--tmp-overlay")

    def lend_or_copy(self, source: Path, place: Path, target: Path) -> None:
        """Give a throwaway `source` at `target`, which outside the sandbox is `place`."""
        if source.is_dir() and not source.is_symlink() and has_overlay():
            place.mkdir(parents=True, exist_ok=True)
            self.lend(source, target)
        else:
            provision.copy(source, place)

    def has(self, target: Path) -> bool:
        return target in self._mounts

    def inside(self, folder: Path) -> list[str]:
        return [str(path.relative_to(folder)) for path in self._mounts if folder in path.parents]

    def shows(self, path: Path) -> bool:
        """Whether `path` is, so far, what it is outside."""
        for folder in (path, *path.parents):
            if option := self._mounts.get(folder):
                return option[0] == "--symlink" or option[-1] == str(folder)
        return False

    def names_for(self, path: Path) -> set[Path]:
        """Where to mount it: at its real path, and at its own unless a link leads from there."""
        return {path.resolve()} if self.shows(path) else {path, path.resolve()}

    def show(self, paths: Iterable[Path], *, outside: Path) -> None:
        """Make each readable under its own name and its real one, unless that is in the tree."""
        real = {path: Path(os.path.realpath(path)) for path in paths}
        names = {n for pair in real.items() if not pair[1].is_relative_to(outside) for n in pair}
        for name in sorted(names):
            if not (self.shows(name) or self.has(name) or name.is_relative_to(outside)):
                self.bind(name, name)

    def protect(self, paths: Iterable[Path]) -> None:
        """Make each readable, and read-only even inside a folder that is writable."""
        for path in paths:
            for name in self.names_for(path):
                self.bind(path.resolve(), name)

    def hide(self, folder: Path) -> None:
        """Empty `folder`, wherever a folder around it has been shown."""
        real = folder.resolve()
        for target, option in list(self._mounts.items()):
            source = Path(option[-1]).resolve()
            if "bind" in option[0] and real.is_relative_to(source) and real.is_dir():
                self.add(target / real.relative_to(source), "--tmpfs")

    def _pins(self) -> Iterator[tuple[Path, tuple[str, ...]]]:
        """A mount for each folder between a writable one of the user's and a mount inside it.

        Such a folder could otherwise be renamed, and another made in its place.
        """
        for target in self._mounts:
            outer = next(filter(self.has, target.parents), None)
            if outer is None or (kind := self._mounts[outer][0]) not in ("--bind", "--dev-bind"):
                continue
            for folder in target.relative_to(outer).parents:
                real = self._mounts[outer][1] / folder
                if real == (outer / folder).resolve() and real.is_dir():
                    yield outer / folder, (kind, str(real))

    def options(self) -> list[str]:
        mounts = dict(self._pins()) | self._mounts
        in_order = sorted(mounts.items(), key=lambda mount: len(mount[0].parts))
        return [word for target, option in in_order for word in (*option, str(target))]


def command(*options: str) -> list[str]:
    return [shutil.which("bwrap") or "bwrap", *_APART, *options]


def trouble(*options: str) -> str | None:
    """What bubblewrap says, if it cannot start a sandbox with these options."""
    argv = command("--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", *options)
    code, said = run([*argv, "/bin/sh", "-c", ":"])
    return (said or f"exit code {code}") if code else None


def problem() -> RadarError | None:
    """Why no sandbox can start on this machine, if none can."""
    if not shutil.which("bwrap"):
        fix = "Install it: `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`."
        return RadarError("Checks run in bubblewrap, which is not installed.", f"{fix} {_OFF}")
    if (said := trouble()) is None:
        return None
    restriction = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
    if restriction.exists() and restriction.read_text().strip() == "1":
        profile = f"profile bwrap {command()[0]} flags=(unconfined) {{ userns, }}"
        fix = (
            f"AppArmor forbids it. Run `echo 'abi <abi/4.0>, {profile}'"
            " | sudo tee /etc/apparmor.d/bwrap && sudo systemctl reload apparmor`."
        )
    else:
        fix = (
            "It needs user namespaces: see `sysctl user.max_user_namespaces"
            " kernel.unprivileged_userns_clone`, or start a container with --privileged."
        )
    return RadarError(f"bubblewrap cannot start a sandbox ({said}).", f"{fix} {_OFF}")


@functools.cache
def has_overlay() -> bool:
    """Throwaway layers need bubblewrap 0.11, not setuid, and a kernel that allows them."""
    return trouble("--overlay-src", str(Path(__file__).parent), "--tmp-overlay", "/tmp") is None
