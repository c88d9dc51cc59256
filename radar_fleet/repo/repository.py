"""Deciding whether a folder is a repository that can be worked on."""

import re
import shlex
from pathlib import Path

from radar_fleet.errors import RadarError
from radar_fleet.repo.bare import TRUNK_NAME
from radar_fleet.system.git import Git

OLDEST_GIT = (2, 38)  # the first with `merge-tree --write-tree`

# What these filters keep outside git would be missing on hosts, or land in the wrong form.
_FILTERS = {"lfs": "Git LFS", "git-crypt": "git-crypt", "annex": "git-annex"}


def git_command(path: Path, *args: str) -> str:
    """A git command for the user to paste, from any folder."""
    return shlex.join(["git", "-C", str(path), *args])


def find_repository(path: Path) -> Path:
    """The top folder of the checkout that holds `path`."""
    if not path.is_dir():
        raise RadarError(f"{path} is not a folder.", "Give the path of a git checkout.")
    found = Git(path).run("rev-parse", "--show-toplevel", check=False)
    if not found.returncode:
        return Path(found.stdout.decode(errors="surrogateescape").removesuffix("\n"))
    said = found.stderr.decode(errors="replace").strip()
    if "not a git repository" in said:
        raise RadarError(
            f"{path} is not in a git repository.",
            "Go to your project's checkout, or run `git init` and make a first commit.",
        )
    if "work tree" in said:
        raise RadarError(
            f"{path} is a bare repository or a git folder, not a checkout.",
            "Use a clone that has its files checked out.",
        )
    raise RadarError(f"git cannot use {path}:\n{said}")


def check_repository(path: Path, branch: str | None) -> str:
    """The branch that work is published to. Raises if the repository cannot be used."""
    git = Git(find_repository(path))
    _check_storage(git)
    branch = _choose_branch(git, branch)
    _check_content(git, f"refs/heads/{branch}")
    return branch


def _check_storage(git: Git) -> None:
    version = re.findall(r"\d+", git.text("version"))[:2]
    if tuple(map(int, version)) < OLDEST_GIT:
        raise RadarError(
            f"git {'.'.join(version)} is too old to merge without a checkout.",
            "Install git {}.{} or newer.".format(*OLDEST_GIT),
        )
    ask = ("rev-parse", "--is-shallow-repository", "--show-object-format")
    shallow, hashes = git.text(*ask).split()
    if shallow == "true":
        raise RadarError(
            f"{git.path} is a shallow clone, so its history cannot be sent to hosts.",
            f"Run `{git_command(git.path, 'fetch', '--unshallow')}`.",
        )
    if hashes != "sha1":
        raise RadarError(
            f"{git.path} names its objects with {hashes}, which is not supported.",
            "Use a repository in git's default format.",
        )
    promises = r"^(extensions\.partialclone|remote\..*\.promisor)$"
    if git.run("config", "--get-regexp", promises, check=False).stdout:
        raise RadarError(
            f"{git.path} is a partial clone, so its history cannot be sent to hosts.",
            "Clone it again without --filter.",
        )


def _choose_branch(git: Git, wanted: str | None) -> str:
    rows = git.text("for-each-ref", "--format=%(HEAD)%(refname:lstrip=2)", "refs/heads")
    is_current = {row[1:]: row[0] == "*" for row in rows.splitlines()}
    if not is_current:
        raise RadarError(f"{git.path} has no commits yet.", "Make a first commit.")
    for name in is_current:
        if TRUNK_NAME.startswith(f"{name}/") or name.startswith(f"{TRUNK_NAME}/"):
            raise RadarError(
                f"Work lands on the branch {TRUNK_NAME}, which git cannot keep beside {name}.",
                f"Rename it: `{git_command(git.path, 'branch', '-m', name, 'old-radar')}`.",
            )
    usable = [name for name in is_current if not f"{name}-".startswith(f"{TRUNK_NAME}-")]
    chosen = wanted or next((name for name in usable if is_current[name]), "")
    if chosen in usable:
        return chosen
    if wanted:
        raise RadarError(
            f"{git.path} has no branch {wanted} to publish to.",
            f"Set the project's `branch` to one of: {', '.join(usable[:10])}.",
        )
    raise RadarError(
        f"{git.path} is not on a branch that work can be published to.",
        "Switch to one, or set the project's `branch`.",
    )


def _check_content(git: Git, ref: str) -> None:
    for entry in git.paths("ls-tree", "-r", "-z", ref):
        if entry.startswith("160000 "):
            name = entry.partition("\t")[2]
            remove = git_command(git.path, "rm", "--cached", "--", name)
            raise RadarError(
                f"{git.path} has a submodule ({name}), and submodules are not supported: "
                "agents and checks would find its folder empty.",
                "Add the submodule as a project of its own, or commit its files directly. If it was"
                f" committed by mistake, run `{remove}` and commit.",
            )
    pattern = rf"^[^#]*[[:space:]]filter=({'|'.join(_FILTERS)})"
    attributes = ":(glob)**/.gitattributes"
    lines = git.run("grep", "-h", "-E", pattern, ref, "--", attributes, check=False).stdout
    for name, product in _FILTERS.items():
        if f"filter={name}".encode() in lines:
            raise RadarError(
                f"{git.path} uses {product}, which is not supported: "
                "agents and checks would not see what those files really hold.",
                "Use a repository that keeps all its files in git itself.",
            )
