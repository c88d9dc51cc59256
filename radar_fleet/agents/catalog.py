"""The built-in agents by name. An adapter is imported only when its agent runs."""

import shutil
from typing import NamedTuple

from radar_fleet.agents.contract import Adapter, Run
from radar_fleet.errors import RadarError


class Traits(NamedTuple):
    login_check: str  # a shell command that exits 0 if the agent has a login
    login_fix: str
    measures_cost: bool
    stagger: float  # seconds between starts on one host, as parallel starts race to renew a login


TRAITS = {
    "claude": Traits("claude auth status", "claude auth login", True, 2.0),
    "codex": Traits("codex login status", "codex login --device-auth", False, 2.0),
    "omp": Traits("omp models --json | grep -q '\"id\"'", "omp /login", True, 2.0),
    "hermes": Traits("hermes config get model.provider", "hermes model", False, 2.0),
}


def find_agents(path: str) -> list[str]:
    return [name for name in TRAITS if shutil.which(name, path=path)]


def adapter_for(run: Run) -> Adapter:
    if run.agent["command"] is not None:
        from radar_fleet.agents.command import Command

        return Command(run)
    raise RadarError(f"There is no agent named {run.agent['name']}.", "Give it a `command`.")
