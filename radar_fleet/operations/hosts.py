"""The configured hosts: listing, draining and removing them."""

from typing import Any

from radar_fleet.config import LOCAL, Config, Host
from radar_fleet.config.editing import drop_entry, edit_config, restore_entry, set_entry
from radar_fleet.config.reading import suggestion
from radar_fleet.errors import RadarError
from radar_fleet.registry import attempts, coordinator_lock, fleet
from radar_fleet.session import Session


def named(config: Config, name: str) -> Host:
    if name not in config.hosts:
        raise RadarError(f"There is no host {name}.", suggestion(name, config.hosts))
    return config.hosts[name]


async def at_work(session: Session, name: str) -> list[str]:
    """The attempts whose work only this host has."""
    return [a.id for a in await attempts.unsettled_on(session.registry, name)]


async def roster(session: Session) -> list[dict[str, Any]]:
    seen = await fleet.known_hosts(session.registry)
    busy = [attempt.host for attempt in await attempts.unsettled(session.registry)]
    hosts = []
    for name, host in session.config.hosts.items():
        row = seen[name]
        state = "unreachable" if row.problem else "reached" if row.reached_at else "not reached yet"
        hosts.append(
            {
                "name": name,
                "ssh": None if host.is_local else host.ssh or name,
                "slots": host.slots,
                "busy": busy.count(name),
                "agents": row.agents,
                "drain": host.drain,
                "state": "drained" if host.drain else state,
                "problem": row.problem,
                "reached_at": row.reached_at,
            }
        )
    return hosts


async def save_host(session: Session, name: str, values: dict[str, Any]) -> list[str]:
    """Returns what the user should know about `local`, which the first other host replaces."""
    notes: list[str] = []
    unfinished = await at_work(session, LOCAL)
    with edit_config(session.config.home) as document:
        restore_entry(document, session.config.home, "hosts", name)
        if name != LOCAL and not document.get("hosts"):
            notes = ["Agents no longer start on this machine; `radar host add local` lets them."]
            if unfinished:
                set_entry(document, "hosts", LOCAL, {"drain": True})
                notes = [f"local is drained, and will still finish {', '.join(unfinished)}."]
        set_entry(document, "hosts", name, values)
    _announce(session)
    return notes


async def set_drain(session: Session, name: str, drain: bool) -> list[str]:
    if named(session.config, name).drain != drain:
        await save_host(session, name, {"drain": drain or None})
    return await at_work(session, name)


async def remove_host(session: Session, name: str, force: bool) -> Host:
    host = named(session.config, name)
    if host.is_local and len(session.config.hosts) == 1:
        raise RadarError("local is the host for as long as there is no other.", "Add one first.")
    if not force and (busy := await at_work(session, name)):
        raise RadarError(
            f"{name} holds the only copy of the work of {', '.join(busy)}.",
            f"Run `radar host drain {name}` and let a run collect it. If it is gone, pass --force.",
        )
    drop_entry(session.config.home, "hosts", name)
    async with session.registry.transaction() as tx:
        await fleet.forget_host(tx, name)
    _announce(session)
    return host


def _announce(session: Session) -> None:
    session.reload_config()
    coordinator_lock.ring(session.config.home)
