"""The built-in agents by name. An adapter is imported only when its agent runs."""

import importlib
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
    name = "command" if run.agent["command"] is not None else run.agent["name"]
    if run.agent["command"] is None and name not in TRAITS:
        raise RadarError(f"There is no agent named {name}.", "Give it a `command`.")
    module = importlib.import_module(f"radar_fleet.agents.{name}")
    adapter: Adapter = getattr(module, name.capitalize())(run)
    return adapter
