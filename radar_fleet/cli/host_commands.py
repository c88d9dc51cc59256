"""`radar host`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from radar_fleet.cli.common import Json, emit, say, warn, warn_of
from radar_fleet.cli.doctor_command import listed
from radar_fleet.errors import RadarError
from radar_fleet.hosts.inventory import read_inventory
from radar_fleet.operations.hosts import remove_host, roster, set_drain
from radar_fleet.session import Session
from radar_fleet.views.text import count

# SSH is slow to load, so only the commands that connect import it.
if TYPE_CHECKING:
    from radar_fleet.hosts.keys import Offer
    from radar_fleet.operations.new_host import Added, Confirm

Name = Annotated[str, Argument(metavar="NAME", help="The host's name in config.toml.")]
SshConfig = Annotated[
    Path | None, Option(metavar="FILE", help="Instead of ~/.ssh/config.", show_default=False)
]
Fingerprints = Annotated[
    list[str] | None,
    Option("--fingerprint", metavar="SHA256:...", help="Trust a new host key if it is this."),
]


async def add(
    session: Session,
    name: Name,
    dest: Annotated[
        str | None, Argument(metavar="[DEST]", help="What you give to ssh; else NAME.")
    ] = None,
    ssh_config: SshConfig = None,
    fingerprints: Fingerprints = None,
    slots: Annotated[
        int | None, Option(metavar="N", help="Attempts at once; else by its CPUs and memory.")
    ] = None,
    folder: Annotated[
        str | None, Option("--dir", metavar="DIR", help="The worker's folder there.")
    ] = None,
    python: Annotated[
        str | None, Option(metavar="PROGRAM", help="A Python 3.10 or newer there.")
    ] = None,
    transport: Annotated[
        Literal["asyncssh", "openssh"] | None, Option(help="By default, the one that works.")
    ] = None,
    launcher: Annotated[
        Literal["process", "systemd", "slurm"] | None, Option(help="How attempts start.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Connect to a server, look it over, and save it. Run it again to change a host.

    If `ssh DEST` works without a password, this does. `radar host add local` keeps this
    machine at work beside the servers.

    Example:
      radar host add build1 me@build1.example.org
    """
    from radar_fleet.operations.new_host import add_host

    added = await add_host(
        session,
        name,
        _confirmer(fingerprints or []),
        ssh=dest,
        ssh_config=ssh_config,
        slots=slots,
        dir=folder,
        python=python,
        transport=transport,
        launcher=launcher,
    )
    emit(_described(added), as_json, _told(added))


async def import_inventory(
    session: Session,
    file: Annotated[Path, Argument(metavar="INVENTORY", help="In any of Ansible's formats.")],
    group: Annotated[
        str | None, Option(metavar="G", help="By default radar_hosts, or else all.")
    ] = None,
    user: Annotated[str | None, Option(metavar="U", help="The account to log in to.")] = None,
    ssh_config: SshConfig = None,
    fingerprints: Fingerprints = None,
    as_json: Json = False,
) -> int:
    """Add every host of an Ansible inventory. One that fails does not stop the others.

    Example:
      radar host import ansible/inventory.yml
    """
    from radar_fleet.operations.new_host import add_host

    confirm, hosts, failed = _confirmer(fingerprints or []), [], {}
    for entry in read_inventory(file, group, user):
        if entry.ignored:
            ignored = ", ".join(entry.ignored)
            warn(f"{entry.name}: not using {ignored}. Put that in your SSH config.")
        try:
            added = await add_host(
                session, entry.name, confirm, ssh=entry.ssh, ssh_config=ssh_config
            )
        except RadarError as error:
            failed[entry.name] = str(error)
            warn(f"{entry.name} was not added: {error}")
            continue
        hosts.append(_described(added))
        if not as_json:
            say(_told(added))
    summary = f"Added {len(hosts)} of {len(hosts) + len(failed)} hosts."
    emit({"hosts": hosts, "failed": failed}, as_json, summary)
    return 1 if failed else 0


async def list_hosts(session: Session, as_json: Json = False) -> None:
    """List the hosts as they were last seen. `radar doctor` takes a fresh look.

    Example:
      radar host list
    """
    warn_of(session.warnings)
    hosts = await roster(session)
    rows = [("HOST", "SSH", "BUSY", "AGENTS", "STATE")]
    for host in hosts:
        state = ": ".join(filter(None, (host["state"], host["problem"])))
        busy, agents = f"{host['busy']}/{host['slots']}", ", ".join(host["agents"]) or "-"
        rows.append((host["name"], host["ssh"] or "-", busy, agents, state))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    emit(hosts, as_json, "\n".join(lines))


async def drain(
    session: Session,
    name: Name,
    undo: Annotated[bool, Option("--undo", help="Let it take work again.")] = False,
    as_json: Json = False,
) -> None:
    """Start nothing new on a host. What runs there finishes.

    Example:
      radar host drain build1
    """
    busy = await set_drain(session, name, not undo)
    left = f" Still to finish there: {', '.join(busy)}." if busy else ""
    text = f"{name} takes work again." if undo else f"{name} takes no new work.{left}"
    emit({"name": name, "drain": not undo, "attempts": busy}, as_json, text)


async def remove(
    session: Session,
    name: Name,
    force: Annotated[
        bool, Option("--force", help="Although it holds work, as when it is gone for good.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Take a host out of the settings. Nothing on it is deleted.

    Example:
      radar host remove build1
    """
    host = await remove_host(session, name, force)
    text = f"Removed {name}. Its folder {host.dir} is still there."
    if any(other.is_local for other in session.config.hosts.values()):
        text += " Tasks can run on this machine."
    emit({"removed": name, "dir": host.dir}, as_json, text)


def _confirmer(fingerprints: list[str]) -> "Confirm":
    def confirm(offer: "Offer") -> None:
        if offer.fingerprint in map(str.strip, fingerprints):
            return
        shown = f"{offer.target} shows a new host key: {offer.kind} {offer.fingerprint}"
        compare = "`ssh-keygen -l -f /etc/ssh/ssh_host_*_key.pub` on the server prints its own."
        compare = compare.replace("*", offer.kind.lower())
        if not sys.stdin.isatty():
            fix = f"{compare} If they agree, pass --fingerprint {offer.fingerprint}"
            raise RadarError(f"{shown}, which nobody has confirmed.", fix)
        warn(f"{shown}\n{compare}")
        if not typer.confirm("Trust it?", err=True):
            raise RadarError("The key was not trusted.", "Nothing was changed.")

    return confirm


def _described(added: "Added") -> dict[str, Any]:
    host, facts = added.host, added.facts
    return {
        **{key: getattr(host, key) for key in ("name", "ssh", "transport", "slots", "launcher")},
        "agents": facts["agents"],
        "path": facts["path"],
        "findings": [finding._asdict() for finding in added.findings],
    }


def _told(added: "Added") -> str:
    host = added.host
    ready = all(finding.level != "fail" for finding in added.findings)
    verdict = "is ready" if ready else "needs the fixes above before it can work"
    saved = f"Saved {host.name} with {count(host.slots, 'slot')}. It {verdict}."
    return "\n".join([listed(added.findings), saved, *added.notes])
