"""What checks and agents alike get of the machine. Whatever is not listed here, they do not."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from radar_fleet.environment import toolchains
from radar_fleet.environment.sandbox import Mounts
from radar_fleet.environment.toolchains import SYSTEM, home_of
from radar_fleet.system.files import replace_file

# Downloads that builds trust without checking them again, so no write may reach the originals.
CACHES = (
    *(".cargo/registry", ".cargo/git", "go/pkg/mod", ".cache/go-build", ".m2/repository"),
    *(".cache/uv", ".cache/pip", ".npm"),
)
INDEX_SETTINGS = (
    *(".npmrc", ".yarnrc.yml", ".cargo/config.toml", ".config/go/env"),
    *(".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml"),
)

# Who and where the user is, and how packages are reached from here.
_INHERITED = re.compile(
    r"USER|LOGNAME|LANG(UAGE)?|LC_\w+|TZ|(?i:(https?|all|no)_proxy)|\w*(CA_BUNDLE|CA_CERTS|CAINFO)"
    r"|\w*SSL_CERT_(FILE|DIR)|PIP_(CERT|\w*INDEX\w*|FIND_LINKS|TRUSTED_HOST|\w*TIMEOUT)"
    r"|UV_(\w*INDEX\w*|FIND_LINKS|NATIVE_TLS|OFFLINE)|(?i:npm_config_(registry|cafile))"
    r"|COREPACK_NPM_REGISTRY|GO(PROXY|SUMDB|PRIVATE|NOSUMDB|NOPROXY|TOOLCHAIN)|RUSTUP_\w+"
    rf"|PYENV_VERSION|{'|'.join(toolchains.ROOT_VARIABLES)}"
)
# A setting with such a name, and the lines indented under it, on which its value may go on.
_CREDENTIAL_LINE = re.compile(
    r"^( *)(?! ).*(auth|token|passw|secret|key)[\w\"' -]*[=:].*\n?(\1[ \t]+\S.*\n?)*", re.I | re.M
)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]+@")  # up to the last @, as the name may be an address


def variables(env: Mapping[str, str]) -> dict[str, str]:
    inherited = {
        name: _URL_LOGIN.sub("", value)
        for name, value in env.items()
        if _INHERITED.fullmatch(name) and not _CREDENTIAL_LINE.match(f"{name}=")
    }
    path = os.pathsep.join(map(str, toolchains.search_path(env)))
    # Python warns when it cannot link from uv's cache, which is on another mount.
    return {**inherited, "PATH": path, "HOME": str(home_of(env)), "UV_LINK_MODE": "copy"}


def files(
    env: Mapping[str, str], root: Path, *, needs: Iterable[Path], read: Iterable[Path], copies: Path
) -> Mounts:
    """The system, an empty home, toolchains and what they need, all read-only.

    The tree will be at `root`. `read` is what the user has asked for, and `copies` is a folder for
    the settings that name their package indexes, which are shown without their logins.
    """
    home = home_of(env)
    mounts = Mounts({Path("/proc"): ("--proc",), Path("/dev"): ("--dev",)})
    for folder in (*SYSTEM, Path("/sys")):
        if folder.is_symlink():
            mounts.add(folder, "--symlink", os.readlink(folder))
        elif folder.exists():
            mounts.bind(folder, folder)
    # The sandbox's root is itself a tmpfs, so a plain folder in it is private.
    for folder in {Path("/tmp"), Path("/var/tmp"), home} - {Path("/")}:
        mounts.add(folder, "--tmpfs" if mounts.shows(folder) else "--dir")
    named = [Path(v) for n, v in variables(env).items() if re.search("CERT|CA_|CAINFO|LINKS", n)]
    certificates = [path for path in named if path.is_absolute() and os.path.exists(path)]
    tools = toolchains.toolchains(env)
    mounts.show([*tools, *needs, *certificates, Path("/etc/resolv.conf")], outside=root)
    for path in read:
        for alias in {path, path.resolve()} - {root, Path("/")}:
            mounts.bind(alias, alias)
    for name, copy in _index_settings(home, copies):
        if not mounts.shows(home / name):
            mounts.bind(copy, home / name)
    return mounts


def _index_settings(home: Path, copies: Path) -> Iterator[tuple[str, Path]]:
    for name in INDEX_SETTINGS:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            text = (home / name).read_text(errors="replace")
            data = _CREDENTIAL_LINE.sub("", _URL_LOGIN.sub("", text)).encode()
            copy = copies / name.replace("/", "-")
            if not copy.exists() or copy.read_bytes() != data:
                replace_file(copy, data)
            yield name, copy
