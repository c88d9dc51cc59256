"""What a tree needs beyond its commit: copied files, and whatever `setup` leaves in it."""

import hashlib
import json
import os
import posixpath
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TypedDict

from radar_fleet.environment.reads import Reads
from radar_fleet.errors import RadarError
from radar_fleet.system.files import remove_tree, replace_file
from radar_fleet.system.git import Git

ENVIRONMENTS = ("node_modules", "venv", ".venv")

# For each ecosystem, the first lockfile found decides.
INSTALLERS = {
    "python": {
        "uv.lock": "uv sync --frozen",
        "poetry.lock": "POETRY_VIRTUALENVS_IN_PROJECT=1 poetry install --no-interaction",
        "pdm.lock": "pdm sync",
        "Pipfile.lock": "PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev",
    },
    "node": {
        "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
        "yarn.lock": "yarn install --frozen-lockfile",
        "bun.lock": "bun install --frozen-lockfile",
        "package-lock.json": "npm ci --no-audit --no-fund",
    },
}
LOCKFILES = tuple(name for installers in INSTALLERS.values() for name in installers)

# Tables of pyproject.toml, each with the flag that asks for one of its sets. Asking for them all
# would fail where two conflict, and fetch gigabytes where one is for a GPU.
_OPTIONAL = {
    "uv.lock": {"project.optional-dependencies": "--extra", "dependency-groups": "--group"},
    "poetry.lock": {"project.optional-dependencies": "--extras", "tool.poetry.extras": "--extras"},
}
_TEST_TOOLS = re.compile(r"""^ *["']?(dev|tests?|testing|lint|typing)["']? *=""", re.M)

# Inputs even when they are absent, since adding one changes what an installer does.
_MANIFEST = re.compile(
    rf"(^|/)({'|'.join(map(re.escape, LOCKFILES))}|package\.json|pnpm-workspace\.yaml|\.npmrc"
    r"|\.yarnrc(\.yml)?|pyproject\.toml|setup\.(py|cfg)|uv\.toml|Pipfile|\.python-version"
    r"|[^/]*requirements[^/]*(/[^/]+)?\.txt|Cargo\.(toml|lock)|go\.(mod|sum|work)"
    r"|Gemfile(\.lock)?|GNUmakefile|[Mm]akefile)$"
)
# A quick first sieve for it.
_ENDINGS = (
    *(".lock", ".json", ".yaml", ".yml", "rc", ".toml", "setup.py", ".cfg", "file", "-version"),
    *(".txt", ".mod", ".sum", ".work"),
)


class Installed(TypedDict):
    """What one run of a setup command read and made."""

    inputs: list[str] | None  # None: every tracked file
    fingerprint: str
    outputs: list[str]


def manifests(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if path.endswith(_ENDINGS) and _MANIFEST.search(path)]


def installer(kind: str, folder: Path) -> str | None:
    lockfile = next((name for name in INSTALLERS[kind] if (folder / name).is_file()), None)
    return lockfile and " ".join([INSTALLERS[kind][lockfile], *_for_tests(lockfile, folder)])


def _for_tests(lockfile: str, folder: Path) -> Iterator[str]:
    """Flags for the test tools that an installer leaves out. Python 3.10 cannot read TOML."""
    file = folder / "pyproject.toml"
    if lockfile not in _OPTIONAL or file.is_symlink() or not file.is_file():
        return
    text = file.read_text("utf-8-sig", errors="replace")
    tables = dict(re.findall(r"^\[([\w.-]+)\](.*?)(?=^\[|\Z)", text, re.M | re.S))
    for table, flag in _OPTIONAL[lockfile].items():
        yield from (f"{flag} {name}" for name in _TEST_TOOLS.findall(tables.get(table, "")))
    if lockfile == "uv.lock" and "tool.uv.workspace" in tables:
        yield "--all-packages"


def infer_setup(tree: Path) -> str | None:
    return " && ".join(filter(None, (installer(kind, tree) for kind in INSTALLERS))) or None


def activate(
    tree: Path, env: Mapping[str, str], names: Iterable[str] = ENVIRONMENTS, at: Path | None = None
) -> dict[str, str]:
    """`env` with the tree's own programs first. `at` is where the command will see the tree."""
    env = dict(env)
    for name in names:
        seen = (at or tree) / name
        if (tree / name / "pyvenv.cfg").exists():
            env.update(VIRTUAL_ENV=str(seen), PATH=f"{seen}/bin:{env.get('PATH', os.defpath)}")
        elif name == "node_modules" and (tree / name).is_dir():
            env["PATH"] = f"{seen}/.bin:{env.get('PATH', os.defpath)}"
    return env


def untracked(git: Git) -> list[str]:
    """Ignored or not. A folder that holds nothing tracked stands for all that is in it."""
    return [path.rstrip("/") for path in git.paths("ls-files", "-z", "--others", "--directory")]


def environments(checkout: Path, names: Iterable[str]) -> list[str]:
    """Those of a checkout's untracked paths that are Python or Node environments."""
    return [
        name
        for name in names
        if os.path.exists(checkout / name / "pyvenv.cfg")
        or (posixpath.basename(name) == "node_modules" and (checkout / name).is_dir())
    ]


def is_vacant(tree: Path, name: str) -> bool:
    """Whether something can be put at `name`: nothing is there, and no link leads elsewhere."""
    path = tree.resolve() / name
    if path.resolve() != path or not path.parent.is_dir():
        return False
    return not path.exists() or (path.is_dir() and not os.listdir(path))


