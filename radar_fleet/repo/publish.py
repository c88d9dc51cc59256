"""Moving a branch forward without disturbing whoever is working on it."""

import functools
import os
from pathlib import Path
from subprocess import CompletedProcess

from radar_fleet.errors import GitError
from radar_fleet.repo.objects import Change, index_line, objects
from radar_fleet.system.git import Git

PUSH_TIMEOUT = 120.0

# Files in a worktree's git folder that show an operation under way on its branch.
_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "rebase-apply": "rebase or `git am`",
    "BISECT_START": "bisect",
}
# Files that name the branches which an operation will return to, while HEAD is detached.
_RETURNS_TO = {
    "rebase-merge/head-name": "rebase",
    "rebase-merge/update-refs": "rebase",
    "rebase-apply/head-name": "rebase",
    "BISECT_START": "bisect",
}


class InTheWay(GitError):
    """The branch cannot move just now. Nothing was changed."""


def fast_forward(git: Git, common: Path, ref: str, old: str, new: str) -> None:
    """Move `ref` from `old` to its descendant `new`. `common` is the repository's git folder."""
    branch = ref.removeprefix("refs/heads/")
    checkouts = []
    for folder in (common, *common.glob("worktrees/*")):
        for name, operation in _RETURNS_TO.items():
            if {ref, branch} & set(read_state(folder / name).split()):
                raise InTheWay(f"a {operation} of {branch} is under way")
        if _head(git, folder) != ref:
            continue
        for name, operation in _UNDER_WAY.items():
            if (folder / name).exists():
                raise InTheWay(f"a {operation} is under way on {branch}")
        if checkout := _checkout(git, common, folder):
            checkouts.append(checkout)
    if len(checkouts) > 1:
        raise InTheWay(f"{branch} is checked out in {len(checkouts)} places")
    if checkouts:
        done = _update_checkout(Git(checkouts[0], git.env), branch, old, new)
    else:
        done = git.run("update-ref", "-m", "radar: Fast-forward", ref, new, old, check=False)
    if done.returncode:
        raise InTheWay(_explain(done.stderr.decode(errors="replace")))


def _update_checkout(git: Git, branch: str, old: str, new: str) -> CompletedProcess[bytes]:
    merge = functools.partial(
        git.run,
        *("-c", f"branch.{branch}.mergeOptions=", "merge", "--quiet", "--ff-only"),
        *("--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", new),
        env={"GIT_REFLOG_ACTION": "radar"},
        finish=True,  # cut short, it would leave the user's files half changed
        check=False,
    )
    done = merge()
    # git refuses to replace a file even with its own content, as when a pinned test lands.
    if done.returncode and (same := _already_there(git, old, new)):
        stage = functools.partial(git.run, "update-index", "-z", "--index-info", check=False)
        if not stage(stdin=b"".join(index_line(c.path, c.new) for c in same)).returncode:
            done = merge()
            if done.returncode:
                stage(stdin=b"".join(index_line(c.path, c.old) for c in same))
            else:
                git.run("update-index", "-q", "--refresh", check=False)
    return done


def _already_there(git: Git, old: str, new: str) -> list[Change]:
    """The changes whose files are unstaged, and already as `new` has them."""
    staged = set(git.paths("diff-index", "--cached", "-z", "--name-only", old))
    changes = [c for c in objects(git).changes(old, new) if c.path not in staged]
    changes = [c for c in changes if "\n" not in c.path and os.path.isfile(git.path / c.path)]
    names = os.fsencode("".join(f"./{change.path}\n" for change in changes))
    held = git.run("hash-object", "--stdin-paths", stdin=names, check=False).stdout.decode().split()
    return [c for c, there in zip(changes, held, strict=False) if c.new and c.new.oid == there]


def push(git: Git, remote: str, ref: str, commit: str) -> None:
    """Fast-forward `ref` on `remote`. With a full refspec and no plus, no setting can force it."""
    git.run(
        *("push", "--quiet", "--no-follow-tags", "--no-signed", "--", remote, f"{commit}:{ref}"),
        env={"SSH_ASKPASS_REQUIRE": "never", "GIT_ASKPASS": "", "GCM_INTERACTIVE": "never"},
        timeout=PUSH_TIMEOUT,
    )


def read_state(path: Path) -> str:
    """One of the small files in a git folder. Empty if it is not there."""
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return ""


def _head(git: Git, folder: Path) -> str:
    head = read_state(folder / "HEAD").removeprefix("ref: ")
    if head == "refs/heads/.invalid":  # a reftable repository keeps the real one elsewhere
        asked = git.run(f"--git-dir={folder}", "symbolic-ref", "-q", "HEAD", check=False)
        return os.fsdecode(asked.stdout).strip()
    return head


def _checkout(git: Git, common: Path, folder: Path) -> Path | None:
    """Where the files of the worktree with this git folder are. None if it has none."""
    if folder != common:
        link = folder / read_state(folder / "gitdir")
        if link.exists():
            return link.parent
        if (folder / "locked").exists():
            raise InTheWay(f"its checkout {link.parent} is not there just now")
        return None
    if (git.path / ".git").is_dir() or git.text("rev-parse", "--absolute-git-dir") == str(common):
        return git.path
    first = git.text("worktree", "list", "--porcelain", "-z").partition("\0\0")[0].split("\0")
    return None if "bare" in first else Path(first[0].removeprefix("worktree "))


def _explain(said: str) -> str:
    if files := [line.strip() for line in said.splitlines() if line.startswith("\t")]:
        more = f" and {len(files) - 5} more" if len(files) > 5 else ""
        return f"your local changes to {', '.join(files[:5])}{more} are in the way"
    return "git said: " + said.strip().partition("\n")[0]
