"""Bubblewrap: whether it works here, how mounts are laid out, and the confinement of agents."""

import functools
import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from radar_fleet.environment import provision
from radar_fleet.environment.toolchains import SYSTEM, home_of, toolchains
from radar_fleet.errors import RadarError
from radar_fleet.protocol import Confinement

# Root keeps its capabilities unless told, and could then undo any mount.
_APART = ("--unshare-pid", "--cap-drop", "ALL")

_OFF = 'To run agent-written code with all your rights instead, set sandbox = "off".'

# Downloads that builds trust without checking them again.
CACHES = (
    *(".cargo/registry", ".cargo/git", "go/pkg/mod", ".cache/go-build", ".m2/repository"),
    *(".cache/uv", ".cache/pip", ".npm"),
)

# What the coordinator's git, the user's next shell or a check's installer would obey.
_OBEYED = (
    *(".gitconfig", ".config/git", ".config/systemd", ".config/fish"),
    *(".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv"),
)
INDEX_SETTINGS = (
    *(".npmrc", ".yarnrc.yml", ".cargo/config.toml", ".config/go/env"),
    *(".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml"),
)
_PUSH_CREDENTIALS = (".ssh", ".git-credentials", ".netrc", ".config/gh")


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

    def shows(self, path: Path) -> bool:
        """Whether `path` is, so far, what it is outside."""
        for folder in (path, *path.parents):
            if option := self._mounts.get(folder):
                return option[0] == "--symlink" or option[-1] == str(folder)
        return False

    def show(self, paths: Iterable[Path]) -> None:
        """Make each readable under its own name and under its real one."""
        names = {name for path in paths for name in (path, Path(os.path.realpath(path)))}
        for name in sorted(names):
            if not self.shows(name) and name not in self._mounts:
                self.bind(name, name)

    def hide(self, path: Path) -> None:
        if path.is_dir():
            self.add(path, "--tmpfs")
        elif path.exists():
            self.add(path, "--dev-bind", os.devnull)

    def options(self) -> list[str]:
        in_order = sorted(self._mounts.items(), key=lambda mount: len(mount[0].parts))
        return [word for target, option in in_order for word in (*option, str(target))]


def command(*options: str) -> list[str]:
    return [_program(os.environ.get("PATH")), *_APART, *options]


@functools.cache
def _program(path: str | None) -> str:
    return shutil.which("bwrap", path=path) or "bwrap"


def _attempt(*options: str) -> str | None:
    """What bubblewrap says, if it cannot start a sandbox with these options."""
    argv = command("--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", *options)
    try:
        done = subprocess.run([*argv, "/bin/sh", "-c", ":"], capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    said = done.stderr.decode(errors="replace").strip()
    return (said or f"exit code {done.returncode}") if done.returncode else None


def problem() -> RadarError | None:
    """Why no sandbox can start on this machine, if none can."""
    if not shutil.which("bwrap"):
        fix = "Install it: `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`."
        return RadarError("Checks run in bubblewrap, which is not installed.", f"{fix} {_OFF}")
    said = _attempt()
    if said is None:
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


def has_overlay() -> bool:
    """Throwaway layers need bubblewrap 0.11, not setuid, and a kernel that allows them."""
    return _has_overlay(command()[0])


@functools.cache
def _has_overlay(program: str) -> bool:
    return _attempt("--overlay-src", str(Path(__file__).parent), "--tmp-overlay", "/tmp") is None


@functools.lru_cache(maxsize=8)
def _guarded_machine(home: Path, path: str) -> Mounts:
    mounts = Mounts({Path("/"): ("--dev-bind", "/")})
    mounts.add(Path("/proc"), "--proc")
    tools = toolchains({**os.environ, "HOME": str(home), "PATH": path})
    system = [folder for folder in SYSTEM if os.access(folder, os.W_OK)]
    settings = [home / name for name in (*_OBEYED, *INDEX_SETTINGS)]
    last = None
    for real in sorted({p.resolve() for p in (*system, *tools, *settings) if os.path.exists(p)}):
        if not (last and real.is_relative_to(last)):
            mounts.bind(last := real, real)
    if home.is_dir() and any(home.is_relative_to(folder) for folder in system):
        mounts.bind(home.resolve(), home.resolve(), writable=True)
    return mounts


def confine(
    argv: Sequence[str],
    confinement: Confinement,
    env: Mapping[str, str],
    *,
    tree: Path,
    keep: Sequence[Path] = (),
    read: Sequence[Path] = (),
    lend: bool = True,
) -> tuple[list[str], dict[str, str]]:
    """The command and environment that run `argv` in `tree`, away from what checks rely on.

    An agent needs its login and its tools, so the rest of the machine stays as it is. `keep` is
    writable and `read` is readable, even inside a hidden folder. With `lend`, the checkout's
    environments stand in for those that the tree lacks; a setup has to make its own.
    """
    home, checkout, tree = home_of(env), Path(confinement["checkout"]).resolve(), tree.resolve()
    mounts = _guarded_machine(home, env.get("PATH", os.defpath)).copy()
    hidden = [*map(Path, confinement["hide"]), *(home / name for name in _PUSH_CREDENTIALS)]
    for path in (*hidden, *provision.shared_git_folder(checkout)):
        if not path.resolve().is_relative_to(checkout):
            mounts.hide(path.resolve())
    for cache in (home / name for name in CACHES):
        if cache.is_dir() and has_overlay():
            mounts.lend(cache.resolve(), cache.resolve())
    for path in (*map(Path, confinement["read"]), *read):
        mounts.bind(path.resolve(), path.resolve())
    for path in (tree, *keep):
        mounts.bind(path.resolve(), path.resolve(), writable=True)
    # An editable install names the checkout, and must find the agent's code there.
    mounts.bind(tree, checkout)
    env = dict(env)
    for name in provision.lendable(checkout, tree) if lend else ():
        (tree / name).mkdir(exist_ok=True)
        source, spare = (checkout / name).resolve(), tree.with_name("borrowed") / name
        if not has_overlay():
            provision.copy(source, spare)
        for root in (tree, checkout):
            if has_overlay():
                mounts.lend(source, root / name)
            else:
                mounts.bind(spare, root / name, writable=True)
        env = provision.activate(checkout, env, {name} & set(provision.ENVIRONMENTS))
    return command(*mounts.options(), "--chdir", str(tree), "--", *argv), env
