"""Running git so that no inherited setting, hook or prompt can steer or stall it."""

import functools
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from radar_fleet.errors import GitError

TIMEOUT = 600.0

# For snapshots and other commits that never land as they are.
INTERNAL_IDENTITY = {
    "GIT_AUTHOR_NAME": "radar",
    "GIT_AUTHOR_EMAIL": "radar@localhost",
    "GIT_COMMITTER_NAME": "radar",
    "GIT_COMMITTER_EMAIL": "radar@localhost",
}

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.fsync=committed,reference",
    "gc.auto=0",
    "maintenance.auto=false",
)
_OPTIONS = tuple(word for setting in _SETTINGS for word in ("-c", setting))

# These say who the user is and how they connect; the rest could point git at another repository.
_KEPT = (
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_EXEC_PATH",
    "GIT_SSH",
    "GIT_SSL",
)


def without_git_variables(env: Mapping[str, str]) -> dict[str, str]:
    return {k: v for k, v in env.items() if not k.startswith("GIT_") or k.startswith(_KEPT)}


@functools.cache
def _program() -> str:
    if found := shutil.which("git"):
        return found
    raise GitError("git is not installed.", "Install git 2.38 or newer.")


class Git:
    """Blocking git commands in one folder. Async callers run them in a thread."""

    def __init__(self, path: Path, env: Mapping[str, str] | None = None) -> None:
        self.path = path
        self.env = {
            **without_git_variables(os.environ),
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_OPTIONAL_LOCKS": "0",
            "GIT_NO_REPLACE_OBJECTS": "1",
            "LC_ALL": "C",
            **(env or {}),
        }

    def argv(self, *args: str) -> list[str]:
        return [_program(), "-C", str(self.path), *_OPTIONS, *args]

    def run(
        self,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        check: bool = True,
        timeout: float = TIMEOUT,
    ) -> "subprocess.CompletedProcess[bytes]":
        try:
            done = subprocess.run(
                self.argv(*args),
                input=stdin,
                capture_output=True,
                env={**self.env, **env} if env else self.env,
                timeout=timeout,
                # Ctrl-C at the terminal must not stop git halfway through a write.
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"git {args[0]} took over {timeout:.0f} s in {self.path}.") from None
        if check and done.returncode:
            said = (done.stderr or done.stdout).decode(errors="replace").strip()
            raise GitError(f"git {args[0]} failed in {self.path}: {said}")
        return done

    def text(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.run(*args, stdin=stdin, env=env).stdout).rstrip("\n")

    def paths(self, *args: str) -> list[str]:
        """The fields that a command given `-z` prints."""
        return self.text(*args).split("\0")[:-1]

    def resolve(self, revision: str) -> str | None:
        """The commit that `revision` names, if any."""
        args = ("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return self.run(*args, check=False).stdout.decode().strip() or None

    def is_ancestor(self, older: str, newer: str) -> bool:
        if older == newer:
            return True
        return self.run("merge-base", "--is-ancestor", older, newer, check=False).returncode == 0

    def commit_tree(self, tree: str, parent: str, message: str) -> str:
        """An internal commit: fixed identity, never signed."""
        args = ("commit-tree", "--no-gpg-sign", "-p", parent, tree)
        return self.text(*args, stdin=message.encode(errors="replace"), env=INTERNAL_IDENTITY)
