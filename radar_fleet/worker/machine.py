"""What a host is like: the PATH of its user's terminal, its facts, and commands run there."""

import os
import re
import sys
from pathlib import Path

from radar_fleet.agents.catalog import find_agents
from radar_fleet.errors import HostError
from radar_fleet.protocol import HostFacts
from radar_fleet.system.commands import CANNOT_RUN, run
from radar_fleet.system.secrets import Redactor, secret_values
from radar_fleet.worker.layout import Layout

_SHELL_TIMEOUT = 10.0
_OUTPUT_LIMIT = 64 << 10
_ASK_PATH = "echo; echo radar-path; printenv PATH"  # the same in every shell


def run_script(script: str, timeout: float) -> tuple[int, str]:
    code, output = run(["bash", "-c", script], timeout=timeout)
    return code, Redactor(secret_values(os.environ))(output)[-_OUTPUT_LIMIT:]


def terminal_path() -> str:
    """nvm and its like are set up only in interactive shells, by login files or by rc files."""
    login, rc = _shell_path("-l", "-i"), _shell_path("-i")
    rest = [*login, *os.environ.get("PATH", os.defpath).split(":")]
    # What only an rc file adds goes first, or its node would lose to the system's.
    folders = [*(folder for folder in rc if folder not in rest), *rest]
    return ":".join(dict.fromkeys(folder for folder in folders if folder.startswith("/")))


def _shell_path(*flags: str) -> list[str]:
    argv = [os.environ.get("SHELL", "/bin/sh"), *flags, "-c", _ASK_PATH]
    found = re.search(r"^radar-path\n(.*)", run(argv, timeout=_SHELL_TIMEOUT)[1], re.M)
    return found[1].split(":") if found else []


def git_version() -> str:
    code, said = run(["git", "--version"], timeout=_SHELL_TIMEOUT)
    if code == CANNOT_RUN:
        raise HostError(f"{said}.", "Install git there.")
    return said.removeprefix("git version ")


def facts(layout: Layout, git: str, psutil: bool) -> HostFacts:
    memory = re.search(rb"MemAvailable: *(\d+)", Path("/proc/meminfo").read_bytes())
    return HostFacts(
        agents=find_agents(os.environ["PATH"]),
        path=os.environ["PATH"],
        python=sys.version.split()[0],
        git=git,
        psutil=psutil,
        cpus=len(os.sched_getaffinity(0)),
        memory_free=int(memory[1]) << 10 if memory else 0,
        disk_free=layout.disk_free(),
    )
