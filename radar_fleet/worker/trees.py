"""The trees that agents work in: claimed by one attempt, then reset and used again."""

import contextlib
import itertools
import os
import shutil
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path

from radar_fleet.errors import GitError
from radar_fleet.protocol import Record
from radar_fleet.system.files import remove_tree, write_inside
from radar_fleet.system.patterns import exactly
from radar_fleet.worker.cache import Cache, PlainGit, make_git_dir

# Running a project's tests leaves these, and no project means to commit them.
_LITTER = ("__pycache__/", "/node_modules", "/.venv")
_RESERVE = 2 << 20

_OWN_CONFIG = f"""\
\tbare = false
\texcludesFile = {os.devnull}
\tattributesFile = {os.devnull}
\tquotePath = false
\tlooseCompression = 1
\tsafecrlf = false
[advice]
\taddEmbeddedRepo = false
"""

# The host's user may have no identity, a signer that asks for a passphrase, or a broken hook.
# Their ways with line ends and links would change the files that the agent's git writes.
_AGENT_CONFIG = """\
\tbare = false
\tautocrlf = false
\teol = lf
\tsymlinks = true
\tattributesFile = /dev/null
\thooksPath = {hooks}
[user]
\tname = radar agent
\temail = agent@localhost
[commit]
\tgpgSign = false
[tag]
\tgpgSign = false
[credential]
\thelper =
[gc]
\tauto = 0
[maintenance]
\tauto = false
"""


class _TreeGit(PlainGit):
    """What it writes is copied into a pack, which is synced instead."""

    def argv(self, *args: str) -> list[str]:
        return super().argv("-c", "core.fsync=none", *args)


def _allow_reading(path: Path) -> None:
    with contextlib.suppress(OSError):  # it may be another user's
        mode = path.lstat().st_mode
        needed = stat.S_IRUSR | (stat.S_IXUSR if stat.S_ISDIR(mode) else 0)
        if mode & needed != needed and not stat.S_ISLNK(mode):
            path.chmod(mode | needed)


class Tree:
    """A work tree with two git directories: the agent's, and the keeper's own, which it trusts."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "tree"
        self.agent_git_dir = folder / "git"
        self.own_git_dir = folder / "own"
        self.provisions = folder / "provisions"
        self.cache = Cache(folder.parent)
        self._owner = folder / "owner"  # a link, since making one is exclusive and atomic

    @property
    def git(self) -> PlainGit:
        env = {"GIT_WORK_TREE": str(self.path), "GIT_LITERAL_PATHSPECS": "1"}
        return _TreeGit(self.path, self.own_git_dir, env)

    @classmethod
    def all(cls, project: Path) -> "list[Tree]":
        names = os.listdir(project) if project.is_dir() else []
        return [cls(project / name) for name in names if name.isdigit()]

    @classmethod
    def of(cls, project: Path, attempt: str) -> "Tree | None":
        return next((tree for tree in cls.all(project) if tree.owner == attempt), None)

    @classmethod
    def claim(cls, project: Path, attempt: str) -> "Tree":
        trees = (cls(project / str(number)) for number in itertools.count())
        return next(tree for tree in trees if tree.take(attempt))

    @property
    def owner(self) -> str | None:
        try:
            return os.readlink(self._owner)
        except FileNotFoundError:
            return None

    def take(self, owner: str) -> bool:
        self.folder.mkdir(exist_ok=True)
        try:
            os.symlink(owner, self._owner)
        except FileExistsError:
            return False
        return True

    def release(self) -> None:
        self._owner.unlink(missing_ok=True)

    def empty(self) -> None:
        for name in os.listdir(self.folder):
            if name != self._owner.name:
                remove_tree(self.folder / name)

    def check_out(self, commit: str) -> None:
        """Make every tracked file as `commit` has it, touching only those that differ."""
        if (self.own_git_dir / "index").exists() and not self.path.is_symlink():
            with contextlib.suppress(GitError, OSError):
                changed = self.git.paths("diff-index", "--cached", "-z", "--name-only", commit)
                if ".gitattributes" in map(os.path.basename, changed):
                    # git leaves a file as it is when only its attributes have changed.
                    self._read_tree(commit)
                    (self.own_git_dir / "index").unlink()
                return self._read_tree(commit)
        self.empty()
        self.path.mkdir()
        make_git_dir(self.own_git_dir, commit, "ref: refs/heads/none", _OWN_CONFIG)
        return self._read_tree(commit)

    def _read_tree(self, commit: str) -> None:
        for name in os.listdir(self.own_git_dir / "objects"):
            if name != "info":  # the last snapshot, which the laptop holds
                remove_tree(self.own_git_dir / "objects" / name)
        self.cache.lend(self.own_git_dir)
        self.git.run("read-tree", "--reset", "-u", commit)

    def clean(self, commit: str, kept: Sequence[str]) -> None:
        """Remove all that is neither tracked nor in `kept`, ignored or not."""
        args = ("clean", "-qffdx", *(f"--exclude={exactly(path)}" for path in kept))
        if self.git.run(*args, check=False).returncode:
            for folder, _, _ in os.walk(self.path):  # Go, for one, leaves read-only folders
                os.chmod(folder, os.stat(folder).st_mode | 0o700)
            self.git.run(*args)
        # git does not see a .git in a folder that it tracks.
        for folder in self.git.paths("ls-tree", "-r", "-d", "-z", "--name-only", commit):
            if os.path.lexists(self.path / folder / ".git"):
                remove_tree(self.path / folder / ".git")

    def make_readable(self) -> None:
        """Give back the right to read where it was taken away. git saves no such mode anyway."""
        _allow_reading(self.path)
        for folder, folders, files in os.walk(self.path):
            for name in (*folders, *files):
                _allow_reading(Path(folder, name))

    def give_repository(self, record: Record) -> None:
        """Make the agent's git directory anew: its own branch, and no remote."""
        git_dir, branch = self.agent_git_dir, f"refs/heads/radar-{record['attempt']}"
        remove_tree(git_dir)
        remove_tree(self.path / ".git")
        hooks = str(git_dir / "hooks").replace("\\", "\\\\").replace('"', '\\"')
        config = _AGENT_CONFIG.format(hooks=f'"{hooks}"')
        make_git_dir(git_dir, record["start"], f"ref: {branch}", config)
        # Codex would mount a placeholder over a missing one, and that now and then fails.
        (git_dir / "hooks").mkdir()
        (git_dir / branch).write_text(f"{record['start']}\n")
        # Filters are run on the laptop alone, whichever of them the host's user has set up.
        (git_dir / "info/attributes").write_text("* -filter\n")
        self.cache.lend(git_dir)
        shutil.copy2(self.own_git_dir / "index", git_dir / "index")
        (self.path / ".git").write_text(f"gitdir: {git_dir}\n")

    def exclude(self, paths: Iterable[str], patterns: Iterable[str]) -> None:
        """Keep these out of the snapshot, and out of the agent's own commits."""
        lines = os.fsencode("\n".join([*_LITTER, *map(exactly, paths), *patterns, ""]))
        for git_dir in (self.own_git_dir, self.agent_git_dir):
            write_inside(git_dir, "info/exclude", lines)

    def set_aside_reserve(self) -> None:
        """Hold some disk, to be given up when a snapshot needs it."""
        file = self.folder / "reserve"
        if not file.exists():
            with file.open("wb") as reserve:
                os.posix_fallocate(reserve.fileno(), 0, _RESERVE)

    def give_up_reserve(self) -> None:
        (self.folder / "reserve").unlink(missing_ok=True)
