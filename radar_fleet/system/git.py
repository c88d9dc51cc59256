"""Running git so that no inherited setting, hook or prompt can steer or stall it."""

import functools
import os
import select
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, ClassVar

from radar_fleet.errors import GitError

TIMEOUT = 600.0
_LOOK_UP = 0.2  # seconds between looks at whether the caller still wants the result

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
    "i18n.commitEncoding=UTF-8",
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

    # Raises if the caller has been cancelled, which ends the command that it waits for.
    check_cancelled: ClassVar[Callable[[], None]] = staticmethod(lambda: None)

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
        stdin: "bytes | IO[bytes]" = b"",
        stdout: "IO[bytes] | None" = None,
        env: Mapping[str, str] | None = None,
        check: bool = True,
        timeout: float = TIMEOUT,
        finish: bool = False,
    ) -> "subprocess.CompletedProcess[bytes]":
        """With `finish`, it runs to its end even if the caller is cancelled."""
        verb = next((word for word in args if word[:1] != "-" and "=" not in word), args[0])
        deadline = time.monotonic() + timeout
        with subprocess.Popen(
            self.argv(*args),
            stdin=(subprocess.PIPE if isinstance(stdin, bytes) else stdin),
            stdout=stdout or subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**self.env, **env} if env else self.env,
            # Ctrl-C at the terminal must not stop git halfway through a write.
            start_new_session=True,
        ) as process:
            if process.stdin and isinstance(stdin, bytes):
                # `communicate` would stop writing the input once it had timed out.
                _feed(process.stdin, stdin)
                process.stdin = None
            try:
                while (streams := _output_of(process)) is None:
                    if time.monotonic() > deadline:
                        raise GitError(f"git {verb} took over {timeout:.0f} s in {self.path}.")
                    if not finish:
                        Git.check_cancelled()
            except BaseException:
                if not finish or time.monotonic() > deadline:
                    _end(process)
                raise
        done = subprocess.CompletedProcess(args, process.returncode, *streams)
        if check and done.returncode:
            said = (done.stderr or done.stdout or b"").decode(errors="replace").strip()
            raise GitError(f"git {verb} failed in {self.path}: {said[-2000:]}")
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

    def refs(self, *patterns: str) -> dict[str, str]:
        """The refs that match, each with its object."""
        rows = self.text("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
        return {ref: oid for ref, _, oid in (row.partition(" ") for row in rows.split("\n")) if ref}

    def set_refs(self, refs: Mapping[str, str | None]) -> None:
        """Change all of these or none. None deletes."""
        if refs:
            lines = (f"update {r} {oid}\n" if oid else f"delete {r}\n" for r, oid in refs.items())
            self.run("update-ref", "--stdin", stdin=os.fsencode("".join(lines)), finish=True)

    def whole(self, commits: Collection[str], but: Sequence[str]) -> set[str]:
        """Those of `commits` that lack no object. The history of `but` is taken on trust."""

        def read(some: Collection[str], check: bool = False) -> bool:
            args = ("rev-list", "--objects", "--quiet", "--stdin", "--not", *but)
            listed = "".join(f"{commit}\n" for commit in some).encode()
            return not self.run(*args, stdin=listed, check=check).returncode

        if not commits or read(commits):
            return set(commits)
        read([], check=True)  # a repository that cannot be read just now has lost nothing
        return {commit for commit in commits if read([commit])}

    def is_ancestor(self, older: str, newer: str) -> bool:
        if older == newer:
            return True
        return self.run("merge-base", "--is-ancestor", older, newer, check=False).returncode == 0

    def commit_tree(self, tree: str, parent: str, message: str) -> str:
        """An internal commit: fixed identity, never signed."""
        args = ("commit-tree", "--no-gpg-sign", "-p", parent, tree)
        return self.text(*args, stdin=message.encode(errors="replace"), env=INTERNAL_IDENTITY)


def _feed(pipe: IO[bytes], data: bytes) -> None:
    def write() -> None:
        with suppress(BrokenPipeError), pipe:
            pipe.write(data)

    if len(data) <= select.PIPE_BUF:
        write()
    else:
        threading.Thread(target=write, daemon=True).start()


def _output_of(process: "subprocess.Popen[bytes]") -> tuple[bytes, bytes] | None:
    try:
        return process.communicate(timeout=_LOOK_UP)
    except subprocess.TimeoutExpired:
        return None


def _end(process: "subprocess.Popen[bytes]") -> None:
    """End git and all that it started. On SIGTERM it removes its locks and half-written files."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        try:
            process.wait(2)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
