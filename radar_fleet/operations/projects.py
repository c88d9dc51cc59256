"""Choosing the project that a command is about, and adding one to the settings."""

import re
from pathlib import Path

from radar_fleet.config import Project
from radar_fleet.config.editing import edit_config, set_entry
from radar_fleet.config.reading import suggestion
from radar_fleet.errors import RadarError, UsageError
from radar_fleet.gate.acceptance.validation import check_command
from radar_fleet.registry import fleet
from radar_fleet.repo.repository import check_repository, find_repository
from radar_fleet.session import Session


async def add_project(session: Session, name: str, folder: Path, **settings: str | None) -> Project:
    path, config = find_repository(folder.expanduser()), session.config
    for other in config.projects.values():
        if other.name != name and other.path.resolve() == path:
            raise RadarError(f"{path} is already the project {other.name}.", "Use that name.")
    known = {**config.projects, **await session.projects()}.get(name)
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
        set_entry(document, "projects", name, {"path": str(path), **given})
    session.reload_config()
    return await choose_project(session, name)


async def choose_project(session: Session, name: str | None, folder: Path | None = None) -> Project:
    """The project for new tasks: the one named, else the repository around `folder`."""
    used = await session.projects()
    known = {**used, **session.config.projects}
    if name is None:
        try:
            path = find_repository(folder or Path.cwd())
        except RadarError as error:
            if not known:
                raise
            if len(known) > 1:
                fix = f"Pass --project with one of: {', '.join(known)}."
                raise UsageError(error.cause, fix) from None
            (name,) = known
        else:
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
    branch = check_repository(project.path, project.branch or (before and before.branch))
    if (await fleet.projects(session.registry)).get(name) != (project.path, branch):
        async with session.registry.transaction() as tx:
            await fleet.save_project(tx, name, project.path, branch)
    return project._replace(branch=branch)


def _free_name(path: Path, taken: set[str]) -> str:
    stem = re.sub(r"[^A-Za-z0-9_.-]+", "-", path.name).strip("_.-")[:60] or "project"
    names = (stem if n == 1 else f"{stem}-{n}" for n in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)
