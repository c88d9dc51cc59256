"""Choosing the project that a command is about, and adding and removing projects."""

import re
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from radar_fleet.config import Project
from radar_fleet.config.editing import drop_entry, edit_config, restore_entry, set_entry
from radar_fleet.config.reading import suggestion
from radar_fleet.errors import RadarError, Refused, UsageError
from radar_fleet.gate.acceptance.validation import check_command
from radar_fleet.model import State
from radar_fleet.registry import attempts, fleet, landings, pauses, tasks
from radar_fleet.repo.repository import check_repository, find_repository
from radar_fleet.session import Session


async def add_project(session: Session, name: str, folder: Path, **settings: str | None) -> Project:
    path, config = find_repository(folder.expanduser()), session.config
    for other in config.projects.values():
        if other.name != name and other.path.resolve() == path:
            raise RadarError(f"{path} is already the project {other.name}.", "Use that name.")
    known = {**config.projects, **await session.projects(removed_too=True)}.get(name)
    # A checkout that has been moved keeps its tasks.
    if known and known.path.resolve() != path and known.path.exists():
        raise RadarError(f"The project {name} is {known.path}.", "Choose another name.")
    given = {key: value for key, value in settings.items() if value is not None}
    branch = check_repository(path, given.get("branch") or (known.branch if known else None))
    if check := given.get("check"):
        project = known or Project(name, path)
        check_command(
            check, project._replace(branch=branch, setup=given.get("setup", project.setup))
        )
    with edit_config(config.home) as document:
        restore_entry(document, config.home, "projects", name)
        set_entry(document, "projects", name, {"path": str(path), **given})
    session.reload_config()
    return await choose_project(session, name)


async def remove_project(session: Session, name: str) -> Project:
    """Drop a project's settings. Its repository, and the record of its tasks, stay."""
    known = {**session.config.projects, **await session.projects()}
    if name not in known:
        raise RadarError(f"There is no project {name}.", suggestion(name, known))
    project = known[name]
    # After a renaming in the file, the registry still has the old name.
    names = [other for other in known if known[other].path.resolve() == project.path.resolve()]
    # The transaction keeps a task from being opened between the look and the removal.
    async with session.registry.transaction() as tx:
        stopping = await tasks.by_id(tx, [a.task for a in await attempts.unsettled(tx)])
        left = [task for task in await tasks.in_states(tx, *State) if not task.finished]
        if busy := [task.name for task in [*left, *stopping.values()] if task.project in names]:
            cause = f"{name} has work that is not finished, such as {busy[0]}."
            raise Refused(cause, "Let it land with `radar run`, or use `radar task cancel`.")
        for each in names:
            drop_entry(session.config.home, "projects", each)
            session.removal_mark(each).parent.mkdir(exist_ok=True)
            session.removal_mark(each).touch()
            await landings.set_behind(tx, each, None)
        for pause in await pauses.active(tx):
            if pause.resource.project in names:
                await pauses.lift(tx, pause.resource)
        tx.log("project_removed", f"{session.who} removed the project {name}")
    session.reload_config()
    return project


async def choose_project(session: Session, name: str | None, folder: Path | None = None) -> Project:
    """The project for new tasks: the one named, else the repository around `folder`."""
    used = await session.projects(removed_too=True)
    known = {**await session.projects(), **session.config.projects}
    if name is None:
        try:
            path = await run_sync(find_repository, folder or Path.cwd())
        except RadarError as error:
            if not known:
                raise
            if len(known) > 1:
                fix = f"Pass --project with one of: {', '.join(known)}."
                raise UsageError(error.cause, fix) from None
            (name,) = known
        else:
            known = {**used, **known}  # a removed project comes back when it is used again
            names = [
                n for n in (*session.config.projects, *used) if known[n].path.resolve() == path
            ]
            name = names[0] if names else _free_name(path, set(known))
            known.setdefault(name, Project(name, path))
    if name not in known:
        fix = f"{suggestion(name, known)} `radar project add NAME PATH` adds one."
        raise RadarError(f"There is no project {name}.", fix)
    project = known[name]._replace(path=known[name].path.resolve())
    before = next((p for p in used.values() if p.path == project.path), None)
    wanted = project.branch or (before.branch if before else None)
    branch = await run_sync(check_repository, project.path, wanted)
    if (await fleet.projects(session.registry)).get(name) != (project.path, branch):
        async with session.registry.transaction() as tx:
            await fleet.save_project(tx, name, project.path, branch)
    session.removal_mark(name).unlink(missing_ok=True)
    return project._replace(branch=branch)


async def project_choices(session: Session) -> dict[str, str]:
    """Each name that a new task can be given, with its label. The one that we are in leads."""
    projects = {**await session.projects(), **session.config.projects}
    choices = {name: name for name in projects}
    with suppress(RadarError):
        here = await run_sync(find_repository, Path.cwd())
        name = next((n for n, p in projects.items() if p.path.resolve() == here), "")
        choices = {name: name or here.name, **choices}
    return choices


def _free_name(path: Path, taken: set[str]) -> str:
    stem = re.sub(r"[^A-Za-z0-9_.-]+", "-", path.name).strip("_.-")[:60] or "project"
    names = (stem if n == 1 else f"{stem}-{n}" for n in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)
