"""Opening a task: what is checked, and which files it takes along, before it is stored."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from anyio.to_thread import run_sync

from radar_fleet.config import Config, Project
from radar_fleet.config.reading import suggestion
from radar_fleet.errors import RadarError, UsageError
from radar_fleet.gate.acceptance.validation import check_command
from radar_fleet.model import BUILT_IN_AGENTS, GOAL_LIMIT, NewTask, Task
from radar_fleet.operations.projects import choose_project
from radar_fleet.registry import tasks
from radar_fleet.repo.filters import filters_of
from radar_fleet.repo.globs import matcher
from radar_fleet.session import Session

PRIORITY_LIMIT = 10**9
PINNED_LIMIT = 10 << 20  # bytes in all


async def open_task(
    session: Session, new: NewTask, with_files: Sequence[Path] = ()
) -> tuple[Task, list[str]]:
    """The stored task, and warnings about it.

    With no project named, it is the repository that this process is in. `with_files` are pinned.
    """
    session.reload_config()
    project = await choose_project(session, new.project or None)
    pinned = await run_sync(read_pinned, project, with_files)
    new = new._replace(project=project.name, pinned=(*new.pinned, *pinned))
    warnings = await run_sync(check_task, session.config, project, new) + session.warnings
    async with session.registry.transaction() as tx:
        for needed in new.after:
            await tasks.get(tx, needed)
        (opened,) = await tasks.open_tasks(tx, [new])
        return await tasks.get(tx, opened), warnings


def check_task(config: Config, project: Project, new: NewTask) -> list[str]:
    """Warnings about a task that can be opened. Any other is refused."""
    check_fields(config, new)
    return check_command(new.accept, project, new.may_change, [path for path, _ in new.pinned])


def check_fields(config: Config, task: NewTask | Task) -> None:
    check_text(task.goal, "The goal", "Say what the agent is to do.")
    if task.agent is not None:
        check_agent(config, task.agent)
    if abs(task.priority) > PRIORITY_LIMIT:
        raise UsageError(f"A priority is at most {PRIORITY_LIMIT:,} either way.", "Use a smaller.")
    for what, values in (("lock's name", task.locks), ("--may-change pattern", task.may_change)):
        if not all(value.strip() for value in values):
            raise UsageError(f"A {what} is empty.", "Leave it out.")
    try:
        matcher(task.may_change)
    except ValueError as error:
        raise UsageError(f"{error}.", "Write --may-change as a line of .gitignore.") from None


def check_text(text: str, what: str, fix: str) -> None:
    if not text.strip():
        raise UsageError(f"{what} is empty.", fix)
    if len(text) > GOAL_LIMIT:
        cause = f"{what} is over the limit of {GOAL_LIMIT:,} characters."
        raise UsageError(cause, "Commit it as a file, and refer to that.")
    if "\0" in text:
        raise UsageError(f"{what} holds a NUL character.", "Take it out.")


def check_agent(config: Config, name: str) -> None:
    known = list(dict.fromkeys([*config.agents, *BUILT_IN_AGENTS]))
    if name not in known:
        raise RadarError(f"There is no agent {name}.", suggestion(name, known))


def read_pinned(project: Project, files: Iterable[Path | str]) -> tuple[tuple[str, bytes], ...]:
    """Files of the user's checkout as they are now, by their paths in the repository."""
    pinned: dict[str, bytes] = {}
    left = PINNED_LIMIT
    for file in files:
        path = Path(os.path.abspath(project.path / file))
        path = path.parent.resolve() / path.name
        if not path.is_relative_to(project.path) or ".git" in path.relative_to(project.path).parts:
            raise UsageError(f"{file} is not in {project.path}.", "Put it where it is to land.")
        if not path.is_file():
            raise UsageError(f"{file} is not a file.", "Pass --with once for each file.")
        if (left := left - path.stat().st_size) < 0:
            cause = f"The files to pin come to over {PINNED_LIMIT >> 20} MB."
            raise UsageError(cause, "Commit them instead.")
        pinned[str(path.relative_to(project.path))] = _as_committed(project.path, path)
    return tuple(pinned.items())


def _as_committed(checkout: Path, path: Path) -> bytes:
    """The file as `git add` would store it, so that no host sees what a filter hides."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check its mode.") from None
    with filters_of(checkout) as filters:
        return filters.as_added(str(path.relative_to(checkout)), data)
