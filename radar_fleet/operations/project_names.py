"""Checking a project's name. It is apart from `projects` so that `task list` need not load git."""

from radar_fleet.config.reading import suggestion
from radar_fleet.errors import RadarError
from radar_fleet.session import Session


async def require_project(session: Session, name: str | None) -> None:
    if name and name not in (names := {*await session.projects(), *session.config.projects}):
        raise RadarError(f"There is no project {name}.", suggestion(name, sorted(names)))
