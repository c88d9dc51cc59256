"""Adding a project to the settings."""

from pathlib import Path

from radar_fleet.config import Project
from radar_fleet.config.editing import edit_config, set_entry
from radar_fleet.coordinator.session import Session
from radar_fleet.errors import RadarError
from radar_fleet.gate.command import check_command
from radar_fleet.gate.repository import check_repository, find_repository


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
    return await session.choose_project(name)
