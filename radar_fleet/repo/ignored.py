"""What is no part of an agent's work: its edits to a feature list, and what the user ignores."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from radar_fleet.system.git import Git


def personal_ignores(git: Git) -> list[str]:
    """The user's ignore patterns that no commit carries, weakest first."""
    named = git.run("config", "--path", "core.excludesFile", check=False).stdout.rstrip(b"\n")
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    own = git.text("rev-parse", "--git-path", "info/exclude")
    lines: list[str] = []
    for file in (os.fsdecode(named) or settings / "git/ignore", own):
        with suppress(OSError):
            lines += (git.path / file).read_text("utf-8-sig", errors="replace").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def without_edits(git: Git, base: str, commit: str, paths: Sequence[str], ref: str) -> str | None:
    """`commit` with `paths` as they are on `base`, or None if it then changes nothing.

    A commit that had to be made is kept under `ref`.
    """
    exact = {"GIT_LITERAL_PATHSPECS": "1"}
    if not git.text("diff-tree", "-r", "--name-only", base, commit, "--", *paths, env=exact):
        return commit
    with tempfile.TemporaryDirectory(prefix="radar-index-") as folder:
        env = exact | {"GIT_INDEX_FILE": f"{folder}/index", "GIT_WORK_TREE": folder}
        git.run("read-tree", commit, env=env)
        git.run("reset", "--quiet", "--no-refresh", base, "--", *paths, env=env)
        tree = git.text("write-tree", env=env)
    if tree == git.text("rev-parse", f"{base}^{{tree}}"):
        return None
    kept = git.commit_tree(tree, base, "The work, without its edits to the list")
    git.run("update-ref", ref, kept)
    return kept
