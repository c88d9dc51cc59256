"""`radar project`."""

from pathlib import Path
from typing import Annotated

import typer

from radar_fleet.cli.common import Json, emit, with_session
from radar_fleet.config import Project
from radar_fleet.session import Session


@with_session
async def add(
    session: Session,
    name: Annotated[str, typer.Argument(help="What --project will call it.")],
    path: Annotated[Path, typer.Argument(help="Your checkout.")],
    branch: Annotated[
        str | None, typer.Option(metavar="B", help="Where work is published; else the current one.")
    ] = None,
    setup: Annotated[
        str | None, typer.Option(metavar="CMD", help="Prepares a tree; else a lockfile decides.")
    ] = None,
    check: Annotated[str | None, typer.Option(metavar="CMD", help="Gates every landing.")] = None,
    as_json: Json = False,
) -> None:
    """Name a repository, or change the settings of one.

    Example:
      radar project add shop ~/code/shop --check "uv run pytest -q"
    """
    from radar_fleet.operations.projects import add_project

    project = await add_project(session, name, path, branch=branch, setup=setup, check=check)
    emit(_described(project), as_json, f"{name} is {project.path}; work lands on {project.branch}.")


@with_session
async def list_projects(session: Session, as_json: Json = False) -> None:
    """List the projects that are configured or have been used.

    Example:
      radar project list
    """
    projects = {**session.config.projects, **await session.projects()}.values()
    lines = [
        f"{project.name}  {project.path}  {project.branch or ''}".rstrip() for project in projects
    ]
    said = "\n".join(lines) or "No project yet. `radar task new` in a repository makes it one."
    emit(list(map(_described, projects)), as_json, said)


@with_session
async def remove(
    session: Session,
    name: Annotated[str, typer.Argument(help="A project with no unfinished task.")],
    as_json: Json = False,
) -> None:
    """Drop a project and its settings. Its repository and the record of its tasks stay.

    Example:
      radar project remove shop
    """
    from radar_fleet.operations.projects import remove_project

    project = await remove_project(session, name)
    emit(_described(project), as_json, f"{name} is removed. {project.path} is as it was.")


def _described(project: Project) -> dict[str, str | None]:
    settings = {key: getattr(project, key) for key in ("branch", "setup", "check", "deliver")}
    return {"name": project.name, "path": str(project.path), **settings}