def environments_of(checkout: Path) -> list[str]:
    if not any((checkout / name).is_dir() for name in ENVIRONMENTS):
        return []
    return environments(checkout, untracked(Git(checkout)))


def shared_git_folder(checkout: Path) -> list[Path]:
    """The repository of a checkout that is a linked worktree, and so keeps it elsewhere."""
    if not (checkout / ".git").is_file():
        return []
    return [Path(Git(checkout).text("rev-parse", "--path-format=absolute", "--git-common-dir"))]


def copy(source: Path, target: Path) -> None:
    """Never by hard links, through which a check would write to the original."""
    remove_tree(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    argv = ["cp", "-a", "--no-preserve=ownership", "--reflink=auto", "--", str(source), str(target)]
    if said := subprocess.run(argv, capture_output=True).stderr:
        raise OSError(said.decode(errors="replace").partition("\n")[0])


def place_files(tree: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        path = tree.resolve() / name
        if path.parent.resolve() != path.parent or path.is_dir():
            cause = f"{name} cannot be copied into the tree: a link or a folder is in its way."
            raise RadarError(cause, "Remove that from the work, or change `copy`.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(data)
        path.chmod(0o700 if data.startswith(b"#!") else 0o600)


class Setup:
    """A setup command in a checked-out tree. Its inputs are the files that it is seen to read."""

    def __init__(
        self, git: Git, command: str, env: Mapping[str, str], files: Mapping[str, bytes]
    ) -> None:
        self.git = git
        self.command = command
        self._files = files
        self._terms = repr((command, sorted(env.items()), sorted(files.items())))

    @cached_property
    def tracked(self) -> dict[str, str]:
        """Each file's mode and object."""
        rows = (row.partition("\t") for row in self.git.paths("ls-files", "-z", "--stage"))
        return {path: entry for entry, _, path in rows}

    @cached_property
    def _folders(self) -> dict[str, set[str]]:
        folders: dict[str, set[str]] = {"": set()}
        for path in self.tracked:
            while path:
                path, name = posixpath.split(path)
                folders.setdefault(path, set()).add(name)
        return folders

    def _fingerprint(self, inputs: Iterable[str] | None) -> str:
        paths = self.tracked if inputs is None else {*inputs, *manifests(self.tracked)}
        seen = [(p, self.tracked.get(p) or sorted(self._folders.get(p, ()))) for p in sorted(paths)]
        return hashlib.sha256(ascii((self._terms, seen)).encode()).hexdigest()

    def matches(self, installed: Installed) -> bool:
        """Whether running it now would only repeat `installed`."""
        return installed["fingerprint"] == self._fingerprint(installed["inputs"]) and all(
            path not in self.tracked and path not in self._folders
            for path in installed["outputs"]
            if path not in self._files
        )

    @contextmanager
    def watch(self) -> Iterator[Installed]:
        """Run the command inside this block, in a clean tree. Leaving it fills in the record."""
        installed = Installed(inputs=None, fingerprint="", outputs=[])
        reads = Reads(self.git.path, self._folders)
        try:
            yield installed
        finally:
            seen = reads.finish()
        if seen is not None:
            installed["inputs"] = sorted(p for p in seen if p in self.tracked or p in self._folders)
        installed["fingerprint"] = self._fingerprint(installed["inputs"])
        installed["outputs"] = [path for path in untracked(self.git) if path not in self._files]


def read_record(record: Path) -> Installed | None:
    with suppress(FileNotFoundError):
        installed: Installed = json.loads(record.read_bytes())
        return installed
    return None


def write_record(record: Path, installed: Installed) -> None:
    replace_file(record, json.dumps(installed).encode())


def provisioned(record: Path) -> list[str]:
    """What was put into an agent's tree for it, and is no part of its work."""
    installed = read_record(record)
    return installed["outputs"] if installed else []


class Provision:
    """Readies an agent's tree. `record` remembers, from one attempt to the next, what is in it."""

    def __init__(
        self,
        git: Git,
        record: Path,
        setup: str | None,
        env: Mapping[str, str],
        files: Mapping[str, bytes],
    ) -> None:
        self._tree, self._record, self._files = git.path, record, files
        command = infer_setup(git.path) if setup is None else setup
        # These differ from one task to the next, and say nothing about what to install.
        env = {k: v for k, v in env.items() if not k.startswith(("HARNESS_", "RADAR_"))}
        self._setup = Setup(git, command, env, files) if command else None
        self.kept: list[str] = []  # what cleaning the tree must spare
        before = read_record(record)
        if self._setup and before and self._setup.matches(before) and self._is_untouched():
            made = [path for path in before["outputs"] if path not in files]
            if all(os.path.lexists(git.path / path) for path in made):
                self.kept, self._setup = made, None
                return
        record.unlink(missing_ok=True)

    def _is_untouched(self) -> bool:
        """An agent that changed a manifest has installed to match, and a reset undoes only one."""
        assert self._setup
        made = self._record.stat().st_mtime_ns
        files = (self._tree / path for path in manifests(self._setup.tracked))
        return all(file.lstat().st_mtime_ns <= made for file in files)

    def set_up(self, run: Callable[[str], None]) -> None:
        """`run` is given the command, if one is due, and raises if that fails."""
        place_files(self._tree, self._files)
        if self._setup:
            with self._setup.watch() as installed:
                run(self._setup.command)
            installed["outputs"] += self._files
            write_record(self._record, installed)
        elif self._files and not self._record.exists():
            write_record(self._record, Installed(inputs=[], fingerprint="", outputs=[*self._files]))
