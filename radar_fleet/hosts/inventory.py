"""Reading hosts from an Ansible inventory, through Ansible, which knows all of its formats."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from radar_fleet.config.reading import suggestion
from radar_fleet.errors import RadarError

ROLE_GROUP = "radar_hosts"  # the group that ansible/playbook.yml prepares
ROLE_USER = "radar"  # and the account that it creates by default
TIMEOUT = 120

_SSH_SETTINGS = (
    "ansible_ssh_private_key_file",
    "ansible_private_key_file",
    "ansible_ssh_common_args",
    "ansible_ssh_extra_args",
    "ansible_ssh_args",
)
_OVER_SSH = ("ssh", "smart", "paramiko", "paramiko_ssh", "libssh")


class InventoryHost(NamedTuple):
    name: str
    ssh: str
    ignored: list[str]  # its Ansible variables that only an SSH config can express


def read_inventory(
    file: Path, group: str | None = None, user: str | None = None
) -> list[InventoryHost]:
    """The SSH hosts of `group`: by default the playbook's group, or all if there is none."""
    groups = _list(file)
    variables = groups.pop("_meta", {}).get("hostvars", {})
    prepared = _members(groups, ROLE_GROUP)
    if group and group not in groups:
        raise RadarError(f"{file} has no hosts in a group {group}.", suggestion(group, groups))
    entries = [
        _entry(name, variables.get(name, {}), user, name in prepared)
        for name in _members(groups, group or (ROLE_GROUP if prepared else "all"))
        if variables.get(name, {}).get("ansible_connection", "ssh").split(".")[-1] in _OVER_SSH
    ]
    if not entries:
        raise RadarError(f"{file} lists no host that is reached over SSH.", "Check the file.")
    return entries


def _list(file: Path) -> dict[str, Any]:
    if not file.exists():  # Ansible would read a name with a comma as a list of hosts.
        raise RadarError(f"There is no inventory {file}.", "Check the path.")
    if not (program := shutil.which("ansible-inventory")):
        raise RadarError(
            "ansible-inventory, which reads inventories, is not on PATH.",
            "Install ansible-core, or add each host with `radar host add`.",
        )
    strict = {"ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "1", "ANSIBLE_NOCOLOR": "1"}
    try:
        done = subprocess.run(
            [program, "--list", "--inventory", file.absolute()],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=os.environ | strict,
            timeout=TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise RadarError(f"Ansible took over {TIMEOUT} s to read {file}.") from None
    if done.returncode:
        cause = f"Ansible cannot read {file}:\n{done.stderr.strip()[:2000]}"
        raise RadarError(cause, "Correct the file.")
    # Ansible wraps the text that comes from a dynamic inventory.
    listed: dict[str, Any] = json.loads(
        done.stdout, object_hook=lambda value: value.get("__ansible_unsafe", value)
    )
    return listed


def _members(groups: dict[str, Any], name: str) -> list[str]:
    group = groups.get(name, {})
    below = (host for child in group.get("children", ()) for host in _members(groups, child))
    return list(dict.fromkeys([*group.get("hosts", ()), *below]))


def _entry(name: str, variables: dict[str, Any], user: str | None, prepared: bool) -> InventoryHost:
    def value(*keys: str) -> str | None:
        key = next((key for key in keys if variables.get(key)), None)
        if key and (isinstance(variables[key], dict) or "{{" in str(variables[key])):
            raise RadarError(
                f"The {key} of {name} is a template or a vault secret, which only a play can read.",
                "Give it a plain value, or add the host with `radar host add`.",
            )
        return key and str(variables[key]).strip()

    # On a server that the role prepared, ansible_user is the administrator, not the agents.
    user = user or value("radar_host_user") or (ROLE_USER if prepared else None)
    user = user or value("ansible_user", "ansible_ssh_user")
    address = value("ansible_host", "ansible_ssh_host") or name
    account = f"{user}@" if user else ""
    ssh = account + address
    if port := value("ansible_port", "ansible_ssh_port"):
        ssh = f"ssh://{account}{f'[{address}]' if ':' in address else address}:{port}"
    return InventoryHost(name, ssh, [key for key in _SSH_SETTINGS if variables.get(key)])
