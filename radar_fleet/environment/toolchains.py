"""Which of the user's folders hold programs, as opposed to secrets."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

SYSTEM = tuple(
    Path("/", name)
    for name in ("usr", "etc", "opt", "bin", "sbin", "lib", "lib32", "lib64", "nix", "snap", "gnu")
)

# Version managers, whose shims on PATH lead elsewhere. Never all of ~/.cargo or ~/.local.
_MANAGERS = (
    *(".pyenv", ".rustup", ".rbenv", ".asdf", ".tool-versions", ".sdkman/candidates"),
    *(".nvm", ".volta", ".bun/bin", ".deno/bin", ".cache/node/corepack", ".cache/ms-playwright"),
    *(".local/share/uv/tools", ".local/share/uv/python", ".local/share/pipx", ".local/pipx"),
    *(".local/share/mise", ".local/share/fnm", ".cargo/bin", ".local/bin", ".local/lib", "sdk"),
)
ROOT_VARIABLES = (
    *("PYENV_ROOT", "RUSTUP_HOME", "RBENV_ROOT", "ASDF_DATA_DIR", "NVM_DIR", "VOLTA_HOME"),
    *("MISE_DATA_DIR", "GOROOT", "JAVA_HOME", "UV_PYTHON_INSTALL_DIR", "PLAYWRIGHT_BROWSERS_PATH"),
)

# A folder that holds one of these is an installation through and through.
_INSTALLATION = ("pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jvm.cfg", "Cellar")
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "share")

SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
_HOME = re.compile(r"""(?<![\w/])(~|"?\$(HOME\b|\{HOME\})"?)(?=/)""")
_FULL_PATH = re.compile(r"""(?<![\w.:/$}-])/[^\s;&|()<>'"`\\]+""")
_QUOTED_PATH = re.compile(r"""(?<=['"])/[^'"\n\\]+""")


def home_of(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def search_path(env: Mapping[str, str]) -> list[Path]:
    entries = dict.fromkeys(env.get("PATH", os.defpath).split(os.pathsep))
    return [Path(os.path.normpath(entry)) for entry in entries if entry.startswith("/")]


def toolchains(env: Mapping[str, str]) -> list[Path]:
    """What the programs on PATH need to read, beyond the system's own folders."""
    home = home_of(env)
    found = [home / name for name in _MANAGERS]
    found += [Path(env[name]) for name in ROOT_VARIABLES if env.get(name, "").startswith("/")]
    found += needs_of(Path(sys.executable), home)
    for folder in search_path(env):
        found += _installation(folder, home)
        # Distributions link within their own folders; people link /usr/local/bin to anywhere.
        if not within(folder, SYSTEM) or folder.is_relative_to("/usr/local"):
            with suppress(OSError), os.scandir(folder) as entries:
                links = [Path(entry.path) for entry in entries if entry.is_symlink()]
                found += [path for link in links for path in needs_of(link, home)]
    return _usable(found, home)


def needs_of(program: Path, home: Path) -> list[Path]:
    """The installation of `program`, and of each link on the way to its real file."""
    found: list[Path] = []
    for _ in range(8):
        if not within(program, SYSTEM):
            found += _installation(program.parent, home, program)
        if not os.path.islink(program):
            break
        program = Path(os.path.normpath(program.parent.resolve() / os.readlink(program)))
    return _usable(found, home)


def is_program(path: Path) -> bool:
    return os.path.isfile(path) and (os.access(path, os.X_OK) or path.suffix in SCRIPTS)


def named_in(command: str, home: Path) -> list[Path]:
    """What the programs need that `command` names by their full paths, and so means to run."""
    command = _HOME.sub(lambda found: '"' * (found[0].count('"') % 2) + str(home), command)
    words = {*_FULL_PATH.findall(command), *_QUOTED_PATH.findall(command)}
    programs = filter(is_program, (Path(os.path.normpath(word)) for word in sorted(words)))
    return [path for program in programs for path in needs_of(program, home)]


def pythons(checkout: Path, environments: Iterable[str], home: Path) -> list[Path]:
    """The interpreters that a checkout's environments lead to."""
    programs = (checkout / name / "bin/python" for name in environments)
    return [path for program in programs for path in needs_of(program, home)]


def _usable(paths: Iterable[Path], home: Path) -> list[Path]:
    unique = dict.fromkeys(paths)
    return [path for path in unique if not home.is_relative_to(path) and os.path.exists(path)]


def _installation(folder: Path, home: Path, program: Path | None = None) -> Iterator[Path]:
    prefix = folder.parent
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    elif folder.name == "shims":
        yield prefix
    elif folder.name not in ("bin", "sbin"):
        yield program or folder
    elif any(os.path.exists(prefix / sign) for sign in _INSTALLATION):
        yield prefix
        with suppress(OSError):
            settings = (prefix / "pyvenv.cfg").read_text(errors="replace")
            for base in re.findall(r"^home *= *(/.*?)\s*$", settings, re.M):
                if Path(base) != folder:
                    yield from _installation(Path(base), home)
    else:
        yield folder
        if prefix not in (home, home / ".local"):
            yield from (prefix / name for name in _BESIDE_BIN)
