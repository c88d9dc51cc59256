"""`radar init` and `radar project`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from radar_fleet.agents.catalog import TRAITS, find_agents
from radar_fleet.cli.common import Json, emit, or_stdin, warn_of
from radar_fleet.config import Project
from radar_fleet.config.editing import create_config
from radar_fleet.errors import RadarError
from radar_fleet.operations.projects import add_project, choose_project, remove_project
from radar_fleet.repo.repository import find_repository
from radar_fleet.session import Session


async def init(session: Session, as_json: Json = False) -> None:
    """Create the registry and a commented config.toml, and take up the repository you are in.

    It overwrites nothing, and `task new` and `run` work without it.

    Example:
      radar init
    """
    config = session.config
    try:
        repository = find_repository(Path.cwd())
    except RadarError:
        project = None
    else:
        project = await choose_project(session, None, repository)
    created = create_config(config.home)
    commands = [name for name, agent in config.agents.items() if agent.command]
    agents = [*commands, *find_agents(os.environ.get("PATH", os.defpath))]
    lines = [
        f"Settings: {config.file} ({'new' if created else 'kept as it was'})",
        f"Project:  {project.name}, landing on {project.branch} in {project.path}"
        if project
        else "Project:  no git repository is here. `radar project add NAME PATH` adds one.",
        f"Hosts:    {', '.join(config.hosts)}. `radar host add NAME` adds a server.",
        f"Agents:   {', '.join(agents)}"
        if agents
        else f"Agents:   none here. Install one of {', '.join(TRAITS)}, or add a server.",
        "Next:     radar doctor",
    ]
    data = {
        "config": str(config.file),
        "created": created,
        "project": project and project.name,
        "hosts": list(config.hosts),
        "agents": agents,
    }
    emit(data, as_json, "\n".join(lines))


async def add(
    session: Session,
    name: Annotated[str, Argument(help="What --project will call it.")],
    path: Annotated[Path, Argument(help="Your checkout.")],
    branch: Annotated[
        str | None, Option(metavar="B", help="Where work is published; else the current one.")
    ] = None,
    setup: Annotated[
        str | None, Option(metavar="CMD", help="Prepares a tree; else a lockfile decides.")
    ] = None,
    check: Annotated[str | None, Option(metavar="CMD", help="Gates every landing.")] = None,
    as_json: Json = False,
) -> None:
    """Name a repository, or change the settings of one.

    Example:
      radar project add shop ~/code/shop --check "uv run pytest -q"
    """
    setup, check = or_stdin(setup, check)
    project = await add_project(session, name, path, branch=branch, setup=setup, check=check)
    emit(_described(project), as_json, f"{name} is {project.path}; work lands on {project.branch}.")


async def list_projects(session: Session, as_json: Json = False) -> None:
    """List the projects that are configured or have been used.

    Example:
      radar project list
    """
    warn_of(session.warnings)
    projects = {**session.config.projects, **await session.projects()}.values()
    lines = [
        f"{project.name}  {project.path}  {project.branch or ''}".rstrip() for project in projects
    ]
    said = "\n".join(lines) or "No project yet. `radar task new` in a repository makes it one."
    emit(list(map(_described, projects)), as_json, said)


async def remove(
    session: Session,
    name: Annotated[str, Argument(help="A project with no unfinished task.")],
    as_json: Json = False,
) -> None:
    """Drop a project and its settings. Its repository and the record of its tasks stay.

    Example:
      radar project remove shop
    """
    project = await remove_project(session, name)
    emit(_described(project), as_json, f"{name} is removed. {project.path} is as it was.")


def _described(project: Project) -> dict[str, str | None]:
    settings = {key: getattr(project, key) for key in ("branch", "setup", "check", "deliver")}
    return {"name": project.name, "path": str(project.path), **settings}
