"""A task's work as a diff. Only git's own diff runs: no program that a repository names."""

import re
import subprocess
from collections.abc import Iterator, Sequence

from anyio.to_thread import run_sync

from radar_fleet.errors import GitError, RadarError
from radar_fleet.model import Task
from radar_fleet.registry import tasks
from radar_fleet.repo.store import store_of
from radar_fleet.session import Session
from radar_fleet.system.git import Git
from radar_fleet.views import Json
from radar_fleet.views.attempt_objects import find_attempt

_DIFF = ("diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", "--no-color")
_SHORTSTAT = re.compile(r"(\w+)\n (\d+) file[^,\n]*(?:, (\d+) ins[^,\n]*)?(?:, (\d+) del)?")

DIFF_STYLES = {"file": "bold", "meta": "dim", "hunk": "cyan", "add": "green", "remove": "red"}


def own_commit(task: Task) -> str | None:
    """The commit that holds the task's work and nothing else."""
    return None if task.commit_id == task.base else task.landed or task.commit_id


async def task_diff(
    session: Session, task_id: int, *, attempt: str | None = None, limit: int | None = 1_000_000
) -> Json:
    """The latest work, or one attempt's. The patch stops at a line's end before `limit` bytes."""
    task = await tasks.get(session.registry, task_id)
    commit = own_commit(task)
    base = f"{commit}^" if commit and task.landed else task.base
    if attempt is not None:
        chosen = await find_attempt(session.registry, task, attempt)
        base, commit = chosen.base, chosen.commit_id
    files: list[Json] = []
    patch, truncated = "", False
    if base and commit:
        git = store_of(session.config, await session.project(task.project))
        try:
            files = await run_sync(_files, git, base, commit)
        except GitError as error:
            fix = f"Check that the repository of {task.project} is still at {git.checkout.path}."
            if attempt and task.landed:
                fix = "Snapshots are removed 30 days after their task has landed."
            raise RadarError(f"The work of {task.name} cannot be read: {error}", fix) from None
        patch, truncated = await run_sync(_patch, git, base, commit, limit)
    about = {"task": task.name, "base": base, "commit": commit, "files": files}
    sums = {side: sum(file[side] or 0 for file in files) for side in ("added", "removed")}
    return about | sums | {"patch": patch, "truncated": truncated}


def _files(git: Git, base: str, commit: str) -> list[Json]:
    output = git.run(*_DIFF, "--numstat", "-z", base, commit).stdout
    fields = iter(output.decode(errors="replace").split("\0")[:-1])
    return [
        {
            "path": path or f"{next(fields)} => {next(fields)}",  # a rename has two more fields
            "added": None if added == "-" else int(added),
            "removed": None if removed == "-" else int(removed),
        }
        for added, removed, path in (field.split("\t", 2) for field in fields)
    ]


def _patch(git: Git, base: str, commit: str, limit: int | None) -> tuple[str, bool]:
    argv = git.argv("-c", "core.quotePath=false", *_DIFF, "-p", base, commit)
    with subprocess.Popen(argv, stdout=subprocess.PIPE, env=git.env) as process:
        assert process.stdout
        data = process.stdout.read(-1 if limit is None else limit + 1)
        process.kill()
    truncated = limit is not None and len(data) > limit
    if truncated:
        data = data[: data.rfind(b"\n", 0, limit) + 1]
    return data.decode(errors="replace"), truncated


def sizes(git: Git, commits: Sequence[str]) -> dict[str, Json]:
    """How much each commit changes, from one git process. One that is gone is left out."""
    stdin = "".join(f"{commit}\n" for commit in dict.fromkeys(commits)).encode()
    try:
        output = git.run(*_DIFF, "--shortstat", "--stdin", stdin=stdin, check=False).stdout
    except GitError:  # the store is yet to be made, and the checkout is away
        return {}
    return {
        commit: {"files": int(files), "added": int(added or 0), "removed": int(removed or 0)}
        for commit, files, added, removed in _SHORTSTAT.findall(output.decode())
    }


def diff_lines(patch: str) -> Iterator[tuple[str, str]]:
    """Each line with its kind: file, meta, hunk, add, remove or same."""
    in_hunk = False
    for line in patch.split("\n")[:-1]:
        if line.startswith(("diff --git ", "@@")):
            in_hunk = line[0] == "@"
            yield ("hunk" if in_hunk else "file"), line
        else:
            yield ({"+": "add", "-": "remove"}.get(line[:1], "same") if in_hunk else "meta"), line
