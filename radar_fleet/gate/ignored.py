"""Dropping an agent's edits to files that are not its to change, such as a feature list."""

import tempfile
from collections.abc import Sequence

from radar_fleet.system.git import Git


def without_edits(git: Git, base: str, commit: str, paths: Sequence[str], ref: str) -> str | None:
    """`commit` with `paths` as they are on `base`, or None if it then changes nothing.

    A commit that had to be made is kept under `ref`.
    """
    exact = {"GIT_LITERAL_PATHSPECS": "1"}
    if not git.text("diff-tree", "-r", "--name-only", base, commit, "--", *paths, env=exact):
        return commit
    with tempfile.TemporaryDirectory(prefix="radar-index-") as folder:
        env = exact | {"GIT_INDEX_FILE": f"{folder}/index"}
        git.run("read-tree", commit, env=env)
        git.run("reset", "--quiet", "--no-refresh", base, "--", *paths, env=env)
        tree = git.text("write-tree", env=env)
    if tree == git.text("rev-parse", f"{base}^{{tree}}"):
        return None
    kept = git.commit_tree(tree, base, "The work, without its edits to the list")
    git.run("update-ref", ref, kept)
    return kept
