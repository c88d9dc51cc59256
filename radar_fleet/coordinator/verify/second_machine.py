"""Asking a host whether a setup fails there too, which is evidence against the work."""

import anyio
from anyio.to_thread import run_sync

from radar_fleet.config import Host, Project
from radar_fleet.coordinator.dispatch import probe_launch
from radar_fleet.gate.checks.network_errors import shows_network_trouble
from radar_fleet.hosts.link import connect
from radar_fleet.registry import fleet
from radar_fleet.repo.store import store_of
from radar_fleet.session import Session


async def setup_fails_on(session: Session, host: Host, project: Project, commit: str) -> bool:
    """False also if the host could not reach its downloads, or gave no answer in time."""
    config, projects = session.config, await session.projects()
    host = await session.host_in_use(host)
    with anyio.move_on_after(2 * config.verify_timeout):
        async with connect(host, await fleet.fleet_id(session.registry)) as link:
            terms = (config, host, link.facts, project, projects, commit, "true")
            launch = await run_sync(probe_launch.in_project, *terms)
            # The work's setup is the agent's code. A name with no sandbox of its own gets radar's.
            launch["agent"]["name"] = probe_launch.TASK
            await link.launch(launch, store_of(config, project))
            ending = (await probe_launch.until(link, launch))["data"]
            return ending["fault"] == "setup" and not shows_network_trouble(ending["detail"])
    return False
