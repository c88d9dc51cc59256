"""All that a check can see: its file system and its environment."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from radar_fleet.config import Config
from radar_fleet.environment import provision, sandbox, toolchains
from radar_fleet.environment.toolchains import SYSTEM, within
from radar_fleet.gate.checks import command_process
from radar_fleet.gate.checks.check_trees import CheckTree
from radar_fleet.gate.checks.checkout import Checkout
from radar_fleet.system.files import replace_file

# Who and where the user is, and how packages are reached from here.
_INHERITED = re.compile(
    r"USER|LOGNAME|LANG(UAGE)?|LC_\w+|TZ|(?i:(https?|all|no)_proxy)|\w*(CA_BUNDLE|CA_CERTS|CAINFO)"
    r"|\w*SSL_CERT_(FILE|DIR)|PIP_(CERT|\w*INDEX\w*|FIND_LINKS|TRUSTED_HOST|\w*TIMEOUT)"
    r"|UV_(\w*INDEX\w*|FIND_LINKS|NATIVE_TLS|OFFLINE)|(?i:npm_config_(registry|cafile))"
    r"|COREPACK_NPM_REGISTRY|GO(PROXY|SUMDB|PRIVATE|NOSUMDB|NOPROXY|TOOLCHAIN)|RUSTUP_\w+"
    rf"|PYENV_VERSION|{'|'.join(toolchains.ROOT_VARIABLES)}"
)
_CREDENTIAL_LINE = re.compile(r"^.*(auth|token|passw|secret|key)[\w\"' -]*[=:].*\n?", re.I | re.M)
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s]+@")
_PROGRAM = re.compile(r"""(?<![\w.:/$}-])~?/[^\s;&|()<>'"`]+""")

# The files and programs that mean a download cache will be of use.
_USERS = {
    "cargo": r"Cargo\.toml|\bcargo\b",
    "go": r"go\.mod|\bgo ",
    "m2": r"\bmvnw?\b",
    "uv": r"\buvx?\b",
    "pip": r"\b(pip3?|tox|nox)\b",
    "npm": r"\b(npm (ci|i|install|exec)|npx)\b",
}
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
        self._folder = folder

    @cached_property
    def env(self) -> dict[str, str]:
        env = {
            name: _URL_LOGIN.sub("", value)
            for name, value in os.environ.items()
            if _INHERITED.fullmatch(name) and not _CREDENTIAL_LINE.match(f"{name}=")
        }
        path = os.pathsep.join(map(str, toolchains.search_path(os.environ)))
        # Python warns when it cannot link from uv's cache, which is on another mount.
        return {**env, "PATH": path, "HOME": str(self.home), "CI": "1", "UV_LINK_MODE": "copy"}

    def root(self, tree: CheckTree) -> Path:
        """Where a check finds its tree: at the checkout's path, which editable installs name."""
        return self.checkout.path

    @property
    def store(self) -> Path:
        return _STORE

    @property
    def lends(self) -> bool:
        return sandbox.has_overlay()

    def shows(self, path: Path) -> bool:
        return self._mounts.shows(path)

    @cached_property
    def _mounts(self) -> sandbox.Mounts:
        mounts = sandbox.Mounts({Path("/proc"): ("--proc",), Path("/dev"): ("--dev",)})
        for folder in (*SYSTEM, Path("/sys")):
            if folder.is_symlink():
                mounts.add(folder, "--symlink", os.readlink(folder))
            elif folder.exists():
                mounts.bind(folder, folder)
        # The sandbox's root is itself a tmpfs, so a plain folder in it is private.
        for folder in {Path("/tmp"), Path("/var/tmp"), self.home} - {Path("/")}:
            mounts.add(folder, "--tmpfs" if mounts.shows(folder) else "--dir")
        named = [Path(v) for n, v in self.env.items() if re.search("CERT|CA_|CAINFO|LINKS", n)]
        pythons = [self.checkout.path / name / "bin/python" for name in self.checkout.environments]
        needs = [
            *toolchains.toolchains(os.environ),
            *(path for python in pythons for path in toolchains.needs_of(python, self.home)),
            *(path for path in named if path.is_absolute() and os.path.exists(path)),
            Path("/etc/resolv.conf"),
            *self.checkout.stores[1:],
        ]
        self._show(mounts, needs)
        for path in self.checkout.project.sandbox_read:
            for alias in {path, path.resolve()} - {self.checkout.path, Path("/")}:
                mounts.bind(alias, alias)
        if mounts.shows(self.config.home.resolve()):
            mounts.hide(self.config.home.resolve())
        mounts.bind(self.checkout.stores[0], _STORE)
        for name, copy in self._index_settings():
            if not mounts.shows(self.home / name):
                mounts.bind(copy, self.home / name)
        return mounts

    def _show(self, mounts: sandbox.Mounts, paths: Sequence[Path]) -> None:
        root = self.checkout.path
        real = [path.resolve() if within(path, [root]) else path for path in paths]
        mounts.show(path for path in real if not within(path.resolve(), [root]))

    def _index_settings(self) -> Iterator[tuple[str, Path]]:
        """Copies of the settings that name the user's package indexes, without their logins."""
        for name in sandbox.INDEX_SETTINGS:
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                text = (self.home / name).read_text(errors="replace")
                data = _CREDENTIAL_LINE.sub("", _URL_LOGIN.sub("", text)).encode()
                copy = self._folder / name.replace("/", "-")
                if not copy.exists() or copy.read_bytes() != data:
                    replace_file(copy, data)
                yield name, copy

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
        self._show(mounts, [*self._programs(command), *self._on_path(env)])
        self._supply(mounts, tree, supplies)
        if home:
            mounts.bind(home, self.home, writable=True)
        self._lend_caches(mounts, command)
        provision.place_files(tree.path, files)
        apart = ("--unshare-ipc", "--die-with-parent", "--chdir", str(root))
        argv = sandbox.command(*mounts.options(), *apart, "--", _bash(), "-c", command)
        return command_process.run(argv, env, self.config.verify_timeout)

    def _environment(
        self, tree: CheckTree, own: Mapping[str, str], supplies: Sequence[Supply]
    ) -> dict[str, str]:
        root = self.root(tree)
        env = {**self.env, "GIT_CONFIG_SYSTEM": f"{root}/.git/defaults", **own}
        for supply in supplies:
            env = provision.activate(supply.source, env, at=root)
        return env

    def _programs(self, command: str) -> Iterator[Path]:
        """The user has named these by their full paths, so they are meant to run."""
        for word in _PROGRAM.findall(command):
            path = Path(os.path.normpath(os.path.expanduser(word)))
            if os.path.isfile(path) and (os.access(path, os.X_OK) or path.suffix in (".sh", ".py")):
                yield from toolchains.needs_of(path, self.home)

    def _on_path(self, env: Mapping[str, str]) -> list[Path]:
        return toolchains.toolchains(env) if "PATH" in self.checkout.project.env else []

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
        for name in sandbox.CACHES:
            cache = self.home / name
            if (
                any(re.search(rf"\b{tool}\b", name) for tool in used)
                and cache.is_dir()
                and self.lends
            ):
                mounts.lend(cache.resolve(), cache)


def _bash() -> str:
    return "/bin/bash" if os.path.exists("/bin/bash") else shutil.which("bash") or "bash"


class NoSandbox(CheckSandbox):
    """With `sandbox = "off"`: the same tree and environment, and the user's own rights."""

    lends = False

    def root(self, tree: CheckTree) -> Path:
        return tree.path

    @property
    def store(self) -> Path:
        return self.checkout.stores[0]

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
        from radar_fleet.gate.checks import unconfined

        for supply in supplies:
            for name in supply.names:
                source = supply.source / name
                provision.copy(
                    source.resolve() if supply.made_at == supply.source else source,
                    tree.path / name,
                )
                unconfined.relocate(tree.path / name, supply.made_at, tree.path)
        provision.place_files(tree.path, files)
        env = self._environment(tree, env, supplies)
        argv = [_bash(), "-c", command]
        return unconfined.run(argv, env, self.config.verify_timeout, tree, self.checkout.path)
