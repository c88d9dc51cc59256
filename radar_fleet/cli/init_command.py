"""`radar init`."""

import os
from pathlib import Path

from radar_fleet.cli.common import Json, emit, with_session
from radar_fleet.operations.projects import choose_project
from radar_fleet.session import Session


@with_session
async def init(session: Session, as_json: Json = False) -> None:
    """Create the registry and a commented config.toml, and take up the repository you are in.

    It overwrites nothing, and `task new` and `run` work without it.

    Example:
      radar init
    """
    from radar_fleet.agents.catalog import TRAITS, find_agents
    from radar_fleet.config.editing import create_config
    from radar_fleet.errors import RadarError
    from radar_fleet.repo.repository import find_repository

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
