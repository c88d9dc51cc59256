"""Adding a host: from what `ssh` can reach to an entry that works unattended."""

import re
import shlex
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from radar_fleet.config import LOCAL, Config, Host
from radar_fleet.config.reading import NAME, NAME_RULE
from radar_fleet.errors import HostError, RadarError, UsageError
from radar_fleet.hosts import keys, openssh, ssh, streams
from radar_fleet.hosts.link import connect
from radar_fleet.hosts.shipping import program_word
from radar_fleet.operations.doctor.all_checks import remember
from radar_fleet.operations.doctor.host_checks import HostCheck
from radar_fleet.operations.doctor.laptop_checks import Finding
from radar_fleet.operations.hosts import at_work, save_host
from radar_fleet.protocol import HostFacts
from radar_fleet.registry import fleet
from radar_fleet.session import Session

MEMORY_PER_SLOT = 2 << 30  # an agent and one run of a project's tests
MOST_SLOTS = 16
SLURM_SLOTS = 8  # a login node's size says nothing of its cluster's

_INSTALL_TIMEOUT = 300.0

Confirm = Callable[[keys.Offer], None]  # raises unless the key is to be trusted


class Added(NamedTuple):
    host: Host
    facts: HostFacts
    findings: list[Finding]
    notes: list[str]


async def add_host(session: Session, name: str, confirm: Confirm, **options: Any) -> Added:
    """`options` are settings of the host. Those that are None are kept, or else found out."""
    given = {key: value for key, value in options.items() if value is not None}
    before = session.config.hosts.get(name)
    host = _wanted(session.config, name, given)
    if before and _place(before) != _place(host) and (busy := await at_work(session, name)):
        cause = f"{name} cannot be moved or launched another way while it holds {', '.join(busy)}."
        raise RadarError(cause, f"Run `radar host drain {name}`, and let a run collect them.")
    fleet_id = await fleet.fleet_id(session.registry)
    if not host.is_local:
        with _interruptible():
            host = _log_in(host, confirm, "python" in given or host.python != Host(name).python)
    host, facts = await _first_link(host, fleet_id, "transport" in given)
    if "slots" not in given and not before:
        host = host._replace(slots=slots_for(host, facts))
    check = HostCheck(session.config, fleet_id, host)
    await check.run()
    was = (before or Host(name))._asdict()
    values = {key: value for key, value in host._asdict().items() if value != was[key]}
    if host.is_local and "dir" not in given:
        values.pop("dir", None)  # it follows RADAR_HOME
    if "ssh_config" in values:
        values["ssh_config"] = str(host.ssh_config)
    notes = await save_host(session, name, {**values, "slots": host.slots})
    await remember(session, check)
    return Added(host, check.facts or facts, check.findings, notes)


def slots_for(host: Host, facts: HostFacts) -> int:
    if host.launcher == "slurm":
        return SLURM_SLOTS
    return max(1, min(facts["cpus"], facts["memory_free"] // MEMORY_PER_SLOT, MOST_SLOTS))


def _place(host: Host) -> tuple[str, ...]:
    return streams.destination(host), host.dir, host.launcher


def _wanted(config: Config, name: str, given: dict[str, Any]) -> Host:
    if not NAME.fullmatch(name):
        fix = "Name it first, as in `radar host add build1 me@build1.example.org`."
        raise UsageError(f"A host's name {NAME_RULE}.", fix)
    if "ssh" in given and not re.fullmatch(r"[^\s\0-\x1f-][^\s\0-\x1f]{0,300}", given["ssh"]):
        fix = "Give an alias, user@address or user@address:port. Options go in your SSH config."
        raise UsageError(f"{given['ssh'][:80]!r} is not a destination.", fix)
    if given.get("slots", 1) < 1:
        raise UsageError("--slots must be above zero.", "`radar host drain` rests a host.")
    for key in ("dir", "python"):
        if key in given and not given[key].strip():
            raise UsageError(f"--{key} is empty.", "Give it a value, or leave it out.")
    if "ssh_config" in given:
        file = given["ssh_config"] = Path(given["ssh_config"]).expanduser().absolute()
        if not file.is_file():
            raise UsageError(f"There is no SSH config {file}.", "Check the path.")
    host = config.hosts.get(name, Host(name))._replace(**given)
    if name == LOCAL and "dir" not in given and (name not in config.hosts or "ssh" in given):
        own = str(config.home / "worker") if host.is_local else Host(name).dir
        return host._replace(dir=own)
    return host


@contextmanager
def _interruptible() -> Iterator[None]:
    """asyncio holds Ctrl-C back until the next await, which a prompt or ssh would put off."""
    held = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, held)


def _log_in(host: Host, confirm: Confirm, keep_python: bool) -> Host:
    """With the system's ssh, which settles the host keys and says best what is wrong."""
    for _ in range(streams.MOST_JUMPS + 2):
        try:
            python = openssh.find_python(host)
            break
        except streams.HostKeyError:
            if not (offer := keys.first_unknown(host)):
                raise
        confirm(offer)
        keys.trust(offer)
    else:
        raise streams.unknown_key(host)
    if keep_python:
        return host
    if python is None:
        fix = "Install one there, or name it with --python."
        raise HostError(f"No Python 3.10 or newer was found on {host.name}.", fix)
    return host._replace(python=python)


async def _first_link(host: Host, fleet_id: str, keep_transport: bool) -> tuple[Host, HostFacts]:
    if not (host.is_local or keep_transport or host.transport == "openssh"):
        if not ssh.differences(host):
            with suppress(HostError):  # ssh has just logged in, so it may do better
                return host, await _prepare(host, fleet_id)
        host = host._replace(transport="openssh")
    return host, await _prepare(host, fleet_id)


async def _prepare(host: Host, fleet_id: str) -> HostFacts:
    """Ship the worker, and install psutil for it where the shipped copy does not load."""
    async with connect(host, fleet_id) as link:
        if not link.facts["psutil"]:
            pip = ["-m", "pip", "install", "--quiet", "--only-binary=:all:", "--upgrade"]
            command = f"{program_word(host.python)} {shlex.join(pip)} --target site psutil"
            await link.run(command, _INSTALL_TIMEOUT)  # the checks that follow say if it failed
        return link.facts
